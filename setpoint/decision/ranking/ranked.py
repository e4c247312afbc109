"""One scenario's front in Net Flow's order, and how stable its first place is."""

from dataclasses import dataclass

import numpy as np

from setpoint.decision.problem.problem import Problem
from setpoint.decision.problem.risk import RiskAdjustedPrediction
from setpoint.decision.ranking.net_flow import default_thresholds, net_flow

DRAWS = 50
CHANGE = 0.2  # each weight and threshold is drawn within this share of its value
_FIRM = 0.7


@dataclass(frozen=True)
class Ranked:
    adjusted: RiskAdjustedPrediction  # the champion first
    scores: np.ndarray
    weights: np.ndarray
    thresholds: np.ndarray  # (3, objectives): indifference, preference and veto

    @classmethod
    def of(cls, problem: Problem, raw: np.ndarray) -> "Ranked":
        objectives = list(problem.spec.objectives.values())
        adjusted = RiskAdjustedPrediction.at(problem.spec, problem.predictor, raw)
        points = adjusted.cautious()
        weights = np.array([1.0 if objective.weight is None else objective.weight for objective in objectives])
        thresholds = default_thresholds(
            points,
            np.median(adjusted.movement(problem.predictor.rmse), axis=0),
            [objective.indifference for objective in objectives],
            [objective.preference for objective in objectives],
            [objective.veto for objective in objectives],
        )
        scores = net_flow(points, [objective.goal for objective in objectives], weights, *thresholds)
        order = np.argsort(-scores, kind="stable")
        return cls(rows_of(adjusted, order), scores[order], weights / weights.sum(), np.array(thresholds))

    def gains(self) -> np.ndarray:
        """(points, objectives): how much better than the champion each point is expected to be."""
        expected = self.adjusted.expected()
        return (expected[0] - expected) * self.adjusted.spec.signs


def rows_of(adjusted: RiskAdjustedPrediction, rows: np.ndarray) -> RiskAdjustedPrediction:
    estimate = type(adjusted.estimate)(*(values[rows] for values in vars(adjusted.estimate).values()))
    return RiskAdjustedPrediction(adjusted.spec, adjusted.raw[rows], estimate, adjusted.doubt[rows])


def by_member(problem: Problem, adjusted: RiskAdjustedPrediction) -> tuple[np.ndarray, np.ndarray]:
    """The objectives as each member of the ensemble sees them (members, rows, objectives), and the members' weights."""
    spec, predictor = problem.spec, problem.predictor
    weights, each = predictor.blend.weights, predictor.blend.each(predictor.columns.to_inputs(adjusted.raw))
    # A member has no say on a target for which the blend gives it no weight, or where it does not settle.
    each = np.where((weights[:, None] > 0) & np.isfinite(each), each, adjusted.estimate.expected)
    used = [spec.targets.index(name) for name in spec.targets_used([f"`{o}`" for o in spec.objectives])]
    shares = (weights[:, used] if used else weights).mean(axis=1)
    seen = np.array([spec.scores(adjusted.values(np.clip(y, *predictor.limits))) for y in each[shares > 0]])
    return np.where(np.isfinite(seen), seen, adjusted.expected()), shares[shares > 0]


@dataclass(frozen=True)
class Stability:
    """How often the champion, or a point within the indifference thresholds of it, ranks first."""

    members: float | None  # by their weight in the ensemble; None if there is only one
    preferences: float
    text: str


def stability(problem: Problem, ranked: Ranked) -> Stability | None:
    """None for a front of one point, which would win whatever changed."""
    if len(ranked.scores) == 1:
        return None
    goals = [objective.goal for objective in problem.spec.objectives.values()]
    same = ((np.abs(ranked.gains()) <= ranked.thresholds[0]) | (ranked.weights == 0)).all(axis=1)

    def stays(points: np.ndarray, weights: np.ndarray, thresholds: np.ndarray) -> bool:
        return same[net_flow(points, goals, weights, *thresholds).argmax()]

    cautious = ranked.adjusted.cautious()
    seen, shares = by_member(problem, ranked.adjusted)
    kept = [stays(own, ranked.weights, ranked.thresholds) for own in seen + cautious - ranked.adjusted.expected()]
    members = float(np.average(kept, weights=shares)) if len(shares) > 1 else None
    draws = np.random.default_rng(problem.seed).uniform(1 - CHANGE, 1 + CHANGE, (DRAWS, 4, len(goals)))
    kept = [stays(cautious, ranked.weights * draw[0], np.sort(ranked.thresholds * draw[1:], axis=0)) for draw in draws]
    return Stability(members, float(np.mean(kept)), _said(members, float(np.mean(kept))))


def _said(members: float | None, preferences: float) -> str:
    text = f"It stays on top under {preferences:.0%} of small changes to the weights and thresholds"
    if members is not None:
        text += f", and for {members:.0%} of the ensemble"
    firm = preferences >= _FIRM and (members is None or members >= _FIRM)
    return f"{text}." if firm else f"{text}: a close call."
