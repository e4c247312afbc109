"""A table as it was understood, with each row's place in its source."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from setpoint.common.errors import Finding
from setpoint.data.changed_cells import ChangedCells, differing

REJECTED_COLUMNS = ["file", "row", "reason"]
_HASHED_AT_ONCE = 2**15


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame  # numbers as float64, text as str, stamps as datetime; missing cells are NaN or NaT
    places: pd.DataFrame  # `file` and `row` for each row of the frame, numbered as an editor or spreadsheet shows them
    findings: tuple[Finding, ...] = ()
    rejected: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=REJECTED_COLUMNS))
    units: dict[str, str] = field(default_factory=dict)  # by column, where the file has a row of units
    descriptions: dict[str, str] = field(default_factory=dict)  # by column: what its other header rows say
    dialect: dict[str, str] = field(default_factory=dict)  # what the cells proved about a spelling that reads two ways
    time: str | None = None  # the column that dates a row: the study's, or else the first with stamps
    changes: tuple[ChangedCells, ...] = ()
    rejected_times: tuple[tuple[str, pd.Series], ...] = ()  # by reason, of the rows that `rejecting` took out

    @property
    def label(self) -> str:
        """The source, as a message names it."""
        files = list(self.places["file"].unique())
        return f"{files[0]} and {len(files) - 1} more" if len(files) > 1 else str(files[0]) if files else "The table"

    def place(self, position: int) -> str:
        return f"{self.places['file'].iloc[position]}, row {self.places['row'].iloc[position]}"

    def noting(self, code: str, message: str) -> "Table":
        return replace(self, findings=(*self.findings, Finding(code, message)))

    def with_columns(self, columns: dict[str, np.ndarray | pd.Series]) -> "Table":
        frame = self.frame.copy(deep=False)
        for name, values in columns.items():
            frame[name] = values
        return replace(self, frame=frame)

    def changing(self, columns: dict[str, pd.Series], reason: str) -> "Table":
        """With these columns in place of its own, and a record of each cell that differs."""
        changes = [
            self.record(name, reason, at, self.frame[name].array[at], new.array[at])
            for name, new in columns.items()
            if len(at := differing(self.frame[name], new))
        ]
        return replace(self.with_columns(columns), changes=(*self.changes, *changes))

    def blanking(self, masks: dict[str, np.ndarray], reason: str) -> "Table":
        return self.changing({name: self.frame[name].mask(mask) for name, mask in masks.items()}, reason)

    def record(self, column: str, reason: str, at: np.ndarray, was: ArrayLike, became: ArrayLike) -> ChangedCells:
        """Of the cells at these positions."""
        time = {"time": self.frame[self.time].array[at]} if self.time in self.frame else {}
        return ChangedCells(column, reason, self.places.iloc[at].set_axis(at).assign(**time, was=was, became=became))

    def without_columns(self, names: list[str]) -> "Table":
        return replace(self, frame=self.frame.drop(columns=names))

    def taking(self, positions: np.ndarray) -> "Table":
        """These rows, in this order."""
        frame, places = (part.iloc[positions].reset_index(drop=True) for part in (self.frame, self.places))
        return replace(self, frame=frame, places=places)

    def rejecting(self, mask: np.ndarray, reason: str) -> "Table":
        """Without these rows, which are listed in `rejected` instead."""
        mask = np.asarray(mask, bool)
        if not mask.any():
            return self
        rejected = pd.concat([self.rejected, self.places[mask].assign(reason=reason)], ignore_index=True)
        times = [(reason, self.frame[self.time][mask])] if self.time in self.frame else []
        kept = self.taking(np.flatnonzero(~mask))
        return replace(kept, rejected=rejected, rejected_times=(*self.rejected_times, *times))

    def digest(self) -> str:
        """A hash of the names and every cell: another spelling of the same table gives the same one."""
        with ThreadPoolExecutor(4) as threads:
            digests = threads.map(_column_digest, [self.frame[name] for name in self.frame])
        return hashlib.sha256(b"".join(digests)).hexdigest()[:32]


def _column_digest(cells: pd.Series) -> bytes:
    digest = hashlib.sha256(str(cells.name).encode() + b"\0")
    if cells.dtype != float:
        digest.update(pd.util.hash_pandas_object(cells, index=False).to_numpy().data)
    for first in range(0, len(cells) if cells.dtype == float else 0, _HASHED_AT_ONCE):
        values = cells.to_numpy()[first : first + _HASHED_AT_ONCE] + 0.0  # one zero, and one NaN
        values[np.isnan(values)] = np.nan
        digest.update(values.data)
    return digest.digest()
