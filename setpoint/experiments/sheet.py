"""The run sheet, and for each run why it was chosen, what to expect and how it leaves the data."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from setpoint.common.captions import Captions
from setpoint.common.columns import UNSEEN
from setpoint.common.wording import count, number
from setpoint.data.quality.steps import FEWEST_ROWS
from setpoint.experiments.batch import FILL, IMPROVEMENT, NEW_CATEGORY, REPEAT, Batch, PlannedRun
from setpoint.experiments.observations import Observations
from setpoint.predictor.distance import NeighbourDistance
from setpoint.predictor.domain import ApplicabilityDomain
from setpoint.results.champions import expectations
from setpoint.results.result import Result, shortest
from setpoint.results.summary import captions_in
from setpoint.results.terminal import MOST_HELD, warning_lines

_REASONS = {
    NEW_CATEGORY: "no run has tried this category",
    FILL: "it fills a gap between the other runs",
    REPEAT: "every setting is taken, and a repeat shows the noise",
}
SHEET, REASONS = "suggestions.csv", "reasons.csv"


def explain(batch: Batch, observations: Observations) -> list[dict[str, Any]]:
    spec, surrogate, raw = observations.spec, batch.surrogate, np.array([run.row for run in batch.runs])
    named, decisions = spec.columns.named(raw), [variable.name for variable in spec.variables]
    for name in spec.columns.levels:  # a new category's properties are left blank
        named[name][raw[:, spec.columns.sources.index(name)] == UNSEEN] = None
    readings = surrogate.intervals(raw) if surrogate else {}
    chance = surrogate.feasibility(raw) if surrogate and spec.limits_on_targets else None
    unknown = np.full((len(raw), 3), np.nan)
    values = spec.values(raw, np.column_stack([readings.get(name, unknown)[:, 0] for name in spec.targets]))
    runs, remote = [], _far_from_data(raw, observations, batch.taken.columns)
    for place, run in enumerate(batch.runs):
        new, beyond = _departures(run.row, observations)
        outside = beyond or (["it is far from the measured runs"] if remote[place] and not new else [])
        known = readings if new.keys() <= observations.descriptors.keys() else {}  # else nothing tells of that level
        aims = [name for name in spec.objectives if name not in (*spec.targets, *decisions)]
        runs.append(
            {
                "run": place + 1,
                "purpose": run.purpose,
                "reason": _reason(run, len(spec.objectives)),
                "expected_gain": run.improvement if run.purpose == IMPROVEMENT else None,
                "scenario": run.scenario.given,
                "decisions": {name: named[name][place] for name in decisions},
                "held": {n: named[n][place] for n in named if n not in (*decisions, *run.scenario.given)},
                "targets": {n: dict(zip(("expected", "low", "high"), known[n][place], strict=True)) for n in known},
                "objectives": {name: values[name][place] for name in aims if known},
                "chance_in_limits": chance[place] if known and chance is not None else None,
                "in_domain": bool(observations.measured and not (new or outside)),
                "new_categories": new,
                "outside": outside,
            }
        )
    return runs


def _reason(run: PlannedRun, objectives: int) -> str:
    if run.purpose != IMPROVEMENT:
        return _REASONS[run.purpose]
    if objectives == 1:
        return "it has the largest expected improvement on all earlier runs"
    share = f"{run.improvement:.1%}" if run.improvement >= 0.001 else "0.1% or less"
    return f"it adds most to all earlier runs: an expected {share} of the hypervolume"


def _departures(row: np.ndarray, observations: Observations) -> tuple[dict[str, str], list[str]]:
    """The categories that no measured run had, and the numbers outside their measured range."""
    columns, new, beyond = observations.spec.columns, {}, []
    for name, value, seen in (
        zip(columns.sources, row, observations.raw.T, strict=True) if observations.measured else ()
    ):
        low, high = np.fmin.reduce(seen), np.fmax.reduce(seen)
        if name in columns.levels:
            if value != UNSEEN and value not in seen:
                new[name] = columns.levels[name][int(value)]
        elif value < low or value > high:
            beyond.append(f"{name} is {'below' if value < low else 'above'} the data's {number(low)} to {number(high)}")
    return new, beyond


def _far_from_data(raw: np.ndarray, observations: Observations, own: list[int]) -> np.ndarray:
    """Among many inputs a run can be near the data although its `own` few settings are not, so both are judged."""
    real, text = observations.raw, observations.spec.columns.text_sources
    if len(real) < FEWEST_ROWS:
        return np.full(len(raw), bool(len(real)))
    return _outside_domain(raw, real, text) | _outside_domain(raw[:, own], real[:, own], text[own])


def _outside_domain(raw: np.ndarray, real: np.ndarray, text: np.ndarray) -> np.ndarray:
    """Off the real rows' relations, in an empty corner, or far from them all."""
    held_out = np.arange(len(real)) % 4 == 1
    domain = ApplicabilityDomain.of(real, text, NeighbourDistance.fit(real, text, ~held_out)(real[held_out]))
    distance = NeighbourDistance.fit(real, text, np.ones(len(real), bool))(raw)
    return np.any([excess > 0 for kind, excess in domain.excesses(raw, distance).items() if kind != "range"], axis=0)


def run_sheet(runs: list[dict[str, Any]], header: list[str], constants: dict[str, object]) -> pd.DataFrame:
    rows = [constants | run["held"] | run["scenario"] | run["decisions"] for run in runs]
    return pd.DataFrame(rows).reindex(columns=header).convert_dtypes()  # 600, not 600.0


def reasons_table(runs: list[dict[str, Any]]) -> pd.DataFrame:
    def row(run: dict[str, Any]) -> dict[str, Any]:
        cells = {"run": run["run"], "settings": _settings(run, Captions()), "reason": run["reason"]}
        cells |= {"in_domain": run["in_domain"], "outside": _outside(run), "chance_in_limits": run["chance_in_limits"]}
        cells |= {f"{name}_{key}": value for name, ends in run["targets"].items() for key, value in ends.items()}
        return cells | {f"{name}_expected": value for name, value in run["objectives"].items()}

    return pd.DataFrame(map(row, runs))


def suggestion_lines(result: Result) -> Iterator[str]:
    """What `suggest` ends with."""
    yield from sheet_lines(result.summary)
    yield f"Run sheet: {shortest(result.folder / SHEET)}"


def sheet_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    rows, runs, captions = summary["rows"], summary["suggestions"], captions_in(summary)
    yield f"Rows: {rows['read']:,} read, {rows['measured']:,} measured, {rows['under_way']:,} under way"
    yield from warning_lines(summary["warnings"])
    for run in runs:
        yield f"Run {run['run']}: {_settings(run, captions)}"
        yield f"  because {run['reason']}"
        if run["targets"]:
            yield f"  expect {_expectation(run, captions)}"
        if outside := _outside(run):
            yield f"  outside the data: {outside}"
    if held := {name: value for name, value in runs[0]["held"].items() if pd.notna(value) and value != ""}:
        same = len(held) <= MOST_HELD and all(run["held"] == runs[0]["held"] for run in runs)
        others = f"{count(len(held), 'other input')}, as in the sheet"
        yield f"Holding {captions.settings(held.items()) if same else others}"


def _settings(run: dict[str, Any], captions: Captions) -> str:
    settings = (run["scenario"] | run["decisions"]).items()
    return captions.settings((name, value if isinstance(value, str) else f"{value:.10g}") for name, value in settings)


def _outside(run: dict[str, Any]) -> str:
    new = [f"{name} '{level}' has never been measured" for name, level in run["new_categories"].items()]
    return "; ".join([*new, *run["outside"]])


def _expectation(run: dict[str, Any], captions: Captions) -> str:
    parts = expectations(run, captions)
    if (chance := run["chance_in_limits"]) is not None:
        parts.append(f"{'over 95%' if chance > 0.95 else f'{chance:.0%}'} likely to meet the limits")
    return ", ".join(parts)
