"""Two more models that the five published studies compare with: one sigmoid unit, and nearest neighbours."""

import numpy as np
from pydantic import Field

from setpoint.common.arrays import evenly_measured
from setpoint.models.base import Learned, Learner, Samples
from setpoint.models.mlp.learner import MlpLearner
from setpoint.models.settings import FactorLevels
from setpoint.predictor.cores.neighbours import Neighbours

MOST_ROWS = 20_000  # for each target; they are all kept in the model


class Logistic(Learner):
    """For a continuous target, logistic regression is one sigmoid unit, scaled to the target's range."""

    def learn(self, samples: Samples, rng: np.random.Generator) -> Learned:
        return MlpLearner(hidden=(1,), activation="sigmoid").learn(samples, rng)


class NearestNeighbours(Learner):
    neighbours: int = Field(5, gt=0)
    """How many of the nearest rows are averaged."""

    def learn(self, samples: Samples, rng: np.random.Generator) -> Learned:
        rows = evenly_measured(np.isfinite(samples.y), MOST_ROWS)
        return Learned(Neighbours(samples.x[rows], samples.y[rows], self.neighbours))

    def factorial_levels(self) -> dict[str, FactorLevels]:
        return {"neighbours": FactorLevels(2, 18)}
