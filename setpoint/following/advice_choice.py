"""Which point to advise now: the standing one, a better one, or a step towards one that is out of reach."""

from dataclasses import dataclass, replace

import numpy as np

from setpoint.common.formula import formula
from setpoint.common.wording import quoted
from setpoint.decision.explanation.recommendation import EXTRAPOLATION
from setpoint.decision.feasibility import refusals
from setpoint.decision.feasibility.region import FeasibleRegion, find_region
from setpoint.decision.problem.problem import Problem
from setpoint.decision.problem.spec import OptimizationSpec
from setpoint.decision.ranking.fronts import Solution, solve
from setpoint.decision.ranking.ranked import Ranked
from setpoint.decision.ranking.standing import broken_limits, can_be_set, is_worth_moving
from setpoint.effects.properties import with_properties
from setpoint.following.advice_now import ADVISED, PARTIAL


@dataclass(frozen=True)
class ChosenPoint:
    status: str
    row: np.ndarray | None = None  # raw; None for a refusal
    why: str = ""


def choose(problem: Problem, standing: np.ndarray | None, dead_band: np.ndarray, may_improve: bool) -> ChosenPoint:
    """`standing` holds the decisions that were last advised. A move within `dead_band` of them is no move."""
    spec, status = problem.spec, ADVISED if problem.spec.is_cautious else EXTRAPOLATION
    if problem.refusal:
        return ChosenPoint(refusals.REFUSED, why=problem.refusal)
    region = find_region(problem, spec.scenarios[0])
    if refusal := _outside_where(spec) or refusals.refusal_before_search(region):
        return ChosenPoint(refusal.kind, why=refusal.text)
    row = None if standing is None else row_at(region, standing)
    row = row if row is not None and can_be_set(region, row) else None
    holds = row is not None and not broken_limits(problem, row)
    if holds and not may_improve:
        return ChosenPoint(status, row)

    def is_a_move(other: np.ndarray) -> bool:
        return row is None or bool((np.abs(other - row)[spec.decision_columns] > dead_band).any())

    if not (solution := solve(problem, 0)).refusal:
        ranked = Ranked.of(problem, solution.raw)
        best = ranked.adjusted.raw[0]
        stands = row is not None and holds and not (is_a_move(best) and is_worth_moving(problem, row, ranked))
        return ChosenPoint(status, row if stands else best)
    if holds:
        return ChosenPoint(status, row)
    if (step := _step_towards_the_limits(region, solution)) is None:
        return ChosenPoint(solution.kind, why=solution.refusal)
    step = step if row is None or is_a_move(step) else row
    unmet = quoted(broken_limits(problem, step) or spec.section.constraints)
    return ChosenPoint(PARTIAL, step, f"The largest moves do not reach {unmet}. This is a step on the way there.")


def row_at(region: FeasibleRegion, decisions: np.ndarray) -> np.ndarray:
    """Under the present conditions. A held decision stays where it is now, whatever was advised."""
    spec, row = region.problem.spec, region.scenario.row.copy()
    row[spec.decision_columns] = decisions
    for held in region.problem.held:
        row[held.variable.column] = region.repair_operator.bounds[0, spec.decision_columns.index(held.variable.column)]
    return with_properties(row[None], region.scenario.tables)[0]


def _outside_where(spec: OptimizationSpec) -> refusals.Refusal | None:
    """`where` says for which operation the study is meant. One that names a target cannot be judged from inputs."""
    if not (where := spec.section.where) or spec.targets_used([where]):
        return None
    assert spec.current is not None
    row = np.where(np.isnan(spec.current), spec.scenarios[0].row, spec.current)
    if np.all(formula(where)(spec.values(row[None], spec.y[:1])) > 0):
        return None
    return refusals.Refusal(f"The study is for '{where}', which the plant does not meet now.", refusals.NOT_COVERED)


def _step_towards_the_limits(region: FeasibleRegion, refused: Solution) -> np.ndarray | None:
    """A plant that is more than one move from its limits would otherwise never be led back."""
    problem, spec = region.problem, region.problem.spec
    if refused.kind != refusals.INFEASIBLE or not any(np.isfinite(each.reach).any() for each in spec.variables):
        return None
    decisions = {name: each.model_copy(update={"move": None}) for name, each in spec.section.decisions.items()}
    section = spec.section.model_copy(update={"decisions": decisions})
    free = replace(problem, spec=OptimizationSpec(section, spec.columns, spec.targets, problem.plant.sample))
    if (solution := solve(free, 0)).refusal:
        return None
    goal = Ranked.of(free, solution.raw).adjusted.raw[:1]
    genes = np.column_stack([variable.to_genes(goal[:, variable.column]) for variable in spec.variables])
    step = spec.rows(region.repair(genes), region.scenario)[0]
    keeps_the_rest = set(broken_limits(problem, step)) <= set(spec.limits_on_targets)
    return step if keeps_the_rest and can_be_set(region, step) else None
