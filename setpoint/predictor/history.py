"""Lagged and low-pass filtered inputs, which give a static core a memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from setpoint.common.arrays import evenly, slices
from setpoint.common.compiling import compiled
from setpoint.common.storage import stored
from setpoint.common.timeline import Timeline
from setpoint.predictor.step import Step

MOST_FEATURES = 240


@stored
@dataclass(frozen=True)
class History:
    """Each array has one entry for each feature."""

    columns: np.ndarray
    lags: np.ndarray
    gains: np.ndarray  # of a first-order filter: the share of the newest value; 1 leaves it as it is
    # For how many rows a run's first value is taken to have stood; None: for ever. A filter that is slower than that
    # begins as a running mean, so that it does not carry the noise of one reading for long.
    stood: np.ndarray | None = None

    @classmethod
    def lagged(cls, inputs: int, lags: range | np.ndarray) -> "History":
        return cls(np.tile(np.arange(inputs), len(lags)), np.repeat(lags, inputs), np.ones(inputs * len(lags)))

    @classmethod
    def bank(cls, inputs: int, dead_time: int, memory: int, newest: int = 1) -> "History":
        """The `newest` values, then ever longer lags with ever slower filters. With many inputs, fewer of them."""
        ages = np.unique(np.geomspace(1, max(memory / 2, 1), int(1.5 * np.log2(memory)) + 1).round().astype(int))
        shapes = [(0, 1.0), *((age, 1 / max(age / 3, 1)) for age in ages[ages <= 48])]
        shapes += [(0, 1 / length) for length in memory / 3.0 ** np.arange(5) if length > 1.5]
        shapes.sort(key=lambda shape: shape[0] + 1 / shape[1])
        shapes = [shapes[place] for place in evenly(len(shapes), max(MOST_FEATURES // inputs, 2))]
        lags, gains = np.array(shapes + [(age, 1.0) for age in range(newest) if (age, 1.0) not in shapes]).T
        return cls(
            np.tile(np.arange(inputs), len(lags)),
            np.repeat(lags.astype(int) + dead_time, inputs),
            np.repeat(gains, inputs),
        )

    def blocks(self, z: np.ndarray, timeline: Timeline) -> Iterator[tuple[slice, np.ndarray]]:
        """The features, a block of rows at a time. Before a start, each input counts as having stood still."""
        z, age, state = np.ascontiguousarray(z), timeline.age, np.zeros(len(self.columns))
        stood = np.full(len(self.columns), np.inf) if self.stood is None else self.stood
        settings = self.columns, self.lags, self.gains, stood
        for rows in slices(len(z)):
            yield rows, _lag_and_filter(z, age, rows.start, rows.stop, *settings, state)

    def whole(self, z: np.ndarray, timeline: Timeline) -> np.ndarray:
        return np.concatenate([block for _, block in self.blocks(z, timeline)])

    def step(self, z: np.ndarray, step: Step) -> np.ndarray:
        """The features of one row."""
        lagged = step.recent(z, self._depth).reshape(1, -1)[:, self.lags * z.shape[1] + self.columns]
        filtered = step.slot(np.zeros(lagged.shape))
        gains = self.gains if self.stood is None else np.maximum(1 / (step.age[:, None] + self.stood), self.gains)
        filtered.value = step.restarting(lagged, filtered.value + gains * (lagged - filtered.value))
        return filtered.value

    @cached_property
    def _depth(self) -> int:
        return int(self.lags.max()) + 1

    def steady(self, z: np.ndarray) -> np.ndarray:
        return z[:, self.columns]


@compiled()
def _lag_and_filter(
    z: np.ndarray,
    age: np.ndarray,
    first: int,
    last: int,
    columns: np.ndarray,
    lags: np.ndarray,
    gains: np.ndarray,
    stood: np.ndarray,
    state: np.ndarray,
) -> np.ndarray:
    """The compiled twin of `History.step`."""
    features = np.empty((last - first, len(columns)))
    for row in range(first, last):
        for feature in range(len(columns)):
            gain = max(gains[feature], 1 / (age[row] + stood[feature])) if age[row] else 1.0
            value = z[row - min(lags[feature], age[row]), columns[feature]]
            state[feature] = (1 - gain) * state[feature] + gain * value
            features[row - first, feature] = state[feature]
    return features
