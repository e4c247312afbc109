"""What to expect at settings that may lie past the edge of the data, or whose effect is unknown."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from setpoint.common.thresholds import ONE_SIDED_95
from setpoint.decision.feasibility.repair import RepairOperator
from setpoint.decision.feasibility.rounding import rounded
from setpoint.decision.problem.problem import Problem
from setpoint.decision.problem.risk import RiskAdjustedPrediction
from setpoint.predictor.predictor import Estimate

_BEND = 0.3  # of an extrapolated change: what a curve that the data do not show may add to it


@dataclass(frozen=True)
class Outlook:
    """Past its edge, each decision goes on along the slope of the outer half of its range."""

    problem: Problem
    anchor: np.ndarray  # a raw row

    @cached_property
    def operator(self) -> RepairOperator:
        """Within the declared bounds, and not only those of the data."""
        spec = self.problem.spec
        return RepairOperator.of(spec, replace(spec.scenarios[0], row=self.anchor), spec.bounds.copy())

    def settable(self, raw: np.ndarray) -> np.ndarray:
        """The nearest rows that keep the steps and sums, with few digits."""
        return rounded(self.operator, self.operator.repair(raw), self.excess)

    def at(self, raw: np.ndarray) -> RiskAdjustedPrediction:
        """A held decision counts as standing at the anchor: the data cannot say more."""
        spec, plant, inside = self.problem.spec, self.problem.plant, raw.copy()
        shift, doubt = np.zeros((2, len(raw), len(plant.targets)))
        held = [each.variable.column for each in self.problem.held]
        inside[:, held] = self.anchor[held]
        for column in (each.column for each in spec.variables if not each.categorical and each.column not in held):
            low, high = plant.seen[:, column]
            inside[:, column] = np.clip(raw[:, column], low, high)
            for edge in np.unique(inside[inside[:, column] != raw[:, column], column]) if low < high else ():
                ends = np.array([self.anchor, self.anchor])
                ends[:, column] = (low + high) / 2, edge
                beyond = (inside[:, column] == edge) * (raw[:, column] - edge) / (edge - (low + high) / 2)
                change = np.diff(plant.surface.steady(ends, None).mean, axis=0)[0]
                shift += np.outer(beyond, change)
                doubt += np.outer(beyond, ONE_SIDED_95 * plant.surface.error_of_change(ends) + _BEND * np.abs(change))
        known = RiskAdjustedPrediction.at(spec, plant, inside)
        expected, low, high = (each + shift for each in vars(known.estimate).values())
        whole = known.raw.copy()
        whole[:, spec.decision_columns] = raw[:, spec.decision_columns]
        error = known.standard_error + doubt / ONE_SIDED_95
        return replace(known, raw=whole, estimate=Estimate(expected, low - doubt, high + doubt), standard_error=error)

    def excess(self, raw: np.ndarray) -> np.ndarray:
        """(rows, constraints), with the margins that advice keeps."""
        adjusted = self.at(raw)
        return np.column_stack([np.zeros(len(raw)), *map(adjusted.excess, self.problem.spec.section.constraints)])

    def is_safe(self, raw: np.ndarray) -> bool:
        """Whether none of these rows breaks a limit further than the anchor does."""
        excess = self.excess(np.vstack([self.anchor, self.operator.repair(raw)]))
        return bool((excess[1:] <= excess[0] + 1e-12).all())

    def gains(self, base: np.ndarray, goal: np.ndarray) -> np.ndarray:
        """By objective; positive is better."""
        before, after = self.at(np.array([base, goal])).objectives
        return (before - after) * self.problem.spec.signs
