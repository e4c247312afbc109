"""A store's database and the schema of the installed MLflow. Only the default store is ever migrated."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cache
from pathlib import Path

import mlflow
import sqlalchemy
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from mlflow.store.db.utils import _get_alembic_config, _initialize_tables, _make_parent_dirs_if_sqlite, _upgrade_db

from setpoint.common.environment import scratch_folder
from setpoint.common.store_location import DATABASE, connect, sqlite_uri
from setpoint.tracking.faults import MachineError


def bring_up_to_date(root: Path) -> None:
    """Create the database, or back it up and migrate it. The caller holds the store's lock."""
    if not (root / DATABASE).exists():
        return _create(root)
    newest, *older = _revisions()
    if (revision := _revision(sqlite_uri(root))) in older:
        _migrate(root)
    elif revision not in (newest, None):
        raise MachineError(
            f"The MLflow store at {root} was written by a newer MLflow (schema {revision}). "
            "Upgrade setpoint, or restore a backup of the store."
        )


def require_up_to_date(uri: str) -> None:
    """For a database that the user names. MLflow would migrate it with no backup, and others may still need it."""
    _make_parent_dirs_if_sqlite(uri)
    if _revision(uri) in _revisions()[1:]:
        raise MachineError(
            "The database that MLFLOW_TRACKING_URI names has the schema of an older MLflow. "
            "Back it up, and run `mlflow db upgrade` with its address."
        )


@cache
def _revisions() -> list[str]:
    """Newest first."""
    return [script.revision for script in ScriptDirectory.from_config(_get_alembic_config("")).walk_revisions()]


def _revision(uri: str) -> str | None:
    with _engine(uri).connect() as connection:
        return MigrationContext.configure(connection).get_current_revision()


def _create(root: Path) -> None:
    """MLflow makes a database by replaying all of its migrations, so a blank one is kept for the user's next store."""
    blank = scratch_folder() / f"mlflow-{mlflow.__version__}.db"
    with _draft(root) as draft:
        try:
            shutil.copyfile(blank, draft / "whole.db")
        except OSError:
            (draft / "whole.db").unlink(missing_ok=True)
            _make_blank(draft, draft / "whole.db")
            _keep(draft / "whole.db", blank)
        for suffix in ("-wal", "-shm"):  # those of a deleted database would corrupt this one
            (root / f"{DATABASE}{suffix}").unlink(missing_ok=True)
        (draft / "whole.db").replace(root / DATABASE)


def _make_blank(draft: Path, path: Path) -> None:
    with connect(draft) as database:
        database.execute("PRAGMA journal_mode=WAL")  # it halves the time
    _initialize_tables(_engine(sqlite_uri(draft)))
    with connect(draft) as database:
        database.execute("VACUUM INTO ?", [str(path)])


def _keep(source: Path, path: Path) -> None:
    """Whole or not at all, even after a power cut."""
    with suppress(OSError), tempfile.TemporaryDirectory(dir=path.parent) as folder:
        with (copy := Path(folder, path.name)).open("wb") as file:
            file.write(source.read_bytes())
            file.flush()
            os.fsync(file.fileno())
        copy.replace(path)


def _migrate(root: Path) -> None:
    backup = root / f"mlflow-backup-{datetime.now():%Y%m%d-%H%M%S}.db"
    with _draft(root) as draft, connect(root) as database, connect(draft) as migrated:
        database.execute("VACUUM INTO ?", [str(draft / backup.name)])
        database.backup(migrated)
        _upgrade_db(_engine(sqlite_uri(draft)))
        (draft / backup.name).replace(backup)
        migrated.backup(database)  # in one transaction, and safe though another program has the database open
    print(f"The MLflow store was migrated to a newer schema. Its earlier database is {backup}.", file=sys.stderr)


@contextmanager
def _draft(root: Path) -> Iterator[Path]:
    """A folder with an empty database. Migrations run there, because one that is cut short cannot be resumed."""
    for remains in root.glob(".new-*"):
        shutil.rmtree(remains, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=".new-", dir=root, ignore_cleanup_errors=True) as name:
        Path(name, DATABASE).touch()
        yield Path(name)


def _engine(uri: str) -> sqlalchemy.Engine:
    return sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool)
