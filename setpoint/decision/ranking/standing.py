"""Advice that has been given stands until it would break a limit, or until a move is worth making.

The best point lies right at a limit's margin, so noise would move it at every poll. The remedy is hysteresis: advice
is given with the whole margin, withdrawn when too little of it is left, and bettered only when there is much to spare.
"""

from dataclasses import replace

import numpy as np

from setpoint.common import thresholds
from setpoint.decision.feasibility.region import FeasibleRegion
from setpoint.decision.problem.problem import Problem
from setpoint.decision.problem.risk import RiskAdjustedPrediction
from setpoint.decision.ranking.fronts import solve
from setpoint.decision.ranking.ranked import Ranked, improvement_errors


def broken_limits(problem: Problem, row: np.ndarray, share: float = thresholds.STANDING_MIN_MARGIN) -> list[str]:
    """Those that keep less than this share of their margin at a raw row."""
    spec = problem.with_margins(share).spec
    adjusted = RiskAdjustedPrediction.at(spec, problem.plant, row[None], limits_only=True)
    return [text for text in spec.section.constraints if adjusted.excess(text)[0] > 0]


def can_be_set(region: FeasibleRegion, row: np.ndarray, slack: np.ndarray) -> bool:
    """Within the bounds, within the moves and each one's `slack`, and about where the data are."""
    pairs = zip(region.problem.spec.variables, slack, strict=True)
    variables = (replace(each, reach=(each.reach[0] - own, each.reach[1] + own)) for each, own in pairs)
    is_allowed = all(variable.allows(row[[variable.column]])[0] for variable in variables)
    operator = replace(region.repair_operator, bounds=region.repair_operator.bounds + np.array([-slack, slack]))
    return (
        is_allowed
        and replace(region, repair_operator=operator).excess(row[None])[0][0] <= thresholds.STANDING_MAX_EXCESS
    )


def nearest_of_the_best(problem: Problem, standing: np.ndarray, ranked: Ranked) -> np.ndarray:
    """Of the raw rows that all but tie for first place, the one that takes the least move."""
    ties = ranked.scores[0] - ranked.scores <= thresholds.STANDING_MIN_RANK_GAP / 3 * len(ranked.scores)
    rows, spans = ranked.adjusted.raw[ties], problem.search_spans()
    moves = np.abs(rows - standing)[:, problem.spec.decision_columns] / np.where(spans > 0, spans, 1)
    return rows[moves.sum(axis=1).argmin()]


def is_worth_moving(problem: Problem, standing: np.ndarray, ranked: Ranked) -> bool:
    """From this raw row to the first of a ranked front."""
    spec = problem.spec
    both = RiskAdjustedPrediction.at(spec, problem.plant, np.vstack([standing, ranked.adjusted.raw[0]]))
    gains = (both.objectives[0] - both.objectives[1]) * spec.signs
    spreads = np.ma.masked_invalid(spec.scores(spec.values(spec.raw, spec.y))).std(axis=0).filled(0)
    least = np.max(
        [improvement_errors(problem, both)[1], ranked.thresholds[0], thresholds.STANDING_MIN_GAIN * spreads], axis=0
    )
    if not (is_clear := (gains > least) & (ranked.weights > 0)).any():
        return False
    if len(ranked.scores) > 1:
        return _ranks_far_behind(problem, standing, ranked)
    return bool((gains > _price_of_margin(problem, both.objectives[1]))[is_clear].any())


def _ranks_far_behind(problem: Problem, standing: np.ndarray, ranked: Ranked) -> bool:
    """Net Flow's scores are flat near the top, or all along a straight front, so first place wanders."""
    among = Ranked.of(problem, np.vstack([standing, ranked.adjusted.raw]))
    columns = problem.spec.decision_columns
    place = (among.adjusted.raw[:, columns] == standing[columns]).all(axis=1).argmax()
    return bool(among.scores[0] - among.scores[place] > thresholds.STANDING_MIN_RANK_GAP * len(among.scores))


def _price_of_margin(problem: Problem, best: np.ndarray) -> np.ndarray:
    """What each objective would gain on `best` with less margin on the limits. It is 0 if none of them is active."""
    spec = problem.spec
    if not spec.section.constraints:
        return np.zeros_like(best)
    bolder = solve(problem.with_margins(1 - thresholds.STANDING_SPARE_MARGIN), 0, may_stay=False).raw
    if not len(bolder):
        return np.zeros_like(best)
    return ((best - RiskAdjustedPrediction.at(spec, problem.plant, bolder).objectives) * spec.signs).max(axis=0)
