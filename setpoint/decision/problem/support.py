"""A stricter applicability domain for recommendations.

Among many inputs, a row can be near the data although its few decisions are not. So the model's tests of relations,
empty corners and neighbour distance are repeated on the decisions and the scenario's inputs alone.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from setpoint.common import thresholds
from setpoint.common.arrays import evenly
from setpoint.decision.problem.spec import OptimizationSpec
from setpoint.effects.plant import PlantModel
from setpoint.predictor.domain import Corners, Relations
from setpoint.predictor.encoding import Encoder

_MOST_ROWS, _MOST_PROBES = 5000, 1000
_MOST_PROJECTIONS = 12


@dataclass(frozen=True)
class SupportedRegion:
    plant: PlantModel
    columns: np.ndarray  # the decisions and the scenario's inputs
    relations: Relations
    corners: Corners
    encoder: Encoder
    tree: KDTree
    neighbours: int  # so many real rows must lie within the radius: a lone one may be a spike
    radius: float

    @classmethod
    def of(cls, spec: OptimizationSpec, plant: PlantModel) -> "SupportedRegion":
        raw, categorical = plant.sample.raw, spec.columns.text_sources
        decisions, numeric = np.array(spec.decision_columns), np.flatnonzero(~categorical)
        columns = np.array([*decisions, *spec.scenarios[0].columns], int)
        encoder = Encoder.fit(raw[:, columns], categorical[columns], unskew=True)
        points = np.unique(encoder(raw[evenly(len(raw), _MOST_ROWS)][:, columns]), axis=0)
        tree, neighbours = KDTree(points), 1 + sum(len(points) > n for n in thresholds.SUPPORT_MORE_NEIGHBOURS_ABOVE)
        gaps = tree.query(points[evenly(len(points), _MOST_PROBES)], [neighbours + 1])[0] if len(points) > 1 else [0]
        radius = thresholds.SUPPORT_RADIUS_FACTOR * np.quantile(gaps, thresholds.SUPPORT_RADIUS_QUANTILE)
        radius = max(radius, thresholds.SUPPORT_MIN_RADIUS * np.sqrt(len(columns)))
        variance, tail = thresholds.SUPPORT_RELATION_VARIANCE, thresholds.SUPPORT_RELATION_TAIL
        relations = Relations.find(raw, np.intersect1d(columns, numeric), thinner_than=variance, tail=tail, margin=0.0)
        corners = Corners.find(raw, np.intersect1d(decisions, numeric), numeric, share=1.0, margin=0.0)
        return cls(plant, columns, relations, corners, encoder, tree, neighbours, radius)

    def excess(self, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Zero where the data support a row. Also gives each row's distance from the training rows."""
        distance = self.plant.neighbour_distance(self.plant.columns.to_inputs(raw))
        gaps = self.tree.query(self.encoder(raw[:, self.columns]), [self.neighbours], eps=0.1)[0][:, 0]
        own = self.relations.excess(raw) + self.corners.excess(raw) + np.maximum(gaps / self.radius - 1, 0)
        return own + self.plant.domain.excess(raw, distance), distance

    def near(self, row: np.ndarray) -> np.ndarray:
        """Which of the sample's rows have about this row's decisions and scenario."""
        gaps = self.encoder(self.plant.sample.raw[:, self.columns]) - self.encoder(row[None, self.columns])
        return np.linalg.norm(gaps, axis=1) <= 1.1 * self.radius

    def onto_relations(self, raw: np.ndarray, free: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """Alternating projections: the `free` columns move, within `bounds` (2, free), until the relations hold.

        A search that changes one decision at a time would hardly ever stay on a thin band by itself.
        """
        raw, ranges = raw.copy(), np.ptp(self.plant.domain.box[:, free], axis=0)
        projections = []
        for relations in (self.plant.domain.relations, self.relations):
            axes = np.zeros((raw.shape[1], relations.axes.shape[1]))
            axes[relations.columns] = relations.axes
            if len(relations.low):
                inverse = np.linalg.pinv(axes[free] * ranges[:, None], rcond=1e-3) * ranges
                projections.append((relations, inverse, 0.02 * (relations.high - relations.low)))
        rows = np.arange(len(raw))
        for _ in range(_MOST_PROJECTIONS if projections else 0):
            moving = raw[rows]
            for relations, inverse, inward in projections:
                misses = relations.misses(moving)
                moving[:, free] = np.clip(moving[:, free] - (misses + inward * np.sign(misses)) @ inverse, *bounds)
            moved = (moving[:, free] != raw[rows][:, free]).any(axis=1)
            raw[rows] = moving
            if not len(rows := rows[moved]):
                break
        return raw
