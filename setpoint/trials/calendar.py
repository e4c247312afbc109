"""A table's own way of telling the time: stamps, a counted column, or else its rows."""

from dataclasses import dataclass
from datetime import timedelta, timezone

import numpy as np
import pandas as pd

from setpoint.common.errors import InputError
from setpoint.common.timeline import usual_step
from setpoint.common.wording import count, duration
from setpoint.data.periods import counting_unit, moment_of
from setpoint.data.reading.stamps import OFFSET, SECONDS_IN
from setpoint.preflight import LoadedTable

_MINUTES = (10, 15, 20, 30, 45, 60, 90)
_HOURS = (2, 3, 4, 6, 8, 10, 12, 16, 20, 24, 30, 36, 48, 72, 96, 120, 168, 240, 336, 504, 672)
_ROWS = (5, 8, 10, 15, 20, 30, 40, 50, 75)


@dataclass(frozen=True)
class Calendar:
    """A time is a number: seconds since 1970, or for a table without stamps the row, counted from 1."""

    loaded: LoadedTable
    times: np.ndarray  # of the rows that are used
    step: float

    @classmethod
    def of(cls, loaded: LoadedTable) -> "Calendar":
        found = loaded.inspection
        if found.error:
            raise InputError(found.error)
        if loaded.roles.time and found.seconds is not None:
            return cls(loaded, found.seconds[found.kept], usual_step(found.seconds[found.kept]))
        return cls(loaded, np.flatnonzero(found.kept) + 1.0, 1.0)

    @property
    def has_dates(self) -> bool:
        return self._stamps is not None and not self._unit

    def lengths(self, least: float) -> list[float]:
        """Round lengths of a block, in whole steps, from this one up."""
        if self._stamps is None:
            round_ones = np.outer([1, 20, 400], _ROWS).ravel()
        else:
            round_ones = np.array([*(60 * each for each in _MINUTES), *(3600 * each for each in _HOURS)])
        whole = np.ceil(np.append(round_ones, max(least, round_ones.max())) / self.step - 1e-9) * self.step
        return np.unique(whole[whole >= least - 1e-9]).tolist()

    def next_start(self, length: float) -> float:
        """After the last row, on the hour unless the blocks are shorter."""
        grid = min(length, 3600.0)
        after = self.times[-1] + self.step
        return float(np.ceil(after / grid) * grid) if self.has_dates and self.step < grid else float(after)

    def start_at(self, typed: str | float) -> float:
        """`--start`, read as a cell of the time column would be."""
        try:
            moment = typed if self.has_dates else float(typed)
        except ValueError:
            unit = self._unit or "rows"
            raise InputError(f"--start {typed}: the table has no dates, so give a number, in {unit}.") from None
        if self._stamps is not None:
            stamp = moment_of(moment, self._stamps, self.loaded.table, self.loaded.data, "--start")
            moment = (stamp - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        if not self.times[-1] <= float(moment) < np.inf:
            raise InputError(
                f"--start {typed}: a trial cannot begin before the table ends, at {self.written(self.times[-1])}."
            )
        return float(moment)

    def written(self, time: float) -> str | float:
        if self._stamps is None or self._unit:
            amount = time / SECONDS_IN[self._unit] if self._unit else time
            return int(amount) if amount == int(amount) else amount
        stamp, dialect = pd.Timestamp(round(time), unit="s"), self.loaded.table.dialect
        if zone := self._stamps.dt.tz:
            own = timezone(timedelta(minutes=float(dialect[OFFSET]))) if OFFSET in dialect else zone
            stamp = stamp.tz_localize("UTC").tz_convert(own)
        return stamp.isoformat(" ", "minutes" if self.step % 60 == 0 == time % 60 else "seconds")

    def span(self, length: float) -> str:
        return count(round(length), "row") if self._stamps is None else duration(length)

    @property
    def _stamps(self) -> pd.Series | None:
        return self.loaded.table.frame[self.loaded.roles.time] if self.loaded.roles.time else None

    @property
    def _unit(self) -> str | None:
        return None if self._stamps is None else counting_unit(self._stamps, self.loaded.table, self.loaded.data)
