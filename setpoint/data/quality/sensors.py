"""Faults of a single column."""

from collections import Counter

import numpy as np

from setpoint.common.signals import covering, present, share_moving, stretches

SHORTEST_FREEZE = 15  # rows
NEARBY = 30  # rows on either side of a stretch, which show how the sensor behaves when it works


def impossible(values: np.ndarray, low: float | None, high: float | None) -> np.ndarray:
    outside = np.isinf(values)
    if low is not None:
        outside |= values < low
    if high is not None:
        outside |= values > high
    return outside


def is_dead(values: np.ndarray) -> bool:
    """No reading, or always the same one."""
    return not len(values) or not np.fmin.reduce(values) < np.fmax.reduce(values)


def frozen(values: np.ndarray, may_rest_at_ends: bool = True) -> np.ndarray:
    """The rows in which a noisy signal repeats one reading, far longer than it otherwise does.

    An input may rest at zero or at an end of its range: the pump is off, the valve wide open. A target may only if it
    went there gradually, as a full tank does and a failed analyser does not. Neither may rest far off the scale.
    """
    finite = np.isfinite(values)
    readings = values if finite.all() else values[finite]
    repeats = readings[1:] == readings[:-1]
    mask = np.zeros(len(values), bool)
    if repeats.all() or not len(stretches(repeats, SHORTEST_FREEZE - 1)):
        return mask
    rests = np.diff(np.flatnonzero(~repeats), prepend=-1, append=len(repeats))
    usual_rest = int(np.searchsorted(np.bincount(rests).cumsum(), 0.95 * (len(rests) - 1), "right"))
    shortest = max(SHORTEST_FREEZE, 10 * usual_rest)
    ends, found = (readings.min(), readings.max(), 0), []
    candidates = stretches(repeats, shortest - 1) + np.array([0, 1])
    visits = Counter(readings[candidates[:, 0]])  # a level that it keeps returning to is a setting
    off_scale = [value for value in ends if value in visits and _is_off_scale(value, readings)]
    for start, end in candidates:
        value = readings[start]
        sides = [side for side in (readings[max(start - NEARBY, 0) : start], readings[end : end + NEARBY]) if len(side)]
        if not all(_is_noisy(side) for side in sides if len(side) >= min(NEARBY, max(map(len, sides)))):
            continue
        resting = value in ends and (may_rest_at_ends or _is_reached(value, sides))
        if not (resting or visits[value] > 3) or value in off_scale:
            found.append((start, end))
    mask[finite] = covering(found, len(readings))
    return mask


def stuck_off_scale(values: np.ndarray) -> np.ndarray:
    """The frozen rows that cannot be a factor which an experimenter held."""
    mask = frozen(values)
    for value in np.unique(values[mask]):
        if not _is_off_scale(value, present(values)):
            mask &= values != value
    return mask


def saturated(values: np.ndarray) -> np.ndarray:
    """The rows in which a finely graded signal piles up at an end of its range. Zero is absence, and no limit."""
    mask = np.zeros(len(values), bool)
    for end in {np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)} - {0}:
        at_end = values == end
        if (pile := at_end.sum()) < max(10, len(values) // 100):
            continue
        others = present(values[~at_end])
        if share_moving(others) <= 0.5:
            continue
        _, counts = np.unique(others, return_counts=True)
        if len(counts) > 30 and pile > 3 * counts.max():
            mask |= at_end
    return mask


def is_identifier(distinct: int, rows: int) -> bool:
    """Whether a text column has too many different cells to be a category."""
    return distinct > 500 or (distinct > 20 and distinct > rows / 2) or (distinct == rows >= 8)


def _is_noisy(readings: np.ndarray) -> bool:
    """Whether it often moves and turns. A setpoint seldom moves, and a valve on its way does not turn."""
    steps = np.diff(readings)
    directions = np.sign(steps[steps != 0])
    return len(directions) >= 0.4 * len(steps) and np.sum(directions[1:] != directions[:-1]) >= max(len(steps) / 10, 1)


def _is_off_scale(value: float, readings: np.ndarray) -> bool:
    """As when a broken thermocouple reads its transmitter's limit. Zero and 100 are where a valve may be put."""
    others = readings[readings != value]
    return value not in (0, 100) and bool(np.abs(others - value).min() > 5 * np.ptp(others))


def _is_reached(value: float, sides: list[np.ndarray]) -> bool:
    return any(np.abs(side - value).min() <= 3 * np.abs(np.diff(side)).mean() for side in sides if len(side) > 1)
