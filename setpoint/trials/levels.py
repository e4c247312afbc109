"""The two settings between which a trial moves a decision: within its bounds and its move, and clear of the limits."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from setpoint.decision.explanation.active_constraints import is_declared
from setpoint.decision.problem.problem import Problem
from setpoint.decision.problem.variables import Variable
from setpoint.effects.properties import with_properties
from setpoint.trials.outlook import Outlook

# A move is this share of the declared range, or of the data's if that is more. Bounds may be far too wide,
# so it is at most the data's whole range, or the same share of the setting itself.
_SHARE = 0.25
_INSIDE = 0.8  # of the data's range, without bounds: smaller moves than the log's would show no more than it does
_HALVINGS = 3
_MOST_IN_ALL_CORNERS = 9  # decisions; of more, the corners are drawn


@dataclass(frozen=True)
class Levels:
    variable: Variable
    near: float
    far: float
    outward: bool = False  # `far` lies past the data

    def halved(self, home: float) -> "Levels | None":
        if self.variable.options is not None or self.variable.bands is not None:
            return None
        near, far = (_settable(self.variable, (home + each) / 2) for each in (self.near, self.far))
        return replace(self, near=near, far=far) if near != far else None


def edge_levels(problem: Problem, variable: Variable, at: float, side: int) -> Levels | None:
    """None without declared room on that side."""
    if not is_declared(problem, variable):
        return None
    size = _bold_move(problem, variable, at)
    far = _settable(variable, at + side * min(max(size, variable.step), _largest_move(variable)))
    far = _next_option(variable, at, side) if far == at else far
    return Levels(variable, at, far, outward=True) if side * (far - at) > size / 2**_HALVINGS else None


def step_levels(problem: Problem, variable: Variable, at: float) -> Levels | None:
    """Up and down about where it stands. None if it has no room."""
    plant = problem.plant
    if variable.options is not None:
        other = next((each for side in (1, -1) if (each := _next_option(variable, at, side)) != at), at)
        return Levels(variable, at, other) if other != at else None
    ends = plant.seen[:, variable.column]
    size = _INSIDE * np.ptp(ends) / 2
    if is_declared(problem, variable):
        size, ends = _bold_move(problem, variable, at), np.array([variable.low, variable.high])
    elif any(each.variable is variable and each.never_moved for each in problem.held):
        return None
    low, high = variable.within(*ends)
    width = min(max(2 * size, variable.step), high - low, _largest_move(variable))
    side = _safe_side(problem, variable)
    first = np.clip(at + (side - 1) * width / 2, low, high - width)
    near, far = (float(np.clip(_settable(variable, each), low, high)) for each in (first, first + width))
    return Levels(variable, near, far) if near < far else None


def within_limits(outlook: Outlook, levels: list[Levels]) -> list[Levels]:
    """Each in turn is halved until every corner is safe, or else left out."""
    kept: list[Levels] = []
    for wanted in levels:
        each: Levels | None = wanted
        for _ in range(_HALVINGS + 1):
            if each and outlook.is_safe(_corners(outlook, [*kept, each])):
                kept.append(each)
                break
            each = each and each.halved(outlook.anchor[each.variable.column])
    return kept


def _corners(outlook: Outlook, levels: list[Levels]) -> np.ndarray:
    if len(levels) <= _MOST_IN_ALL_CORNERS:
        is_far = np.array(list(product([False, True], repeat=len(levels))))
    else:
        is_far = np.random.default_rng(0).random((2**_MOST_IN_ALL_CORNERS, len(levels))) < 0.5
    rows = np.tile(outlook.anchor, (len(is_far), 1))
    for each, own in zip(levels, is_far.T, strict=True):
        rows[:, each.variable.column] = np.where(own, each.far, each.near)
    return with_properties(rows, outlook.problem.spec.tables)


def _bold_move(problem: Problem, variable: Variable, at: float) -> float:
    width = float(np.ptp(problem.plant.seen[:, variable.column]))
    return min(_SHARE * max(variable.high - variable.low, width), max(width, _SHARE * abs(at)) or np.inf)


def _safe_side(problem: Problem, variable: Variable) -> int:
    """1 or -1 if declared signs say that this way leads away from every limit; else 0."""
    ways = {
        sign * (int(np.isfinite(low)) - int(np.isfinite(high)))
        for target, (low, high) in problem.spec.limits_by_column().items()
        if (sign := problem.plant.signs.get((variable.name, target), 0))
    }
    return ways.pop() if len(ways) == 1 else 0


def _largest_move(variable: Variable) -> float:
    return (variable.reach[1] - variable.reach[0]) / 2


def _settable(variable: Variable, value: float) -> float:
    if variable.options is not None:
        value = variable.to_raw(variable.to_genes(np.array([value])))[0]
    value = np.clip(value, *variable.nearest_band(np.array([value]))[:, 0])
    value = round(round(value / variable.step) * variable.step, variable.decimals) if variable.step else value
    return float(np.clip(value, *variable.within(variable.low, variable.high)))


def _next_option(variable: Variable, at: float, side: int) -> float:
    options = np.empty(0) if variable.options is None else variable.options[variable.allows(variable.options)]
    return float(min(options[side * (options - at) > 0], key=lambda each: abs(each - at), default=at))
