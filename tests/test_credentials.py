"""No password or token is stored, printed or put on a command line."""

import json
import os
import socket
import traceback
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import make_url
from sqlalchemy.dialects.mssql.pyodbc import dialect
from support import command, reactor, write_study

import setpoint
from setpoint import InputError
from setpoint.common.credentials import holds_secret, masked
from setpoint.data.sql import with_password
from setpoint.study.loading import load_study
from setpoint.tracking.faults import MachineError, explained

SECRETS = [
    "postgresql://me:hunter2@127.0.0.1/plant",
    "postgresql://me@corp:a b@/hunter2@127.0.0.1/plant",
    "https://hunter2@127.0.0.1/table.csv",
    "databricks://127.0.0.1/plant?http_path=a&access_token=hunter2",
    "https://127.0.0.1/table.csv?sv=1&sig=hunter2",
    "trino://127.0.0.1/plant?API_KEY=a hunter2",
    "mssql+pyodbc:///?odbc_connect=DSN=plant;PWD={a;hunter2}",
    "mssql+pyodbc:///?odbc_connect=" + quote_plus("DSN=plant; Pwd = hunter2"),
    "Server=plant;Password=hunter2",
]
HARMLESS = [
    "postgresql://me@plant:5432/db?sslmode=require&sslkey=client.key",
    "sqlite:///C:/a@b/plant.db",
    "mssql+pyodbc://me@plant/db?driver=ODBC+Driver+18&Authentication=ActiveDirectoryMsi",
    "select * from lab where token = 'a' and key=3",
    "a > 1 & key == 3",
    "TI-101:PV@unit",
    "C:/data/run?.csv",
    "models:/a@champion: write models:/NAME@champion",
]


@pytest.mark.parametrize("text", HARMLESS)
def test_what_is_no_secret_is_left_alone(text):
    assert (holds_secret(text), masked(text)) == (False, text)


@pytest.mark.parametrize("secret", SECRETS)
def test_a_secret_is_refused_under_any_key_and_never_repeated(secret, tmp_path):
    assert "hunter2" not in masked(f"Cannot read {secret} now")
    study, quoted = tmp_path / "study.yaml", json.dumps(secret)
    texts = [f"data: {{targets: y, {key}: {quoted}}}" for key in ("url", "path", "query", "sheet", "typo", "join")]
    texts += [f"data: {{join: {{path: [a, {quoted}]}}}}", f"{quoted}: 1", f"seed: {quoted}", f"a: *{secret}\n- ["]
    attempts = [(text, []) for text in texts] + [("seed: 1", [item]) for item in (secret, f"seed.a=[{secret}")]
    for text, overrides in attempts:
        study.write_text(text)
        with pytest.raises(InputError, match=r"password|--set") as caught:
            load_study(study, overrides)
        assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("data", [{"url": "me:hunter2"}, {"url": "mysql://me:hunter2"}, {"path": "s3://a/hunter2"}])
def test_an_address_of_no_known_form_is_refused_too(data):
    with pytest.raises(InputError) as caught:
        load_study(setpoint.Study(data={"targets": "y", "query": "select 1" if "url" in data else None} | data))
    assert "hunter2" not in str(caught.value)


def test_every_command_refuses_before_it_writes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.yaml").write_text(f"data: {{url: '{SECRETS[0]}', query: select 1, targets: y}}")
    calls = [lambda: setpoint.optimize("a.yaml", "model"), lambda: setpoint.schedule("a.yaml", "0 6 * * *")]
    calls += [lambda: setpoint.init(SECRETS[0]), lambda: setpoint.init([], overrides=[f"data.url={SECRETS[3]}"])]
    calls += [lambda call=call: call("a.yaml") for call in (setpoint.run, setpoint.retrain, setpoint.suggest)]
    for call in calls:
        with pytest.raises(InputError, match="holds a password"):
            call()
    assert os.listdir() == ["a.yaml"]  # noqa: PTH208


@given(st.text("abXY19 @:/?#&%+;=é", max_size=6), st.text("abXY19 @:/?#&%+;=é", max_size=6), st.booleans())
def test_a_servers_password_is_masked_however_it_is_spelt(before, after, encoded):
    password = f"{before}hunter2{after}"
    address = f"https://ada:{quote(password, safe='') if encoded else password}@127.0.0.1:5000"
    assert holds_secret(address)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_REGISTRY_URI", address)
        assert masked(f"No answer from {address}/api, today") == "No answer from https://127.0.0.1:5000/api, today"
        assert "hunter2" not in masked(f"refused {password!r} and {quote(password, safe='')}")


def test_a_port_in_a_sentence_is_no_password():
    assert masked(text := "http://127.0.0.1:5000 does not answer: see a@b") == text


def test_no_traceback_shows_a_secret():
    with pytest.raises(MachineError) as caught, explained():
        raise KeyError("lost") from ValueError(SECRETS[0])
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_an_odbc_string_takes_the_password_from_outside():
    url = with_password(make_url("mssql+pyodbc:///?odbc_connect=" + quote_plus("DSN=plant;UID=me;")), "a;b}+%41")
    assert dialect().create_connect_args(url)[0] == ("DSN=plant;UID=me;PWD={a;b}}+%41}",)


@pytest.mark.slow
def test_prefect_keeps_no_password_of_a_server_that_drops(prefect_server, monkeypatch):
    from mlflow import MlflowClient
    from prefect import flow, get_client
    from prefect.settings import PREFECT_API_URL, temporary_settings

    from setpoint.tasks.stage import stage

    with socket.create_server(("127.0.0.1", 0)) as listener:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ada:hunter2 b@127.0.0.1:{listener.getsockname()[1]}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")

    @stage
    def ask():
        MlflowClient(os.environ["MLFLOW_TRACKING_URI"]).get_run("0" * 32)

    with temporary_settings({PREFECT_API_URL: os.environ["PREFECT_API_URL"]}), get_client(sync_client=True) as client:
        state = flow(lambda: ask(), persist_result=False)(return_state=True)
        assert "does not answer" in state.message
        assert "hunter2" not in repr([state.message, *(run.state.message for run in client.read_flow_runs())])


@pytest.mark.slow
def test_a_password_in_prefects_address_is_in_no_log(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"http://ada:hunter2@127.0.0.1:{listener.getsockname()[1]}/api"
    settings = {"PREFECT_API_URL": address, "PREFECT_LOGGING_LEVEL": "DEBUG", "PREFECT_CLIENT_MAX_RETRIES": "0"}
    study = write_study(tmp_path, reactor(60), {"targets": "yield"})
    done = command("run", study, cwd=tmp_path, env=os.environ | settings | {"PREFECT_HOME": str(tmp_path)})
    assert (done.returncode, "hunter2" in done.stdout + done.stderr) == (1, False), done.stderr
