"""One scenario's front in Net Flow's order, and how stable its first place is."""

from dataclasses import dataclass

import numpy as np

from setpoint.common.thresholds import ONE_SIDED_95
from setpoint.decision.problem.problem import Problem
from setpoint.decision.problem.risk import RiskAdjustedPrediction
from setpoint.decision.ranking.net_flow import default_thresholds, net_flow

_DRAWS = 50
_PERTURBATION = 0.2  # each weight and threshold is drawn within this share of its value
_STABLE_SHARE = 0.7


@dataclass(frozen=True)
class Ranked:
    adjusted: RiskAdjustedPrediction  # the recommended point first
    scores: np.ndarray
    weights: np.ndarray
    thresholds: np.ndarray  # (3, objectives): indifference, preference and veto

    @classmethod
    def of(cls, problem: Problem, raw: np.ndarray) -> "Ranked":
        objectives = list(problem.spec.objectives.values())
        adjusted = RiskAdjustedPrediction.at(problem.spec, problem.plant, raw)
        points = adjusted.cautious_objectives()
        weights = np.array([1.0 if objective.weight is None else objective.weight for objective in objectives])
        thresholds = default_thresholds(
            points,
            np.median(adjusted.propagate(problem.plant.rmse), axis=0),
            [objective.indifference for objective in objectives],
            [objective.preference for objective in objectives],
            [objective.veto for objective in objectives],
        )
        scores = net_flow(points, [objective.goal for objective in objectives], weights, *thresholds)
        order = np.argsort(-scores, kind="stable")
        return cls(adjusted.take(order), scores[order], weights / weights.sum(), np.array(thresholds))

    def improvements(self) -> np.ndarray:
        """(points, objectives): how much better than the first each point is expected to be."""
        return (self.adjusted.objectives[0] - self.adjusted.objectives) * self.adjusted.spec.signs


def objectives_by_member(problem: Problem, adjusted: RiskAdjustedPrediction) -> tuple[np.ndarray, np.ndarray]:
    """The objectives as each member of the ensemble sees them (members, rows, objectives), and the members' weights."""
    spec, plant = problem.spec, problem.plant
    each, weights = plant.surface.members(adjusted.raw)
    # The blend's value replaces a member's where that has no weight for the target, or no steady state.
    each = np.where((weights[:, None] > 0) & np.isfinite(each), each, adjusted.estimate.expected)
    used = [spec.targets.index(name) for name in spec.objective_targets]
    shares = (weights[:, used] if used else weights).mean(axis=1)
    seen = np.array([spec.scores(spec.values(adjusted.raw, np.clip(y, *plant.limits))) for y in each[shares > 0]])
    return np.where(np.isfinite(seen), seen, adjusted.objectives), shares[shares > 0]


def improvement_errors(problem: Problem, adjusted: RiskAdjustedPrediction) -> np.ndarray:
    """(rows, objectives): half the 90% interval of each row's change from the first, by the members' disagreement."""
    seen, shares = objectives_by_member(problem, adjusted)
    changes = seen - seen[:, :1]
    deviations = changes - np.average(changes, axis=0, weights=shares)
    return ONE_SIDED_95 * np.sqrt(np.average(deviations**2, axis=0, weights=shares))


@dataclass(frozen=True)
class Stability:
    """How often the recommended point, or a point within the indifference thresholds of it, ranks first."""

    members: float | None  # by their weight in the ensemble; None if there is only one
    preferences: float
    text: str

    @property
    def close_call(self) -> bool:
        return _is_close_call(self.members, self.preferences)


def stability(problem: Problem, ranked: Ranked) -> Stability | None:
    """None for a front of one point, which would win whatever changed."""
    if len(ranked.scores) == 1:
        return None
    goals = [objective.goal for objective in problem.spec.objectives.values()]
    same = ((np.abs(ranked.improvements()) <= ranked.thresholds[0]) | (ranked.weights == 0)).all(axis=1)

    def stays(points: np.ndarray, weights: np.ndarray, thresholds: np.ndarray) -> bool:
        return same[net_flow(points, goals, weights, *thresholds).argmax()]

    cautious = ranked.adjusted.cautious_objectives()
    seen, shares = objectives_by_member(problem, ranked.adjusted)
    kept = [stays(own, ranked.weights, ranked.thresholds) for own in seen + cautious - ranked.adjusted.objectives]
    members = float(np.average(kept, weights=shares)) if len(shares) > 1 else None
    draws = np.random.default_rng(problem.seed).uniform(1 - _PERTURBATION, 1 + _PERTURBATION, (_DRAWS, 4, len(goals)))
    kept = [stays(cautious, ranked.weights * draw[0], np.sort(ranked.thresholds * draw[1:], axis=0)) for draw in draws]
    return Stability(members, float(np.mean(kept)), _describe(members, float(np.mean(kept))))


def _describe(members: float | None, preferences: float) -> str:
    text = f"It stays on top under {preferences:.0%} of small changes to the weights and thresholds"
    if members is not None:
        text += f", and for {members:.0%} of the ensemble"
    return f"{text}: a close call." if _is_close_call(members, preferences) else f"{text}."


def _is_close_call(members: float | None, preferences: float) -> bool:
    return preferences < _STABLE_SHARE or (members is not None and members < _STABLE_SHARE)
