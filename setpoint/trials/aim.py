"""Which kind of trial the advice calls for, and between which settings."""

from dataclasses import dataclass

import numpy as np

from setpoint.common.errors import InputError
from setpoint.common.wording import quoted
from setpoint.decision.explanation.active_constraints import active_constraints
from setpoint.decision.feasibility.refusals import INFEASIBLE
from setpoint.decision.problem.problem import Problem
from setpoint.decision.problem.variables import Variable
from setpoint.decision.ranking.fronts import Solution
from setpoint.decision.ranking.ranked import Ranked
from setpoint.effects.properties import with_properties
from setpoint.trials.levels import Levels, edge_levels, step_levels, within_limits
from setpoint.trials.outlook import Outlook
from setpoint.trials.plan import TrialKind


class NothingToTryError(Exception):
    """With the reason, for the user."""


@dataclass(frozen=True)
class Aim:
    """The rows are raw."""

    kind: TrialKind
    why: str
    present: np.ndarray
    anchor: np.ndarray  # the point inside the data about which it moves
    base: np.ndarray
    goal: np.ndarray
    factors: list[list[int]]  # the columns that move together between `base` and `goal`
    outward: list[bool]  # for each factor, whether `goal` lies past the data
    alternates: bool = True  # else the plant stays at `goal`, as `base` breaks a limit


def choose_aim(problem: Problem, solution: Solution, present: np.ndarray, wanted: TrialKind | None) -> Aim:
    """Past the edge if there is room, since that also tries what is unknown; else the advice; else a step test."""
    advised = Ranked.of(problem, solution.raw).adjusted.raw[0] if len(solution.raw) else None
    reasons = []
    for kind, attempt in (("edge", _edge), ("confirm", _confirmation), ("step test", _step_test)):
        try:
            if wanted in (None, kind):
                return attempt(problem, solution, present, advised)
        except NothingToTryError as reason:
            reasons.append(str(reason))
    raise NothingToTryError(" ".join(dict.fromkeys([*reasons, solution.refusal])).strip())


def outright_breaches(problem: Problem, row: np.ndarray) -> list[str]:
    """Those that the expected values at this raw row break outright."""
    spec, values = problem.spec, Outlook(problem, row).at(row[None]).values()
    return [text for text in spec.section.constraints if spec.excess(text, values, equalities=False)[0] > 0]


def _confirmation(problem: Problem, solution: Solution, present: np.ndarray, advised: np.ndarray | None) -> Aim:
    if advised is None:
        raise NothingToTryError("There is no advice to confirm.")
    spec, goal = problem.spec, advised.copy()
    held = [each.variable.column for each in problem.held]
    goal[held] = present[held]
    if solution.stays or not (moved := [c for c in spec.decision_columns if goal[c] != present[c]]):
        raise NothingToTryError(
            "The advice is to stay, or to go to the nearest allowed settings, so there is no gain to confirm."
        )
    if broken := outright_breaches(problem, present):
        why = f"The present settings break {quoted(broken)}, so it holds the advised ones, to see if they do better."
        return Aim("confirm", why, present, goal, present, goal, [moved], [False], alternates=False)
    why = "It alternates between the present and the advised settings, to see if the gain is real."
    return Aim("confirm", why, present, present, present, goal, [moved], [False])


def _edge(problem: Problem, solution: Solution, present: np.ndarray, advised: np.ndarray | None) -> Aim:
    if advised is not None:
        anchor = advised
        sides = {each.name: each.side for each in active_constraints(problem, anchor) if each.kind == "data"}
    elif solution.kind == INFEASIBLE:
        anchor, sides = _towards_the_limits(problem, present)
    else:
        anchor, sides = present, {}
    unknown = {each.name for each in unknown_decisions(problem)}  # which way those press is luck
    pressed = [each for each in problem.spec.variables if each.name in sides and each.name not in unknown]
    steps = (edge_levels(problem, each, anchor[each.column], sides[each.name]) for each in pressed)
    if not (outward := within_limits(Outlook(problem, anchor), list(filter(None, steps)))):
        hint = f" In {quoted(sides)}, that takes declared bounds, and room within the limits and sums." * bool(sides)
        raise NothingToTryError(f"No safe step leads past the edge of the data.{hint}")
    others = [step_levels(problem, each, anchor[each.column]) for each in unknown_decisions(problem)]
    levels = within_limits(Outlook(problem, anchor), [*outward, *filter(None, others)])
    why = f"The best point presses on the edge of the data in {_named(problem, outward)}. It takes small steps past it."
    return _between("edge", why, problem, present, anchor, levels)


def _step_test(problem: Problem, solution: Solution, present: np.ndarray, advised: np.ndarray | None) -> Aim:
    if not (unknown := unknown_decisions(problem)):
        raise NothingToTryError("No decision is left whose effect a step test would show.")
    levels = list(filter(None, (step_levels(problem, each, present[each.column]) for each in unknown)))
    if not levels:
        names = quoted(each.name for each in unknown)
        raise InputError(
            f"optimize.decisions: {names} must be stepped, and the data show no other setting that is safe. "
            "Give the range that is allowed, as [low, high]."
        )
    if not (levels := within_limits(Outlook(problem, present), levels)):
        raise NothingToTryError("Every step would break a limit.")
    why = f"The log cannot show what {_named(problem, levels)} does. Steps at times fixed beforehand will."
    return _between("step test", why, problem, present, present, levels)


def _between(
    kind: TrialKind, why: str, problem: Problem, present: np.ndarray, anchor: np.ndarray, levels: list[Levels]
) -> Aim:
    columns, ends = [each.variable.column for each in levels], np.array([anchor, anchor])
    ends[:, columns] = np.array([[each.near, each.far] for each in levels]).T
    base, goal = with_properties(ends, problem.spec.tables)
    return Aim(kind, why, present, anchor, base, goal, [[c] for c in columns], [each.outward for each in levels])


def unknown_decisions(problem: Problem) -> list[Variable]:
    """The decisions that are held, or to which no target that matters has shown a response. No valve is among them."""
    spec, plant = problem.spec, problem.plant
    owned = {each.decision for each in plant.unknown if each.verdict == "controlled"}
    held = {each.variable.name for each in problem.held}
    used = [own for name, own in zip(plant.targets, plant.effects, strict=True) if name in spec.targets_used()]
    return [
        each
        for each in spec.variables
        if each.name not in owned
        and (each.name in held or (used and not any(own.decisions[each.column].has_path for own in used)))
    ]


def _towards_the_limits(problem: Problem, present: np.ndarray) -> tuple[np.ndarray, dict[str, int]]:
    """Each decision at that end of its range at which the limits are broken least."""
    outlook, row, sides = Outlook(problem, present), present.copy(), {}
    for variable, ends in zip(problem.spec.variables, problem.search_bounds().T, strict=True):
        rows = np.array([row, row])
        rows[:, variable.column] = variable.within(*ends)
        low, high = outlook.excess(rows).sum(axis=1)
        if not variable.categorical and low != high and ends[0] < ends[1]:
            row, sides[variable.name] = rows[int(high < low)], 1 if high < low else -1
    return row, sides


def _named(problem: Problem, levels: list[Levels]) -> str:
    return quoted(problem.captions.label(each.variable.name) for each in levels)
