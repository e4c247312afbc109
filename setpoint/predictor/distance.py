"""How far a row is from the rows that a model learnt from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from setpoint.common.arrays import clip, in_blocks, squared_lengths, with_ones
from setpoint.common.storage import stored
from setpoint.predictor.encoding import Encoder

MOST_POINTS = 2000
_BLOCK_ROWS = 256  # their distances to all points stay in the processor's cache
_FARTHEST = 1e6  # standard deviations; it keeps single precision finite


@stored
@dataclass(frozen=True)
class NeighbourDistance:
    encoder: Encoder
    points: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray, categorical: np.ndarray, known: np.ndarray) -> "NeighbourDistance":
        rows = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(known))[: 10 * MOST_POINTS])
        encoder = Encoder.fit(x[rows], categorical, unskew=True)
        return cls(encoder, _spread_out(encoder(x[rows]).astype(np.float32)))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """The distance to the nearest point, in standard deviations. A missing or unknown value adds to it."""
        return in_blocks(self._distance, x)

    def _distance(self, x: np.ndarray) -> np.ndarray:
        encoder, z = self.encoder, clip(self.encoder(x), -_FARTHEST, _FARTHEST)
        nearest = np.asarray(self.points, like=z)[_nearest(z, self._lifted)]
        unknown = np.isnan(x[:, encoder.numeric]).sum(axis=1)
        return np.sqrt(squared_lengths(z - nearest) + unknown)

    @cached_property
    def _lifted(self) -> np.ndarray:
        return _lift(self.points)


def _lift(points: np.ndarray) -> np.ndarray:
    """With [z, 1] on its left, this gives the squared distances, less a constant for each row."""
    return np.vstack([-2 * points.T, (points**2).sum(axis=1)])


def _nearest(z: np.ndarray, lifted: np.ndarray) -> np.ndarray:
    return in_blocks(lambda rows: (rows @ lifted).argmin(axis=1), with_ones(z).astype(np.float32), _BLOCK_ROWS)


def _spread_out(z: np.ndarray) -> np.ndarray:
    """Half at random, then by farthest-point sampling, so that no real row is far from the sample."""
    if len(z) <= MOST_POINTS:
        return z
    rng = np.random.default_rng(0)
    points = z[rng.permutation(len(z))[: MOST_POINTS // 2]]
    for _ in range(4):
        gaps = ((z - points[_nearest(z, _lift(points))]) ** 2).sum(axis=1)
        points = np.vstack([points, z[np.argsort(-gaps * rng.uniform(0.5, 1, len(z)))[: MOST_POINTS // 8]]])
    return points
