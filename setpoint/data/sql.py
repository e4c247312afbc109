"""The rows of an SQL query. The password is read from the environment at the last moment, and kept nowhere."""

import os
from pathlib import Path
from urllib.parse import quote

import pandas as pd
from sqlalchemy import URL, NullPool, create_engine, make_url
from sqlalchemy.exc import ArgumentError, NoSuchModuleError, SQLAlchemyError

from setpoint.common.credentials import SQL_PASSWORD, masked
from setpoint.common.errors import InputError
from setpoint.data.reading.options import MOST_ROWS
from setpoint.study.data import Source
from setpoint.study.loading import refuse_secrets

ROWS_AT_ONCE = 50_000


def checked_url(source: Source, key: str) -> URL:
    """No message repeats the URL: a faulty one may hold a password anywhere."""
    refuse_secrets(source.url, f"{key}.url")
    try:
        return make_url(source.url or "")
    except (ArgumentError, ValueError):
        raise InputError(f"{key}.url: write it like postgresql://user@host/database, or sqlite:///plant.db.") from None


def query_rows(source: Source, folder: Path, key: str) -> pd.DataFrame:
    url = checked_url(source, key)
    password = os.environ.get(source.password_env or SQL_PASSWORD, "")
    if source.password_env and source.password_env not in os.environ:
        raise InputError(f"{key}.password_env: the environment variable that it names is not set.")
    if url.get_backend_name() == "sqlite":
        url = _read_only_file(url, folder, key)
    elif password:
        url = with_password(url, password)
    try:
        return _fetch(url, source.query or "", key)
    except (NoSuchModuleError, ImportError) as error:
        problem = f"{key}.url: the driver for {url.drivername} is not installed ({error})."
    except SQLAlchemyError as error:
        problem = f"{key}.query: the database answered: {getattr(error, 'orig', None) or error}"
    # Raised out here, so that the driver's own error, which may quote the password, is not chained to it.
    raise InputError(masked(problem, password))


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


def _fetch(url: URL, query: str, key: str) -> pd.DataFrame:
    parts, rows = [], 0
    with create_engine(url, poolclass=NullPool).connect() as connection:  # leaving it rolls back
        result = connection.execution_options(stream_results=True, no_parameters=True).exec_driver_sql(query)
        if not result.returns_rows:
            raise InputError(f"{key}.query: it must be a SELECT.")
        for batch in result.partitions(ROWS_AT_ONCE):
            if (rows := rows + len(batch)) > MOST_ROWS:
                raise InputError(f"{key}.query: it gives more than the limit of {MOST_ROWS:,} rows. Narrow it.")
            parts.append(pd.DataFrame.from_records(batch, columns=list(result.keys()), coerce_float=True))
    if not parts:
        raise InputError(f"{key}.query: it gives no rows.")
    return pd.concat(parts, ignore_index=True).infer_objects()
