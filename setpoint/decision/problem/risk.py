"""Judging operating points by what the model may have wrong."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from setpoint.decision.problem.spec import OptimizationSpec, Values
from setpoint.predictor.predictor import Estimate, Predictor

_SURELY = 1.645  # standard deviations, for 95% on one side
_SHARED_ERROR = 0.3  # of the interval: what all members are taken to get wrong alike
_MOST_TARGETS_IN_A_LIMIT = 8


@dataclass(frozen=True)
class RiskAdjustedPrediction:
    """What is expected at some rows of inputs, and what must be allowed for."""

    spec: OptimizationSpec
    raw: np.ndarray
    estimate: Estimate
    doubt: np.ndarray  # (rows, targets): how far the expected values themselves may be off

    @classmethod
    def at(
        cls, spec: OptimizationSpec, predictor: Predictor, raw: np.ndarray, distance: np.ndarray | None = None
    ) -> "RiskAdjustedPrediction":
        forecast = predictor.forecast(raw, None, distance)
        estimate = predictor.with_intervals(forecast)
        doubt = np.hypot(forecast.spread, _SHARED_ERROR * estimate.half_width / _SURELY)
        return cls(spec, raw, estimate, doubt * (spec.section.trust == "data"))

    def values(self, y: np.ndarray | None = None) -> Values:
        return self.spec.values(self.raw, self.estimate.expected if y is None else y)

    def expected(self) -> np.ndarray:
        """(rows, objectives), in the user's units."""
        return self.spec.scores(self.values())

    def cautious(self) -> np.ndarray:
        """The same, each made worse by what the doubt in the targets could cost it."""
        return self.expected() + self.spec.signs * self.movement(self.doubt)

    def movement(self, errors: np.ndarray) -> np.ndarray:
        """(rows, objectives): how far each objective moves when the targets are off by so much, each on its own."""
        centre, y = self.expected(), self.estimate.expected
        moves = [self.spec.scores(self.values(y + errors * one)) - centre for one in np.eye(y.shape[1])]
        return np.linalg.norm(np.nan_to_num(moves), axis=0)

    def excess(self, text: str) -> np.ndarray:
        """How far a constraint is broken at the worst edge of its targets' intervals."""
        spec, edges = self.spec, self.edges()
        used = [spec.targets.index(name) for name in spec.targets_used([text])][:_MOST_TARGETS_IN_A_LIMIT]
        worst = spec.excess(text, self.values())
        for sides in product(edges, repeat=len(used)) if used else ():
            y = self.estimate.expected.copy()
            y[:, used] = np.column_stack([side[:, target] for side, target in zip(sides, used, strict=True)])
            worst = np.maximum(worst, spec.excess(text, self.values(y), equalities=False))
        return worst

    def edges(self) -> tuple[np.ndarray, np.ndarray]:
        """The low and high values of each target at which a limit must hold."""
        section, estimate = self.spec.section, self.estimate
        if section.trust == "data" and section.limits == "on_readings":
            return estimate.low, estimate.high
        margin = _SURELY * self.doubt
        return np.maximum(estimate.expected - margin, estimate.low), np.minimum(
            estimate.expected + margin, estimate.high
        )
