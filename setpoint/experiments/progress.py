"""How far a campaign has come, by its measured runs alone: no prediction counts."""

from dataclasses import dataclass

import numpy as np

from setpoint.data.quality.steps import FEWEST_ROWS
from setpoint.decision.problem.spec import OptimizationSpec


@dataclass(frozen=True)
class CampaignProgress:
    scores: np.ndarray  # (runs, objectives), of the measured runs that meet the constraints
    best: dict[str, float]  # each objective on its own; one that no such run has measured is left out
    has_reference: bool  # enough runs are complete to fix the hypervolume's reference point for all later rounds

    @classmethod
    def of(cls, spec: OptimizationSpec) -> "CampaignProgress":
        measured = np.isfinite(spec.y).any(axis=1)
        values = spec.values(spec.raw, spec.y)
        scores = spec.scores(values).astype(float)
        met = np.all([measured, *(spec.excess(text, values) == 0 for text in spec.section.constraints)], axis=0)
        costs = np.where(np.isfinite(scores), scores * spec.signs, np.inf)[met]
        best = zip(spec.objectives, costs.min(axis=0, initial=np.inf) * spec.signs, strict=True)
        complete = measured & np.isfinite(scores).all(axis=1)
        return cls(
            scores[met & complete],
            {name: float(value) for name, value in best if np.isfinite(value)},
            complete.sum() >= FEWEST_ROWS,
        )
