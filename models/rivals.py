"""Two more models from the papers' comparisons: one sigmoid unit, and nearest neighbours."""

import numpy as np

from setpoint.common.arrays import evenly_measured
from setpoint.models.base import Learned, Regressor, Samples
from setpoint.models.mlp.estimator import MLP
from setpoint.predictor.cores.neighbours import Neighbours

MOST_ROWS = 20_000  # for each target; they are all kept in the model


class Logistic(Regressor):
    """For a continuous target, logistic regression is one sigmoid unit, scaled to the target's range."""

    def learn(self, samples: Samples, rng: np.random.Generator) -> Learned:
        return MLP(hidden=(1,), activation="sigmoid").learn(samples, rng)


class NearestNeighbours(Regressor):
    def __init__(self, neighbours: int = 5) -> None:
        self.neighbours = neighbours

    def learn(self, samples: Samples, rng: np.random.Generator) -> Learned:
        rows = evenly_measured(np.isfinite(samples.y), MOST_ROWS)
        return Learned(Neighbours(samples.x[rows], samples.y[rows], self.neighbours))
