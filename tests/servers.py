"""Real servers on loopback, and what Prefect's has recorded."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.sorting import FlowRunSort
from prefect.settings import PREFECT_API_URL, temporary_settings


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(port, *arguments):
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    server = psutil.Popen([sys.executable, "-m", *arguments, "--port", str(port)], env=environment)
    try:
        for _ in range(600):
            with socket.socket() as probe:
                if server.poll() is not None or probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}"
    finally:
        for process in [server, *server.children(recursive=True)]:
            process.kill()


@contextmanager
def postgresql():
    """Its `port`, and what will `start` and `stop` it."""
    pytest.importorskip("psycopg")
    if os.name == "nt" or not shutil.which("pg_ctl"):
        pytest.skip("needs PostgreSQL's pg_ctl on a POSIX system")
    port, user = free_port(), "nobody" if os.getuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, user or os.getuid())

        def control(*arguments):
            subprocess.run(["pg_ctl", "-s", "-D", f"{folder}/data", *arguments], user=user, cwd=folder, check=True)

        def start():
            control("start", "-l", f"{folder}/log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}")

        def stop():
            if Path(folder, "data", "postmaster.pid").exists():
                control("stop", "-m", "immediate")

        control("initdb", "-o", "--no-sync --auth=trust --username=plant")
        try:
            yield SimpleNamespace(port=port, start=start, stop=stop)
        finally:
            stop()


@contextmanager
def prefect_client():
    with temporary_settings({PREFECT_API_URL: os.environ["PREFECT_API_URL"]}), get_client(sync_client=True) as client:
        yield client


def recorded(flow_run_name, last_task):
    """The task runs and the artifacts of the newest flow run of this name, once `last_task` is known to have ended."""
    with prefect_client() as client:
        named = FlowRunFilter(name={"any_": [flow_run_name]})
        (flow_run,) = client.read_flow_runs(flow_run_filter=named, sort=FlowRunSort.START_TIME_DESC, limit=1)
        own = FlowRunFilter(id={"any_": [flow_run.id]})
        for _ in range(300):  # the server stores task runs in batches
            tasks = client.read_task_runs(flow_run_filter=own)
            if last_task in {task.name for task in tasks} and all(t.state and t.state.is_final() for t in tasks):
                break
            time.sleep(0.1)
        return tasks, {artifact.key: artifact for artifact in client.read_artifacts(flow_run_filter=own)}
