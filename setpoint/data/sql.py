"""The rows of an SQL query. The password is read from the environment at the last moment, and kept nowhere."""

import os
import socket
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
from sqlalchemy import (
    URL,
    ColumnClause,
    Connection,
    NullPool,
    Select,
    column,
    create_engine,
    make_url,
    quoted_name,
    select,
    text,
)
from sqlalchemy.exc import ArgumentError, DBAPIError, NoSuchModuleError, SQLAlchemyError

from setpoint.common.credentials import SQL_PASSWORD, masked
from setpoint.common.errors import InputError
from setpoint.data.reading.options import MOST_ROWS
from setpoint.data.source_errors import SourceConnectionError, SourceDownError
from setpoint.study.data import Source
from setpoint.study.loading import refuse_secrets

ROWS_AT_ONCE = 50_000
_DEFAULT_PORTS = {"postgresql": 5432, "mysql": 3306, "mariadb": 3306, "mssql": 1433, "oracle": 1521}


def checked_url(source: Source, key: str) -> URL:
    """No message repeats the URL: a faulty one may hold a password anywhere."""
    refuse_secrets(source.url, f"{key}.url")
    try:
        return make_url(source.url or "")
    except (ArgumentError, ValueError):
        raise InputError(f"{key}.url: write it like postgresql://user@host/database, or sqlite:///plant.db.") from None


def query_rows(source: Source, folder: Path, key: str) -> pd.DataFrame:
    if (rows := fetch(source, folder, key)).empty:
        raise InputError(f"{key}.query: it gives no rows.")
    return rows


def page_of(query: str, limit: int, time: str | None = None, since: Any = None) -> Select:
    """The query's first rows; with `time`, in that column's order, from `since` on."""
    # text() would take a colon for a parameter. The line break ends a comment.
    inner = text(query.strip().rstrip(";").replace(":", r"\:") + "\n").columns().subquery("source")
    page: Select = select(text("*")).select_from(inner).limit(limit)
    if time is None:
        return page
    stamp: ColumnClause = column(quoted_name(time, quote=True))
    return page.where(stamp.is_not(None) if since is None else stamp >= since).order_by(stamp)


def fetch(source: Source, folder: Path, key: str, page: Select | None = None) -> pd.DataFrame:
    """The rows of the source's query, or of this `page` of it. There may be none."""
    url = checked_url(source, key)
    password = os.environ.get(source.password_env or SQL_PASSWORD, "")
    if source.password_env and source.password_env not in os.environ:
        raise InputError(f"{key}.password_env: the environment variable that it names is not set.")
    if url.get_backend_name() == "sqlite":
        url = _read_only_file(url, folder, key)
    elif password:
        url = with_password(url, password)
    connection = None
    try:
        with create_engine(url, poolclass=NullPool).connect() as connection:  # leaving it rolls back
            return _fetch(connection, source.query or "" if page is None else page, key)
    except (NoSuchModuleError, ImportError) as error:
        kind, problem = InputError, f"{key}.url: the driver for {url.drivername} is not installed ({error})."
    except SQLAlchemyError as error:
        kind, answer = _kind_of_fault(error, url, connected=connection is not None), getattr(error, "orig", None)
        where = "query: the database answered" if kind is InputError else "url: the database cannot be read"
        problem = f"{key}.{where}: {answer or error}"
    # Raised out here, so that the driver's own error, which may quote the password, is not chained to it.
    raise kind(masked(problem, password))


def _kind_of_fault(error: SQLAlchemyError, url: URL, connected: bool) -> type[InputError]:
    if not isinstance(error, DBAPIError):
        return InputError
    if url.get_backend_name() == "sqlite":
        return SourceDownError if getattr(error.orig, "sqlite_errorname", "").startswith("SQLITE_BUSY") else InputError
    if connected:
        return SourceDownError if error.connection_invalidated else InputError
    return SourceDownError if _nothing_listens(url) else SourceConnectionError


def _nothing_listens(url: URL) -> bool:
    """Drivers raise one exception for a server that is down and for a wrong password, so the port is tried."""
    if not (url.host and (port := url.port or _DEFAULT_PORTS.get(url.get_backend_name()))):
        return False
    try:
        socket.create_connection((url.host, port), timeout=3).close()
    except socket.gaierror as error:
        return error.errno == socket.EAI_AGAIN  # otherwise the host's name is wrong
    except OSError:
        return True
    return False


def with_password(url: URL, password: str) -> URL:
    """With `odbc_connect`, SQLAlchemy passes on that string and ignores the rest of the URL."""
    if not isinstance(connection := url.query.get("odbc_connect"), str):
        return url.set(password=password)
    braced = "{" + password.replace("}", "}}") + "}"  # ODBC's quoting
    return url.update_query_dict({"odbc_connect": f"{connection.rstrip('; ')};PWD={braced}"})


def _read_only_file(url: URL, folder: Path, key: str) -> URL:
    path = (folder / Path(url.database or "").expanduser()).resolve()
    if not path.is_file():
        raise InputError(f"{key}.url: there is no database file '{url.database or ''}' in {folder}.")
    return url.set(database=f"file:{quote(bytes(path), safe='')}").update_query_dict({"mode": "ro", "uri": "true"})


def _fetch(connection: Connection, query: str | Select, key: str) -> pd.DataFrame:
    if isinstance(query, str):
        result = connection.execution_options(stream_results=True, no_parameters=True).exec_driver_sql(query)
    else:
        result = connection.execute(query)
    if not result.returns_rows:
        raise InputError(f"{key}.query: it must be a SELECT.")
    parts, rows = [], 0
    for batch in result.partitions(ROWS_AT_ONCE):
        if (rows := rows + len(batch)) > MOST_ROWS:
            raise InputError(f"{key}.query: it gives more than the limit of {MOST_ROWS:,} rows. Narrow it.")
        parts.append(pd.DataFrame.from_records(batch, columns=list(result.keys()), coerce_float=True))
    return pd.concat(parts, ignore_index=True).infer_objects() if parts else pd.DataFrame(columns=list(result.keys()))
