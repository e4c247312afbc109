"""Two more models from the papers' comparisons: one sigmoid unit, and nearest neighbours."""

import numpy as np

from setpoint.models.base import Regressor
from setpoint.models.contract import Learned, Samples
from setpoint.models.mlp import MLP
from setpoint.predictor.blocks import evenly_measured
from setpoint.predictor.neighbours import Neighbours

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
