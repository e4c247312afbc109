"""A model's errors with no measurements to correct it. The bias update would hide a change of the plant."""

from dataclasses import dataclass

import numpy as np

from setpoint.common.timeline import Timeline
from setpoint.predictor.predictor import Predictor

_MOST_REPEATS = 16  # a thinned log is slow, so a longer hold would change little


@dataclass(frozen=True)
class FreeRun:
    """Rows in the order in which they came. `y`, `new` and `errors` are (rows, targets)."""

    raw: np.ndarray
    y: np.ndarray
    new: np.ndarray  # the measurements that the model has not seen
    errors: np.ndarray  # of its free run
    timeline: Timeline
    stride: int  # how many of the table's rows one row stands for

    @classmethod
    def of(
        cls, predictor: Predictor, raw: np.ndarray, y: np.ndarray, new: np.ndarray, timeline: Timeline, stride: int = 1
    ) -> "FreeRun":
        return cls(raw, y, new & np.isfinite(y), y - free_run(predictor, raw, timeline, stride), timeline, stride)


def free_run(predictor: Predictor, raw: np.ndarray, timeline: Timeline, stride: int = 1) -> np.ndarray:
    """Each row of a thinned log is held for as long as it stands for."""
    repeats = min(stride, _MOST_REPEATS) if predictor.blend.dynamic else 1
    rows = np.repeat(np.arange(len(raw)), repeats)
    starts = timeline.starts[rows] & (np.diff(rows, prepend=-1) > 0)
    held = Timeline(starts, None if timeline.seconds is None else timeline.seconds[rows])
    mean = predictor.forecast(raw[rows], held, np.zeros(len(rows))).mean
    return np.clip(mean[repeats - 1 :: repeats], *predictor.limits)
