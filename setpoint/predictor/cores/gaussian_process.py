"""The mean of a Gaussian process: a weighted sum of likenesses to the training rows, plus a plane."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from setpoint.common.arrays import in_blocks, squared_distances, squared_lengths
from setpoint.common.storage import stored

_BLOCK_CELLS = 40_000  # distances at once, which stay in the processor's cache


def matern(distance: np.ndarray) -> np.ndarray:
    """Matérn 5/2, with the factor √5 already in the distance."""
    likeness = distance * (1 / 3)  # then in place: new arrays cost more than the arithmetic
    likeness += 1
    likeness *= distance
    likeness += 1
    likeness *= np.exp(-distance)
    return likeness


@stored
@dataclass(frozen=True)
class Kernel:
    """Each array has one entry for each target."""

    centres: np.ndarray  # (rows, features), shared
    stretch: np.ndarray  # (targets, features): each feature's relevance
    weights: np.ndarray  # (targets, rows)
    slopes: np.ndarray  # (features, targets)
    intercept: np.ndarray

    def predict(self, x: np.ndarray) -> np.ndarray:
        rows = max(_BLOCK_CELLS // len(self.centres), 16)
        return in_blocks(self._curved, x, rows) + x @ self.slopes + self.intercept

    def _curved(self, x: np.ndarray) -> np.ndarray:
        curved = np.empty((len(x), len(self.weights)))
        for target, (centres, squared) in enumerate(self._stretched):
            distances = squared_distances(x * self.stretch[target], centres, squared)
            curved[:, target] = matern(np.sqrt(distances, out=distances)) @ self.weights[target]
        return curved

    @cached_property
    def _stretched(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each target, the centres and their squared lengths."""
        each = (np.asfortranarray(self.centres * stretch) for stretch in self.stretch)
        return [(centres, squared_lengths(centres)) for centres in each]
