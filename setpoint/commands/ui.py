"""MLflow's own UI, on the store that setpoint writes to."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException

import psutil

from setpoint.common.credentials import masked
from setpoint.common.errors import InputError
from setpoint.common.store_location import DATABASE, default_root, named_uri, sqlite_uri
from setpoint.tracking.display import address_of_runs
from setpoint.tracking.store import Store


def serve_ui(port: int) -> int:
    """Serve on loopback until interrupted."""
    uri = named_uri()
    if uri and uri.startswith(("http://", "https://")):
        raise InputError("MLFLOW_TRACKING_URI names a server, which has a UI of its own. Open that address.")
    if not uri and not (default_root() / DATABASE).exists():
        raise InputError(f"There are no runs in {default_root()}. Start the UI in the folder where you ran the study.")
    command = [sys.executable, "-m", "mlflow", "ui", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise InputError(f"Port {port} cannot be used: {error.strerror}. Choose another with --port.") from None
    lines = _address_lines(f"http://127.0.0.1:{port}")
    print("Starting MLflow's UI...", file=sys.stderr, flush=True)
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    environment["MLFLOW_BACKEND_STORE_URI"] = uri or sqlite_uri(default_root())  # other users can read a command line
    with tempfile.TemporaryFile() as log:
        server = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        try:
            while server.poll() is None and not _answers(port):
                time.sleep(0.2)
            if server.poll() is None:
                print(*lines, sep="\n", flush=True)
            status = server.wait()
        finally:
            with suppress(psutil.NoSuchProcess):
                for process in [*psutil.Process(server.pid).children(recursive=True), server]:
                    process.terminate()
        log.seek(0)
        print(masked(log.read().decode(errors="replace"))[-2000:], file=sys.stderr)  # it ended by itself: say why
    return status


def _address_lines(server: str) -> list[str]:
    store = Store.open()
    studies = store.studies()
    lines = [f"The runs are at {server}/{address_of_runs(store.last_used(studies))}"]
    if len(studies) > 1:
        lines += [f"  {study.name}: {server}/{address_of_runs(study)}" for study in studies]
    return [*lines, "Ctrl-C stops the UI."]


def _answers(port: int) -> bool:
    """An open port is not enough: the server listens seconds before its worker has started."""
    try:
        with closing(HTTPConnection("127.0.0.1", port, timeout=2)) as connection:
            connection.request("GET", "/health")
            connection.getresponse()
    except (OSError, HTTPException):
        return False
    return True
