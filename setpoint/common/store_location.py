"""Where the store is, and keeping it usable when it moves. This needs no MLflow import."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path, PurePath
from urllib.parse import quote, unquote

DATABASE = "mlflow.db"
# Where MLflow keeps absolute paths. Its schema is private, so tests/test_store.py looks for any that is missed.
_PATHS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
]


def default_root() -> Path:
    return Path("mlruns").resolve()


def sqlite_uri(root: Path) -> str:
    return f"sqlite:///{quote((root / DATABASE).as_posix(), safe='/:')}"


def named_uri() -> str | None:
    """The store that the user names, unless that is just the default one."""
    uri = os.environ.get("MLFLOW_TRACKING_URI", "")
    path = uri.removeprefix("sqlite:///")
    is_default = path != uri and default_root() / DATABASE in (Path(path).resolve(), Path(unquote(path)).resolve())
    return None if is_default else uri or None


def connect(root: Path, timeout: float = 60) -> closing[sqlite3.Connection]:
    """The database, which must exist."""
    path = quote(os.fsencode(root / DATABASE), safe="")  # `as_uri` gives a Windows share a host, which SQLite refuses
    return closing(sqlite3.connect(f"file:{path}?mode=rw", timeout=timeout, uri=True))


def follow_move(root: Path, home: PurePath | None = None) -> None:
    """Point the store's paths at `home`: by default, where it now is."""
    new = ((home or root).as_uri(), str(home or root))
    with connect(root) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS setpoint_home (uri TEXT, path TEXT)")
        if database.execute("SELECT * FROM setpoint_home").fetchall() == [new]:
            return
        for old in database.execute("DELETE FROM setpoint_home RETURNING *").fetchall():
            moves = dict(zip(old, new, strict=True)) | {unquote(old[0]): new[0]}  # on Windows, MLflow's is not escaped
            for table, column in _PATHS:
                database.executemany(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1)"
                    f" WHERE substr({column}, 1, length(:old) + 1) IN (:old || '/', :old || '\\')",
                    [{"old": before, "new": after} for before, after in moves.items()],
                )
        database.execute("INSERT INTO setpoint_home VALUES (?, ?)", new)


def checkpoint(root: Path) -> None:
    """Move the log into the database, so that a copy of that one file is whole. A busy twin will do it at its end."""
    with suppress(sqlite3.Error), connect(root, timeout=2) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
