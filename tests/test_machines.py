"""Awkward machines: proxies, odd paths, the user's own Prefect, no home, and stores of other MLflow versions."""

import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import pandas as pd
import pytest
import requests
import sqlalchemy
from alembic import command as alembic
from mlflow.store.db.utils import _get_alembic_config
from support import command, reactor, write_study

import setpoint
from setpoint.common.environment import bypass_proxy_for_loopback
from setpoint.common.jobs import LocalCores
from setpoint.common.store_location import named_uri, sqlite_uri
from setpoint.tracking.store import Store

STORE = Path(__file__).parent / "fixtures" / "format-1-1" / "store"
ODD = "a%2Fb #1 é" + ("" if os.name == "nt" else "?x=1")
CHEAP = {"model": {"kind": "ridge", "members": 1}, "search": {"folds": 2}}


@contextmanager
def answering(word):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(word.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.fixture
def no_proxies(monkeypatch):
    for name in {"no_proxy", "NO_PROXY", *(name for name in os.environ if name.lower().endswith("_proxy"))}:
        monkeypatch.setenv(name, "")  # so that it is put back as it was
        monkeypatch.delenv(name)


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"])
def test_only_calls_to_other_machines_go_to_the_proxy(variable, no_proxies, monkeypatch):
    with answering("proxy") as proxy, answering("direct") as direct:
        monkeypatch.setenv(variable, f"http://127.0.0.1:{proxy}")
        monkeypatch.setenv("NO_PROXY", "plant.example")
        bypass_proxy_for_loopback()
        for get in (httpx.get, requests.get):
            assert get(f"http://127.0.0.1:{direct}").text == "direct"
            assert get("http://tracking.invalid").text == "proxy"
    assert {"plant.example", "localhost", "::1"} <= set(os.environ["NO_PROXY"].split(","))


@pytest.mark.parametrize("scheme", ["socks", "socks5"])
def test_a_socks_proxy_does_not_stop_calls_to_loopback(scheme, no_proxies, monkeypatch):
    with answering("proxy") as proxy, answering("direct") as direct:
        monkeypatch.setenv("all_proxy", f"{scheme}://127.0.0.1:{proxy}")
        bypass_proxy_for_loopback()
        assert httpx.get(f"http://127.0.0.1:{direct}").text == "direct"


@pytest.fixture
def store(tmp_path, monkeypatch):
    shutil.unpack_archive(STORE / "mlruns.zip", tmp_path / ODD)
    monkeypatch.chdir(tmp_path / ODD)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    return tmp_path / ODD / "mlruns"


def sql(file, statement):
    with closing(sqlite3.connect(file)) as database, database:
        return database.execute(statement).fetchall()


def schema_of(file):
    return sql(file, "SELECT * FROM alembic_version")


def step_back(root):
    config = _get_alembic_config(sqlite_uri(root))
    with sqlalchemy.create_engine(sqlite_uri(root), poolclass=sqlalchemy.NullPool).begin() as connection:
        config.attributes["connection"] = connection
        alembic.downgrade(config, "-1")
    return schema_of(root / "mlflow.db")


def test_a_store_one_schema_behind_in_an_odd_folder_is_backed_up_and_migrated(store, tmp_path, capsys, monkeypatch):
    newest, behind = schema_of(store / "mlflow.db"), step_back(store)
    for _ in range(2):
        predicted = setpoint.load("models:/reactor@champion").predict(pd.read_csv(STORE / "rows.csv"))
    pd.testing.assert_frame_equal(predicted.iloc[:, :7], pd.read_csv(STORE / "expected.csv"), rtol=1e-5)
    (backup,) = store.glob("mlflow-backup-*.db")
    assert schema_of(backup) == behind != newest == schema_of(store / "mlflow.db")
    assert sql(backup, "SELECT name FROM registered_models") == [("reactor",)]
    assert backup.name in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [store.parent]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", sqlite_uri(store))
    assert named_uri() is None


def test_a_named_store_is_not_migrated(store, tmp_path, monkeypatch):
    behind = step_back(store)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", sqlite_uri(store))
    with pytest.raises(OSError, match="mlflow db upgrade"):
        Store.open()
    assert schema_of(store / "mlflow.db") == behind


def test_a_store_of_a_newer_mlflow_is_left_alone(store):
    sql(store / "mlflow.db", "UPDATE alembic_version SET version_num = 'future'")
    with pytest.raises(OSError, match=r"newer MLflow.*Upgrade setpoint"):
        Store.open()
    assert schema_of(store / "mlflow.db") == [("future",)]


def time_out(shared, job):
    raise TimeoutError("the job's own")


def test_a_job_that_times_out_fails():
    with pytest.raises(TimeoutError, match="the job's own"):
        LocalCores(2)(time_out, None, [1, 2, 3], "Timing out")


@pytest.mark.slow
def test_a_job_that_times_out_on_a_cluster_fails(prefect_server):
    from prefect import flow
    from prefect.settings import PREFECT_API_URL, temporary_settings

    from setpoint.flows.cluster import connected

    def fail(shared, job):  # a worker cannot import this file
        raise TimeoutError("the job's own")

    @flow
    def timing_out():
        with connected("local", 1) as run, pytest.raises(TimeoutError, match="the job's own"):
            run(fail, None, [1, 2], "Timing out")

    with temporary_settings({PREFECT_API_URL: os.environ["PREFECT_API_URL"]}):
        timing_out()


def bare_environment(**variables):
    inherited = ("PREFECT_", "MLFLOW_", "XDG_", "NO_PROXY")
    return {key: value for key, value in os.environ.items() if not key.upper().startswith(inherited)} | variables


@pytest.mark.slow
def test_a_quiet_run_behind_a_proxy_in_an_odd_folder_leaves_the_users_prefect_alone(tmp_path):
    folder = write_study(tmp_path / ODD, reactor(), {"targets": ["yield"]}, **CHEAP).parent
    (home := folder / "prefect").mkdir()
    sql(home / "prefect.db", "CREATE TABLE alembic_version AS SELECT 'future' AS version_num")
    theirs, before = f"sqlite+aiosqlite:///{tmp_path.as_posix()}/theirs.db", (home / "prefect.db").read_bytes()
    (home / "profiles.toml").write_text(
        f'active = "mine"\n[profiles.mine]\nPREFECT_API_DATABASE_CONNECTION_URL = "{theirs}"\n'
        'PREFECT_DEFAULT_RESULT_STORAGE_BLOCK = "local-file-system/theirs"\nPREFECT_SERVER_API_BASE_PATH = "/theirs"\n'
    )
    (folder / "prefect.toml").write_text('[server.api]\nauth_string = "me:word"\n')
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        proxies = dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY"], f"http://127.0.0.1:{silent.getsockname()[1]}")
        variables = bare_environment(PREFECT_HOME=str(home), PREFECT_SERVER_DATABASE_CONNECTION_URL=theirs, **proxies)
        done = command("run", "study.yaml", "--cluster", "local", "--workers", 1, cwd=folder, env=variables)
    assert (done.returncode, done.stderr) == (0, "")
    assert command("predict", "models:/study@champion", "table.csv", cwd=folder, env=variables).returncode == 0
    assert list(tmp_path.iterdir()) == [folder]
    assert (home / "prefect.db").read_bytes() == before
    (ours,) = home.glob("setpoint-server/*/prefect.db")
    assert sql(ours, "SELECT state_type FROM flow_run") == [("COMPLETED",)]


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="Windows finds the user's folders without any variable")
def test_a_read_only_install_with_no_home_runs_and_serves(tmp_path):
    install = tmp_path / "install"
    shutil.copytree(Path(setpoint.__file__).parent, install / "setpoint", ignore=shutil.ignore_patterns("__pycache__"))
    for package in list(install.rglob("__init__.py")):
        package.with_name("__pycache__").touch()  # not even root can make a folder there
    (home := tmp_path / "home").touch()
    write_study(tmp_path, reactor(), {"targets": ["yield"]}, **CHEAP | {"model": {"kind": "extra-trees", "trees": 5}})
    options = {"cwd": tmp_path, "env": bare_environment(HOME=str(home), TMPDIR=str(tmp_path), PYTHONPATH=str(install))}
    done = command("run", "study.yaml", "--out", "out", **options)
    assert (done.returncode, done.stderr) == (0, "")
    assert list(tmp_path.glob("setpoint-*/numba/*/*.nbc"))
    script = "import mlflow, pandas; mlflow.pyfunc.load_model('out/model').predict(pandas.read_csv('table.csv'))"
    subprocess.run([sys.executable, "-c", script], check=True, **options)
