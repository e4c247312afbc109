"""A radial basis function network: a weighted sum of Gaussians, plus a linear term."""

from dataclasses import dataclass

import numpy as np

from setpoint.common.arrays import in_blocks, squared_distances
from setpoint.common.storage import stored


def gaussians(x: np.ndarray, centres: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """(rows, nodes). A width is a standard deviation."""
    exponents = squared_distances(x, centres)
    exponents *= -0.5 / widths**2
    # The floor keeps the far tails, and their squares, from becoming subnormal numbers, which are slow.
    return np.exp(np.maximum(exponents, -40, out=exponents), out=exponents)


@stored
@dataclass(frozen=True)
class Rbf:
    centres: np.ndarray  # (nodes, features), among the scaled features
    widths: np.ndarray  # (nodes,)
    weights: np.ndarray  # (nodes, targets)
    intercept: np.ndarray  # (targets,)
    slopes: np.ndarray  # (features, targets): the linear term
    inverse_length_scales: np.ndarray  # (features,): how much each feature counts in a distance

    def activations(self, x: np.ndarray) -> np.ndarray:
        return gaussians(x * self.inverse_length_scales, self.centres, self.widths)

    def predict(self, x: np.ndarray) -> np.ndarray:
        return in_blocks(lambda rows: self.activations(rows) @ self.weights + rows @ self.slopes + self.intercept, x)
