"""MLflow's own UI, on the store that setpoint writes to."""

import os
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress

import psutil

from setpoint.common.credentials import masked
from setpoint.common.errors import InputError
from setpoint.common.store_location import DATABASE, default_root, named_uri, sqlite_uri
from setpoint.tracking.runs import VIEW, VIEW_ADDRESS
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
    address, studies = f"http://127.0.0.1:{port}", Store.open().studies()
    links = [f"  {s.name}: {address}/{VIEW_ADDRESS.format(s.experiment_id)}" for s in studies if VIEW in s.tags]
    print(f"MLflow's UI is starting at {address}. Ctrl-C stops it.", *links, sep="\n", flush=True)
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    environment["MLFLOW_BACKEND_STORE_URI"] = uri or sqlite_uri(default_root())  # other users can read a command line
    with tempfile.TemporaryFile() as log:
        server = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        try:
            status = server.wait()
        finally:
            with suppress(psutil.NoSuchProcess):
                for process in [*psutil.Process(server.pid).children(recursive=True), server]:
                    process.terminate()
        log.seek(0)
        print(masked(log.read().decode(errors="replace"))[-2000:], file=sys.stderr)  # it ended by itself: say why
    return status
