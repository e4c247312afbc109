"""`results/NAME/live`: the three logs, and the one state file that commits them together with the stream."""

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
        self.path, self._say, self._is_locked = path, say, False
        self._journals = {
            name: Journal(path / f"{name}.csv", **saved.get(name, {})) for name in ("log", "advice", "events")
        }
        self.log, self.advice, self._events = self._journals.values()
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
        for journal in self._journals.values():
            journal.begin_anew_if_moved()
        self._save(stream, remembered)
        if not any(journal.pending for journal in self._journals.values()):
            return
        locked = [journal.path.name for journal in self._journals.values() if not _flushed(journal)]
        if locked and not self._is_locked:
            self.tell("file_locked", f"{locked[0]} cannot be written. Its rows wait until it is closed elsewhere.")
        self._is_locked = bool(locked)
        self._save(stream, remembered)  # so that a log which is moved away now leaves no row to write again

    def _save(self, stream: Stream, remembered: dict[str, Any]) -> None:
        journals = {name: journal.remembered for name, journal in self._journals.items()}
        stream.save(self.path / STATE, remembered | {"journals": journals})


def _flushed(journal: Journal) -> bool:
    try:
        journal.flush()
    except PermissionError:  # on Windows, a spreadsheet locks the file that it shows
        return False
    return True
