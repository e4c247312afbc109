"""The bias update: correcting a free run by the measurements that have arrived.

The correction is a weighted sum of signals: the known errors, smoothed over several lengths; how far the prediction has
moved since the last measurement; what Kalman filters have learnt about drifting slopes; and the inputs' recent history.
Those weights know only the errors of training, so an offset takes up lasting jumps and drift.
The rules for one measurement and for one row are here. `corrector` applies them to rows, and `bias_step` in a graph.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from setpoint.common.arrays import in_blocks
from setpoint.common.compiling import pick, shared
from setpoint.common.storage import stored
from setpoint.common.timeline import Timeline
from setpoint.predictor.delay import Delay
from setpoint.predictor.encoding import Encoder
from setpoint.predictor.filters import DRIFTS, OUTLIER, kalman_prior, smooth_step
from setpoint.predictor.history import History
from setpoint.predictor.intervals import COVERAGE
from setpoint.predictor.measurement_check import ACCEPTED, NEVER, REJECTED, UNCHECKED, MeasurementCheck, nothing_judged
from setpoint.predictor.step import Step

_GAINS = 1 / np.array([1.0, 2, 4, 8, 16, 64, 256])
SMOOTHING = np.concatenate([_GAINS, _GAINS[::2]])  # filter gains on the errors, then on those with outliers clipped
ERROR_LAGS, TREND_LAGS = np.array([1, 2]), np.array([1, 2, 4, 8])  # in measurements
SMOOTHED_ERRORS = len(_GAINS)  # the first signals; on their own they are a plant's usual bias update
MEASUREMENT_SIGNALS = len(TREND_LAGS) + 2  # the last: measurement less free run, then its trends and its level
LASTING = 3  # in `Memory.offset`: the slow mean of the errors
SIGNALS = len(SMOOTHING) + len(ERROR_LAGS) + 2 + len(DRIFTS) + MEASUREMENT_SIGNALS
_RECENT_DECAY = 2  # for each `usual_age`: the rate at which the newest error's own signal dies away

# Interval inflation follows the ratio of the errors' size to what the intervals allowed for.
_MEAN_ERROR = 0.47  # a normal error's mean size is about this share of its 90% bound
_MOST_RATIO, _LEAST_RATIO, _RATIO_SMOOTHING, _INFLATION_POWER = 12, 0.3, 0.03, 0.8
_LEAST_STRETCH, _MOST_STRETCH = -0.5, 2.0  # the logarithm of the adaptive conformal factor
_FELT_SMOOTHING, _FELT_MARGIN = 0.1, 3  # under a lasting input fault, the doubt follows so many mean errors

_SIGNAL_SMOOTHING, _FASTEST_TRACKING, _SIGNAL_POWER = 0.1, 0.5, 4
_LASTING_SMOOTHING, _OFFSET_SLACK = 0.05, 2.0  # the second in RMSEs of the free run

# The columns of an entry: all that a row adds. The first line is given, and the second is worked out.
FREE, HALF_WIDTH, INPUT_DOUBT, OF_HISTORY, MEASURED, SECONDS, IN_SAMPLE, KNOWN_AT = range(8)
CORRECTED, OFFSET, CALIBRATED, ISSUED, FULL_DOUBT, DOUBT, IS_REJECTING, VERDICT, REGRESSORS = range(8, 17)


class Memory(NamedTuple):
    """What is known from the measurements so far. Errors and levels are in units of `error`, the newest first."""

    smoothed: np.ndarray
    errors: np.ndarray
    levels: np.ndarray
    latest: np.ndarray  # the newest accepted one's free run and row, and the row of a newer one that was rejected
    judged: np.ndarray  # by `judge`, and the next two by `tracked` and `adapted`
    offset: np.ndarray
    widths: np.ndarray
    slopes: np.ndarray  # of the Kalman filters, like the next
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
    check: MeasurementCheck | None = None
    fading: tuple[float, ...] = (2.0, 4.0)  # in usual ages: when the correction begins to decay, and its time constant
    adaptation: float = 0.0  # the step of adaptive conformal inference
    tracking: float = 0.0  # how fast the offset may follow: 1 where each measurement is known before the next is taken
    trained_until: float | None = None  # seconds; errors up to then are in-sample, and narrow no interval

    @cached_property
    def settings(self) -> np.ndarray:
        fixed = self.delay.rows, self.usual_age, self.error, self.width_ratio
        return np.array([*fixed, *self.fading, self.adaptation, self.tracking])

    @cached_property
    def limits(self) -> np.ndarray:
        return (self.check or UNCHECKED).limits

    def blank_memory(self) -> Memory:
        lists = map(np.zeros, (len(SMOOTHING), max(ERROR_LAGS) + 1, max(TREND_LAGS) + 1))
        rules = np.array([0, NEVER, NEVER]), nothing_judged(), np.array([0.0, 0, self.error, 0]), np.array([0.0, 0, 1])
        return Memory(*lists, *rules, *kalman_prior(2 + self.axes.shape[1]))  # type: ignore[call-arg]

    def encoded(self, x: np.ndarray, time: Timeline | Step) -> np.ndarray:
        return in_blocks(self.encoder, time.carry_forward(x))

    def entries(self, x: np.ndarray, given: np.ndarray, time: Timeline | Step) -> np.ndarray:
        """`given` holds each row's free run, its half width, the doubt from its inputs, and its measurement."""
        z, of_history = self.encoded(x, time), self.weights[SIGNALS:]
        entries = np.zeros((x.shape[0], REGRESSORS + 2 + self.axes.shape[1]), like=x)
        entries[:, :OF_HISTORY], entries[:, MEASURED] = given[:, :3], given[:, 3]
        if self._uses_history and isinstance(time, Step):
            entries[:, OF_HISTORY] = self.history.step(z, time) @ of_history
        elif self._uses_history and isinstance(time, Timeline):
            entries[:, OF_HISTORY] = np.concatenate([block @ of_history for _, block in self.history.blocks(z, time)])
        entries[:, SECONDS], entries[:, KNOWN_AT] = np.nan if time.seconds is None else time.seconds, np.inf
        if self.trained_until is not None:
            entries[:, IN_SAMPLE] = entries[:, SECONDS] <= self.trained_until
        entries[:, REGRESSORS], entries[:, REGRESSORS + 1] = 1.0, (given[:, 0] - self.centre) / self.spread
        entries[:, REGRESSORS + 2 :] = z @ self.axes
        return entries

    @cached_property
    def _uses_history(self) -> bool:
        return bool(self.weights[SIGNALS:].any())


@shared
def share_applied(settings: Any, age: Any) -> Any:
    """Of the correction: 1 while measurements keep coming."""
    _, usual_age, _, _, fade_after, fade_time, _, _ = settings
    return np.exp(-np.maximum(age / usual_age - fade_after, 0.0) / fade_time)


@shared
def clipped(error: Any) -> Any:
    return np.minimum(np.maximum(error, -OUTLIER), OUTLIER)


@shared
def noted(latest: Any, entry: Any, row: Any, verdict: Any) -> Any:
    """`Memory.latest` after the verdict on the measurement of this row."""
    free, good_row, rejected_row = latest
    is_good, rejected_row = verdict == ACCEPTED, pick(verdict <= REJECTED, row, rejected_row)
    return pick(is_good, entry[FREE], free), pick(is_good, row, good_row), pick(is_good, NEVER, rejected_row)


@shared
def residual_of(entry: Any, offset: Any) -> Any:
    """The row's error, had this offset been known then."""
    return entry[MEASURED] - entry[CORRECTED] + entry[OFFSET] - offset


@shared
def tracked(settings: Any, memory: Any, entry: Any, jump: Any) -> Any:
    """`Memory.offset` after a good measurement. Trigg and Leach: it moves only as errors keep to one side."""
    offset, mean, size, lasting = memory
    rate, residual = settings[-1] * (entry[FULL_DOUBT] < entry[ISSUED]), residual_of(entry, offset + jump)
    mean = smooth_step(mean, residual, _SIGNAL_SMOOTHING * rate)
    size = smooth_step(size, np.abs(residual), _SIGNAL_SMOOTHING * rate)
    offset = offset + jump + _FASTEST_TRACKING * rate * (mean / (size + 1e-300)) ** _SIGNAL_POWER * residual
    # The weights could cancel an offset that is no longer there, and so hide it. It goes down with the error.
    error, slack = entry[MEASURED] - entry[FREE], _OFFSET_SLACK * settings[2]
    offset = np.minimum(np.maximum(offset, np.minimum(error, 0.0) - slack), np.maximum(error, 0.0) + slack)
    return offset, mean, size, smooth_step(lasting, error, _LASTING_SMOOTHING * rate)


@shared
def adapted(settings: Any, memory: Any, entry: Any, offset: Any) -> Any:
    """`Memory.widths` after a good measurement: two factors on the interval, and one on the doubt from the inputs."""
    excess, stretch, felt = memory
    miss, in_sample = np.abs(residual_of(entry, offset)), entry[IN_SAMPLE] > 0
    ratio = np.minimum(miss / np.maximum(entry[CALIBRATED], 1e-300) / _MEAN_ERROR, _MOST_RATIO)
    # Adaptive conformal inference: each miss widens, and each hit narrows, so that the misses keep their share.
    is_missed = np.abs(entry[MEASURED] - entry[CORRECTED]) > entry[ISSUED]
    stretched = np.minimum(stretch + settings[-2] * (pick(is_missed, 1.0, 0.0) - (1 - COVERAGE)), _MOST_STRETCH)
    is_sound = entry[FULL_DOUBT] <= entry[ISSUED]
    needed = _FELT_MARGIN * miss / np.maximum(entry[FULL_DOUBT], 1e-300)
    return (
        pick(
            is_sound, np.maximum(smooth_step(excess, ratio - 1, _RATIO_SMOOTHING), pick(in_sample, 0.0, -1.0)), excess
        ),
        pick(is_sound, np.maximum(stretched, pick(in_sample, 0.0, _LEAST_STRETCH)), stretch),
        pick(is_sound, 1.0, np.minimum(smooth_step(felt, needed, _FELT_SMOOTHING), 1.0)),
    )


@shared
def since_then(settings: Any, latest: Any, smoothed: Any, free: Any, row: Any) -> Any:
    """Two signals: the newest error as it dies away, and how far the free run has moved since."""
    delay, usual_age, error = settings[0], settings[1], settings[2]
    waited = np.maximum(row - latest[1] - delay, 0.0) / usual_age
    return smoothed[0] * np.exp(-_RECENT_DECAY * waited), (free - latest[0]) / error


@shared
def outcome(settings: Any, memory: Any, entry: Any, correction: Any, row: Any) -> Any:
    """A row's columns from CORRECTED to IS_REJECTING."""
    usual_age, error, width_ratio = settings[1], settings[2], settings[3]
    smoothed, _, _, (_, good_row, rejected_row), judged, (offset, _, _, lasting), (excess, stretch, felt), _, _ = memory
    share = share_applied(settings, row - good_row)
    kept = lasting - np.minimum(np.maximum(lasting, -error), error)  # only a large, lasting bias outlasts an outage
    applied = share * offset + (1 - share) * kept
    calibrated = entry[HALF_WIDTH] * (1 + share * (width_ratio - 1))
    inflation = np.maximum(1 + excess, _LEAST_RATIO) ** _INFLATION_POWER * np.exp(stretch)
    of_inputs = np.maximum(entry[INPUT_DOUBT], judged[-2])
    faded = (1 - share) * np.maximum(np.abs(offset + error * smoothed[2] - kept), np.abs(kept))  # either may be right
    return (
        entry[FREE] + applied + share * error * (correction + entry[OF_HISTORY]),
        applied,
        calibrated,
        calibrated * np.maximum(inflation, 1 + share * (inflation - 1)),  # only measurements earn a narrower one
        of_inputs,
        np.sqrt((of_inputs * (1 + share * (felt - 1))) ** 2 + judged[-1] ** 2 + faded**2),
        pick(row - rejected_row <= 2 * usual_age, 1.0, 0.0),
    )
