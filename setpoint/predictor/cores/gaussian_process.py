"""The mean of a Gaussian process: a weighted sum of covariances with the training rows, plus a linear term."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from setpoint.common.arrays import in_blocks, squared_distances, squared_lengths
from setpoint.common.storage import stored
from setpoint.common.tracing import Traced

_BLOCK_CELLS = 40_000  # distances at once, which stay in the processor's cache
_MANY_CELLS = 500_000  # from here on, the covariances are compiled


def matern(distance: np.ndarray) -> np.ndarray:
    """Matérn 5/2, with the factor √5 already in the distance."""
    covariance = distance * (1 / 3)  # then in place: new arrays cost more than the arithmetic
    covariance += 1
    covariance *= distance
    covariance += 1
    covariance *= np.exp(-distance)
    return covariance


def _covariances(x: np.ndarray, centres: np.ndarray, squared: np.ndarray) -> np.ndarray:
    distances = squared_distances(x, centres, squared)
    return matern(np.sqrt(distances, out=distances))


def _compiled_covariances(x: np.ndarray, centres: np.ndarray, squared: np.ndarray) -> np.ndarray:
    from setpoint.predictor.cores.compiled_matern import to_matern  # it imports numba, which a small table does without

    to_matern(cells := x @ centres.T, squared_lengths(x), squared)
    return cells


@stored
@dataclass(frozen=True)
class GaussianProcessMean:
    """Each array has one entry for each target."""

    centres: np.ndarray  # (rows, features), shared
    inverse_length_scales: np.ndarray  # (targets, features): automatic relevance determination
    weights: np.ndarray  # (targets, rows)
    slopes: np.ndarray  # (features, targets)
    intercept: np.ndarray

    def predict(self, x: np.ndarray) -> np.ndarray:
        rows = max(_BLOCK_CELLS // len(self.centres), 16)
        is_large = not isinstance(x, Traced) and len(x) * len(self.centres) >= _MANY_CELLS
        term = partial(self._kernel_term, _compiled_covariances if is_large else _covariances)
        return in_blocks(term, x, rows) + x @ self.slopes + self.intercept

    def _kernel_term(self, covariances: Callable[..., np.ndarray], x: np.ndarray) -> np.ndarray:
        term = np.empty((x.shape[0], len(self.weights)), like=x)
        for target, (centres, squared) in enumerate(self._scaled_centres):
            term[:, target] = (
                covariances(x * self.inverse_length_scales[target], centres, squared) @ self.weights[target]
            )
        return term

    @cached_property
    def _scaled_centres(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each target, the centres and their squared lengths."""
        each = (np.asfortranarray(self.centres * scales) for scales in self.inverse_length_scales)
        return [(centres, squared_lengths(centres)) for centres in each]
