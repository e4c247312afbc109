"""Frozen sensors: runs of equal readings that are far longer than the signal's usual runs.

In a training table, the usual run and the noise come from the rows around. In new rows, which may be frozen from first
to last, they come from the column's profile.
"""

from collections import Counter

import numpy as np

from setpoint.common.signals import covering, present, run_lengths, stretches
from setpoint.common.wording import number
from setpoint.data.quality.column_profile import FEWEST_READINGS, ColumnProfile

# All are this project's choices, held by the tests on healthy and on faulty signals.
SHORTEST_FREEZE, TIMES_USUAL_RUN = 15, 10  # rows, and a multiple of the 95th percentile of the run lengths
NEARBY = 30  # rows on either side of a run, which show how the sensor behaves when it works
# These two reject new rows.
TIMES_TRAINING_RUN = 5  # a multiple of the 99th percentile of the run lengths in training
MOST_LEVELS = 20  # an input with no more distinct values is a setting, and may stay at one


def frozen_rows(values: np.ndarray, may_rest_at_ends: bool = True) -> np.ndarray:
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
    runs = run_lengths(readings)
    usual_run = int(np.searchsorted(np.bincount(runs).cumsum(), 0.95 * (len(runs) - 1), "right"))
    shortest = max(SHORTEST_FREEZE, TIMES_USUAL_RUN * usual_run)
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
    mask = frozen_rows(values)
    for value in np.unique(values[mask]):
        if not _is_off_scale(value, present(values)):
            mask &= values != value
    return mask


def still_frozen(values: np.ndarray, before: ColumnProfile, is_target: bool) -> str:
    """A description, or "". A freeze that has ended is left to the cleaning, once good readings outnumber it."""
    if len(values) < FEWEST_READINGS:
        return ""
    runs = run_lengths(values)
    run = int(runs.argmax()) if 2 * runs.max() > len(values) else len(runs) - 1
    value = values[runs[:run].sum()]
    # An input may be switched off, be a setting with a few levels, or be held for a while.
    may_rest = not is_target and (value == 0 or before.distinct <= MOST_LEVELS or 2 * runs[run] <= len(values))
    if may_rest or runs[run] < max(FEWEST_READINGS, TIMES_TRAINING_RUN * before.longest_usual_run):
        return ""
    return f"is frozen at {number(value)} in {runs[run]:,} of {len(values):,} new readings"


def freeze_length(readings: np.ndarray) -> float:
    """From healthy readings: how many equal ones show that the sensor has frozen. Infinite for a setting."""
    runs = run_lengths(readings)
    levels = readings[runs.cumsum() - 1]
    away = ~np.isin(levels, (readings.min(), readings.max(), 0))  # where it may rest
    if away.sum() < MOST_LEVELS or not _is_noisy(np.repeat(levels[away], runs[away]), least_turns=0):
        return np.inf
    return float(max(TIMES_TRAINING_RUN * np.quantile(runs[away], 0.99, method="lower"), 2 * runs[away].max()))


def _is_noisy(readings: np.ndarray, least_turns: float = 0.1) -> bool:
    """Whether it often moves and turns. A setpoint seldom moves, and a valve on its way does not turn."""
    steps = np.diff(readings)
    directions = np.sign(steps[steps != 0])
    return len(directions) >= 0.4 * len(steps) and np.sum(directions[1:] != directions[:-1]) >= max(
        least_turns * len(steps), 1
    )


def _is_off_scale(value: float, readings: np.ndarray) -> bool:
    """As when a broken thermocouple reads its transmitter's limit. Zero and 100 are where a valve may be put."""
    others = readings[readings != value]
    return value not in (0, 100) and bool(np.abs(others - value).min() > 5 * np.ptp(others))


def _is_reached(value: float, sides: list[np.ndarray]) -> bool:
    return any(np.abs(side - value).min() <= 3 * np.abs(np.diff(side)).mean() for side in sides if len(side) > 1)
