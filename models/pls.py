"""Partial least squares: regression on the few directions of the inputs that vary most with a target."""

import numpy as np
from pydantic import Field

from setpoint.models.base import TREND_REACH, Learned, Learner, Samples
from setpoint.models.linear import cross_validated
from setpoint.models.settings import FactorLevels
from setpoint.predictor.cores.polynomial import Polynomial

_MOST_COMPONENTS = 20


class PartialLeastSquares(Learner):
    """Each target has components of its own (PLS1)."""

    reach = TREND_REACH

    components: int | None = Field(None, ge=1, le=100)
    """PLS: how many latent variables; by default the fewest that do well in cross-validation."""

    def learn(self, samples: Samples, rng: np.random.Generator) -> Learned:
        def path(of_inputs: np.ndarray, with_targets: np.ndarray) -> np.ndarray:
            most = self.components or _MOST_COMPONENTS
            fits = np.stack([weights_by_components(of_inputs, column, most) for column in with_targets.T], axis=2)
            return fits[-1:] if self.components else fits[::-1]

        terms = np.arange(samples.x.shape[1])[:, None]
        return Learned(Polynomial(terms, *cross_validated(samples, np.asarray, path)))

    def factorial_levels(self) -> dict[str, FactorLevels]:
        return {"components": FactorLevels(1, 9)}


def weights_by_components(covariance: np.ndarray, with_target: np.ndarray, most: int) -> np.ndarray:
    """(components, inputs), by the kernel algorithm (Dayal and MacGregor 1997), which needs only covariances."""
    weights, left, directions = np.zeros((most, len(with_target))), with_target, np.empty((0, len(with_target)))
    for count in range(most):
        direction = left - directions @ (covariance @ left) @ directions  # its scores are orthogonal to those before
        variance = direction @ covariance @ direction
        if not variance > 1e-20 * np.trace(covariance) * (with_target @ with_target):
            break
        directions = np.vstack([directions, direction / np.sqrt(variance)])
        weights[count:] = directions @ with_target @ directions
        left = with_target - covariance @ weights[count]
    return weights
