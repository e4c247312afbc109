"""How much a front dominates: the one number by which runs and rounds of experiments are compared."""

import moocore
import numpy as np

from setpoint.decision.problem.spec import OptimizationSpec

MOST_OBJECTIVES_EXACT = 5


def reference_point(spec: OptimizationSpec) -> np.ndarray:
    """A little worse than the worst real row on each objective, in the user's units."""
    costs = np.ma.masked_invalid(spec.scores(spec.values(spec.raw, spec.y)) * spec.signs)
    return (costs.max(axis=0) + 0.1 * costs.ptp(axis=0)).filled(0.0) * spec.signs


def hypervolume(points: np.ndarray, reference: np.ndarray, signs: np.ndarray) -> float:
    measure = moocore.hypervolume if points.shape[1] <= MOST_OBJECTIVES_EXACT else moocore.hv_approx
    return float(measure(points * signs, ref=reference * signs))
