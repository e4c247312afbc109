"""The active constraints at the recommended point, found by nudging each decision up and down."""

import ast
from dataclasses import dataclass

import numpy as np

from setpoint.common.formula import formula
from setpoint.common.names import matches
from setpoint.common.wording import exact
from setpoint.decision.problem.problem import Problem
from setpoint.decision.problem.risk import RiskAdjustedPrediction
from setpoint.decision.problem.variables import Variable

_NUDGE = 0.02  # of a decision's range


@dataclass(frozen=True)
class ActiveConstraint:
    kind: str  # "constraint", "bound", "move" or "data"
    name: str  # the constraint, or the decision
    text: str
    side: int = 0  # of a decision: 1 if it presses upward, and -1 if downward


@dataclass(frozen=True)
class _Nudge:
    place: int  # among the decisions
    up: bool
    row: np.ndarray


def active_constraints(problem: Problem, point: np.ndarray) -> list[ActiveConstraint]:
    spec = problem.spec
    if not (nudges := _nudges(problem, point)):
        return []
    adjusted = RiskAdjustedPrediction.at(spec, problem.plant, np.array([point, *(nudge.row for nudge in nudges)]))
    costs = adjusted.objectives * spec.signs
    helps, outside = (costs[1:] < costs[0]).any(axis=1), problem.support.excess(adjusted.raw)[0] > 0
    # An equality is always active, so naming it says nothing.
    inequalities = [text for text in spec.section.constraints if not _is_equality(text)]
    limits = [_constraint(problem, text, adjusted) for text in inequalities if (adjusted.excess(text)[1:] > 0).any()]
    reachable = problem.search_bounds()
    for nudge, helpful, leaves in zip(nudges, helps, outside[1:] & ~outside[0], strict=True):
        variable, side = spec.variables[nudge.place], int(nudge.up)
        name, value, sign = variable.name, nudge.row[variable.column], 1 if nudge.up else -1
        bound, end = (variable.high, "upper") if nudge.up else (variable.low, "lower")
        label = problem.captions.label(name)
        beyond = sign * (value - reachable[side, nudge.place]) > 0
        if sign * (value - bound) > 0 and is_declared(problem, variable):
            amount = problem.captions.amount(name, exact(bound))
            limits.append(ActiveConstraint("bound", name, f"the {end} bound of {label}, {amount}", sign))
        elif sign * (value - variable.reach[side]) > 0:
            limits.append(ActiveConstraint("move", name, f"the largest move of {label}", sign))
        elif beyond or (leaves and helpful and spec.is_cautious):
            limits.append(ActiveConstraint("data", name, f"the {end} edge of the data in {label}", sign))
    return limits


def _nudges(problem: Problem, point: np.ndarray) -> list[_Nudge]:
    spec, held = problem.spec, [each.variable.column for each in problem.held]
    free = np.array([each.column for each in spec.variables if each.options is None and each.column not in held])
    nudges = []
    for place, (variable, span) in enumerate(zip(spec.variables, problem.search_spans(), strict=True)):
        switch = variable.options is not None and len(variable.options) <= 2  # always at one end
        if variable.categorical or switch or variable.column in held or not span:
            continue
        rows = np.array([point, point])
        rows[:, variable.column] = _neighbours(variable, point[variable.column], span)
        # Decisions that moved together follow, or every nudge would leave the data.
        if spec.is_cautious and len(others := free[free != variable.column]):
            rows = problem.support.onto_relations(rows, others, problem.plant.domain.box[:, others])
        nudges += [_Nudge(place, False, rows[0]), _Nudge(place, True, rows[1])]
    return nudges


def _neighbours(variable: Variable, value: float, span: float) -> tuple[float, float]:
    """A little lower and a little higher, or the next settings that there are."""
    step = max(_NUDGE * span, 0.999 * variable.step)  # a whole step might overshoot a bound by rounding
    options = np.empty(0) if variable.options is None else variable.options
    return max(options[options < value], default=value - step), min(options[options > value], default=value + step)


def _is_equality(text: str) -> bool:
    return any(kind is ast.Eq for _, kind, _ in formula(text).comparisons())


def is_declared(problem: Problem, variable: Variable) -> bool:
    decisions = problem.spec.section.decisions
    return any(each.bounds or each.values for name, each in decisions.items() if matches(name, [variable.name]))


def _constraint(problem: Problem, text: str, adjusted: RiskAdjustedPrediction) -> ActiveConstraint:
    margin = adjusted.describe_margin(text, problem.captions) if adjusted.spec.is_cautious else ""
    return ActiveConstraint("constraint", text, f"'{text}' ({margin})" if margin else f"'{text}'")
