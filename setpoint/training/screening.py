"""Measuring how much a model suffers from a wrong input, and how long it remembers one."""

import numpy as np

from setpoint.common.arrays import evenly
from setpoint.common.timeline import Timeline
from setpoint.data.dataset import Dataset
from setpoint.data.quality.habits import input_habits
from setpoint.predictor.predictor import Predictor
from setpoint.predictor.quality import NOTICEABLE
from setpoint.predictor.screening import InputHabits, Screening

_SIGMAS = 2.2  # more than a 90% interval's 1.64: the rows of one fault are wrong together
_BOUND_OVER_MEDIAN = 2.44  # of a normal error's size, at 90%
_PROBED_CELLS, _FEWEST_PROBES, _MOST_PROBES = 1200, 24, 200
_NEWEST_ROWS, _RUN_ROWS = 100_000, 3000
_FIRST_LENGTH, _FEWEST_STARTS, _FORGOTTEN = 24, 3, 0.03


def fit_screening(predictor: Predictor, dataset: Dataset, rows: np.ndarray) -> Screening:
    """`rows` is a mask of those that the model has learnt from."""
    places = np.flatnonzero(rows)[-_NEWEST_ROWS:]
    span = slice(places[0], places[-1] + 1)
    raw, timeline = (dataset.raw[span], dataset.timeline[span]) if dataset.ordered else (dataset.raw[places], None)
    habits = [
        InputHabits() if is_text else input_habits(values, timeline)
        for values, is_text in zip(raw.T, dataset.columns.text_sources, strict=True)
    ]
    gains, fill_errors = _sensitivities(predictor, raw, habits)
    if not predictor.needs_history:  # each row must then be judged alike, whether or not it has a stamp
        habits = [each._replace(usual_gap=0.0) for each in habits]
    cold = np.zeros((1, len(predictor.targets)))
    if timeline and predictor.blend.dynamic:
        cold = _cold_start(predictor, raw[-_RUN_ROWS:], timeline[-_RUN_ROWS:])
    # The interval also allows for drift and for rare large errors, which would hide a cold start that can be felt.
    usual = _BOUND_OVER_MEDIAN * np.ma.median(np.ma.masked_invalid(np.abs(predictor.sample.errors)), axis=0)
    half_width = np.minimum(predictor.intervals.half_width, usual.filled(np.inf))
    for update in predictor.bias_updates:
        half_width[update.target] *= min(update.width_ratio, 1)
    history = int((cold > NOTICEABLE * half_width).any(axis=1).sum())
    habits = [each._replace(fill_error=error) for each, error in zip(habits, fill_errors, strict=True)]
    return Screening(np.array(habits, float), _SIGMAS * gains, cold, history)


def _sensitivities(predictor: Predictor, raw: np.ndarray, habits: list[InputHabits]) -> tuple[np.ndarray, np.ndarray]:
    """By permutation: each target's RMS change for a unit of each input. Then the error of filling that input in."""
    count = int(np.clip(_PROBED_CELLS // raw.shape[1], _FEWEST_PROBES, _MOST_PROBES))
    probes, rng = raw[evenly(len(raw), count)], np.random.default_rng(0)
    usual = predictor.as_fitted(probes)
    gains, fill_errors = np.zeros((raw.shape[1], usual.shape[1])), np.zeros(raw.shape[1])
    blend = predictor.blend
    static_share = blend.weights[[not member.dynamic for member in blend.members]].sum(axis=0).max()
    for column, own in enumerate(habits):
        if not own.std:
            continue
        moved, blanked = probes.copy(), probes.copy()
        known = raw[(raw[:, column] >= own.low) & (raw[:, column] <= own.high), column]
        moved[:, column], blanked[:, column] = rng.choice(known, len(probes)), np.nan
        distance = _rms(np.clip(probes[:, column], own.low, own.high) - moved[:, column]) or own.std
        gains[column] = np.nan_to_num(_rms(predictor.as_fitted(moved) - usual) / distance, nan=0)
        if blend.dynamic:  # a response may pass, as that of a level to a flow
            gains[column] = np.maximum(gains[column], _passing_gain(predictor, raw[-count:], column, own.std))
            fill_errors[column] = static_share * own.std
        else:
            fill_errors[column] = np.max(_rms(predictor.as_fitted(blanked) - usual) / (gains[column] + 1e-300))
    return gains, np.minimum(fill_errors, [2 * own.std for own in habits])


def _passing_gain(predictor: Predictor, raw: np.ndarray, column: int, size: float) -> np.ndarray:
    """The peak of the response to a step toward the input's middle."""
    both, timeline = np.tile(raw, (2, 1)), Timeline(np.arange(2 * len(raw)) % len(raw) == 0, np.zeros(2 * len(raw)))
    middle = predictor.domain.box[:, column].mean()
    both[len(raw) + 1 :, column] += size * np.where(np.nansum(raw[:, column] - middle) > 0, -1, 1)
    before, after = np.split(predictor.blend.predict(predictor.columns.to_inputs(both), timeline)[0], 2)
    return np.nan_to_num(np.abs(after - before)).max(axis=0) / size


def _cold_start(predictor: Predictor, raw: np.ndarray, timeline: Timeline) -> np.ndarray:
    """Runs that start anywhere, against the run that knows its history. They are lengthened until they forget."""
    x, blend = predictor.columns.to_inputs(raw), predictor.blend
    warm, length = blend.predict(x, timeline)[0], min(_FIRST_LENGTH, len(raw) // _FEWEST_STARTS + 2)
    while True:
        misses, runs = [], (len(raw) - 1) // length
        for first in evenly(len(raw) - runs * length + 1 + length, max(100 // max(runs, 1), 1))[:3]:
            starts = timeline.starts | (np.arange(len(raw)) % length == first % length)
            cold = np.roll(blend.predict(x, Timeline(starts, timeline.seconds))[0] - warm, -(first % length), axis=0)
            misses.append(cold[: runs * length].reshape(runs, length, -1))
        sizes = np.maximum.accumulate(np.nan_to_num(_rms(np.concatenate(misses)))[::-1])[::-1]
        is_forgotten = (sizes <= _FORGOTTEN * sizes[0]).all(axis=1)
        if is_forgotten.any() or 3 * length * _FEWEST_STARTS > len(raw):
            return np.vstack([_SIGMAS * sizes[~is_forgotten], np.zeros(sizes.shape[1])])
        length *= 3


def _rms(values: np.ndarray) -> np.ndarray:
    """Over the first axis, without NaN."""
    known = np.isfinite(values)
    return np.sqrt((np.where(known, values, 0) ** 2).sum(axis=0) / np.maximum(known.sum(axis=0), 1))
