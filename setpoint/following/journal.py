"""CSV files that only grow, and lose or double no row when the program is killed.

Write-ahead logging: new text is first saved with the stream's state, and only then appended. After a crash, whatever
part of it the file lacks is appended. Nothing is ever cut off or overwritten.
"""

import io
import os
import tempfile
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from setpoint.results.replacing import ClashError
from setpoint.results.tables import read_result_table, write_table

_ENDING = 200  # characters at the end of the file, by which it is recognised


@dataclass
class Journal:
    path: Path
    columns: list[str] = field(default_factory=list)
    size: int = 0  # bytes that are known to be in the file
    ending: str = ""  # the last of them
    pending: str = ""  # text that goes after them, and may be there in part

    @property
    def remembered(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "path"}

    def fits(self, rows: pd.DataFrame) -> bool:
        return not self.columns or set(rows) <= set(self.columns)

    def add(self, rows: pd.DataFrame) -> None:
        """Save `remembered` before the next `flush`."""
        is_first = not self.columns
        self.columns = self.columns or list(rows)
        text = _as_csv(rows.reindex(columns=self.columns))
        self.pending += text if is_first else text.removeprefix(self._header)

    def begin_anew_if_moved(self) -> None:
        """Save `remembered` before the next `flush`."""
        if self.size and not self.path.exists():
            self.size, self.ending, self.pending = 0, "", self._header + self.pending

    def flush(self) -> None:
        if self.size and not self.path.exists():
            return
        there = self.require_unchanged()
        if not self.pending:
            return
        data = self.pending.encode()
        with self.path.open("ab") as file:
            file.write(data[there:])
            file.flush()
            os.fsync(file.fileno())
        self.size, self.ending, self.pending = self.size + len(data), (self.ending + self.pending)[-_ENDING:], ""

    def require_unchanged(self) -> int:
        """How many bytes of `pending` the file has."""
        if not self.path.exists():
            return 0
        ending, pending = self.ending.encode(), self.pending.encode()
        with self.path.open("rb") as file:
            file.seek(self.size - len(ending))
            found = file.read(len(ending) + len(pending) + 1)
        if self.path.is_symlink() or len(found) < len(ending) or not (ending + pending).startswith(found):
            why = "was edited since setpoint wrote it" if self.size else "is not one that `live` can go on with"
            raise ClashError(f"{self.path} {why}. Move it, and a new one will begin with the next row.")
        return len(found) - len(ending)

    def set_aside(self) -> Path:
        """For rows with other columns."""
        names = (f"{self.path.stem}-until-{datetime.now():%Y%m%d-%H%M%S}{f'-{n}' * (n > 1)}.csv" for n in count(1))
        try:
            self.begin_anew_if_moved()
            self.flush()
            kept = self.path.rename(next(path for path in map(self.path.with_name, names) if not path.exists()))
        except OSError as error:
            raise ClashError(f"The columns have changed, and {self.path} cannot be set aside: {error}") from None
        self.columns, self.size, self.ending = [], 0, ""
        return kept

    def newest(self, rows: int) -> pd.DataFrame:
        """Read back from the file, whose cells hold no line breaks."""
        if not self.size or not self.path.exists():
            return pd.DataFrame(columns=self.columns)
        with self.path.open("rb") as file:
            file.seek(max(0, self.size - rows * 30 * len(self.columns)))
            lines = file.read(self.size - file.tell()).splitlines(keepends=True)[1:]
        return read_result_table(io.BytesIO(self._header.encode() + b"".join(lines[-rows:])))

    @property
    def _header(self) -> str:
        return _as_csv(pd.DataFrame(columns=self.columns))


def _as_csv(rows: pd.DataFrame) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        write_table(rows, path := Path(scratch, "rows.csv"))
        return path.read_bytes().decode()
