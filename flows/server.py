"""Prefect's server, as a program. It prints its address, and ends when its parent does.

With `--scheduler` it has all that `prefect server start` has, the UI included. Without, it only records runs.
Its first argument is the folder for its files.
"""

import gc
import os
import signal
import socket
import sqlite3
import sys
import threading
import time
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from setpoint.common.environment import NO_TELEMETRY

_INHERITED = ("PREFECT_SERVER_API_AUTH_STRING", "PREFECT_LOGGING_LEVEL", *NO_TELEMETRY)
_LONGEST_SHUTDOWN = 3  # seconds
_DATABASE = "prefect.db"
# Automations and blocks, which a server that only records runs would take a second to set up.
_ONLY_RECORDING = {
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
}
_PATHS_OF_A_RUN = ("/admin", "/csrf-token", "/flows", "/flow_runs", "/events", "/logs", "/artifacts")


def _end_with_parent(pipe: int, serving: threading.Event) -> None:
    """The pipe closes however the parent ends, `kill -9` included, so no server is ever left behind."""
    while os.read(pipe, 1):
        pass
    if serving.is_set():  # an orderly shutdown stores the last batch of task runs
        signal.raise_signal(signal.SIGTERM)
        time.sleep(_LONGEST_SHUTDOWN)
    os._exit(0)


def _isolate(home: Path) -> None:
    """From the user's variables, profile, `.env` and `prefect.toml`, each of which may name their own database."""
    home.mkdir(parents=True, exist_ok=True)
    os.chdir(home)
    for name in list(os.environ):
        if name.upper().startswith("PREFECT_") and name not in _INHERITED:
            del os.environ[name]
    os.environ.update(
        PREFECT_HOME=str(home),
        # Relative, because Prefect does not escape a path's `?` or `%` in its default address.
        PREFECT_SERVER_DATABASE_CONNECTION_URL=f"sqlite+aiosqlite:///{_DATABASE}",
        PREFECT_UI_STATIC_DIRECTORY=str(home / "ui"),  # by default in Prefect's installation, which may be read-only
    )


def _is_migrated() -> bool:
    """Each version of Prefect has its own database, so once is enough. Alembic takes half a second to find that out."""
    with suppress(sqlite3.Error), closing(sqlite3.connect(_DATABASE)) as database:
        return bool(database.execute("PRAGMA user_version").fetchone()[0])
    return False


def _mark_migrated() -> None:
    with suppress(sqlite3.Error), closing(sqlite3.connect(_DATABASE)) as database:
        database.execute("PRAGMA user_version = 1")


def main(folder: Path, scheduler: bool) -> None:
    # On Windows, a read that waits on standard input blocks each library that looks at it while loading.
    pipe = os.dup(sys.stdin.fileno())
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    serving = threading.Event()
    threading.Thread(target=_end_with_parent, args=(pipe, serving), daemon=True).start()
    _isolate(folder / version("prefect"))  # no Prefect can open the database of a newer one
    listener = socket.create_server(("127.0.0.1", 0))
    address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    os.environ.update(
        PREFECT_UI_ENABLED=str(scheduler),
        PREFECT_UI_API_URL=f"{address}/api",
        PREFECT_SERVER_CORS_ALLOWED_ORIGINS=address,  # by default any page in the user's browser may start runs
        # Stored one event at a time, a task run costs the server four times as much.
        PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE="100",
        PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL="1",
    )
    migrated = _is_migrated()
    os.environ.update({} if scheduler else _ONLY_RECORDING, PREFECT_SERVER_DATABASE_MIGRATE_ON_START=str(not migrated))
    gc.disable()  # imports make many objects and no garbage
    import uvicorn
    from filelock import FileLock
    from prefect.server.api import server
    from starlette.middleware.trustedhost import TrustedHostMiddleware

    class Announcing(uvicorn.Server):
        async def startup(self, sockets: Any = None) -> None:
            with FileLock("start.lock"):  # first migrations race
                await super().startup(sockets)
                if self.started and not migrated:
                    _mark_migrated()
            gc.freeze()
            gc.enable()
            serving.set()
            print(f"{address}/api", flush=True)

    # FastAPI prepares each router that it passes on the way to a request's own.
    server.API_ROUTERS = tuple(sorted(server.API_ROUTERS, key=lambda router: router.prefix not in _PATHS_OF_A_RUN))
    app = server.create_app(ephemeral=not scheduler)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1"])
    Announcing(uvicorn.Config(app, log_level="error")).run([listener])


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--scheduler" in sys.argv)
