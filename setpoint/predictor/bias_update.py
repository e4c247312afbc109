"""Correcting a free run by the measurements that have arrived.

The correction is a weighted sum of signals: the known errors, smoothed over several lengths; how far the prediction has
moved since the last measurement; what Kalman filters have learnt about drifting slopes; and the inputs' recent history.
"""

from dataclasses import dataclass

import numpy as np

from setpoint.common.arrays import in_blocks
from setpoint.common.compiling import compiled
from setpoint.common.storage import stored
from setpoint.common.timeline import Timeline
from setpoint.predictor.delay import Arrivals, Delay
from setpoint.predictor.encoding import Encoder
from setpoint.predictor.history import History

_GAINS = 1 / np.array([1.0, 2, 4, 8, 16, 64, 256])
_DRIFTS = np.array([1e-2, 1e-3, 1e-4, 1e-5])  # of a slope's variance at each measurement, against an error's of 1
_SPIKE = 3.0  # errors beyond this many times the usual one must not move a slow estimate for long
_SURPRISE_GAIN = 0.03
_TREND_LAGS = (1, 2, 4, 8)
OWN_PAST = (
    len(_TREND_LAGS) + 2
)  # the last signals: the step from the free run to the last measurement, and those before
SMOOTHED_ERRORS = len(_GAINS)  # the first signals; on their own they are a plant's usual bias update


@stored
@dataclass(frozen=True)
class BiasUpdate:
    """For one target."""

    target: int
    delay: Delay
    usual_age: float  # rows: of the newest known measurement, at its oldest in normal operation
    error: float  # the free run's usual error, and the signals' unit
    centre: float  # of the target, like the next
    spread: float
    encoder: Encoder
    axes: np.ndarray  # the inputs' main directions, along which slopes may drift
    history: History
    weights: np.ndarray  # on the signals, then on the history
    shrink: float = 1.0  # the corrected interval's width, over the free run's

    def correct(
        self, x: np.ndarray, free: np.ndarray, half_width: np.ndarray, measured: np.ndarray, timeline: Timeline
    ) -> tuple[np.ndarray, np.ndarray]:
        """The corrected predictions, and their intervals' half widths."""
        arrivals = self.delay.arrivals(measured, timeline)
        if not arrivals.known.any():
            return free, half_width
        z = self.encoded(x, timeline)
        signals = self.signals(z, free, measured, arrivals)
        own, of_history = np.split(self.weights, [signals.shape[1]])
        correction = signals @ own
        if of_history.any():
            correction += np.concatenate([block @ of_history for _, block in self.history.blocks(z, timeline)])
        trust = self.trust(arrivals)
        corrected = free + trust * self.error * correction
        half_width = half_width * (1 + trust * (self.shrink - 1))
        return corrected, half_width * interval_inflation(measured - corrected, half_width, arrivals)

    def encoded(self, x: np.ndarray, timeline: Timeline) -> np.ndarray:
        return in_blocks(self.encoder, timeline.carry_forward(x))

    def signals(self, z: np.ndarray, free: np.ndarray, measured: np.ndarray, arrivals: Arrivals) -> np.ndarray:
        sampled = arrivals.sampled
        errors = (measured[sampled] - free[sampled]) / self.error
        calm = np.clip(errors, -_SPIKE, _SPIKE)
        smoothed = arrivals.latest(np.hstack([_smooth(errors, _GAINS), _smooth(calm, _GAINS[::2].copy())]))
        earlier = arrivals.latest(np.column_stack([np.pad(errors, (lag, 0))[: len(errors)] for lag in (1, 2)]))
        fresh = smoothed[:, 0] * np.exp(-2 * np.maximum(self._age(arrivals) - self.delay.rows, 0) / self.usual_age)
        moved = (free - arrivals.latest(free[sampled])) / self.error
        regressors = np.column_stack([np.ones(len(z)), (free - self.centre) / self.spread, z @ self.axes])
        tracked = _track(regressors, sampled, errors, arrivals.known)
        # The last signals owe nothing to the free run, but for the first, which undoes it.
        level = (measured[sampled] - self.centre) / self.error
        older = [level - np.pad(level, (lag, 0), "edge")[: len(level)] for lag in _TREND_LAGS]
        own = arrivals.latest(np.column_stack([*older, level]))
        return np.column_stack([smoothed, earlier, fresh, moved, tracked, smoothed[:, 0] - moved, own])

    def trust(self, arrivals: Arrivals) -> np.ndarray:
        """1 while measurements keep coming; it fades once they stop."""
        return np.exp(-np.maximum(self._age(arrivals) / self.usual_age - 2, 0) / 4)

    def _age(self, arrivals: Arrivals) -> np.ndarray:
        return np.arange(len(arrivals.known)) - arrivals.latest(arrivals.sampled, nothing=-np.inf)


def interval_inflation(errors: np.ndarray, half_width: np.ndarray, arrivals: Arrivals) -> np.ndarray:
    """A factor on the intervals: above 1 while the errors that have arrived are larger than they allowed for."""
    # The mean size of a normal error is about half of its 90% bound.
    sizes = np.minimum(np.abs(errors[arrivals.sampled]) / np.maximum(half_width[arrivals.sampled], 1e-300) / 0.47, 12)
    return np.maximum(1 + arrivals.latest(_smooth(sizes - 1, np.array([_SURPRISE_GAIN])))[:, 0], 0.3) ** 0.8


@compiled()
def _smooth(values: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """First-order filters that start from zero: (values, gains)."""
    smoothed = np.zeros((len(values) + 1, len(gains)))
    for row in range(len(values)):
        for place in range(len(gains)):
            smoothed[row + 1, place] = smoothed[row, place] + gains[place] * (values[row] - smoothed[row, place])
    return smoothed[1:]


@compiled()
def _track(regressors: np.ndarray, sampled: np.ndarray, errors: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each row's error as predicted by a linear model whose weights follow a random walk, for each rate of drift."""
    rows, size = regressors.shape
    tracked, gain = np.zeros((rows, len(_DRIFTS))), np.zeros(size)
    for place, drift in enumerate(_DRIFTS):
        weights, doubt, used = np.zeros(size), np.zeros((size, size)), 0
        for i in range(size):
            doubt[i, i] = 1.0 if i == 0 else 0.05
        for row in range(rows):
            while used < known[row]:
                source, miss, variance = sampled[used], errors[used], 0.3
                for i in range(size):
                    doubt[i, i] += drift * (10 if i == 0 else 1) * (doubt[i, i] < 1)
                    gain[i] = 0.0
                    for j in range(size):
                        gain[i] += doubt[i, j] * regressors[source, j]
                    miss -= weights[i] * regressors[source, i]
                    variance += gain[i] * regressors[source, i]
                variance *= max(1.0, abs(miss) / (_SPIKE * np.sqrt(variance)))
                for i in range(size):
                    weights[i] += gain[i] * miss / variance
                    for j in range(size):
                        doubt[i, j] -= gain[i] * gain[j] / variance
                used += 1
            for i in range(size):
                tracked[row, place] += weights[i] * regressors[row, i]
    return tracked
