"""Gaussian process regression with a trend and a length scale for each input (Rasmussen and Williams 2006, chapter 5).

What a group of rows shares, and what drifts in time, is part of the noise. So it is not learnt as an input's effect.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy  # its parts load on first use

from setpoint.common.arrays import evenly, evenly_measured, squared_distances
from setpoint.models.base import TREND_REACH, Learned, Learner, Samples
from setpoint.predictor.cores.gaussian_process import GaussianProcessMean, matern

MOST_ROWS = 2500  # for each target
_TUNING_ROWS, _TUNING_PARTS = 350, 3  # the likelihood is summed over a few parts, since its cost is cubic
_FEWEST_STEPS, _MOST_STEPS, _TUNING_CELLS = 30, 120, 2_000_000
_LEAST_NOISE = 1e-7
_SMOOTH_DRIFT = 0.9  # its Matérn 3/2 share. A wholly rough drift would leave smooth errors for the inputs to explain


class Hyperparameters(NamedTuple):
    """Each is a logarithm, and the first five are of variances."""

    curve: float
    trend: float
    group: float
    drift: float
    noise: float
    drift_rate: float  # over the length of the record
    roughness: float  # the inverse length scale that all inputs share
    own_roughness: np.ndarray  # each input's factor on that
    own_trend: np.ndarray

    @classmethod
    def of(cls, flat: np.ndarray) -> "Hyperparameters":
        return cls(*flat[:7], *np.split(flat[7:], 2))  # type: ignore[call-arg]

    @property
    def inverse_length_scales(self) -> np.ndarray:
        return np.exp(self.roughness + self.own_roughness)

    @property
    def slope_variances(self) -> np.ndarray:
        return np.exp(self.trend + self.own_trend) / len(self.own_trend)


@dataclass(frozen=True)
class Rows:
    x: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None
    times: np.ndarray | None  # from 0 to 1 over the record

    def __getitem__(self, rows: np.ndarray) -> "Rows":
        each = self.x, self.y, self.groups, self.times
        return Rows(*(None if values is None else values[rows] for values in each))  # type: ignore[arg-type]

    @cached_property
    def same_group(self) -> np.ndarray | float:
        return 0.0 if self.groups is None else 1.0 * (self.groups[:, None] == self.groups)

    @cached_property
    def time_apart(self) -> np.ndarray | float:
        return 0.0 if self.times is None else np.abs(self.times[:, None] - self.times)


class GaussianProcess(Learner):
    """Its hyperparameters are the most probable ones, under priors that keep a short table from overfitting them."""

    reach = TREND_REACH

    def learn(self, samples: Samples, rng: np.random.Generator) -> Learned:
        kept = samples[evenly_measured(np.isfinite(samples.y), MOST_ROWS)]
        each = [regress(kept, kept.x, values, rng) for values in kept.y.T]
        scales, weights, slopes, intercept = map(np.array, zip(*each, strict=True))
        return Learned(GaussianProcessMean(kept.x, scales, weights, slopes.T, intercept))


def regress(
    samples: Samples, x: np.ndarray, y: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """One target's inverse length scales, weights, slopes and intercept. `samples` tells the groups and times."""
    known, weights = np.flatnonzero(np.isfinite(y)), np.zeros(len(y))
    if not len(known := known[evenly(len(known), MOST_ROWS)]):
        return np.ones(x.shape[1]), weights, np.zeros(x.shape[1]), 0.0
    times = None if samples.times is None else (samples.times - samples.times[0]) / max(np.ptp(samples.times), 1)
    rows = Rows(x, y, samples.groups, times)[known]
    parts = np.array_split(rng.permutation(len(known)), -(-len(known) // _TUNING_ROWS))[:_TUNING_PARTS]
    found = _most_probable([rows[part] for part in parts])
    factor = scipy.linalg.cho_factor(_covariance(found, rows)[0], overwrite_a=True, check_finite=False)
    solved = scipy.linalg.cho_solve(factor, rows.y, check_finite=False)
    weights[known] = np.exp(found.curve) * solved
    return found.inverse_length_scales, weights, found.slope_variances * (rows.x.T @ solved), float(solved.sum())


def _prior(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The means and standard deviations of the hyperparameters, flat."""
    ones, roughness = np.ones(rows.x.shape[1]), -0.5 * np.log(max(rows.x.var(axis=0).sum(), 1))
    size = np.log(np.mean(rows.y**2) + 1e-6)
    mean = Hyperparameters(*size + np.log([0.5, 0.2, 0.05, 0.05, 0.05]), np.log(20), roughness, 0 * ones, 0 * ones)  # type: ignore[call-arg]
    deviation = Hyperparameters(2.5, 2.5, 2.5, 2.5, 3.0, 2.0, 1.0, 1.2 * ones, 2.0 * ones)
    return np.hstack(mean), np.hstack(deviation)


def _most_probable(parts: list[Rows]) -> Hyperparameters:
    mean, deviation = _prior(parts[0])

    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        each = (negative_log_likelihood(Hyperparameters.of(flat), part) for part in parts)
        (values, gradients), away = zip(*each, strict=True), (flat - mean) / deviation
        return sum(values) + away @ away / 2, sum(gradients) + away / deviation

    steps = int(np.clip(_TUNING_CELLS / sum(len(part.y) ** 2 for part in parts), _FEWEST_STEPS, _MOST_STEPS))
    bounds = np.column_stack([mean - 4.5 * deviation, mean + 3 * deviation])
    options = {"maxfun": steps, "ftol": 1e-4}
    best = scipy.optimize.minimize(cost, mean, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return Hyperparameters.of(best.x)


def _covariance(found: Hyperparameters, rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | float]:
    """The covariance, the distances, and its parts for the curve and the drift."""
    scaled = rows.x * found.inverse_length_scales
    distance = np.sqrt(squared_distances(scaled, scaled))
    curve = np.exp(found.curve) * matern(distance)
    apart = np.exp(found.drift_rate) * rows.time_apart
    drift = 0.0 if rows.times is None else np.exp(found.drift - apart) * (1 + _SMOOTH_DRIFT * apart)
    covariance = (rows.x * found.slope_variances) @ rows.x.T + curve
    covariance += np.exp(found.group) * rows.same_group + drift + 1  # the 1 is the intercept's variance
    covariance.flat[:: len(covariance) + 1] += np.exp(found.noise) + _LEAST_NOISE
    return covariance, distance, curve, drift


def negative_log_likelihood(found: Hyperparameters, rows: Rows) -> tuple[float, np.ndarray]:
    """The negative log marginal likelihood, less a constant, and its gradient, flat."""
    covariance, distance, curve, drift = _covariance(found, rows)
    factor = scipy.linalg.lapack.dpotrf(covariance, lower=True)[0]
    solved = scipy.linalg.lapack.dpotrs(factor, rows.y, lower=True)[0]
    inverse = scipy.linalg.lapack.dpotri(factor, lower=True)[0]
    by_covariance = (inverse + np.tril(inverse, -1).T - np.outer(solved, solved)) / 2
    by_distance = by_covariance * (1 + distance) * np.exp(found.curve - distance) / -3
    scaled, by_drift = rows.x * found.inverse_length_scales, by_covariance * drift
    by_roughness = 2 * (by_distance.sum(axis=1) @ scaled**2 - np.einsum("ij,ij->j", scaled, by_distance @ scaled))
    apart = np.exp(found.drift_rate) * rows.time_apart
    by_trend = found.slope_variances * np.einsum("ij,ij->j", rows.x, by_covariance @ rows.x)
    gradient = Hyperparameters(
        curve=np.vdot(by_covariance, curve),
        trend=by_trend.sum(),
        group=np.exp(found.group) * (by_covariance * rows.same_group).sum(),
        drift=by_drift.sum(),
        noise=np.exp(found.noise) * np.trace(by_covariance),
        drift_rate=(by_drift * apart * (_SMOOTH_DRIFT / (1 + _SMOOTH_DRIFT * apart) - 1)).sum(),
        roughness=by_roughness.sum(),
        own_roughness=by_roughness,
        own_trend=by_trend,
    )
    return rows.y @ solved / 2 + np.log(np.diag(factor)).sum(), np.hstack(gradient)
