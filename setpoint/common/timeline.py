"""Where rows stand in time: their zone, which follows which, and where the record has a gap."""

import time
from dataclasses import dataclass
from datetime import date, datetime, tzinfo
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from setpoint.common.errors import InputError
from setpoint.common.names import matches
from setpoint.common.storage import stored
from setpoint.common.wording import number

LONGEST_WARM_UP = 80
MEMORY_ROWS = 5000  # longer than any model's memory
_DAY, _LEAP = 86_400, 100  # seconds, and steps
GAP = 1.5  # steps between two stamps, above which rows are missing
STEPS_TO_JUDGE = 10  # fewer say nothing about the usual step


def localise(clock: np.ndarray, zone: tzinfo | str) -> tuple[pd.Series, list[int]]:
    """NaT for a time that the zone skipped. Also the first row of each repeated hour whose pass cannot be told."""
    early, late = (
        pd.Series(clock).dt.tz_localize(zone, ambiguous=np.full(len(clock), summer), nonexistent="NaT")
        for summer in (True, False)
    )
    second, unsure = _second_pass(clock, ((early != late) & early.notna()).to_numpy())
    return early.mask(second, late), unsure


def _second_pass(clock: np.ndarray, twice: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """In the hour that comes twice, the rows after the clock steps back."""
    second, rows = np.zeros(len(clock), bool), np.flatnonzero(twice)
    steps = np.diff(clock[~np.isnat(clock)]).astype(int)
    newest_first = (steps < 0).sum() > (steps > 0).sum()
    apart = (np.diff(rows) > 1) | (np.abs(np.diff(clock[rows])) > np.timedelta64(1, "D"))
    unsure = []
    for run in np.split(rows, np.flatnonzero(apart) + 1) if len(rows) else ():
        run = run[::-1] if newest_first else run
        back = np.flatnonzero(np.diff(clock[run]).astype(int) < 0)
        # Hourly rows do not step back: one stamp has twice as many rows as its neighbour.
        neighbour = clock[run.min() - 1 if run.min() else min(run.max() + 1, len(clock) - 1)]
        around = clock[max(0, run.min() - len(run)) : run.max() + len(run) + 1]
        if len(back) == 1:
            second[run[back[0] + 1 :]] = True
        elif np.all(clock[run] == clock[run[0]]) and len(run) == 2 * np.sum(around == neighbour):
            second[run[len(run) // 2 :]] = True
        else:
            unsure.append(int(run[0]))
    return second, unsure


@dataclass(frozen=True)
class Timeline:
    starts: np.ndarray  # True where a row does not follow the one before
    seconds: np.ndarray | None = None

    @classmethod
    def unbroken(cls, rows: int) -> "Timeline":
        return cls(np.arange(rows) == 0)

    def __getitem__(self, rows: slice) -> "Timeline":
        starts = self.starts[rows].copy()
        starts[:1] = True
        return Timeline(starts, None if self.seconds is None else self.seconds[rows])

    @cached_property
    def age(self) -> np.ndarray:
        """How many rows each row stands after the last start."""
        places = np.arange(len(self.starts))
        return places - np.maximum.accumulate(np.where(self.starts, places, 0))

    @cached_property
    def warmed_up(self) -> np.ndarray:
        """False for the first rows of each run, which depend on a state that nobody knows."""
        lengths = np.diff(np.flatnonzero(self.age == 0), append=len(self.starts))
        return self.age >= np.repeat(np.minimum(lengths // 12, LONGEST_WARM_UP), lengths)

    def carry_forward(self, x: np.ndarray) -> np.ndarray:
        """A missing reading takes the last one since the start: a process seldom jumps to its median."""
        if not (missing := np.isnan(x)).any():
            return x
        x, places = x.copy(), np.arange(len(x))
        for column in np.flatnonzero(missing.any(axis=0)):
            x[:, column] = x[np.maximum.accumulate(np.where(self.starts | ~missing[:, column], places, 0)), column]
        return x


def to_seconds(stamps: pd.Series) -> np.ndarray:
    """Since 1970; in UTC if the stamps have a zone. NaN where there is none."""
    index = pd.DatetimeIndex(stamps)
    return ((index.tz_convert(None) if index.tz else index).to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def _in_zone(stamps: pd.Series, zone: str | None) -> pd.Series:
    """Stamps without a zone of their own show its clock."""
    if not zone or stamps.dt.tz:
        return stamps
    local = localise(stamps.to_numpy(), zone)[0]
    if (skipped := local.isna().to_numpy() & stamps.notna().to_numpy()).any():
        raise InputError(f"Column '{stamps.name}' holds {stamps[skipped].iloc[0]}, which never came in {zone}.")
    return local


def _parsed(stamps: pd.Series) -> pd.Series:
    """Offsets may change within the column, as they do when the clocks change."""
    zoned = stamps.dropna().astype(str).str.contains(r":.*[-+Z]").all()
    return pd.to_datetime(stamps, format="ISO8601", utc=bool(zoned))


def usual_step(seconds: np.ndarray) -> float:
    steps = np.diff(seconds)
    return float(np.quantile(steps[steps > 0], 0.5, method="lower")) if (steps > 0).any() else 1.0


def is_a_leap(before: Any, seconds: Any, step: float) -> Any:
    """A stamp that leaps into the future is a slip. If it counted, every row after it would be an old one."""
    return (seconds - before > max(_DAY, _LEAP * step)) & (seconds > time.time() + _DAY)


def is_other_step(steps: Any) -> Any:
    """`steps` are in multiples of the usual one."""
    return (steps > GAP) | (steps < 1 / GAP)


@stored
@dataclass(frozen=True)
class Clock:
    column: str
    step: float  # seconds

    def timeline(self, seconds: np.ndarray) -> Timeline:
        """For stamps in rising order."""
        return Timeline(~(np.diff(seconds, prepend=-np.inf) <= GAP * self.step), seconds)

    def stamps(self, frame: pd.DataFrame) -> pd.Series | None:
        labels = [str(name) for name in frame.columns.tolist()]
        if found := matches(self.column, labels):
            return frame.iloc[:, labels.index(found[0])]
        return frame.index.to_series(name=self.column) if isinstance(frame.index, pd.DatetimeIndex) else None

    def seconds(self, stamps: pd.Series, zone: str | None) -> np.ndarray:
        try:
            stamps = stamps if stamps.dtype.kind == "M" else _parsed(stamps)
        except ValueError:
            raise self._no_date from None
        return to_seconds(_in_zone(stamps, zone))

    def moment(self, stamp: Any, zone: str | None, after: float = np.nan) -> float:
        """`seconds` for one stamp. In the hour that comes twice, the first pass that lies later than `after`."""
        if pd.isna(stamp):
            return np.nan
        try:
            at = datetime.fromisoformat(stamp.strip()) if isinstance(stamp, str) else stamp
            if not isinstance(at, date | np.datetime64):
                raise ValueError
        except ValueError:
            raise self._no_date from None
        if (at := pd.Timestamp(at)).tz or not zone:
            return at.timestamp()
        early, late = (at.tz_localize(zone, ambiguous=summer, nonexistent="NaT") for summer in (True, False))
        if pd.isna(early):
            raise InputError(f"Column '{self.column}' holds {at}, which never came in {zone}.")
        return (late if early.timestamp() <= after else early).timestamp()

    @property
    def _no_date(self) -> InputError:
        return InputError(f"Column '{self.column}' must hold dates, or text like 2024-02-13 08:00.")

    def runs(self, frame: pd.DataFrame, zone: str | None) -> Timeline | None:
        """For a model that needs no stamps: the rows that follow each other at its step, as they come."""
        try:
            seconds = None if (stamps := self.stamps(frame)) is None else self.seconds(stamps, zone)
        except InputError:
            return None
        if seconds is None or np.isnan(seconds).all():
            return None
        return self.loose_timeline(seconds)

    def loose_timeline(self, seconds: np.ndarray) -> Timeline:
        """For stamps in any order, or none."""
        return Timeline(np.append(True, is_other_step(np.diff(seconds) / self.step)), seconds)

    def read(self, frame: pd.DataFrame, zone: str | None = None) -> tuple[np.ndarray, Timeline]:
        """The order that sorts new rows by time, and their timeline. Without stamps, rows are taken as they come."""
        if (stamps := self.stamps(frame)) is None:
            return np.arange(len(frame)), Timeline.unbroken(len(frame))
        seconds = self.seconds(stamps, zone)
        order = np.argsort(seconds, kind="stable")
        step = usual_step(seconds[order])
        if len(np.unique(seconds)) > STEPS_TO_JUDGE and not 1 / GAP <= step / self.step <= GAP:
            raise InputError(
                f"The rows are {number(step)} s apart, and this dynamic model was trained on rows "
                f"{number(self.step)} s apart. Give it rows at that step."
            )
        return order, self.timeline(seconds[order])
