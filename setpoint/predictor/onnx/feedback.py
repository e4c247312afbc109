"""The correction by measurements. Each waits in a queue, with what was predicted for its row, until it is due."""

from typing import NamedTuple

import numpy as np

from setpoint.predictor.bias_update import _DRIFTS, _GAINS, _SPIKE, _SURPRISE_GAIN, _TREND_LAGS, BiasUpdate
from setpoint.predictor.onnx.encoding import encode, width
from setpoint.predictor.onnx.graph import Tensor
from setpoint.predictor.onnx.stream import Stream

_FIELDS = 5  # of an entry in the queue: measured, free, surprise, row and seconds; its regressors follow
_NEVER = -1e15


class _Known(NamedTuple):
    queue: Tensor
    waiting: Tensor
    smoothed: Tensor
    calm: Tensor
    errors: Tensor  # the newest first, like the next
    levels: Tensor
    free: Tensor  # at the newest measurement, like the next
    row: Tensor
    surprise: Tensor
    slopes: Tensor  # (drifts, regressors)
    doubt: Tensor  # (drifts, regressors, regressors)


def correct(
    feedback: BiasUpdate, carried: Tensor, free: Tensor, half_width: Tensor, measured: Tensor, stream: Stream
) -> tuple[Tensor, Tensor]:
    z, delay = encode(feedback.encoder, carried), feedback.delay
    size, room = 2 + feedback.axes.shape[1], 2 * delay.rows + 16 if delay.seconds else delay.rows
    slots = [stream.slot(initial) for initial in _nothing_known(room, size)]

    def is_due(queue: Tensor, waiting: Tensor, *_: Tensor) -> Tensor:
        row, seconds = queue[0, 3], queue[0, 4]
        by_time = np.isfinite(seconds) & bool(delay.seconds)
        late = np.where(by_time, stream.seconds >= seconds + delay.seconds - 1e-4, stream.row >= row + delay.rows)
        return (late & (waiting > 0)).any()

    before = [slot.value for slot in slots]
    known = _Known(*z.graph.loop(room, lambda _, *parts: _arrive(feedback, _Known(*parts), size), before, is_due))
    regressors = np.hstack([np.ones((1, 1)), (free - feedback.centre) / feedback.spread, z @ feedback.axes])
    age, newest, level = stream.row - known.row, known.smoothed[:, :1], known.levels[:, :1]
    fresh = newest * np.exp(-2 * np.maximum(age - delay.rows, 0) / feedback.usual_age)
    moved, tracked = (free - known.free) / feedback.error, regressors @ known.slopes.transpose(1, 0)
    signals = [known.smoothed, known.calm, known.errors[:, 1:], fresh, moved, tracked, newest - moved]
    signals += [level - known.levels[:, list(_TREND_LAGS)], level]
    signals.append(stream.remember(feedback.history, z, width(feedback.encoder)))
    trust = np.exp(-np.maximum(age / feedback.usual_age - 2, 0) / 4)
    corrected = free + trust * feedback.error * (np.hstack(signals) @ feedback.weights[:, None])
    half_width = half_width * (1 + trust * (feedback.shrink - 1))

    surprise = np.minimum(abs(measured - corrected) / np.maximum(half_width, 1e-300) / 0.47, 12)
    entry = np.hstack([measured, free, surprise, stream.row, stream.seconds, regressors])
    joins, lost = np.isfinite(measured), stream.slot(0.0)
    lost.value = lost.value | (joins & (known.waiting >= room))  # only with far more rows in a delay than in training
    stream.refused = stream.refused | lost.value
    queue = np.where(joins & (known.waiting == np.arange(room)[:, None]), entry, known.queue)
    for slot, value in zip(slots, known._replace(queue=queue, waiting=known.waiting + joins), strict=True):
        slot.value = value
    return corrected, half_width * np.maximum(1 + known.surprise, 0.3) ** 0.8


def _nothing_known(room: int, size: int) -> _Known:
    return _Known(
        queue=np.zeros((room, _FIELDS + size)),
        waiting=0.0,
        smoothed=np.zeros(len(_GAINS)),
        calm=np.zeros(len(_GAINS[::2])),
        errors=np.zeros(3),
        levels=np.zeros(max(_TREND_LAGS) + 1),
        free=0.0,
        row=_NEVER,
        surprise=0.0,
        slopes=np.zeros((len(_DRIFTS), size)),
        doubt=np.tile(np.diag([1.0] + [0.05] * (size - 1)), (len(_DRIFTS), 1, 1)),
    )


def _arrive(feedback: BiasUpdate, known: _Known, size: int) -> _Known:
    """Take in the oldest measurement that waits."""
    entry = known.queue[:1]
    measured, free, surprise, row = (entry[:, place : place + 1] for place in range(4))
    error, level = (measured - free) / feedback.error, (measured - feedback.centre) / feedback.error
    slopes, doubt = _track(known, entry[:, _FIELDS:], error, size)
    return _Known(
        queue=np.concatenate([known.queue, entry])[1:],
        waiting=known.waiting - 1,
        smoothed=known.smoothed + _GAINS * (error - known.smoothed),
        calm=known.calm + _GAINS[::2] * (np.clip(error, -_SPIKE, _SPIKE) - known.calm),
        errors=np.hstack([error, known.errors[:, :-1]]),
        levels=np.where(known.row == _NEVER, level, np.hstack([level, known.levels[:, :-1]])),
        free=free,
        row=row,
        surprise=known.surprise + _SURPRISE_GAIN * (surprise - 1 - known.surprise),
        slopes=slopes,
        doubt=doubt,
    )


def _track(known: _Known, regressors: Tensor, error: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """One Kalman update for each rate of drift."""
    doubt = known.doubt + _DRIFTS[:, None, None] * np.diag([10.0] + [1.0] * (size - 1)) * (known.doubt < 1)
    gain = (doubt * regressors).sum(axis=2)
    miss = error - (known.slopes * regressors).sum(axis=1, keepdims=True)
    variance = 0.3 + (gain * regressors).sum(axis=1, keepdims=True)
    variance = variance * np.maximum(1, abs(miss) / (_SPIKE * np.sqrt(variance)))
    return known.slopes + gain * miss / variance, doubt - gain[:, :, None] * gain[:, None] / variance[:, None]
