"""Sudden changes in how the targets follow the champion, and which of them are not believed until they are accepted."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

import numpy as np
import pandas as pd

from setpoint.common.names import matches
from setpoint.common.wording import count, number
from setpoint.decision.problem.posing import bounded_sides
from setpoint.decision.problem.spec import OptimizationSpec
from setpoint.effects.shift import Shift
from setpoint.predictor.predictor import Predictor
from setpoint.retraining.change_points import WINDOWS, change_points
from setpoint.retraining.free_run import FreeRun
from setpoint.retraining.swaps import swapped_columns
from setpoint.study.optimize import Optimize

_LAGS, _FORESEEN = (1, 4, 16), 3.0  # rows, over which inputs are smoothed; and standard deviations
_TAIL, _BEYOND_NOISE = 0.1, 2.3  # so many errors lie so many RMSEs to one side: one more than noise would put them


@dataclass(frozen=True)
class Change:
    target: str
    start: int  # a row of the readings
    end: int | None  # None while it lasts
    readings: int  # in it
    size: float  # their median's distance from what the champion expected
    limited: np.ndarray  # whether the target has a lower and an upper limit
    relaxes: bool  # a limit seems easier to keep, at some settings at least
    swapped: tuple[str, ...] = ()  # two columns whose exchange explains it
    accepted: bool = False
    rolled_back: bool = False  # a model that had learnt it was withdrawn
    until: int | None = None  # where a further lasting change comes on top of it

    @property
    def rows(self) -> slice:
        return slice(self.start, self.end or self.until)

    @property
    def is_doubted(self) -> bool:
        """The rule: a faulty instrument looks just like a better plant, and only an engineer can tell them apart."""
        return (self.relaxes or bool(self.swapped) or self.rolled_back) and not self.accepted

    @property
    def remedy(self) -> str:
        if self.rolled_back:
            return (
                "A model that had learnt this was rolled back. Correct the readings, or list them under data.exclude. "
                f"If they are right after all, name '{self.target}' under retrain.accept; if it is there already, "
                "retrain once without it."
            )
        return (
            "Correct the readings, or list them under data.exclude. "
            f"If they are right, name '{self.target}' under retrain.accept."
        )

    def described(self, readings: FreeRun) -> str:
        amount = count(self.readings, "reading")
        when = f"In its last {amount}" if self.rows.stop is None else f"In {amount}"
        if (seconds := readings.timeline.seconds) is not None:
            when += (
                f", from about {datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds[self.start]):%Y-%m-%d %H:%M}"
            )
        if self.swapped:
            one, other = self.swapped
            return f"{when}, '{self.target}' reads as if the columns '{one}' and '{other}' were swapped."
        way = "higher" if self.size > 0 else "lower"
        return f"{when}, '{self.target}' has suddenly left the model, and is typically {number(abs(self.size))} {way}."


def sudden_changes(
    champion: Predictor, readings: FreeRun, section: Optimize | None, accept: Collection[str]
) -> list[Change]:
    """Those among the new readings, for each target in order."""
    changes, past = [], champion.sample.errors
    for place, target in enumerate(champion.targets if past.size else ()):
        errors, known = readings.errors[:, place], past[np.isfinite(past[:, place]), place]
        rows = np.flatnonzero(readings.new[:, place] & np.isfinite(errors))
        for point in change_points(known, errors[rows], partial(_is_foreseen, champion, readings, rows, place)):
            own, limited = rows[point.start : point.end or point.until], limited_sides(champion, section, place)
            low, size, high = np.quantile(errors[own] - point.level, [_TAIL, 0.5, 1 - _TAIL])
            noise = _BEYOND_NOISE * champion.rmse[place]
            relaxes = bool((limited & [size > 0 or high > noise, size < 0 or low < -noise]).any())
            swapped = swapped_columns(champion, readings, own, place)
            accepted = is_named([target, *swapped], accept)
            end, until = (None if each is None else int(rows[each]) for each in (point.end, point.until))
            found = len(own), size, limited, relaxes, swapped, accepted
            changes.append(Change(target, int(own[0]), end, *found, until=until))
    return changes


def _is_foreseen(
    champion: Predictor, readings: FreeRun, rows: np.ndarray, target: int, earlier: np.ndarray, later: np.ndarray
) -> bool:
    """A changed gain makes the errors step whenever its input does. That is no further change."""
    first, (earlier, later) = rows[earlier[0]], (rows[places] for places in (earlier, later))
    z = pd.DataFrame(
        champion.neighbour_distance.encoder(champion.columns.to_inputs(readings.raw[first : later[-1] + 1]))
    )
    features, errors = np.hstack([z.ewm(alpha=1 / lag).mean() for lag in _LAGS]), readings.errors[:, target]
    rmse, spread = champion.rmse[target], np.nanstd(champion.sample.y[:, target])
    shift = Shift.fit(target, features[earlier - first], errors[earlier], rmse, spread, True, np.zeros(2, bool))
    expected, doubt = shift.at(features[later - first])
    misses = np.abs(errors[later] - expected) / np.sqrt(doubt**2 + shift.scatter**2 + rmse**2)
    return bool(np.median(misses) < _FORESEEN)


def too_soon_to_tell(
    champion: Predictor, readings: FreeRun, section: Optimize | None, accept: Collection[str]
) -> np.ndarray:
    """(rows, targets): the newest readings that would relax a limit, and are too few to have raised an alarm."""
    unconfirmed = np.zeros_like(readings.new)
    for place, target in enumerate(champion.targets):
        errors, noise = readings.errors[:, place], _BEYOND_NOISE * champion.rmse[place]
        rows = np.flatnonzero(np.isfinite(errors))
        before, newest = rows[-WINDOWS[-1] : -WINDOWS[0]], rows[-WINDOWS[0] :]
        if len(before) and not is_named([target], accept):
            gaps, (lower, upper) = errors[newest] - np.median(errors[before]), limited_sides(champion, section, place)
            unconfirmed[newest, place] = (lower & (gaps > noise)) | (upper & (gaps < -noise))
    return unconfirmed & readings.new


def is_named(columns: list[str], accept: Collection[str]) -> bool:
    return any(matches(name, columns) for name in accept)


def limited_sides(champion: Predictor, section: Optimize | None, target: int) -> np.ndarray:
    if section is None:
        return np.zeros(2, bool)
    return bounded_sides(OptimizationSpec(section, champion.columns, champion.targets, champion.sample), target)
