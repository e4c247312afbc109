"""How single readings scatter about their expected value: the shape that they had, at a size that suits the point."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

DRAWS = 400
_SHARES = (np.arange(DRAWS) + 0.5) / DRAWS
_MOST_FEATURES, _BATCHES, _NEWTON_STEPS = 3, 40, 8
_CHI_SQUARED = 14.0  # on two degrees of freedom: chance passes it once in 1,000 tests


def stratified(values: np.ndarray, seed: int) -> np.ndarray:
    """`DRAWS` evenly spaced quantiles, shuffled. Sums of such draws stand in for sums of independent errors."""
    return np.random.default_rng(seed).permutation(np.quantile(values, _SHARES))


NORMAL = np.random.default_rng(0).permutation(ndtri(_SHARES))


@dataclass(frozen=True)
class Scatter:
    bias: float
    draws: np.ndarray  # at size 1
    chosen: list[int]  # the features on which the size depends: its logarithm is quadratic in each
    weights: np.ndarray
    seen: np.ndarray  # (2, features)

    @classmethod
    def fit(cls, errors: np.ndarray, features: np.ndarray) -> "Scatter":
        """`features` is (rows, features), and the rows are in the table's order."""
        seen, bias = np.quantile(features, [0.01, 0.99], axis=0), float(errors.mean())
        unit = np.abs(errors - bias).mean() + 1e-300
        sizes, z = np.abs(errors - bias) / unit + 1e-3, _scaled(features, seen)
        chosen, weights = list[int](), np.zeros(1)
        for _ in range(min(_MOST_FEATURES, z.shape[1])):
            surprise = sizes * np.exp(-_design(z[:, chosen]) @ weights) - 1
            scores = [0.0 if place in chosen else _score(surprise, z[:, place]) for place in range(z.shape[1])]
            if max(scores) < _CHI_SQUARED:
                break
            chosen.append(int(np.argmax(scores)))
            weights = _gamma_regression(_design(z[:, chosen]), sizes)
        draws = stratified((errors - bias) * np.exp(-_design(z[:, chosen]) @ weights), 1)
        return cls(bias, draws, chosen, weights, seen)

    @classmethod
    def normal(cls, spread: float) -> "Scatter":
        return cls(0.0, stratified(spread * NORMAL, 1), [], np.zeros(1), np.zeros((2, 1)))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """(rows, draws)."""
        return self.bias + self.sizes(features)[:, None] * self.draws

    def sizes(self, features: np.ndarray) -> np.ndarray:
        return np.exp(_design(_scaled(features, self.seen)[:, self.chosen]) @ self.weights)


def _scaled(features: np.ndarray, seen: np.ndarray) -> np.ndarray:
    return np.clip((2 * features - seen.sum(axis=0)) / (np.ptp(seen, axis=0) + 1e-300), -1, 1)


def _design(z: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(z)), z, z * z])


def _score(surprise: np.ndarray, z: np.ndarray) -> float:
    """A score test whose variance comes from batches of rows, since neighbouring errors are alike."""
    curve = _design(z[:, None])[:, 1:]
    terms = (curve - curve.mean(axis=0)) * surprise[:, None]
    batches = np.add.reduceat(terms, np.linspace(0, len(z), min(_BATCHES, len(z)), endpoint=False).astype(int))
    total, deviations = batches.sum(axis=0), batches - batches.mean(axis=0)
    return float(total @ np.linalg.pinv(deviations.T @ deviations, rcond=1e-8) @ total)


def _gamma_regression(design: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """With a logarithmic link, by Fisher scoring."""
    weights, inverse = np.zeros(design.shape[1]), np.linalg.inv(design.T @ design + np.eye(design.shape[1]))
    for _ in range(_NEWTON_STEPS):
        weights += np.clip(inverse @ (design.T @ (sizes * np.exp(-design @ weights) - 1)), -1, 1)
    return weights
