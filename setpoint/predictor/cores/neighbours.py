"""The mean of the nearest training rows."""

from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import numpy as np

from setpoint.common.arrays import in_blocks, squared_distances
from setpoint.common.storage import stored

_TIE_BREAK = 1e-12  # above a squared distance's rounding error, and below any difference that matters


@singledispatch
def smallest(values: Any, count: int) -> np.ndarray:
    """The positions of each row's `count` smallest values, in any order."""
    return np.argpartition(values, count - 1, axis=1)[:, :count]


@stored
@dataclass(frozen=True)
class Neighbours:
    x: np.ndarray
    y: np.ndarray  # NaN where a target was not measured
    count: int

    def predict(self, x: np.ndarray) -> np.ndarray:
        return in_blocks(self._nearest_mean, x, rows=256)

    def distances(self, x: np.ndarray) -> np.ndarray:
        """Squared. Of equally near rows, the earlier counts as the nearer."""
        return squared_distances(x, self.x) + _TIE_BREAK * np.arange(len(self.x))

    def _nearest_mean(self, x: np.ndarray) -> np.ndarray:
        distances, means = self.distances(x), np.zeros((x.shape[0], self.y.shape[1]), like=x)
        for target, values in enumerate(self.y.T):
            if (known := np.isfinite(values)).any():
                nearest = smallest(distances[:, known], min(self.count, known.sum()))
                means[:, target] = np.asarray(values[known], like=x)[nearest].mean(axis=1)
        return means
