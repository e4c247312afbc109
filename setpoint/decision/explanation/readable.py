"""A front's points as a person would set them."""

import numpy as np

from setpoint.decision.feasibility.repair import RepairOperator
from setpoint.decision.feasibility.rounding import rounded
from setpoint.decision.problem.problem import Problem
from setpoint.decision.problem.risk import RiskAdjustedPrediction
from setpoint.decision.problem.spec import Scenario


def short_settings(problem: Problem, scenario: Scenario, raw: np.ndarray) -> dict[str, np.ndarray]:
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
