"""A database or an MLflow server that is down at first, and one whose answers get lost."""

import io
import sqlite3
import threading
from contextlib import closing, redirect_stderr
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest
import requests
from mlflow import MlflowClient
from servers import free_port, prefect_client, recorded, serving
from support import reactor

import setpoint
from setpoint.common.store_location import sqlite_uri
from setpoint.data.source_errors import SourceDownError

MODEL = {"kind": "polynomial", "degree": 2, "members": 2}


@pytest.fixture(autouse=True)
def short_delays(monkeypatch):
    monkeypatch.setattr("setpoint.tasks.retries.RETRY_DELAYS", [0.01] * 3)


class Operator(io.StringIO):
    """Reads standard error, and repairs the fault when the first retry is announced."""

    def __init__(self, repair):
        super().__init__()
        self.repair = repair

    def write(self, text):
        if text.startswith("Trying") and "Trying" not in self.getvalue():
            self.repair()
        return super().write(text)


def attempts(name, last_task):
    return {task.name: task.run_count for task in recorded(name, last_task)[0]}


def sql_study(name, url, query="SELECT * FROM log"):
    return setpoint.Study(name=name, data={"url": url, "query": query, "targets": ["yield"]}, model=MODEL)


@pytest.fixture
def locked(tmp_path):
    """A real database that a writer holds, and the writer."""
    with closing(sqlite3.connect(tmp_path / "plant.db", check_same_thread=False)) as writer:
        reactor(120).to_sql("log", writer, index=False)
        writer.execute("BEGIN EXCLUSIVE")
        yield f"sqlite:///{(tmp_path / 'plant.db').as_posix()}?timeout=0", writer


@pytest.mark.parametrize("command", [setpoint.run, pytest.param(setpoint.retrain, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_a_locked_database_is_read_once_it_is_free(project, locked, command):
    url, writer = locked
    with redirect_stderr(Operator(writer.rollback)) as said:
        result = command(sql_study(name := f"locked-{command.__name__}", url))
    assert result.summary["rows"]["read"] == 120
    assert "database is locked" in said.getvalue()
    assert attempts(name, "read")["read"] == 2


@pytest.mark.slow
def test_retries_end_and_a_wrong_query_gets_none(project, locked):
    url, writer = locked
    with pytest.raises(SourceDownError, match="locked"):
        setpoint.run(sql_study("never", url))
    assert attempts("never", "read") == {"read": 4}
    with redirect_stderr(Operator(writer.rollback)), pytest.raises(setpoint.InputError, match="no such table"):
        setpoint.run(sql_study("wrong-later", url, "SELECT * FROM typo"))
    assert attempts("wrong-later", "read") == {"read": 2}
    with pytest.raises(setpoint.InputError, match="no such table"):
        setpoint.run(sql_study("wrong-at-once", url, "SELECT * FROM typo"))
    with prefect_client() as client:
        assert "wrong-at-once" not in {run.name for run in client.read_flow_runs()}


@pytest.mark.slow
def test_a_postgresql_that_is_down_at_first(project, postgres):
    port, start = postgres.port, postgres.start
    url = f"postgresql+psycopg://plant@127.0.0.1:{port}/postgres"
    query = "SELECT sin(n) AS x, 2 * sin(n) + cos(n * n) / 9 AS yield FROM generate_series(1, 120) AS n"
    with redirect_stderr(Operator(start)):
        assert setpoint.run(sql_study("postgres", url, query)).metrics["yield"]["r2"] > 0.9
    assert attempts("postgres", "read")["read"] == 2
    for study, is_down in [
        (sql_study("postgres", url.replace("plant", "stranger"), query), False),
        (sql_study("postgres", url, "SELECT * FROM typo"), False),
        (sql_study("postgres", url, "SELECT pg_terminate_backend(pg_backend_pid())"), True),
    ]:
        with redirect_stderr(io.StringIO()) as said, pytest.raises(setpoint.InputError) as caught:
            setpoint.run(study)
        assert (isinstance(caught.value, SourceDownError), "Trying" in said.getvalue()) == (is_down, is_down)


def lossy_proxy(server, lost):
    """Passes every request on to the server, but drops the answer to the first write of each kind."""

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {"Content-Type": self.headers.get("Content-Type", "")}
            answer = requests.request(self.command, server + self.path, data=body, headers=headers, timeout=60)
            kind = "file" if self.command == "PUT" else self.path.rpartition("mlflow/")[2]
            kind += " of a trial" * (b"parentRunId" in body) + " of metrics" * (b'"metrics"' in body)
            if self.command != "GET" and kind not in lost:
                return lost.add(kind)
            self.send_response(answer.status_code)
            self.end_headers()
            self.wfile.write(answer.content)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward

        def log_message(self, *arguments):
            pass

    proxy = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
    proxy.server_bind()
    return proxy


@pytest.mark.slow
@pytest.mark.parametrize("http_retries", ["0", "3"], ids=["by Prefect alone", "by MLflow's client too"])
def test_a_tracking_server_that_is_down_and_then_loses_answers_holds_everything_once(
    prefect_server, tmp_path, monkeypatch, http_retries
):
    monkeypatch.chdir(tmp_path)
    arguments = ["mlflow", "server", "--host", "127.0.0.1", "--workers", "1"]
    arguments += ["--backend-store-uri", sqlite_uri(tmp_path), "--artifacts-destination", str(tmp_path / "files")]
    with serving(free_port(), *arguments) as server, lossy_proxy(server, lost := set()) as proxy:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ada:hunter2@127.0.0.1:{proxy.server_port}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", http_retries)

        def start():
            proxy.server_activate()
            threading.Thread(target=proxy.serve_forever, daemon=True).start()

        with redirect_stderr(Operator(start)) as said:
            result = setpoint.run(setpoint.Study(name="lossy", data={"targets": ["yield"]}, model=MODEL), reactor(120))
        proxy.shutdown()
        assert {"runs/create", "runs/create of a trial", "runs/log-batch of metrics", "model-versions/create"} < lost
        client = MlflowClient(server, server)
        runs = client.search_runs([client.get_experiment_by_name("lossy").experiment_id])
        assert [run.info.status for run in runs] == ["FINISHED"] * (1 + len(result.leaderboard))
        metrics = client.get_run(result.run_id).data.metrics
        assert {len(client.get_metric_history(result.run_id, key)) for key in metrics} == {1}
        assert [version.run_id for version in client.search_model_versions()] == [result.run_id]
        monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
        rows = reactor(5, seed=1)
        pd.testing.assert_frame_equal(setpoint.load("models:/lossy@champion").predict(rows), result.predict(rows))
    tasks = recorded("lossy", "register")[0]
    assert {"MLflow: connect", "MLflow: create_model_version"} <= {task.name for task in tasks if task.run_count == 2}
    assert "hunter2" not in said.getvalue() + repr(tasks)
