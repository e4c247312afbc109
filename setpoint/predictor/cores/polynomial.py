"""A weighted sum of products of features."""

from dataclasses import dataclass

import numpy as np

from setpoint.common.arrays import in_blocks, with_ones
from setpoint.common.storage import stored


def products(x: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """One column for each row of `terms`, which lists the features to multiply; -1 stands for 1."""
    padded = with_ones(x)
    columns = padded[:, terms[:, 0]]
    for factor in terms.T[1:]:
        columns *= padded[:, factor]
    return columns


@stored
@dataclass(frozen=True)
class Polynomial:
    terms: np.ndarray  # (terms, degree)
    weights: np.ndarray  # (terms, targets)
    intercept: np.ndarray

    def predict(self, x: np.ndarray) -> np.ndarray:
        return in_blocks(lambda rows: products(rows, self.terms) @ self.weights + self.intercept, x)
