"""One scenario's Pareto front, by NSGA-II."""

from dataclasses import dataclass, replace

import moocore
import numpy as np

from setpoint.common.progress import progress
from setpoint.decision.feasibility import refusals
from setpoint.decision.feasibility.region import FeasibleRegion, find_region
from setpoint.decision.problem.problem import Problem
from setpoint.decision.problem.risk import RiskAdjustedPrediction
from setpoint.decision.problem.spec import Scenario
from setpoint.decision.ranking.staying import present_if_as_good
from setpoint.evolution.nsga2 import Front, nsga2
from setpoint.evolution.survival import thin

MOST_POINTS = 500
_LAST_GENERATIONS = 10
_OUTSIDE_PENALTY = 1e3  # leaving the data is worse than breaking any limit inside them


@dataclass(frozen=True)
class Solution:
    scenario: Scenario
    raw: np.ndarray  # the inputs of each point; no rows if there is a refusal
    refusal: str = ""
    kind: str = ""  # of the refusal: not covered, infeasible or refused
    stays: bool = False  # the only point is the present one


def solve(problem: Problem, place: int, may_stay: bool = True) -> Solution:
    spec = problem.spec
    scenario, section, nothing = spec.scenarios[place], spec.section, spec.raw[:0]
    if problem.refusal:
        return Solution(scenario, nothing, problem.refusal, refusals.REFUSED)
    region = find_region(problem, scenario)
    if refusal := refusals.refusal_before_search(region):
        return Solution(scenario, nothing, *refusal)
    seeds, generations = region.seeds(section.population // 2), section.generations
    if (rough := problem.plant.without_lattices()) and generations > _LAST_GENERATIONS:
        # A monotone lattice costs many evaluations a point and seldom moves the front far: start without it.
        first = _search(replace(region, problem=replace(problem, plant=rough)), seeds, generations)
        seeds, generations = np.vstack([first.x, seeds[::3]]), max(_LAST_GENERATIONS, generations // 12)
    front = _search(region, seeds, generations)
    raw = spec.rows(front.x, region.scenario)
    if not front.feasible:
        return Solution(scenario, nothing, *refusals.why_infeasible(region, raw))
    if may_stay and (present := present_if_as_good(region, raw)) is not None:
        return Solution(region.scenario, present, stays=True)
    # The search went by cautious estimates. What is shown are expected values, and none of those may be dominated.
    shown = RiskAdjustedPrediction.at(spec, problem.plant, raw, limits_only=True).objectives * spec.signs
    kept = np.flatnonzero(moocore.is_nondominated(shown)) if shown.shape[1] > 1 else np.arange(1)
    return Solution(region.scenario, raw[kept[np.sort(thin(shown[kept], MOST_POINTS))]])


def _search(region: FeasibleRegion, seeds: np.ndarray, generations: int) -> Front:
    spec = region.problem.spec
    with progress("Generations", generations) as advance:
        return nsga2(
            lambda genes: _evaluate(region, genes),
            region.repair_operator.bounds.T,
            spec.section.population,
            generations,
            region.problem.seed,
            choices={i: len(each.options) for i, each in enumerate(spec.variables) if each.options is not None},
            unordered=[i for i, each in enumerate(spec.variables) if each.categorical],
            initial=seeds,
            repair=region.repair,
            on_generation=advance,
        )


def _evaluate(region: FeasibleRegion, genes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each candidate's objectives, to be minimised, and its constraint violation."""
    spec, plant = region.problem.spec, region.problem.plant
    raw = spec.rows(genes, region.scenario)
    excess, distance = region.excess(raw)
    scores, violation = np.zeros((len(raw), len(spec.objectives))), _OUTSIDE_PENALTY + excess
    if (inside := excess == 0).any():
        adjusted = RiskAdjustedPrediction.at(spec, plant, raw[inside], distance[inside], limits_only=True)
        unsettled = np.where(np.isnan(adjusted.estimate.expected).any(axis=1), _OUTSIDE_PENALTY / 2, 0)
        violation[inside] = sum(map(adjusted.excess, spec.section.constraints), unsettled)
        scores[inside] = np.where(unsettled[:, None], 0, adjusted.cautious_objectives() * spec.signs)
    return scores, violation
