"""Staying is an answer: a move must gain more than its own error."""

import numpy as np

from setpoint.decision.feasibility.region import FeasibleRegion
from setpoint.decision.problem.problem import Problem
from setpoint.decision.problem.risk import RiskAdjustedPrediction
from setpoint.decision.ranking.ranked import improvement_errors
from setpoint.effects.properties import with_properties


def present_decisions(problem: Problem) -> np.ndarray:
    """As `optimize.current` gives them, or else as a log ends; NaN where neither does. Scenarios have no present."""
    spec, logged = problem.spec, problem.plant.present
    stated = np.full(len(spec.columns.sources), np.nan) if spec.current is None else spec.current
    if logged is not None and not spec.scenarios[0].given:
        stated = np.where(np.isnan(stated), logged, stated)
    return stated[spec.decision_columns]


def present_if_as_good(region: FeasibleRegion, front: np.ndarray) -> np.ndarray | None:
    """The present point as a front of one, if it meets the limits and no point clearly beats it on any objective."""
    problem, spec = region.problem, region.problem.spec
    if not problem.plant.effects or np.isnan(present := present_decisions(problem)).any():
        return None
    row = region.scenario.row[None].copy()
    row[:, spec.decision_columns] = present
    row = with_properties(row, region.scenario.tables)
    adjusted = RiskAdjustedPrediction.at(spec, problem.plant, np.vstack([row, front]), limits_only=True)
    is_allowed = all(variable.allows(row[:, variable.column])[0] for variable in spec.variables)
    if not is_allowed or any(adjusted.excess(text)[0] > 0 for text in spec.section.constraints):
        return None
    improvements = (adjusted.objectives[0] - adjusted.objectives) * spec.signs
    return None if (improvements > improvement_errors(problem, adjusted)).any() else row
