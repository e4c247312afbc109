"""Gaussian process regression with a relevance for each input (Rasmussen and Williams 2006, chapter 5)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack
from scipy.optimize import minimize

from setpoint.common.arrays import evenly, evenly_measured, squared_distances
from setpoint.models.base import Learned, Regressor, Samples
from setpoint.predictor.cores.gaussian_process import Kernel, matern

MOST_ROWS = 2500  # for each target
_TUNING_ROWS, _TUNING_PARTS = 350, 3  # the likelihood is summed over a few parts, since its cost is cubic
_STEPS = 30
# The logarithms of the variances of: the curved part, the plane, each group's own offset, and the noise.
_USUAL, _LEEWAY = np.log([1.0, 0.05, 0.05, 0.05]), np.array([1.5, 2.0, 2.5, 3.0])
_RELEVANCE_LEEWAY = 1.3
_LEAST_NOISE = 1e-6
_WAVES = 1024


@dataclass(frozen=True)
class _Rows:
    x: np.ndarray
    y: np.ndarray
    together: np.ndarray | float  # 1 for each pair of rows in one group

    @classmethod
    def of(cls, samples: Samples, rows: np.ndarray, target: int) -> "_Rows":
        together = 0.0 if samples.groups is None else 1.0 * (samples.groups[rows, None] == samples.groups[rows])
        return cls(samples.x[rows], samples.y[rows, target], together)


class GaussianProcess(Regressor):
    """Its settings are the most probable ones, under priors that keep a short table from overfitting them."""

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def learn(self, samples: Samples, rng: np.random.Generator) -> Learned:
        kept = evenly_measured(np.isfinite(samples.y), MOST_ROWS)
        features, targets = samples.x.shape[1], samples.y.shape[1]
        stretch, weights = np.ones((targets, features)), np.zeros((targets, len(kept)))
        slopes = np.zeros((features, targets))
        for target in range(targets):
            known = np.flatnonzero(np.isfinite(samples.y[kept, target]))
            if not len(known := known[evenly(len(known), MOST_ROWS)]):
                continue
            settings = _tune([_Rows.of(samples, part, target) for part in _parts(kept[known], rng)])
            rows, (curved, plane, *_) = _Rows.of(samples, kept[known], target), np.exp(settings[:4])
            solved = cho_solve(cho_factor(_covariance(settings, rows)[0], check_finite=False), rows.y)
            stretch[target], weights[target, known] = np.exp(settings[4:]), curved * solved
            slopes[:, target] = plane / features * rows.x.T @ solved
        return Learned(Kernel(samples.x[kept], stretch, weights, slopes, np.zeros(targets)))


class Posterior:
    """What the rows leave open about one target. `x` and `y` have about unit spread."""

    def __init__(self, x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> None:
        settings = _tune([_Rows(x[part], y[part], 0.0) for part in _parts(np.arange(len(y)), rng)])
        self.x, self.stretch = x, np.exp(settings[4:])
        self.curved, self.plane = np.exp(settings[0]), np.exp(settings[1]) / x.shape[1]
        self.noise = np.exp(settings[3]) + _LEAST_NOISE
        self.inverse = cho_solve(cho_factor(_covariance(settings, _Rows(x, y, 0.0))[0]), np.eye(len(y)))
        self.weights = self.inverse @ y

    @property
    def held_out_errors(self) -> np.ndarray:
        """Each row's error when the others predict it (Rasmussen and Williams, equation 5.12)."""
        return self.weights / np.diag(self.inverse)

    def reading(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation of a new measurement."""
        cross = self._cross(x)
        variance = self.curved + self.plane * (x * x).sum(axis=1) - (cross @ self.inverse * cross).sum(axis=1)
        return cross @ self.weights, np.sqrt(np.maximum(variance, 0) + self.noise)

    def paths(self, pairs: int, rng: np.random.Generator) -> Callable[[np.ndarray], np.ndarray]:
        """Whole functions that fit the rows, in mirrored pairs: x -> (rows, 2 * pairs).

        Each is a draw from the prior, as a sum of waves, bent to the rows (Wilson et al. 2020).
        """
        features = self.x.shape[1]
        # Matérn's squared wavelengths are chi-squared with 5 degrees of freedom. Between close rows only the rare
        # short waves are left in doubt, so more of them are drawn, each with less weight.
        squares = rng.gamma(0.7, 5, _WAVES) + 1e-6
        shares = squares ** (2.5 - 0.7) * np.exp(squares / 5 - squares / 2)
        waves = rng.normal(size=(features, _WAVES)) * self.stretch[:, None] / np.sqrt(squares)
        phases = rng.uniform(0, 2 * np.pi, _WAVES)
        heights = rng.normal(0, np.sqrt(2 * self.curved * shares / shares.sum())[:, None], (_WAVES, pairs))
        slopes = rng.normal(0, np.sqrt(self.plane), (features, pairs))

        def prior(x: np.ndarray) -> np.ndarray:
            return np.cos(x @ waves + phases, dtype=np.float32) @ heights + x @ slopes

        bends = self.inverse @ (prior(self.x) + rng.normal(0, np.sqrt(self.noise), (len(self.x), pairs)))

        def evaluate(x: np.ndarray) -> np.ndarray:
            cross = self._cross(x)
            away = prior(x) - cross @ bends
            return (cross @ self.weights)[:, None] + np.hstack([away, -away])

        return evaluate

    def _cross(self, x: np.ndarray) -> np.ndarray:
        distance = np.sqrt(squared_distances(x * self.stretch, self.x * self.stretch))
        return self.curved * matern(distance) + self.plane * (x @ self.x.T)


def _parts(rows: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    return np.array_split(rng.permutation(rows), -(-len(rows) // _TUNING_ROWS))[:_TUNING_PARTS]


def _tune(parts: list[_Rows]) -> np.ndarray:
    features = parts[0].x.shape[1]
    usual = np.concatenate([_USUAL, np.full(features, -0.5 * np.log(max(parts[0].x.var(axis=0).sum(), 1)))])
    leeway = np.concatenate([_LEEWAY, np.full(features, _RELEVANCE_LEEWAY)])

    def cost(settings: np.ndarray) -> tuple[float, np.ndarray]:
        values, gradients = zip(*(negative_log_likelihood(settings, part) for part in parts), strict=True)
        away = (settings - usual) / leeway
        return sum(values) + away @ away / 2, sum(gradients) + away / leeway

    bounds = np.column_stack([usual - 4 * leeway, usual + 3 * leeway])
    return minimize(cost, usual, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxfun": _STEPS, "ftol": 1e-4}).x


def _covariance(settings: np.ndarray, rows: _Rows) -> tuple[np.ndarray, np.ndarray, list]:
    """The covariance, the distances, and its parts: each is also its derivative by that part's setting."""
    curved, plane, offset, noise = np.exp(settings[:4])
    stretched = rows.x * np.exp(settings[4:])
    distance = np.sqrt(squared_distances(stretched, stretched))
    parts = [curved * matern(distance), plane / rows.x.shape[1] * (rows.x @ rows.x.T), offset * rows.together]
    covariance = parts[0] + parts[1] + parts[2]
    covariance.flat[:: len(covariance) + 1] += noise + _LEAST_NOISE
    return covariance, distance, parts


def negative_log_likelihood(settings: np.ndarray, rows: _Rows) -> tuple[float, np.ndarray]:
    """The negative log likelihood, less a constant, and its gradient."""
    covariance, distance, parts = _covariance(settings, rows)
    factor = lapack.dpotrf(covariance, lower=True)[0]
    solved = lapack.dpotrs(factor, rows.y, lower=True)[0]
    inverse = lapack.dpotri(factor, lower=True)[0]
    slack = (inverse + np.tril(inverse, -1).T - np.outer(solved, solved)) / 2
    pull = slack * (1 + distance) * np.exp(settings[0] - distance) / -3
    stretched = rows.x * np.exp(settings[4:])
    by_relevance = 2 * (pull.sum(axis=1) @ stretched**2 - np.einsum("ij,ij->j", stretched, pull @ stretched))
    by_variance = [*((slack * part).sum() for part in parts), np.exp(settings[3]) * np.trace(slack)]
    return rows.y @ solved / 2 + np.log(np.diag(factor)).sum(), np.concatenate([by_variance, by_relevance])
