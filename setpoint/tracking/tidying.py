"""Putting the default store right at the start of any command, without the seconds that MLflow takes to import."""

import sqlite3
from contextlib import suppress

from setpoint.common.ownership import Owner
from setpoint.common.store_location import connect, default_root, follow_move, named_uri

_OF_OPEN_RUNS = "SELECT run_uuid, key, value FROM runs JOIN tags USING (run_uuid) WHERE status = 'RUNNING'"


def tidy_default_store() -> None:
    """The command may not need the store. One that does reports what is wrong with it."""
    with suppress(sqlite3.Error, OSError):
        tags: dict[str, dict[str, str]] = {}
        with connect(default_root()) as database:
            database.execute("SELECT * FROM setpoint_home").fetchall()  # only a store of ours has it
            for run_id, key, value in database.execute(_OF_OPEN_RUNS):
                tags.setdefault(run_id, {})[key] = value
        follow_move(default_root())
        if not named_uri() and any(owner and owner.is_dead for owner in map(Owner.from_tags, tags.values())):
            from setpoint.tracking.store import Store

            Store.open()  # which closes them
