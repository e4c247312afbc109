"""When a measured target becomes known."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from setpoint.common.storage import stored
from setpoint.common.timeline import Timeline
from setpoint.predictor.step import Step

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

    def is_due(self, row: np.ndarray, seconds: np.ndarray, now: Step) -> np.ndarray:
        """`arrivals` for one measurement, which was sampled on an earlier row."""
        by_time = np.isfinite(seconds) & bool(self.seconds)
        in_time, in_rows = now.seconds >= seconds + self.seconds - _ROUNDING, now.row >= row + self.rows
        return (by_time & in_time) | (~by_time & in_rows)

    @property
    def most_waiting(self) -> int:
        """How many measurements a stream has room for. A delay in time may span more rows than it did in training."""
        return 2 * self.rows + 16 if self.seconds else self.rows
