"""Sudden changes in a series of a model's errors: that there is one, where it begins, and whether it has ended.

A moving-sum statistic raises the alarm, at a threshold set by the model's own past errors, so that their noise, drift
and jumps count as usual. Page's CUSUM (Biometrika 41, 1954) then dates the change. Slow drift raises no alarm.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from setpoint.effects.breaks import despiked

# These are this project's choices, held by the tests of false alarms and of changes in tests/test_changes.py.
WINDOWS = (6, 24, 96)  # readings; the first is the fewest that show a change
_PAST_WINDOWS = 4  # a window is used if the past errors fill so many
_STANDARD_DEVIATIONS = 6.0  # of the statistic, over the past errors
_WHITE_NOISE = 0.85  # its standard deviation for white errors, in RMSEs over the root of the window
_ONSET = 12  # readings, in which a change may still be working its way through the plant
_DECISIVE = 10.0  # the log-likelihood ratio at which the errors are back to what they were

Foresight = Callable[[np.ndarray, np.ndarray], bool]  # whether some new errors, by their inputs, explain later ones


@dataclass(frozen=True)
class ChangePoint:
    start: int  # among the new errors
    end: int | None  # None while it lasts
    level: float  # of the errors before it
    until: int | None = None  # where a further lasting change comes on top of it


def change_points(past: np.ndarray, new: np.ndarray, is_foreseen: Foresight = lambda *_: False) -> list[ChangePoint]:
    """In order. `past` are errors out of fold, and `new` follow them. All are finite."""
    windows = [window for window in WINDOWS if len(past) >= _PAST_WINDOWS * window]
    if not windows or len(new) < WINDOWS[0] or not past.any():
        return []
    errors = despiked(np.concatenate([past, new]))
    rmse = float(np.sqrt(np.mean(past**2)))
    charts = [_Chart.of(errors[: len(past)], window, rmse) for window in windows]
    found, places, first = list[ChangePoint](), np.arange(len(errors)), len(past)
    lasting: tuple[int, int] | None = None  # the newest such change: its place in `found`, and in `places`

    def alarm_of(chart: _Chart) -> _Alarm | None:
        if lasting:
            return chart.further_alarm(errors[places], first, lasting[1])
        return chart.alarm(errors[places], first, len(past))

    while alarms := list(filter(None, map(alarm_of, charts))):
        alarm = min(alarms, key=lambda each: each.end)
        start, end = _dated(errors[places], first, alarm)
        if lasting and is_foreseen(*np.split(places[lasting[1] : alarm.end] - len(past), [start - lasting[1]])):
            first = alarm.end
            continue
        end = _back_to_usual(errors[places], start, charts[-1]) if end is None else end
        point = ChangePoint(int(places[start]) - len(past), None, alarm.level)
        if end is None:
            if lasting:
                found[lasting[0]] = replace(found[lasting[0]], until=point.start)
            lasting, first = (len(found), start), start + WINDOWS[1]
            found.append(point)
            continue
        if end - start >= WINDOWS[0]:
            found.append(replace(point, end=int(places[end]) - len(past)))
        places, first = np.delete(places, np.s_[start:end]), start  # what follows is held against what went before
    return found


@dataclass(frozen=True)
class _Alarm:
    start: int  # of the window that raised it
    end: int
    level: float  # of the errors before it, like the next
    scatter: float


@dataclass(frozen=True)
class _Chart:
    """The statistic: how much further a window's errors lie from the level of the window before than its own did."""

    window: int
    scatter: float  # the usual mean deviation within a window
    threshold: float

    @classmethod
    def of(cls, past: np.ndarray, window: int, rmse: float) -> "_Chart":
        before, after, level = _neighbours(past, window)
        scatter = float(_deviation(before, level).mean())
        excess = _deviation(after, level) - np.maximum(_deviation(before, level), scatter)
        few_windows = 1 + 3 * window / len(past)  # as in Student's t, they may understate the spread
        spread = max(excess.std() * few_windows, _WHITE_NOISE * rmse / np.sqrt(window))
        return cls(window, scatter, float(excess.mean() + _STANDARD_DEVIATIONS * spread))

    def alarm(self, errors: np.ndarray, first: int, fitted: int) -> _Alarm | None:
        """The earliest from `first` on. The errors before `fitted` were made out of fold."""
        if len(errors) < first + self.window:
            return None
        before, after, level = _neighbours(errors[first - self.window :], self.window)
        scatter = np.maximum(_deviation(before, level), self.scatter)
        # Fitting on those rows may have removed any part of the bias that they showed.
        seam = slice(max(fitted + self.window - first, 0))
        level[seam] = np.clip(np.median(after[seam], axis=1), np.minimum(level[seam], 0), np.maximum(level[seam], 0))
        if not (beyond := _deviation(after, level) - scatter > self.threshold).any():
            return None
        place = int(beyond.argmax())
        return _Alarm(first + place, first + place + self.window, float(level[place]), float(scatter[place]))

    def further_alarm(self, errors: np.ndarray, first: int, since: int) -> _Alarm | None:
        """After a lasting change, the errors may vary with the inputs. So they must leave all their recent levels."""
        if len(own := errors[since + _ONSET :]) < 2 * self.window:
            return None
        before, after, level = _neighbours(own, self.window)
        recent, now = pd.Series(level).rolling(WINDOWS[-1], min_periods=1), np.median(after, axis=1)
        starts = since + _ONSET + self.window + np.arange(len(now))
        gaps = np.maximum(recent.min().to_numpy() - now, now - recent.max().to_numpy())
        scatter = np.maximum(_deviation(before, level), self.scatter)
        if not (beyond := (gaps - scatter > self.threshold) & (starts >= first)).any():
            return None
        start, place = int(starts[beyond][0]), beyond.argmax()
        return _Alarm(start, start + self.window, float(level[place]), float(scatter[place]))


def _neighbours(errors: np.ndarray, window: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each window, the one after it, and its median."""
    windows = sliding_window_view(errors, window)
    return windows[:-window], windows[window:], np.median(windows[:-window], axis=1)


def _deviation(windows: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return np.abs(windows - levels[:, None]).mean(axis=1)


def _dated(errors: np.ndarray, first: int, alarm: _Alarm) -> tuple[int, int | None]:
    """By the log-likelihood ratio of two Laplace distributions about the earlier level, a wide and a narrow one."""
    sizes, window = np.abs(errors - alarm.level), alarm.end - alarm.start
    wide = sizes[alarm.start : alarm.end + window].mean()
    narrow = max(alarm.scatter, wide / 10)  # or the least drift would pass for the change
    cusum = np.append(0, np.cumsum(sizes * (1 / narrow - 1 / wide) - np.log(wide / narrow)))
    earliest = max(first, alarm.start - window)
    start = earliest + int(cusum[earliest : alarm.end].argmin())
    since, places = cusum[start + 1 :], np.arange(1, len(cusum) - start)
    peaks = np.maximum.accumulate(since)
    lengths = np.maximum.accumulate(np.where(since == peaks, places, 0))
    # The longer a change has lasted, the longer a lull in it may be.
    is_over = (peaks - since > _DECISIVE) & (places - lengths >= np.clip(lengths // 2, WINDOWS[0], WINDOWS[-1]))
    return start, start + int(lengths[is_over.argmax()]) if is_over.any() else None


def _back_to_usual(errors: np.ndarray, start: int, longest: _Chart) -> int | None:
    """A short window's level may have been a transient's, to which the errors never return. So ask the longest too."""
    level, since = np.median(errors[max(start - longest.window, 0) : start]), errors[start:]
    if len(since) < 2 * longest.window:
        return None
    is_usual = _deviation(sliding_window_view(since, longest.window), np.array([level])) <= longest.scatter
    return start + max(int(is_usual.argmax()), 1) if is_usual.any() else None
