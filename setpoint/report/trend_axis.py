"""The trends' shared axis: the rows in buckets, and how a place on it is written in a study."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from setpoint.common.timeline import GAP, usual_step
from setpoint.data.periods import counting_unit
from setpoint.data.quality.inspection import Inspection
from setpoint.data.reading.stamps import OFFSET, SECONDS_IN

_MINUTE, _YEAR = 60e6, 365 * 86400e6  # microseconds


def microseconds(stamps: pd.Series) -> np.ndarray:
    """Since 1970, in UTC if there is a zone. As floats they are still exact, and so they are in JavaScript."""
    return pd.DatetimeIndex(stamps).as_unit("us").asi8.astype(float)


@dataclass(frozen=True)
class TrendAxis:
    found: Inspection
    most_buckets: int

    @cached_property
    def x(self) -> np.ndarray:
        """Of each row: its time, or else its row in the file. Rows of several files are counted through."""
        if time := self.found.roles.time:
            return microseconds(self.found.table.frame[time])
        rows = self.found.table.places["row"].to_numpy(float)
        return rows if (np.diff(rows) > 0).all() else np.arange(1.0, len(rows) + 1)

    @cached_property
    def step(self) -> float:
        return usual_step(self.x)

    @cached_property
    def starts(self) -> np.ndarray:
        """The first row of each bucket. None spans one of the longest gaps, and none parts rows with one stamp."""
        x, steps = self.x, np.diff(self.x)
        gaps = np.flatnonzero(steps > GAP * self.step)
        gaps = gaps[np.argsort(-steps[gaps])[: self.most_buckets // 5]]
        size = 1 if len(x) <= self.most_buckets else -(-len(x) // (self.most_buckets - len(gaps)))
        return np.unique(np.searchsorted(x, x[np.r_[np.arange(0, len(x), size), gaps + 1]]))

    @cached_property
    def ends(self) -> np.ndarray:
        """The last row of each bucket."""
        return np.append(self.starts[1:], len(self.x)) - 1

    def holding_rows(self, mask: np.ndarray) -> np.ndarray:
        """For each bucket, whether it has one of these rows."""
        return np.logical_or.reduceat(mask, self.starts)

    def holding_times(self, stamps: pd.Series) -> np.ndarray:
        """A reading between two buckets goes with the later, as it does in resampling."""
        x = microseconds(stamps.dropna())
        return self._holding(x[(x > self.x[0] - self.step) & (x < self.x[-1] + self.step)])

    def holding_cells(self, cells: pd.DataFrame) -> np.ndarray:
        """`cells` are those of a `ChangedCells`."""
        if self.found.roles.time:
            return self.holding_times(cells["time"])
        keys, order = self._sorted_places
        at = np.searchsorted(keys, self._keys(cells))
        return self._holding(self.x[order[at[at < len(keys)]]])

    def _holding(self, x: np.ndarray) -> np.ndarray:
        buckets = np.searchsorted(self.x[self.ends[:-1]], x)
        return np.bincount(buckets, minlength=len(self.starts)) > 0

    @cached_property
    def _sorted_places(self) -> tuple[np.ndarray, np.ndarray]:
        keys = self._keys(self.found.table.places)
        order = np.argsort(keys, kind="stable")
        return keys[order], order

    def _keys(self, places: pd.DataFrame) -> np.ndarray:
        """One number for a file and a row."""
        files = self._files.get_indexer(places["file"])
        return files * 2**32 + places["row"].to_numpy(np.int64)

    @cached_property
    def _files(self) -> pd.Index:
        return pd.Index(list(self.found.table.places["file"].unique()))

    def notation(self) -> dict[str, Any]:
        """For trend_times.js."""
        found = self.found
        if not found.roles.time:
            return {
                "kind": "number",
                "unit": 1,
                "name": "rows, counted through the files" if len(self._files) > 1 else "rows",
            }
        stamps = found.table.frame[found.roles.time]
        if unit := counting_unit(stamps, found.table, found.data):
            return {"kind": "number", "unit": SECONDS_IN[unit] * 1e6, "name": unit}
        if not stamps.dt.tz:
            return {"kind": "clock" if 0 <= self.x[0] <= self.x[-1] < _YEAR else "date", "name": ""}
        if OFFSET in found.table.dialect:  # the stamps are held in UTC, but the engineer knows the file's clock
            return {"kind": "date", "name": "", "offsets": [[self.x[0], float(found.table.dialect[OFFSET])]]}
        minutes = (microseconds(stamps.dt.tz_localize(None)) - self.x) / _MINUTE
        changes = np.flatnonzero(np.diff(minutes, prepend=np.inf))
        return {"kind": "date", "name": str(stamps.dt.tz), "offsets": np.c_[self.x[changes], minutes[changes]].tolist()}
