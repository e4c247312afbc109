"""Allowing for the model's error: the margin on each limit, and risk-adjusted objectives."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from setpoint.common.captions import Captions
from setpoint.common.thresholds import ONE_SIDED_95
from setpoint.common.wording import number
from setpoint.decision.problem.spec import OptimizationSpec, Values
from setpoint.effects.plant import PlantModel
from setpoint.predictor.predictor import Estimate

_MOST_IN_A_LIMIT = 8  # targets and free conditions: each doubles the corners; further ones count as expected


@dataclass(frozen=True)
class RiskAdjustedPrediction:
    """The steady-state prediction at some rows of inputs."""

    spec: OptimizationSpec
    raw: np.ndarray  # (rows, source columns), in the user's units
    estimate: Estimate
    standard_error: np.ndarray  # (rows, targets), of the expected values; 0 with `trust: box`
    free: dict[int, np.ndarray]  # for each condition that is left free, a raw column, how far it goes down and up

    @classmethod
    def at(
        cls,
        spec: OptimizationSpec,
        plant: PlantModel,
        raw: np.ndarray,
        distance: np.ndarray | None = None,
        limits_only: bool = False,
    ) -> "RiskAdjustedPrediction":
        """`distance` is each row's distance to its nearest training rows, if that is known already.

        `limits_only` spares the intervals of the targets that no limit rests on.
        """
        raw = plant.as_now(raw)
        estimate, error = plant.estimate(raw, distance, spec.limited_targets if limits_only else None)
        return cls(
            spec,
            raw,
            estimate,
            error if spec.is_cautious else np.zeros_like(error),
            plant.variability.free.swings if plant.variability else {},
        )

    def take(self, rows: np.ndarray) -> "RiskAdjustedPrediction":
        estimate = Estimate(self.estimate.expected[rows], self.estimate.low[rows], self.estimate.high[rows])
        return RiskAdjustedPrediction(self.spec, self.raw[rows], estimate, self.standard_error[rows], self.free)

    def targets_with_margin(self) -> tuple[np.ndarray, np.ndarray]:
        """Each target less and plus its margin, as (rows, targets). A limit must hold at both.

        The margin is the 90% interval for `limits: on_readings`, or else 1.645 standard errors within that interval.
        With `trust: box` it is zero.
        """
        expected, low, high = self.estimate.expected, self.estimate.low, self.estimate.high
        if not (self.spec.is_cautious and self.spec.section.limits == "on_readings"):
            margin = ONE_SIDED_95 * self.standard_error
            low, high = np.maximum(expected - margin, low), np.minimum(expected + margin, high)
        waived = 1 - self.spec.margin_share
        return low + waived * (expected - low), high - waived * (high - expected)

    def excess(self, constraint: str) -> np.ndarray:
        """How far the constraint is broken at the worst corner of its targets' margins and of the free conditions."""
        used = self.spec.target_places([constraint])[:_MOST_IN_A_LIMIT]
        free = [c for c in self.spec.inputs_used([constraint]) if c in self.free][: _MOST_IN_A_LIMIT - len(used)]
        worst, margins = self.spec.excess(constraint, self.values()), self.targets_with_margin()
        for sides in product((0, 1), repeat=len(used) + len(free)) if used or free else ():
            raw, y = self.raw.copy(), self.estimate.expected.copy()
            for side, target in zip(sides, used, strict=False):
                y[:, target] = margins[side][:, target]
            swings = [self.free[column][side] for side, column in zip(sides[len(used) :], free, strict=True)]
            raw[:, free] += self.spec.margin_share * np.array(swings)
            worst = np.maximum(worst, self.spec.excess(constraint, self.spec.values(raw, y), equalities=False))
        return worst

    def describe_margin(self, constraint: str, captions: Captions) -> str:
        """The margins at the first row, in words; "" if the constraint rests on no target."""
        (low, high), names = self.targets_with_margin(), self.spec.targets
        places = self.spec.target_places([constraint])
        return ", ".join(
            f"{captions.label(names[t])} may be {number(low[0, t])} to {captions.amount(names[t], high[0, t])}"
            for t in places
        )

    def values(self) -> Values:
        """All that a formula may name, at the expected targets."""
        return self._values

    @cached_property
    def _values(self) -> Values:
        return self.spec.values(self.raw, self.estimate.expected)

    @cached_property
    def objectives(self) -> np.ndarray:
        """(rows, objectives): their expected values, in the user's units."""
        return self.spec.scores(self._values)

    def cautious_objectives(self) -> np.ndarray:
        """Each objective, made worse by its standard error."""
        return self.objectives + self.spec.signs * self.propagate(self.standard_error)

    def propagate(self, errors: np.ndarray) -> np.ndarray:
        """(rows, objectives): the targets' errors carried to the objectives one at a time, and added in quadrature."""
        spec, y = self.spec, self.estimate.expected
        moves = [spec.scores(spec.values(self.raw, y + errors * one)) - self.objectives for one in np.eye(y.shape[1])]
        return np.linalg.norm(np.nan_to_num(moves), axis=0)
