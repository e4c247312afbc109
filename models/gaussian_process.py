"""Gaussian process regression with a length scale for each input (Rasmussen and Williams 2006, chapter 5)."""

from dataclasses import dataclass

import numpy as np
import scipy  # its parts load on first use

from setpoint.common.arrays import evenly, evenly_measured, squared_distances
from setpoint.models.base import Learned, Learner, Samples
from setpoint.predictor.cores.gaussian_process import GaussianProcessMean, matern

MOST_ROWS = 2500  # for each target
_TUNING_ROWS, _TUNING_PARTS = 350, 3  # the likelihood is summed over a few parts, since its cost is cubic
_STEPS = 30
# `theta` holds logarithms: of four variances, and then of each input's inverse length scale. The variances are of
# the Matérn part, the linear part, each group's own offset, and the noise.
_PRIOR_MEAN, _PRIOR_DEVIATION = np.log([1.0, 0.05, 0.05, 0.05]), np.array([1.5, 2.0, 2.5, 3.0])
_LENGTH_SCALE_DEVIATION = 1.3
_LEAST_NOISE = 1e-6


@dataclass(frozen=True)
class _Rows:
    x: np.ndarray
    y: np.ndarray
    same_group: np.ndarray | float  # 1 for each pair of rows in one group

    @classmethod
    def of(cls, samples: Samples, rows: np.ndarray, target: int) -> "_Rows":
        same_group = 0.0 if samples.groups is None else 1.0 * (samples.groups[rows, None] == samples.groups[rows])
        return cls(samples.x[rows], samples.y[rows, target], same_group)


class GaussianProcess(Learner):
    """Its hyperparameters are the most probable ones, under priors that keep a short table from overfitting them."""

    def learn(self, samples: Samples, rng: np.random.Generator) -> Learned:
        kept = evenly_measured(np.isfinite(samples.y), MOST_ROWS)
        features, targets = samples.x.shape[1], samples.y.shape[1]
        inverse_length_scales, weights = np.ones((targets, features)), np.zeros((targets, len(kept)))
        slopes = np.zeros((features, targets))
        for target in range(targets):
            known = np.flatnonzero(np.isfinite(samples.y[kept, target]))
            if not len(known := known[evenly(len(known), MOST_ROWS)]):
                continue
            theta = _tune([_Rows.of(samples, part, target) for part in _parts(kept[known], rng)])
            rows, (matern_variance, linear_variance, *_) = _Rows.of(samples, kept[known], target), np.exp(theta[:4])
            solved = scipy.linalg.cho_solve(
                scipy.linalg.cho_factor(_covariance(theta, rows)[0], check_finite=False), rows.y
            )
            inverse_length_scales[target], weights[target, known] = np.exp(theta[4:]), matern_variance * solved
            slopes[:, target] = linear_variance / features * rows.x.T @ solved
        return Learned(GaussianProcessMean(samples.x[kept], inverse_length_scales, weights, slopes, np.zeros(targets)))


def _parts(rows: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    return np.array_split(rng.permutation(rows), -(-len(rows) // _TUNING_ROWS))[:_TUNING_PARTS]


def _tune(parts: list[_Rows]) -> np.ndarray:
    features = parts[0].x.shape[1]
    mean = np.concatenate([_PRIOR_MEAN, np.full(features, -0.5 * np.log(max(parts[0].x.var(axis=0).sum(), 1)))])
    deviation = np.concatenate([_PRIOR_DEVIATION, np.full(features, _LENGTH_SCALE_DEVIATION)])

    def cost(theta: np.ndarray) -> tuple[float, np.ndarray]:
        values, gradients = zip(*(negative_log_likelihood(theta, part) for part in parts), strict=True)
        away = (theta - mean) / deviation
        return sum(values) + away @ away / 2, sum(gradients) + away / deviation

    bounds = np.column_stack([mean - 4 * deviation, mean + 3 * deviation])
    return scipy.optimize.minimize(
        cost, mean, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxfun": _STEPS, "ftol": 1e-4}
    ).x


def _covariance(theta: np.ndarray, rows: _Rows) -> tuple[np.ndarray, np.ndarray, list]:
    """The covariance, the distances, and its parts: each is also its derivative by its log variance."""
    matern_variance, linear_variance, offset, noise = np.exp(theta[:4])
    scaled = rows.x * np.exp(theta[4:])
    distance = np.sqrt(squared_distances(scaled, scaled))
    parts = [
        matern_variance * matern(distance),
        linear_variance / rows.x.shape[1] * (rows.x @ rows.x.T),
        offset * rows.same_group,
    ]
    covariance = parts[0] + parts[1] + parts[2]
    covariance.flat[:: len(covariance) + 1] += noise + _LEAST_NOISE
    return covariance, distance, parts


def negative_log_likelihood(theta: np.ndarray, rows: _Rows) -> tuple[float, np.ndarray]:
    """The negative log marginal likelihood, less a constant, and its gradient."""
    covariance, distance, parts = _covariance(theta, rows)
    factor = scipy.linalg.lapack.dpotrf(covariance, lower=True)[0]
    solved = scipy.linalg.lapack.dpotrs(factor, rows.y, lower=True)[0]
    inverse = scipy.linalg.lapack.dpotri(factor, lower=True)[0]
    by_covariance = (inverse + np.tril(inverse, -1).T - np.outer(solved, solved)) / 2
    by_distance = by_covariance * (1 + distance) * np.exp(theta[0] - distance) / -3
    scaled = rows.x * np.exp(theta[4:])
    by_length_scale = 2 * (by_distance.sum(axis=1) @ scaled**2 - np.einsum("ij,ij->j", scaled, by_distance @ scaled))
    by_variance = [*((by_covariance * part).sum() for part in parts), np.exp(theta[3]) * np.trace(by_covariance)]
    return rows.y @ solved / 2 + np.log(np.diag(factor)).sum(), np.concatenate([by_variance, by_length_scale])
