"""What all of a study's runs with the same objectives are measured against. The first of them sets it."""

import json
import zlib

import numpy as np

from setpoint.decision.problem.spec import OptimizationSpec
from setpoint.decision.ranking.hypervolume import reference_point
from setpoint.tracking.runs import Tracker

_USUAL, _MARGIN = (0.05, 0.95), 0.1  # quantiles of the real rows; a share of the span


def shared_reference(tracker: Tracker, spec: OptimizationSpec) -> np.ndarray:
    """The hypervolume's reference point. It is logged as a parameter too."""
    reference = tracker.first_value(f"setpoint.reference.{_goals(spec)}", reference_point(spec).tolist())
    tracker.log(params={"front.reference": dict(zip(spec.objectives, reference, strict=True))})
    return np.array(reference)


def shared_axes(tracker: Tracker, spec: OptimizationSpec, points: np.ndarray) -> dict[str, tuple[float, float]]:
    """Each objective's axis limits. They span usual operation besides the points, to leave room for later fronts."""
    limits = []
    for real, front in zip(spec.scores(spec.values(spec.raw, spec.y)).T, points.T, strict=True):
        usual = np.quantile(real[np.isfinite(real)], _USUAL) if np.isfinite(real).any() else front
        low, high = min([*usual, *front]), max([*usual, *front])
        margin = _MARGIN * (high - low or abs(high) or 1)
        limits.append([float(low - margin), float(high + margin)])
    limits = tracker.first_value(f"setpoint.axes.{_goals(spec)}", limits)
    return {name: (low, high) for name, (low, high) in zip(spec.objectives, limits, strict=True)}


def _goals(spec: OptimizationSpec) -> str:
    goals = json.dumps([(name, each.goal, each.formula) for name, each in spec.objectives.items()])
    return f"{zlib.crc32(goals.encode()):08x}"
