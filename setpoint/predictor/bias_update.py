"""The bias update: correcting a free run by the measurements that have arrived.

The correction is a weighted sum of signals: the known errors, smoothed over several lengths; how far the prediction has
moved since the last measurement; what Kalman filters have learnt about drifting slopes; and the inputs' recent history.
`correct` takes a whole record and `step` one row. They differ only in how they gather what has arrived.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from setpoint.common.arrays import clip, in_blocks
from setpoint.common.storage import stored
from setpoint.common.timeline import Timeline
from setpoint.common.tracing import repeat
from setpoint.predictor.delay import Arrivals, Delay
from setpoint.predictor.encoding import Encoder
from setpoint.predictor.filters import OUTLIER, kalman_predictions, kalman_prior, kalman_step, smooth, smooth_step
from setpoint.predictor.history import History
from setpoint.predictor.step import Step

_SMOOTHING = 1 / np.array([1.0, 2, 4, 8, 16, 64, 256])  # filter gains on the errors
_ROBUST_SMOOTHING = _SMOOTHING[::2].copy()  # on the errors with outliers clipped
_ERROR_LAGS, _TREND_LAGS = [1, 2], [1, 2, 4, 8]  # in measurements
SMOOTHED_ERRORS = len(_SMOOTHING)  # the first signals; on their own they are a plant's usual bias update
MEASUREMENT_SIGNALS = len(_TREND_LAGS) + 2  # the last: measurement less free run, then its trends and its level

# Ages count in multiples of `usual_age`.
_RECENT_DECAY = 2  # the rate at which the newest error's own signal dies away
_FADE_AFTER, _FADE_TIME = 2, 4  # once measurements stop, the whole correction decays exponentially

# Interval inflation follows the ratio of the errors' size to what the intervals allowed for.
_MEAN_ERROR = 0.47  # a normal error's mean size is about this share of its 90% bound
_MOST_RATIO, _LEAST_RATIO, _RATIO_SMOOTHING, _INFLATION_POWER = 12, 0.3, 0.03, 0.8
_NEVER = -1e15  # as a row number


class _Arrived(NamedTuple):
    """What is known on each row. Errors and levels are in units of `BiasUpdate.error`, the newest first."""

    smoothed: np.ndarray  # (rows, filters): the errors, then the clipped errors
    errors: np.ndarray  # at `_ERROR_LAGS`
    levels: np.ndarray  # the newest measurement, then those at `_TREND_LAGS`
    free: np.ndarray  # (rows,) the free run at the newest measurement
    age: np.ndarray  # of that measurement, in rows
    kalman: np.ndarray  # (rows, drifts): the predicted errors


class _State(NamedTuple):
    """What `step` hands from row to row."""

    queue: np.ndarray  # measurements that are not yet due: value, free run, error ratio, row, seconds and regressors
    waiting: np.ndarray
    smoothed: np.ndarray
    errors: np.ndarray
    levels: np.ndarray
    free: np.ndarray
    row: np.ndarray
    excess_ratio: np.ndarray
    weights: np.ndarray  # of the Kalman filters, like the next
    covariance: np.ndarray


@stored
@dataclass(frozen=True)
class BiasUpdate:
    """For one target."""

    target: int
    delay: Delay
    usual_age: float  # rows: of the newest known measurement, at its oldest in normal operation
    error: float  # the free run's RMSE, and the signals' unit
    centre: float  # of the target, like the next
    spread: float
    encoder: Encoder
    axes: np.ndarray  # the inputs' principal components, along which slopes may drift
    history: History
    weights: np.ndarray  # on the signals, then on the history
    width_ratio: float = 1.0  # the corrected interval's width, over the free run's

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
        corrected, half_width = self._apply(correction, arrivals.age, free, half_width)
        ratios = _error_ratio((measured - corrected)[arrivals.sampled], half_width[arrivals.sampled])
        excess = arrivals.latest(smooth(ratios - 1, np.array([_RATIO_SMOOTHING])))[:, 0]
        return corrected, half_width * _inflation(excess)

    def step(
        self, x: np.ndarray, free: np.ndarray, half_width: np.ndarray, measured: np.ndarray, step: Step
    ) -> tuple[np.ndarray, np.ndarray]:
        """`correct` for one row. Its measurement waits in a queue until it is due."""
        z, room = self.encoded(x, step), self.delay.most_waiting
        regressors = self._regressors(z, free)
        slots, overflowed = [step.slot(part) for part in _initial_state(room, regressors.shape[1])], step.slot(0.0)

        def is_due(queue: np.ndarray, waiting: np.ndarray, *_: np.ndarray) -> np.ndarray:
            return (self.delay.is_due(queue[0, 3], queue[0, 4], step) & (waiting > 0)).any()

        state = _State(*repeat(room, lambda *parts: self._receive(_State(*parts)), [s.value for s in slots], is_due))
        arrived = _Arrived(
            state.smoothed[None],
            state.errors[None, _ERROR_LAGS],
            state.levels[None, [0, *_TREND_LAGS]],
            state.free,
            step.row - state.row,
            regressors @ state.weights.T,
        )
        correction = np.hstack([self._signals(arrived, free), self.history.step(z, step)]) @ self.weights
        corrected, half_width = self._apply(correction, arrived.age, free, half_width)

        ratio, joins = _error_ratio(measured - corrected, half_width), np.isfinite(measured)
        entry = np.column_stack([measured, free, ratio, step.row, step.seconds, regressors])
        queue = np.where(joins & (state.waiting == np.arange(room)[:, None]), entry, state.queue)
        for slot, value in zip(slots, state._replace(queue=queue, waiting=state.waiting + joins), strict=True):
            slot.value = value
        overflowed.value = (overflowed.value != 0) | (joins & (state.waiting >= room))
        step.refused = step.refused | overflowed.value
        return corrected, half_width * _inflation(state.excess_ratio)

    def encoded(self, x: np.ndarray, time: Timeline | Step) -> np.ndarray:
        return in_blocks(self.encoder, time.carry_forward(x))

    def signals(self, z: np.ndarray, free: np.ndarray, measured: np.ndarray, arrivals: Arrivals) -> np.ndarray:
        """(rows, signals) for a whole record."""
        sampled, latest = arrivals.sampled, arrivals.latest
        errors, clipped, levels = self._scaled(measured[sampled], free[sampled])
        arrived = _Arrived(
            latest(np.hstack([smooth(errors, _SMOOTHING), smooth(clipped, _ROBUST_SMOOTHING)])),
            latest(np.column_stack([np.pad(errors, (lag, 0))[: len(errors)] for lag in _ERROR_LAGS])),
            latest(np.column_stack([levels, *(np.pad(levels, (lag, 0), "edge")[:-lag] for lag in _TREND_LAGS)])),
            latest(free[sampled]),
            arrivals.age,
            kalman_predictions(self._regressors(z, free), sampled, errors, arrivals.known),
        )
        return self._signals(arrived, free)

    def fading(self, age: np.ndarray) -> np.ndarray:
        """The share of the correction that is applied: 1 while measurements keep coming."""
        return np.exp(-np.maximum(age / self.usual_age - _FADE_AFTER, 0) / _FADE_TIME)

    def _receive(self, state: _State) -> _State:
        """Take in the oldest measurement that waits."""
        entry = state.queue[0]
        measured, free, ratio, row = entry[:4, None]
        error, clipped, level = self._scaled(measured, free)
        plain, robust = state.smoothed[:SMOOTHED_ERRORS], state.smoothed[SMOOTHED_ERRORS:]
        return _State(
            np.concatenate([state.queue[1:], state.queue[:1]]),
            state.waiting - 1,
            np.hstack([smooth_step(plain, error, _SMOOTHING), smooth_step(robust, clipped, _ROBUST_SMOOTHING)]),
            np.hstack([error, state.errors[:-1]]),
            np.where(state.row == _NEVER, level, np.hstack([level, state.levels[:-1]])),
            free,
            row,
            smooth_step(state.excess_ratio, ratio - 1, _RATIO_SMOOTHING),
            *kalman_step(state.weights, state.covariance, entry[5:], error),
        )

    def _scaled(self, measured: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The errors, the same with outliers clipped, and the measured levels."""
        errors = (measured - free) / self.error
        return errors, clip(errors, -OUTLIER, OUTLIER), (measured - self.centre) / self.error

    def _regressors(self, z: np.ndarray, free: np.ndarray) -> np.ndarray:
        return np.column_stack([np.ones_like(free), (free - self.centre) / self.spread, z @ self.axes])

    def _signals(self, arrived: _Arrived, free: np.ndarray) -> np.ndarray:
        newest, level = arrived.smoothed[:, 0], arrived.levels[:, :1]
        recent = newest * np.exp(-_RECENT_DECAY * np.maximum(arrived.age - self.delay.rows, 0) / self.usual_age)
        moved = (free - arrived.free) / self.error
        of_measurements = [newest - moved, level - arrived.levels[:, 1:], level]
        return np.column_stack([arrived.smoothed, arrived.errors, recent, moved, arrived.kalman, *of_measurements])

    def _apply(
        self, correction: np.ndarray, age: np.ndarray, free: np.ndarray, half_width: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        share = self.fading(age)
        return free + share * self.error * correction, half_width * (1 + share * (self.width_ratio - 1))


def _initial_state(room: int, regressors: int) -> _State:
    lengths = SMOOTHED_ERRORS + len(_ROBUST_SMOOTHING), max(_ERROR_LAGS) + 1, max(_TREND_LAGS) + 1
    queue, zero, (smoothed, errors, levels) = np.zeros((room, 5 + regressors)), np.zeros(1), map(np.zeros, lengths)
    return _State(queue, zero, smoothed, errors, levels, zero, zero + _NEVER, zero, *kalman_prior(regressors))


def _error_ratio(errors: np.ndarray, half_width: np.ndarray) -> np.ndarray:
    return np.minimum(np.abs(errors) / np.maximum(half_width, 1e-300) / _MEAN_ERROR, _MOST_RATIO)


def _inflation(excess_ratio: np.ndarray) -> np.ndarray:
    """A factor on the intervals: above 1 while the errors that have arrived are larger than they allowed for."""
    return np.maximum(1 + excess_ratio, _LEAST_RATIO) ** _INFLATION_POWER
