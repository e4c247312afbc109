"""Faults of the machine in plain words, dug out of the exceptions that SQLite, MLflow and Prefect wrap them in."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from setpoint.common.credentials import masked
from setpoint.common.errors import InputError
from setpoint.common.store_location import default_root, named_uri

_NO_ROOM = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)
_MAKE_ROOM = "Make room, and run the command again."


class MachineError(OSError):
    """A disk or a server is at fault. The command line prints the message and ends with status 1."""

    def __init__(self, message: str) -> None:
        super().__init__(masked(message))


@contextmanager
def explained() -> Iterator[None]:
    """No exception leaves the block with a secret in it, or in those that led to it."""
    try:
        yield
    except Exception as error:
        causes = list(_causes(error))
        reveals = any(masked(str(cause)) != str(cause) for cause in causes)
        if isinstance(error, InputError | MachineError):
            if reveals:
                raise error from None
        elif message := _explain(causes):
            raise MachineError(message) from None
        elif reveals:
            raise MachineError(f"{type(error).__name__}: {error}") from None
        raise


def is_transient(error: Exception) -> bool:
    """Whether a fault of the MLflow store may pass: a lost connection, an overloaded server, a locked database."""
    from requests import exceptions as http  # MLflow has imported it by now

    causes = list(_causes(error))
    if database := next((cause for cause in causes if isinstance(cause, sqlite3.Error)), None):
        return getattr(database, "sqlite_errorname", "").startswith("SQLITE_BUSY")
    lost = (http.ConnectionError, http.Timeout, http.ChunkedEncodingError, http.RetryError)
    return any(
        (isinstance(cause, lost) and not isinstance(cause, http.SSLError))
        or getattr(cause, "error_code", None) == "TEMPORARILY_UNAVAILABLE"
        for cause in causes
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def _explain(causes: list[BaseException]) -> str | None:
    packages = {type(cause).__module__.partition(".")[0] for cause in causes}
    store = f"The MLflow store at {named_uri() or default_root()}"
    for cause in causes:
        if isinstance(cause, OSError) and cause.errno in _NO_ROOM:
            file = cause.filename2 or cause.filename or "a file"
            return f"The disk is full: {file} cannot be written ({cause.strerror}). {_MAKE_ROOM}"
        if isinstance(cause, sqlite3.Error):
            full = getattr(cause, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR"))
            return f"{store} cannot be used: {cause}." + f" The disk may be full. {_MAKE_ROOM}" * full
    if packages & {"requests", "urllib3"} and named_uri():
        return f"{store} does not answer: {_reason(causes)}. Check the server, and MLFLOW_TRACKING_URI."
    if packages & {"mlflow", "sqlalchemy", "alembic"}:
        return f"{store} cannot be used: {_first_line(causes[0])}"
    if packages & {"httpx", "httpcore"}:
        if url := os.environ.get("PREFECT_API_URL"):
            return f"Prefect's server at {url} failed: {_reason(causes)}. Check the server, and PREFECT_API_URL."
        return f"Prefect's temporary server failed: {_reason(causes)}. The disk that holds PREFECT_HOME may be full."
    return None


def _reason(causes: list[BaseException]) -> str:
    return getattr(causes[-1], "strerror", None) or _first_line(causes[-1])


def _first_line(error: BaseException) -> str:
    return masked(str(error)).strip().partition("\n")[0][:300] or type(error).__name__
