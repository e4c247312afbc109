"""`setpoint schedule` on a real server, and what it and the other commands connect to."""

import json
import os
import queue
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pandas as pd
import psutil
import pytest
from support import command, reactor, write_study

import setpoint
from setpoint.flows.serving import next_run, timetable

CHEAP = {"model": {"kind": "polynomial"}, "search": {"method": "none", "folds": 3}}
OBSERVER = """
import json, os, sys

def note(event, arguments):
    if event in ("socket.connect", "socket.bind", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = arguments[0]
    else:
        return
    with open(os.environ["OBSERVED"], "a") as file:
        line = {"event": event, "host": os.fsdecode(host or ""), "program": " ".join(sys.orig_argv)}
        file.write(json.dumps(line) + "\\n")

sys.addaudithook(note)
"""
# The command refuses a field of seconds. These tests allow it, so as not to wait a minute for each run.
OFTEN = "* * * * * */3"
WITH_SECONDS = """
from setpoint.flows.embedded import quieten
quieten()
from setpoint import cli
from setpoint.flows import serving
serving.MOST_FIELDS = 6
cli.main()
"""
LOOPBACK = {"127.0.0.1", "::1", "localhost"}


@pytest.fixture(scope="module")
def prefect_home(tmp_path_factory):
    """Shared, because a new database takes seconds to make."""
    return tmp_path_factory.mktemp("prefect")


@pytest.fixture
def observed(tmp_path, prefect_home):
    """Options for a process that names no server, and notes each host that it or a child of it uses."""
    (tmp_path / "observer").mkdir()
    (tmp_path / "observer" / "sitecustomize.py").write_text(OBSERVER)
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("PREFECT_", "MLFLOW_"))}
    for key in ("DO_NOT_TRACK", "GX_ANALYTICS_ENABLED", "CI", "PYTEST_CURRENT_TEST"):  # these would hide telemetry
        environment.pop(key, None)
    environment |= {"PYTHONPATH": str(tmp_path / "observer"), "OBSERVED": str(tmp_path / "hosts.jsonl")}
    environment |= {"PREFECT_HOME": str(prefect_home), "PREFECT_RUNNER_POLL_FREQUENCY": "1"}
    return {"cwd": tmp_path, "env": environment}


def hosts(observed, program=""):
    lines = map(json.loads, Path(observed["env"]["OBSERVED"]).read_text().splitlines())
    return {line["host"] for line in lines if program in line["program"]}


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.3)
    return value


@contextmanager
def background(*arguments, **options):
    """Yields the process, and a function that waits for a line with some word in it."""
    call = [sys.executable, *(["-c", WITH_SECONDS] if OFTEN in arguments else ["-m", "setpoint"]), *map(str, arguments)]
    process = psutil.Popen(call, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", **options)
    lines = queue.Queue()
    threading.Thread(target=lambda: [lines.put(line) for line in process.stdout], daemon=True).start()

    def line_with(word):
        for _ in range(100):
            print(line := lines.get(timeout=120), end="")
            assert "Traceback" not in line
            if word in line.lower():
                return line
        pytest.fail(f"no line has '{word}'")

    try:
        yield process, line_with
    finally:
        if process.poll() is None:
            for one in [*process.children(recursive=True), process]:
                one.kill()


def end(process, number):
    """Send the signal to that process alone, and see that all it started ends too."""
    family = process.children(recursive=True)
    assert family
    process.send_signal(number)
    status = process.wait(60)
    try:
        eventually(lambda: not any(map(alive, family)), 20)
    finally:
        for one in filter(alive, family):
            one.kill()
    return status


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def ask(address, what, **options):
    return httpx.post(f"{address}/api/{what}/filter", json={}, timeout=30, **options).raise_for_status().json()


@pytest.mark.parametrize(
    ("cron", "options", "cause"),
    [
        ("daily", {}, '--cron "daily"'),
        ("61 * * * *", {}, "--cron"),
        ("0 0 30 2 *", {}, "--cron"),
        ("0 0 6 * * *", {}, "6 fields"),
        ("0 0 6 * * * 2030", {}, "7 fields"),
        ("0 6 * * *", {"timezone": "Europe/Berln"}, "--timezone Europe/Berln"),
        ("0 6 * * *", {"overrides": ["modle.kind=mlp"]}, "modle"),
        ("0 6 * * *", {"overrides": ["data.targets=yeild"]}, "yeild"),
    ],
)
def test_a_mistake_is_refused_before_anything_starts(cron, options, cause, tmp_path):
    with pytest.raises(setpoint.InputError, match=cause):
        setpoint.schedule(write_study(tmp_path, reactor(), {"targets": ["yield"]}), cron, **options)


def test_the_times_are_those_of_the_zone():
    assert f"{next_run(timetable('30 6 * * *', 'Asia/Kolkata')):%H:%M %z}" == "06:30 +0530"


def test_the_observer_sees_a_connection_from_a_grandchild(observed):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; socket.socket().connect({server.getsockname()})"
        script = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {connect!r}])"
        subprocess.run([sys.executable, "-c", script], check=True, **observed)
    assert hosts(observed) == {"127.0.0.1"}


@pytest.mark.slow
def test_a_named_server_that_does_not_answer_is_an_error(observed, tmp_path):
    study = write_study(tmp_path, reactor(), {"targets": ["yield"]})
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        observed["env"]["PREFECT_API_URL"] = f"http://127.0.0.1:{silent.getsockname()[1]}/api"
        done = command("schedule", study, "--cron", "0 6 * * *", **observed)
    assert (done.returncode, "No Prefect server answers" in done.stderr, "Traceback" in done.stderr) == (1, True, False)


@pytest.mark.slow
def test_a_schedule_survives_a_failure_and_promotes_on_new_rows(observed, tmp_path):
    old, new = reactor(300), reactor(300, seed=1)
    new["yield"] += 1.5 * new["P"]
    study = write_study(tmp_path / "a plant", old, {"targets": ["yield"]}, **CHEAP)
    table = study.parent / "table.csv"
    with background("schedule", study, "--cron", OFTEN, **observed) as (process, line_with):
        address = line_with("http://").split()[-1]
        line_with("decision: promoted")
        table.unlink()
        line_with("there is no file 'table.csv'")
        pd.concat([old, new]).to_csv(tmp_path / "new.csv", index=False)
        (tmp_path / "new.csv").replace(table)
        line_with("decision: promoted")

        outcomes = [artifact["data"] for artifact in ask(address, "artifacts") if artifact["type"] == "markdown"]
        assert sum(outcome.startswith("## study: promoted") for outcome in outcomes) == 2
        assert any("there is no file 'table.csv'" in outcome for outcome in outcomes)
        states = [run["state_type"] for run in ask(address, "flow_runs") if run["deployment_id"]]
        assert {"COMPLETED", "FAILED", "CANCELLED"} <= set(states)
        assert states.count("RUNNING") + states.count("PENDING") <= 1
        assert "<title>Prefect" in httpx.get(address, follow_redirects=True).text
        assert end(process, signal.SIGTERM) == 143

    assert command("predict", "models:/study@champion", table, **observed).returncode == 0
    mean = pd.read_csv(tmp_path / "predictions.csv")["yield"].mean()
    assert mean > old["yield"].mean() + 2  # the champion has learnt from the new rows
    assert hosts(observed, "prefect.engine")
    assert hosts(observed, "--scheduler")
    assert hosts(observed) <= LOOPBACK
    failures = Path(observed["env"]["PREFECT_HOME"], "storage").iterdir()  # by default Prefect pickles them
    assert any("table.csv" in json.loads(file.read_text())["message"] for file in failures)


@pytest.mark.slow
def test_after_a_kill_no_server_is_left_and_the_schedule_runs_again(observed, tmp_path):
    study = write_study(tmp_path, reactor(), {"targets": ["yield"]}, **CHEAP)
    arguments = "schedule", study, "--cron", OFTEN
    observed["env"] |= dict.fromkeys(["PREFECT_SERVER_API_AUTH_STRING", "PREFECT_API_AUTH_STRING"], "me:word")

    def started(address):
        runs = ask(address, "flow_runs", auth=("me", "word"))
        return {run["id"] for run in runs if run["deployment_id"] and run["state_type"] == "RUNNING"}

    with background(*arguments, **observed) as (process, line_with):
        address = line_with("http://").split()[-1]
        other_page = httpx.get(f"{address}/api/health", headers={"Origin": "http://example.org"})
        assert "access-control-allow-origin" not in other_page.headers
        assert httpx.get(f"{address}/api/admin/settings").status_code == 401
        assert "on a schedule already" in command(*arguments[:-1], "0 6 * * *", **observed).stderr
        killed = eventually(lambda: started(address))
        end(process, signal.SIGKILL if os.name == "posix" else signal.SIGTERM)
    with background(*arguments, **observed) as (process, line_with):
        address = line_with("http://").split()[-1]
        assert not killed & eventually(lambda: started(address))
        assert end(process, signal.SIGINT) == 130


@pytest.mark.slow
def test_a_run_and_the_ui_stay_on_loopback(observed, tmp_path):
    optimize = {"decisions": {"T": "auto"}, "objectives": {"yield": {"goal": "max"}}, "generations": 5}
    study = write_study(tmp_path, reactor(), {"targets": ["yield"], "ignore": ["waste"]}, optimize=optimize, **CHEAP)
    assert command("run", study, **observed).returncode == 0
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with background("ui", "--port", port, **observed) as (process, _):
        with httpx.Client(transport=httpx.HTTPTransport(retries=8), timeout=60) as client:
            found = client.get(f"http://127.0.0.1:{port}/api/2.0/mlflow/experiments/get-by-name?experiment_name=study")
        assert found.status_code == 200
        end(process, signal.SIGTERM)
    assert all(hosts(observed, program) for program in ("setpoint run", "flows.server", "mlflow"))
    assert hosts(observed) <= LOOPBACK


@pytest.mark.slow
def test_prefect_deploys_the_work_pool_file(prefect_server, tmp_path):
    shutil.copy(Path(__file__).parents[1] / "prefect.yaml", tmp_path)
    environment = os.environ | {"SETPOINT_FOLDER": str(tmp_path)}
    for arguments in (["work-pool", "create", "setpoint", "--type", "process"], ["deploy", "--all"]):
        subprocess.run([sys.executable, "-m", "prefect", *arguments], cwd=tmp_path, env=environment, check=True)
    (deployment,) = ask(os.environ["PREFECT_API_URL"].removesuffix("/api"), "deployments")
    assert deployment["global_concurrency_limit"]["limit"] == 1
    assert deployment["concurrency_options"]["collision_strategy"] == "CANCEL_NEW"
    assert set(deployment["parameters"]) == set(deployment["parameter_openapi_schema"]["properties"])
