"""Real servers on loopback, and what Prefect's has recorded."""

import os
import socket
import sys
import time
from contextlib import contextmanager

import psutil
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
