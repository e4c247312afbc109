"""When a measured target becomes known."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from setpoint.common.compiling import shared
from setpoint.common.storage import stored
from setpoint.common.timeline import Timeline

_ROUNDING = 1e-4  # seconds


@dataclass(frozen=True)
class Arrivals:
    sampled: np.ndarray  # the rows that have a measurement
    known: np.ndarray  # for each row, how many of them have arrived

    def latest(self, values: np.ndarray, nothing: float = 0.0) -> np.ndarray:
        """For each row, the entry of `values` that belongs to the newest measurement to have arrived."""
        return np.concatenate([np.full((1, *values.shape[1:]), nothing), values])[self.known]

    @cached_property
    def age(self) -> np.ndarray:
        """For each row, how many rows ago that measurement was sampled."""
        return np.arange(len(self.known)) - self.latest(self.sampled, nothing=-np.inf)


@stored
@dataclass(frozen=True)
class Delay:
    rows: int
    seconds: float = 0.0  # goes before `rows`, if it is set and the rows have stamps

    def arrivals(self, measured: np.ndarray, timeline: Timeline) -> Arrivals:
        sampled = np.flatnonzero(np.isfinite(measured))
        if self.seconds and timeline.seconds is not None:
            due = np.maximum(
                np.searchsorted(timeline.seconds, timeline.seconds[sampled] + self.seconds - _ROUNDING), sampled + 1
            )
        else:
            due = sampled + self.rows
        return Arrivals(sampled, np.searchsorted(due, np.arange(len(measured)), side="right"))

    @property
    def most_waiting(self) -> int:
        """How many measurements a graph has room for. A delay in time may span more rows than it did in training."""
        return 2 * self.rows + 16 if self.seconds else self.rows


@shared
def is_due(delay_rows: Any, delay_seconds: Any, rows: Any, seconds: Any) -> Any:
    """`Delay.arrivals` for one measurement, which was sampled so many rows and seconds ago."""
    by_time = np.isfinite(seconds) & (delay_seconds > 0)
    return (by_time & (seconds >= delay_seconds - _ROUNDING)) | (~by_time & (rows >= delay_rows))
