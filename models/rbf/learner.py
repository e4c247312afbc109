"""The kind `rbf`."""

from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field

from setpoint.models.base import Learned, Learner, Samples
from setpoint.models.settings import FactorLevels, PopulationSize


class RbfLearner(Learner):
    trainer: Literal["auto", "immune", "ols", "k-means"] = "auto"
    """RBF: a node is placed by `immune` search (also `auto`), on the best row (`ols`), or by `k-means`."""
    nodes: int | None = Field(None, ge=1, le=500)
    """RBF: the most Gaussian nodes."""
    population: PopulationSize = None
    """RBF: the antibodies of the immune search."""
    epochs: int | None = Field(None, gt=0)
    """RBF: the generations of the immune search, for each node."""
    refine: bool = True
    """RBF: add a linear term and a ridge, weigh the inputs by their relevance, and finish by Levenberg-Marquardt."""
    early_stopping: bool = True
    """RBF: keep the number of nodes that does best on validation rows, or by generalised cross-validation."""

    def learn(self, samples: Samples, rng: np.random.Generator) -> Learned:
        from setpoint.models.rbf import centres
        from setpoint.models.rbf.growth import train

        place: centres.Placer
        if self.uses_population:
            generations = self.epochs or (10 if self.refine else 30)  # the polish finishes what a short search begins
            place = partial(centres.by_immune_search, population=self.population or 50, generations=generations)
        else:
            place = centres.by_orthogonal_least_squares if self.trainer == "ols" else centres.by_k_means
        return train(samples, place, self.nodes, self.refine, self.early_stopping, rng)

    @property
    def stops_early(self) -> bool:
        return self.early_stopping

    @property
    def uses_population(self) -> bool:
        return self.trainer in ("auto", "immune")

    def unused_settings(self) -> dict[str, str]:
        reason = f"the trainer '{self.trainer}' has no generations"
        return {} if self.uses_population else {"population": reason, "epochs": reason}

    def factorial_levels(self) -> dict[str, FactorLevels]:
        return dict.fromkeys(("nodes", "epochs") if self.uses_population else ("nodes",), FactorLevels(5, 45))
