"""Which point to advise now: the standing one, a better one, or a step towards one that is out of reach."""

from dataclasses import dataclass, replace

import numpy as np

from setpoint.common.formula import formula
from setpoint.common.wording import quoted
from setpoint.decision.explanation.choices import Choices
from setpoint.decision.explanation.recommendation import EXTRAPOLATION
from setpoint.decision.feasibility import refusals
from setpoint.decision.feasibility.region import FeasibleRegion, find_region
from setpoint.decision.problem.problem import Problem
from setpoint.decision.problem.spec import OptimizationSpec
from setpoint.decision.ranking.fronts import Solution, solve
from setpoint.decision.ranking.ranked import Ranked
from setpoint.decision.ranking.standing import broken_limits, can_be_set, is_worth_moving, nearest_of_the_best
from setpoint.effects.properties import with_properties
from setpoint.following.advice_now import ADVISED, PARTIAL

_DEAD_BAND = 0.01  # of a decision's range


@dataclass(frozen=True)
class ChosenPoint:
    status: str
    row: np.ndarray | None = None  # raw; None for a refusal
    why: str = ""


def choose(problem: Problem, standing: np.ndarray | None, slack: np.ndarray, may_improve: bool) -> ChosenPoint:
    """`standing` holds the decisions that were last advised. They may lie by `slack` beyond the largest moves."""
    spec, status = problem.spec, ADVISED if problem.spec.is_cautious else EXTRAPOLATION
    if problem.refusal:
        return ChosenPoint(refusals.REFUSED, why=problem.refusal)
    region = find_region(problem, spec.scenarios[0])
    if refusal := _outside_where(spec) or refusals.refusal_before_search(region):
        return ChosenPoint(refusal.kind, why=refusal.text)
    before = None if standing is None else _row_at(region, standing)
    settable = before if before is not None and can_be_set(region, before, slack) else None
    kept = settable if settable is not None and not broken_limits(problem, settable) else None
    if kept is not None and not may_improve:
        return ChosenPoint(status, kept)
    kept = _present_if_within_limits(region) if settable is None else kept

    def is_a_move(start: np.ndarray, end: np.ndarray) -> bool:
        return bool((np.abs(end - start)[spec.decision_columns] > dead_band(problem, slack)).any())

    if not (solution := solve(problem, 0, may_stay=False)).refusal:
        ranked = Ranked.of(problem, solution.raw)
        best = ranked.adjusted.raw[0] if before is None else nearest_of_the_best(problem, before, ranked)
        moves = kept is None or (is_a_move(kept, best) and is_worth_moving(problem, kept, ranked))
        return ChosenPoint(status, _rounded(problem, best) if moves else kept)
    if kept is not None:
        return ChosenPoint(status, kept)
    if (step := _step_towards_the_limits(region, solution)) is None:
        return ChosenPoint(solution.kind, why=solution.refusal)
    step = _rounded(problem, step) if settable is None or is_a_move(settable, step) else settable
    unmet = quoted(broken_limits(problem, step, 1.0) or spec.section.constraints)
    return ChosenPoint(PARTIAL, step, f"The largest moves do not reach {unmet}. This is a step on the way there.")


def dead_band(problem: Problem, noise: np.ndarray) -> np.ndarray:
    """For each decision, the change that is no move."""
    variables = problem.spec.variables
    bands = np.minimum(_DEAD_BAND * problem.search_spans(), [np.ptp(each.reach) / 4 for each in variables])
    return np.maximum(bands, noise) * [each.options is None for each in variables]


def _rounded(problem: Problem, row: np.ndarray) -> np.ndarray:
    """New advice is rounded once, within its limits, so that the page, advice.csv and the plant agree on it."""
    spec, held, row = problem.spec, {each.variable.name for each in problem.held}, row.copy()
    short = Choices.of(problem, spec.scenarios[0], Ranked.of(problem, row[None])).settings
    for variable in spec.variables:
        if variable.options is None and variable.name not in held:
            row[variable.column] = short[variable.name][0]
    return row


def _row_at(region: FeasibleRegion, decisions: np.ndarray) -> np.ndarray:
    """Under the present conditions. A held decision stays where it is now, whatever was advised."""
    spec, row = region.problem.spec, region.scenario.row.copy()
    row[spec.decision_columns] = decisions
    for held in region.problem.held:
        row[held.variable.column] = region.repair_operator.bounds[0, spec.decision_columns.index(held.variable.column)]
    return with_properties(row[None], region.scenario.tables)[0]


def _nearest_settable(region: FeasibleRegion, row: np.ndarray) -> np.ndarray:
    spec = region.problem.spec
    genes = np.column_stack([variable.to_genes(row[[variable.column]]) for variable in spec.variables])
    return spec.rows(region.repair(genes), region.scenario)[0]


def _present_if_within_limits(region: FeasibleRegion) -> np.ndarray | None:
    """Where no advice stands, a move must be worth making from where the plant is."""
    problem, spec = region.problem, region.problem.spec
    assert spec.current is not None
    row = _nearest_settable(region, spec.current)
    is_good = can_be_set(region, row, np.zeros(len(spec.variables))) and not broken_limits(problem, row, 1.0)
    return _rounded(problem, row) if is_good else None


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
    if (solution := solve(free, 0, may_stay=False)).refusal:
        return None
    step = _nearest_settable(region, Ranked.of(free, solution.raw).adjusted.raw[0])
    keeps_the_rest = set(broken_limits(problem, step)) <= set(spec.limits_on_targets)
    return step if keeps_the_rest and can_be_set(region, step, np.zeros(len(spec.variables))) else None
