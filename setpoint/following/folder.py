"""`results/NAME/live`: the three logs, and the one state file that commits them together with the stream."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from setpoint.common.credentials import masked
from setpoint.common.errors import InputError
from setpoint.following.journal import Journal
from setpoint.predictor.predictor import Predictor
from setpoint.predictor.stream import Stream
from setpoint.results.replacing import ClashError

STATE = "state.npz"
Say = Callable[[str], None]


@contextmanager
def only_one_in(folder: Path) -> Iterator[None]:
    """The system frees the lock when its holder dies."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another `setpoint live` is writing to {folder}. Stop it first.") from None
    try:
        yield
    finally:
        lock.release()


def saved_stream(folder: Path, predictor: Predictor) -> Stream:
    """A new one if there is no state. If the state is another model's, this one takes over its rows."""
    if not (folder / STATE).exists():
        return Stream(predictor)
    try:
        return Stream.opened(predictor, folder / STATE, any_model=True)
    except InputError as error:
        raise InputError(f"{error} To begin afresh, move the folder {folder}.") from None


class LiveFolder:
    def __init__(self, path: Path, saved: dict[str, Any], say: Say) -> None:
        self.path, self._say, self._saved = path, say, ""
        self.locked: PermissionError | None = None
        self._journals = {
            name: Journal(path / f"{name}.csv", **saved.get(name, {})) for name in ("events", "advice", "log")
        }
        self._events, self.advice, self.log = self._journals.values()
        for journal in self._journals.values():
            if not saved and journal.path.exists():
                raise ClashError(f"{journal.path} has no {STATE} beside it, so `live` cannot go on with it. Move it.")
            journal.require_unchanged()

    def tell(self, event: str, message: str) -> None:
        """On the terminal, and in events.csv."""
        now, message = datetime.now().astimezone(), " ".join(masked(message).split())
        row = {"time": now.isoformat(timespec="seconds"), "event": event, "message": message}
        self._events.add(pd.DataFrame([row]))
        self._say(f"{now:%H:%M:%S} {message}")

    def add(self, journal: Journal, rows: pd.DataFrame) -> None:
        if not journal.fits(rows):
            self.tell("new_columns", f"The columns have changed. The earlier rows are in {journal.set_aside().name}.")
        journal.add(rows)

    def commit(self, stream: Stream, remembered: dict[str, Any]) -> None:
        """Once the state is saved, the rows count as written: the next start would finish writing them."""
        try:
            for journal in self._journals.values():
                journal.begin_anew_if_moved()
            self._save(stream, remembered)
            for journal in self._journals.values():
                journal.flush()
            self._save(stream, remembered)  # so that a log which is moved away now leaves no row to write again
        except PermissionError as error:  # on Windows, a spreadsheet or a backup locks the file that it has open
            if not self.locked:
                self.tell("file_locked", f"A file in {self.path} cannot be written. Rows wait until it is closed.")
            self.locked = error
        else:
            self.locked = None

    def _save(self, stream: Stream, remembered: dict[str, Any]) -> None:
        extra = remembered | {"journals": {name: journal.remembered for name, journal in self._journals.items()}}
        if (text := json.dumps(extra)) != self._saved:  # a poll that finds nothing writes nothing
            stream.save(self.path / STATE, extra)
            self._saved = text
