"""A target that is sampled now and then, and that the export filled in between. Both detectors mark the filling."""

from collections.abc import Sequence

import numpy as np

from setpoint.common.signals import SAMPLE, resolution, stretches

FEWEST_ROWS, FEWEST_SAMPLES = 30, 4


def is_filling(inputs: Sequence[np.ndarray], samples: np.ndarray, between: np.ndarray, order: int) -> bool:
    """The target is flat (order 1) or straight (2) in the rows `between`. That is filling if the inputs are not."""
    samples, between = samples[1:SAMPLE], between[between >= order][:SAMPLE]
    moving, steps = np.zeros(len(between), bool), []
    for values in inputs:
        moves = _moves(values, between, order)
        if moves.mean() < 0.1:
            steps.append(_moves(values, samples, 1) | _moves(values, np.minimum(samples + 1, len(values) - 1), 1))
        if not _is_swept(values, samples):
            moving |= moves
    return bool(moving.mean() > 0.5) and not _answers(steps)


def _moves(values: np.ndarray, rows: np.ndarray, order: int) -> np.ndarray:
    window = values[rows - np.arange(order + 1)[:, None]]
    return np.abs(np.diff(window, order, axis=0)[0]) > 1e-9 * np.abs(window[0])


def _is_swept(values: np.ndarray, samples: np.ndarray) -> bool:
    """A design's fastest factor starts over at each new value of the target, and a run number only counts up."""
    at_samples = values[samples]
    return bool(np.mean(at_samples[1:] == at_samples[:-1]) > 0.9 or np.all(np.diff(values[:SAMPLE]) > 0))


def _answers(steps: list[np.ndarray]) -> bool:
    """Whether the target turns when now one input steps and now another. One that steps every time is a lab value."""
    return bool(steps) and bool(np.any(steps, axis=0).mean() > 0.9 > np.mean(steps, axis=1).max())


def held(values: np.ndarray, inputs: Sequence[np.ndarray]) -> np.ndarray:
    """The rows that only repeat the last sample."""
    rows, mask = np.flatnonzero(np.isfinite(values)), np.zeros(len(values), bool)
    readings = values[rows]
    repeats = np.diff(readings, prepend=np.nan) == 0
    if len(rows) < FEWEST_ROWS or repeats.mean() < 0.45 or (~repeats).sum() < FEWEST_SAMPLES:
        return mask
    firsts = np.flatnonzero(~repeats)
    levels, lengths = readings[firsts], np.diff(firsts, append=len(rows))
    inner = (levels > levels.min()) & (levels < levels.max())  # resting at an end is saturation
    if not inner.any() or np.mean(lengths[inner] > 1) < 0.7:
        return mask
    # A coarse sensor also repeats itself, but it creeps from one grade to the next, and keeps no timetable.
    grades = np.abs(np.diff(levels)) / np.diff(np.unique(levels)).min()
    period = _period(firsts[1:])
    if np.mean(grades > 1.5) < (0.1 if period else 0.6):
        return mask
    if not is_filling(inputs, rows[firsts], rows[repeats], order=1):
        return mask
    if period and np.mean(grades < 1.5) > 0.05:  # so coarse that two samples in a row can agree
        for periods in (1, 2, 3):
            repeats[firsts[(lengths > (periods + 0.5) * period) & (lengths <= 4 * period)] + periods * period] = False
    repeats[0] = lengths[0] < period  # sampled before the table begins
    mask[rows] = repeats
    return mask


def interpolated(values: np.ndarray, inputs: Sequence[np.ndarray], seconds: np.ndarray | None = None) -> np.ndarray:
    """The rows that lie on a straight line between two samples, be it drawn over time or over rows."""
    rows, mask = np.flatnonzero(np.isfinite(values)), np.zeros(len(values), bool)
    if len(rows) < FEWEST_ROWS:
        return mask
    readings, axes = values[rows], [rows.astype(float)]
    if seconds is not None and 0 < (steps := np.diff(seconds[rows])).min() < steps.max():
        axes.append(seconds[rows] - seconds[0])
    digit = resolution(readings)
    found = [corners for axis in axes if (corners := _corners(axis, readings, digit)) is not None]
    if found:
        corners = min(found, key=len)
        filled = np.delete(rows, corners)
        mask[filled] = is_filling(inputs, rows[corners], filled, order=2)
    return mask


def _period(samples: np.ndarray) -> int:
    """The rows from one sample to the next, if they keep a timetable; else 0."""
    intervals = np.diff(samples)
    period = int(np.bincount(intervals).argmax()) if len(intervals) >= FEWEST_SAMPLES else 0
    return period if period > 1 and np.mean(intervals % period == 0) >= 0.8 else 0


def _corners(x: np.ndarray, y: np.ndarray, digit: float) -> np.ndarray | None:
    """Where straight lines meet, if the signal is made of such lines to within its last digit."""
    bent = _offsets(x, y) > 1.01 * digit
    if bent.mean() > 0.55:
        return None
    corners = np.flatnonzero(np.r_[True, bent, True])
    tolerance = 1.5 * digit
    # Rounding hides a gentle corner from its neighbours, but not from a long chord: it is the point farthest off it.
    for _ in range(40):
        off = np.abs(y - np.interp(x, x[corners], y[corners]))
        farthest = np.repeat(np.maximum.reduceat(off, corners), np.diff(corners, append=len(y)))
        if not len(new := np.flatnonzero((off == farthest) & (off > tolerance))):
            break
        corners = np.union1d(corners, new[np.unique(np.searchsorted(corners, new), return_index=True)[1]])
    else:
        return None
    while (slight := _offsets(x[corners], y[corners]) <= tolerance).any():
        # Never two neighbours at once: either may be the real corner once the other is gone.
        every_other = np.concatenate([np.arange(start, end, 2) for start, end in stretches(slight)])
        corners = np.delete(corners, every_other + 1)
        if len(corners) < FEWEST_SAMPLES:
            return None
    # Lines can trace a smooth curve too, but then their corners barely stand out. Steps and rests are no slopes.
    lengths = np.diff(corners)
    on_slopes = np.sum((lengths - 1)[np.abs(np.diff(y[corners])) > tolerance])
    if len(corners) < FEWEST_SAMPLES or on_slopes < 0.45 * len(y):
        return None
    if np.median(_offsets(x[corners], y[corners])) < 4 * tolerance:
        return None
    # Before the first sample and after the last, an export can only hold the value.
    first, last = np.abs(np.diff(y[corners]))[[0, -1]] <= tolerance
    return _sharpened(x, y, corners, bent)[int(first) : len(corners) - int(last)]


def _offsets(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """How far each inner point lies off the line between its neighbours."""
    return np.abs(y[1:-1] - y[:-2] - (y[2:] - y[:-2]) * (x[1:-1] - x[:-2]) / (x[2:] - x[:-2]))


def _sharpened(x: np.ndarray, y: np.ndarray, corners: np.ndarray, bent: np.ndarray) -> np.ndarray:
    """Each corner that rounding blurred, moved to where the lines fitted on its two sides cross."""
    sharp = corners.copy()
    for place in np.flatnonzero(~bent[corners[1:-1] - 1]) + 1:
        before, corner, after = corners[place - 1 : place + 2]
        if min(corner - before, after - corner) < 8:
            continue
        left, right = (np.polyfit(x[s] - x[corner], y[s], 1) for s in (slice(before, corner), slice(corner, after)))
        if left[0] != right[0]:
            crossing = x[corner] + (right[1] - left[1]) / (left[0] - right[0])
            low, high = (before + corner) // 2 + 1, (corner + after) // 2
            sharp[place] = low + np.abs(x[low:high] - crossing).argmin()
    return sharp
