"""When a measured target becomes known."""

from dataclasses import dataclass

import numpy as np

from setpoint.common.storage import stored
from setpoint.common.timeline import Timeline


@dataclass(frozen=True)
class Arrivals:
    sampled: np.ndarray  # the rows that have a measurement
    known: np.ndarray  # for each row, how many of them have arrived

    def latest(self, values: np.ndarray, nothing: float = 0.0) -> np.ndarray:
        """For each row, the entry of `values` that belongs to the newest measurement to have arrived."""
        return np.concatenate([np.full((1, *values.shape[1:]), nothing), values])[self.known]


@stored
@dataclass(frozen=True)
class Delay:
    rows: int
    seconds: float = 0.0  # goes before `rows`, if it is set and the rows have stamps

    def arrivals(self, measured: np.ndarray, timeline: Timeline) -> Arrivals:
        sampled = np.flatnonzero(np.isfinite(measured))
        if self.seconds and timeline.seconds is not None:
            due = np.maximum(
                np.searchsorted(timeline.seconds, timeline.seconds[sampled] + self.seconds - 1e-4), sampled + 1
            )
        else:
            due = sampled + self.rows
        return Arrivals(sampled, np.searchsorted(due, np.arange(len(measured)), side="right"))
