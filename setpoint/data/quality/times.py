"""Faults of the time column, and columns that only tell when a row was written."""

import numpy as np
import pandas as pd

from setpoint.common.signals import SAMPLE, is_smooth, present
from setpoint.common.timeline import GAP, usual_step

_DATE = r"\d{1,4}[-./](?:\d{1,2}|[A-Za-z]{3,})[-./]\d{2,4}"
_CLOCK = r"\d{1,2}:[0-5]\d"
# Also in a spelling that the reader cannot take, so that it gets to say what it needs.
_LIKE_A_STAMP = rf"\W*{_DATE}(?:[ T].*)?|.{{0,25}}(?:{_CLOCK}:[0-5]\d|(?:{_DATE}|\d{{4}})\D{{1,4}}{_CLOCK}).{{0,25}}"
ROW_NUMBER, DATE, COUNTER = "a row number", "a date written as a number", "a running counter"
FEWEST_TICKS, MOST_RESETS = 20, 3  # a sorted design column has fewer levels, or starts over more often


def looks_like_stamps(cells: pd.Series) -> bool:
    """A time of day that keeps coming back, such as 1:30:00 for the length of a run, is a setting."""
    if cells.dtype.kind != "O":
        return cells.dtype.kind == "M"
    first = cells[:1000].dropna().head(200).astype(str)
    if first.str.fullmatch(rf"{_CLOCK}(?::[\d.,]+)?(?: ?[AaPp][Mm])?").mean() > 0.9:
        return first.nunique() >= min(24, 0.9 * len(first)) and len(first) > 8
    return bool(first.str.fullmatch(_LIKE_A_STAMP).mean() > 0.9)


def after_gap(seconds: np.ndarray) -> np.ndarray:
    return np.diff(seconds, prepend=seconds[:1]) > GAP * usual_step(seconds)


def repeated(seconds: np.ndarray) -> np.ndarray:
    """The rows whose stamp is that of the row before."""
    return np.diff(seconds, prepend=np.nan) == 0


def duplicated(seconds: np.ndarray, frame: pd.DataFrame) -> np.ndarray:
    """The rows that repeat an earlier row in every cell, as where two exports overlap."""
    mask = repeated(seconds)
    sharing = np.flatnonzero(mask | np.roll(mask, -1))
    mask[sharing] = frame.iloc[sharing].duplicated().to_numpy()
    return mask


def clock_kind(values: np.ndarray) -> str | None:
    """What kind of clock the column looks like. A counter looks just like a finely sorted design column."""
    start = present(values[:SAMPLE])
    if len(start) < 8:
        return None
    whole = bool(np.all(start == np.round(start)))
    if whole and _are_dates(start):
        return DATE
    if whole and len(np.unique(start)) == len(start) >= FEWEST_TICKS and _numbers_the_rows(present(values)):
        return ROW_NUMBER
    if np.mean(np.diff(start) < 0) > 0.1:
        return None
    readings = present(values)
    steps = np.diff(readings)
    falls = np.flatnonzero(steps < 0)
    if len(falls) <= MOST_RESETS and len(falls) < np.sum(steps > 0) / 200:  # a restart can lose the last few ticks
        falls = falls[-steps[falls] > 0.02 * np.ptp(readings)]
    # A counter that is reset drops to about its lowest reading; a process that falls back does not.
    if len(falls) > MOST_RESETS or np.any(readings[falls + 1] - readings.min() > 0.1 * -steps[falls]):
        return None
    if whole and readings[0] in (0, 1) and np.mean(steps == 1) > 0.8:
        return ROW_NUMBER
    return COUNTER if np.sum(steps > 0) >= FEWEST_TICKS * (len(falls) + 1) else None


def looks_sorted(values: np.ndarray) -> bool:
    """Sorted readings lie at erratic distances; what a counter adds in one row is like what it adds in the next."""
    steps = np.diff(present(values[:SAMPLE]))
    rises = steps[steps > 0]
    return bool(len(rises) > 2 and steps.min() >= 0 and not is_smooth(np.log(rises)) and np.log(rises).std() > 0.5)


def _numbers_the_rows(values: np.ndarray) -> bool:
    """In whatever order they now stand."""
    return values.min() in (0, 1) and np.ptp(values) == len(values) - 1 and len(np.unique(values)) == len(values)


def _are_dates(values: np.ndarray) -> bool:
    """As in 20240213, with or without hours, minutes and seconds."""
    for clock_digits in (0, 2, 4, 6):
        days = values // 10**clock_digits
        if days.min() >= 19700101 and days.max() <= 21001231:
            month, day = days // 100 % 100, days % 100
            return bool(np.all((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)))
    return False
