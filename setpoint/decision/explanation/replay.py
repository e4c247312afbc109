"""The advice run through the recent rows, with the conditions that the study leaves free as they really were."""

from dataclasses import dataclass

import numpy as np

from setpoint.common.arrays import evenly
from setpoint.common.captions import Captions
from setpoint.common.thresholds import ONE_SIDED_95
from setpoint.common.wording import number
from setpoint.decision.problem.problem import Problem
from setpoint.decision.problem.spec import Scenario, Values
from setpoint.decision.problem.variables import misfits
from setpoint.effects.doubts import time_span
from setpoint.effects.properties import with_properties
from setpoint.effects.scatter import DRAWS

_ALIKE_SHARE, _FEWEST_ALIKE, _MOST_COMPARED = 0.25, 30, 100  # rows whose settings count as what was done
_HOURS_A_YEAR = 8766
PERCENTILES = (5, 25, 50, 75, 95)


@dataclass(frozen=True)
class ReplayedGain:
    """Over what was done; positive is better, whichever the goal."""

    mean: float
    low: float
    high: float
    per_year: float | None  # if the objective is a rate per hour, and the plant runs all year; None without stamps


@dataclass(frozen=True)
class Replay:
    rows: int
    horizon: str | None  # how long the advice is taken to stand; None if the rows are no log
    varying: list[str]
    within_limits: dict[str, float]  # for each constraint, the share of readings that meet it
    gains: dict[str, ReplayedGain]  # by objective
    text: str
    readings: dict[str, list[float]]  # for each target, the `PERCENTILES` of what the advice would give
    measured: dict[str, list[float]]  # and of what was measured in those rows


def replay(problem: Problem, scenario: Scenario, point: np.ndarray) -> Replay | None:
    """None where nothing would vary, as in a designed experiment."""
    spec, plant, variability = problem.spec, problem.plant, problem.plant.variability
    if not variability or not (plant.horizon or variability.free.columns):
        return None
    rows = np.arange(DRAWS) * len(variability.recent) // DRAWS
    values = spec.values(variability.free.under(point, variability.recent[rows]), plant.replayed(point, rows))
    within = {text: float(np.mean(spec.excess(text, values) == 0)) for text in spec.section.constraints}
    gains = _gains(problem, scenario, point) if plant.horizon else {}
    horizon = time_span(plant.horizon, plant.record) if plant.horizon else None
    said = [
        f"{within[text]:.0%} of readings meet '{text}'"
        for text in within
        if text in spec.limits_on_targets or within[text] < 1
    ]
    said += [_describe(name, gain, problem.captions) for name, gain in gains.items()]
    text = "Replayed on the recent rows" if horizon else "Replayed on the table's rows"
    text += f", for advice that stands {horizon}" if horizon else ""
    varying = [spec.columns.sources[column] for column in variability.free.columns]
    return Replay(
        len(variability.recent),
        horizon,
        varying,
        within,
        gains,
        f"{text}: {'; '.join(said) or 'no limit is at stake'}.",
        _percentiles(values, spec.targets),
        _percentiles(dict(zip(spec.targets, variability.measured.T, strict=True)), spec.targets),
    )


def _percentiles(values: Values, targets: tuple[str, ...]) -> dict[str, list[float]]:
    known = {name: values[name][np.isfinite(values[name])] for name in targets}
    return {name: np.percentile(own, PERCENTILES).tolist() for name, own in known.items() if len(own)}


def _gains(problem: Problem, scenario: Scenario, point: np.ndarray) -> dict[str, ReplayedGain]:
    """Both sides are the model's, under the same conditions, in the recent rows most like the scenario."""
    spec, plant, variability = problem.spec, problem.plant, problem.plant.variability
    assert variability
    recent, given = variability.recent, {column: point[column] for column in (*spec.fixed, *scenario.columns)}
    misfit = misfits(recent, spec.columns.text_sources, given, [])
    recent = recent[misfit <= np.sort(misfit)[: max(int(_ALIKE_SHARE * len(recent)), _FEWEST_ALIKE)][-1]]
    recent = recent[evenly(len(recent), _MOST_COMPARED)]
    advised = variability.free.under(point, recent)
    done, columns = advised.copy(), spec.decision_columns
    done[:, columns] = np.where(np.isnan(recent[:, columns]), point[columns], recent[:, columns])
    both = np.vstack([with_properties(done, spec.tables), advised])
    scores = [spec.scores(spec.values(both, np.clip(y, *plant.limits))) for y in plant.surface.members(both)[0]]
    before, after = np.ma.masked_invalid(scores).reshape(len(scores), 2, len(recent), -1).mean(axis=2).swapaxes(0, 1)
    better = ((before - after) * spec.signs).filled(np.nan)
    ends = zip(spec.objectives, better.mean(axis=0).tolist(), (ONE_SIDED_95 * better.std(axis=0)).tolist(), strict=True)
    return {
        name: ReplayedGain(mean, mean - error, mean + error, mean * _HOURS_A_YEAR if plant.record.step else None)
        for name, mean, error in ends
    }


def _describe(column: str, gain: ReplayedGain, captions: Captions) -> str:
    name = captions.label(column)
    if not np.isfinite(gain.mean):
        return f"{name} cannot be compared"
    side = 1 if gain.mean >= 0 else -1
    low, high = (number(end) for end in sorted([side * gain.low, side * gain.high]))
    said = f"{name} {captions.amount(column, abs(gain.mean))} {'better' if side > 0 else 'worse'} than what was done"
    remarks = [f"{low} to {high}"] * (low != high)
    if gain.per_year and captions.units.get(column, "/h").lower().endswith(("/h", "/hr", "/hour")):
        remarks.append(f"{number(abs(gain.per_year))} a year, if it is a rate per hour")
    return f"{said} ({'; '.join(remarks)})" if remarks else said
