"""The benefit over current or typical operation. Both sides are predictions, under the same conditions."""

from dataclasses import dataclass, field

import numpy as np

from setpoint.common.captions import Captions
from setpoint.common.thresholds import ONE_SIDED_95
from setpoint.common.wording import number, quoted
from setpoint.decision.problem.problem import Problem
from setpoint.decision.problem.risk import RiskAdjustedPrediction
from setpoint.decision.problem.spec import Scenario
from setpoint.decision.problem.variables import typical_row
from setpoint.decision.ranking.ranked import improvement_errors
from setpoint.decision.ranking.staying import present_decisions
from setpoint.effects.properties import with_properties
from setpoint.study.optimize import Value

_REAL_SETTINGS = 100


@dataclass(frozen=True)
class OutcomeChange:
    before: float
    after: float
    improvement: float  # positive is better, whichever the goal
    error: float  # 0 for an objective that rests on no target
    exceeds_error: bool | None  # None where the error is unknown, outside the data


@dataclass(frozen=True)
class Benefit:
    over: str  # "current" or "typical"
    decisions: dict[str, Value]  # of that operation
    breaks: list[str]  # the constraints that it does not meet with the margin that a recommendation must keep
    objectives: dict[str, OutcomeChange]
    text: str
    targets: dict[str, float] = field(default_factory=dict)  # expected in that operation


def benefit(problem: Problem, scenario: Scenario, point: np.ndarray, errors: np.ndarray) -> Benefit:
    """`errors` are the targets' held-out errors."""
    spec, columns = problem.spec, problem.spec.decision_columns
    stated = present_decisions(problem)
    base = _typical_operation(problem, scenario) if np.isnan(stated).any() else scenario.row.copy()
    base[columns] = np.where(np.isnan(stated), base[columns], stated)
    base = with_properties(base[None], spec.tables)[0]
    adjusted = RiskAdjustedPrediction.at(spec, problem.plant, np.array([base, point]))
    inside = problem.support.excess(adjusted.raw)[0] == 0
    before, after = adjusted.objectives
    error = improvement_errors(problem, adjusted)[1]
    if not problem.plant.effects:  # a soft sensor's members share much of their error
        error = np.hypot(adjusted.propagate(errors).max(axis=0), error / ONE_SIDED_95)
    changes = {}
    for place, name in enumerate(spec.objectives):
        better = float((before[place] - after[place]) * spec.signs[place])
        exact = not spec.targets_used([f"`{name}`"])
        clear = bool(abs(better) > error[place]) if np.isfinite(better) and (exact or inside.all()) else None
        changes[name] = OutcomeChange(before[place], after[place], better, 0.0 if exact else error[place], clear)

    over, values = "typical" if np.isnan(stated).all() else "current", adjusted.values()
    breaks = [text for text in spec.section.constraints if adjusted.excess(text)[0] > 0]
    outright = [text for text in breaks if spec.excess(text, values)[0] > 0]
    remarks = [f"which breaks {quoted(outright)}"] * bool(outright)
    if narrowly := [text for text in breaks if text not in outright]:
        remarks.append(f"which misses {quoted(narrowly)} once the margin for error is counted")
    remarks += ["which lies outside the data"] * (not inside[0])
    if over == "current" and np.isnan(stated).any():
        unstated = [variable.name for variable, value in zip(spec.variables, stated, strict=True) if np.isnan(value)]
        remarks.insert(0, f"with {quoted(unstated)} as is typical")
    text = ", ".join([f"Against the model's figures for {over} operation", *remarks])
    text += f": {'; '.join(_describe(name, change, problem.captions) for name, change in changes.items())}."
    settings = {each.name: values[each.name][0] for each in spec.variables}
    return Benefit(over, settings, breaks, changes, text, {name: values[name][0] for name in spec.targets})


def _typical_operation(problem: Problem, scenario: Scenario) -> np.ndarray:
    """The scenario's row with the decisions as they usually stood there, whatever bounds the study gives them."""
    spec, support = problem.spec, problem.support
    given, columns = [*spec.fixed, *scenario.columns], spec.decision_columns
    usual = typical_row(spec.raw, spec.columns.text_sources, {c: scenario.row[c] for c in given}, [])
    row = scenario.row.copy()
    row[columns] = usual[columns]
    if support.excess(row[None])[0][0] == 0:
        return row
    # Medians need not belong together, as in a recipe. The nearest supported real settings are used instead.
    real = spec.most_alike(scenario.row, given)[:_REAL_SETTINGS, columns]
    rows = np.tile(row, (len(real), 1))
    rows[:, columns] = np.where(np.isnan(real), row[columns], real)
    if len(free := np.array([each.column for each in spec.variables if each.options is None], int)):
        rows = support.onto_relations(rows, free, problem.plant.domain.box[:, free])
    apart = support.encoder(rows[:, support.columns]) - support.encoder(row[None, support.columns])
    apart = np.where(support.excess(rows)[0] == 0, np.linalg.norm(apart, axis=1), np.inf)
    return rows[apart.argmin()] if np.isfinite(apart).any() else row


def _describe(column: str, change: OutcomeChange, captions: Captions) -> str:
    name = captions.label(column)
    if not np.isfinite(change.improvement):
        return f"{name} cannot be compared"
    if not change.improvement:
        return f"{name} unchanged"
    said = (
        f"{name} {captions.amount(column, abs(change.improvement))} {'better' if change.improvement > 0 else 'worse'}"
    )
    if change.exceeds_error is None:
        return f"{said} (extrapolated, so the error is unknown)"
    size = "beyond" if change.exceeds_error else "within"
    return f"{said} ({size} the model's error of {number(change.error)})" if change.error else said
