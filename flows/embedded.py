"""Running a flow: on the server that `PREFECT_API_URL` names, or else on a temporary one of our own."""

import atexit
import gc
import os
import re
import subprocess
import sys
import tempfile
from contextlib import AbstractContextManager
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from setpoint.common.environment import is_writable, scratch_folder
from setpoint.common.progress import progress
from setpoint.tracking.faults import MachineError

_QUIET = {
    "PREFECT_LOGGING_INTERNAL_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_LEVEL": "CRITICAL",  # errors reach the caller as exceptions; Prefect would add its tracebacks
    "PREFECT_RESULTS_DEFAULT_SERIALIZER": "json",  # or a failed run writes its exception as a pickle
}


class TemporaryServer:
    def __init__(self, scheduler: bool = False) -> None:
        self.errors = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "setpoint.flows.server", own_folder(), *["--scheduler"] * scheduler],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            # Ctrl-C must not end it before the flow has reported its own end: on POSIX, and on Windows.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        atexit.register(self.stop)

    def stop(self) -> None:
        atexit.unregister(self.stop)
        self.process.communicate()

    @cached_property
    def url(self) -> str:
        """Waits until the server answers."""
        for line in self.process.stdout or ():
            if line.startswith(b"http://"):
                return line.decode().strip()
        self.errors.seek(0)
        log = self.errors.read().decode(errors="replace")
        *_, reason = "it gave no reason", *re.findall(r"^\S*(?:Error|Exception): .*", log, re.MULTILINE)
        raise MachineError(f"Prefect's server did not start: {reason}. The disk that holds PREFECT_HOME may be full.")

    def in_use(self) -> AbstractContextManager[Any]:
        """Prefect's client settings for this server. The user's profile is for theirs, and may name its blocks."""
        from prefect import settings

        ours = {settings.PREFECT_API_URL: self.url, settings.PREFECT_PROFILES_PATH: own_folder() / "profiles.toml"}
        return settings.temporary_settings(ours, restore_defaults={settings.PREFECT_DEFAULT_RESULT_STORAGE_BLOCK})


_server = cache(TemporaryServer)  # one for the life of the process


def own_folder() -> Path:
    """For our servers' files, apart from the user's own database."""
    return _writable_home() / "setpoint-server"


def _writable_home() -> Path:
    try:
        Path.home()
    except RuntimeError:  # a container's user may have none, and Prefect asks for it on import
        os.environ["HOME"] = str(scratch_folder())
    home = Path(os.environ.get("PREFECT_HOME") or "~/.prefect").expanduser().absolute()
    if is_writable(home):
        return home
    if os.access(profiles := home / "profiles.toml", os.R_OK):  # it may hold the key to a named server
        os.environ.setdefault("PREFECT_PROFILES_PATH", str(profiles))
    os.environ["PREFECT_HOME"] = str(scratch_folder() / "prefect")
    return scratch_folder() / "prefect"


def quieten() -> None:
    """Before Prefect is imported. Subprocesses inherit it."""
    _writable_home()  # or Prefect warns, and cannot record a failure
    for setting, value in _QUIET.items():
        os.environ.setdefault(setting, value)


def start_server() -> TemporaryServer | None:
    """Ours, unless one is named. This does not wait for it."""
    quieten()
    return None if os.environ.get("PREFECT_API_URL") else _server()


def run_flow(module: str, name: str, *args: Any) -> Any:
    """Call the flow of that name. The server starts on one core while the frameworks are imported on another."""
    with progress("Starting"):
        server = start_server()
        flow = getattr(_import_quickly(f"setpoint.flows.{module}"), name)
        own_settings = server and server.in_use()
    from prefect.settings import PREFECT_API_URL, temporary_settings

    with own_settings or temporary_settings({PREFECT_API_URL: os.environ["PREFECT_API_URL"]}):
        return flow(*args)


def _import_quickly(module: str) -> Any:
    collecting = gc.isenabled()
    gc.disable()  # imports make many objects and no garbage
    try:
        return import_module(module)
    finally:
        if not gc.get_freeze_count():  # straight to the oldest generation, or the next collection scans them all
            gc.freeze()
            gc.unfreeze()
        if collecting:
            gc.enable()
