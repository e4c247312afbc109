"""What a reader needs in order to choose another point of a front than the first."""

from dataclasses import dataclass

import numpy as np

from setpoint.decision.feasibility.repair import RepairOperator
from setpoint.decision.feasibility.rounding import rounded
from setpoint.decision.problem.problem import Problem
from setpoint.decision.problem.risk import RiskAdjustedPrediction
from setpoint.decision.problem.spec import Scenario
from setpoint.decision.ranking.ranked import Ranked


@dataclass(frozen=True)
class Choices:
    """The points are in the order of their ranks."""

    settings: dict[str, np.ndarray]  # rounded
    spans: np.ndarray  # for each decision, the width of the range that was searched
    intervals: dict[str, np.ndarray]  # for each target (2, points), of 90%
    margins: dict[str, np.ndarray]  # for each target and objective (2, points): where a limit on it must hold
    costs: np.ndarray  # (points, objectives): what Net Flow compared; lower is better
    weights: np.ndarray
    thresholds: np.ndarray  # (3, objectives): indifference, preference and veto

    @classmethod
    def of(cls, problem: Problem, scenario: Scenario, ranked: Ranked) -> "Choices":
        spec, adjusted = problem.spec, ranked.adjusted
        estimate, (least, most) = adjusted.estimate, adjusted.targets_with_margin()
        reach = adjusted.propagate(np.maximum(most - estimate.expected, estimate.expected - least))
        of_objectives = np.stack([adjusted.objectives - reach, adjusted.objectives + reach])
        return cls(
            _short_settings(problem, scenario, adjusted.raw),
            problem.search_spans(),
            _by_name(spec.targets, np.stack([estimate.low, estimate.high])),
            _by_name(tuple(spec.objectives), of_objectives) | _by_name(spec.targets, np.stack([least, most])),
            adjusted.cautious_objectives() * spec.signs,
            ranked.weights,
            ranked.thresholds,
        )


def _by_name(names: tuple[str, ...], ends: np.ndarray) -> dict[str, np.ndarray]:
    return {name: ends[..., place] for place, name in enumerate(names)}


def _short_settings(problem: Problem, scenario: Scenario, raw: np.ndarray) -> dict[str, np.ndarray]:
    """Each decision's values, rounded so that every limit keeps its margin and no point leaves the data."""
    spec = problem.spec

    def excess(rows: np.ndarray) -> np.ndarray:
        unsupported, distance = problem.support.excess(rows)
        adjusted = RiskAdjustedPrediction.at(spec, problem.plant, rows, distance, limits_only=True)
        return np.column_stack([unsupported * spec.is_cautious, *map(adjusted.excess, spec.section.constraints)])

    bounds = problem.search_bounds()
    for held in problem.held:
        bounds[:, spec.decision_columns.index(held.variable.column)] = raw[0, held.variable.column]
    named = spec.columns.named(rounded(RepairOperator.of(spec, scenario, bounds), raw, excess))
    return {variable.name: named[variable.name] for variable in spec.variables}
