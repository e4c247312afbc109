"""Gaussian process regression with a trend and a length scale for each input (Rasmussen and Williams 2006, chapter 5).

What a group of rows shares, and what drifts in time, is part of the noise. So it is not learnt as an input's effect.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy  # its parts load on first use

from setpoint.common.arrays import evenly, evenly_measured, squared_lengths, with_ones
from setpoint.models.base import TREND_REACH, Learned, Learner, Samples
from setpoint.predictor.cores.gaussian_process import GaussianProcessMean

MOST_ROWS = 2500  # for each target
_TUNING_ROWS, _TUNING_PARTS = 350, 3  # the likelihood is summed over a few parts, since its cost is cubic
_FEWEST_STEPS, _MOST_STEPS, _TUNING_CELLS = 30, 120, 2_000_000
_TICKS = 10_000
_JITTER = 1e-10  # of the largest variance, so that a table without noise can be factored too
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
    times: np.ndarray | None  # whole numbers up to `_TICKS`, so that the drift's covariance is a short table

    def __getitem__(self, rows: np.ndarray) -> "Rows":
        each = self.x, self.y, self.groups, self.times
        return Rows(*(None if values is None else values[rows] for values in each))  # type: ignore[arg-type]

    @cached_property
    def same_group(self) -> np.ndarray:
        assert self.groups is not None
        return 1.0 * (self.groups[:, None] == self.groups)

    @cached_property
    def gaps(self) -> tuple[np.ndarray, np.ndarray]:
        """Each time apart that occurs, as a share of the record, and each pair's place among those."""
        assert self.times is not None
        apart = np.abs(self.times[:, None] - self.times)
        return np.arange(apart.max() + 1) / _TICKS, apart


class GaussianProcess(Learner):
    """Its hyperparameters are the most probable ones, under priors that keep a short table from overfitting them."""

    reach = TREND_REACH

    drift: bool = False
    """Gaussian process, on a series: what wanders slowly counts as noise, and not as an input's effect."""

    def learn(self, samples: Samples, rng: np.random.Generator) -> Learned:
        kept = samples[evenly_measured(np.isfinite(samples.y), MOST_ROWS)]
        kept = kept if self.drift else replace(kept, times=None)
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
    if (times := samples.times) is not None:
        times = (times - times[0]) * _TICKS // max(np.ptp(times), 1)
    rows = Rows(x, y, samples.groups, times)[known]
    parts = np.array_split(rng.permutation(len(known)), -(-len(known) // _TUNING_ROWS))[:_TUNING_PARTS]
    found = _most_probable([rows[part] for part in parts])
    covariance = _covariance(found, rows, _curve(found, rows))
    factor = scipy.linalg.cho_factor(covariance.T, overwrite_a=True, check_finite=False)
    solved = scipy.linalg.cho_solve(factor, rows.y, check_finite=False)
    weights[known] = np.exp(found.curve) * solved
    return found.inverse_length_scales, weights, found.slope_variances * (rows.x.T @ solved), float(solved.sum())


def _prior(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The means and standard deviations of the hyperparameters, flat."""
    ones, roughness = np.ones(rows.x.shape[1]), -0.5 * np.log(max(rows.x.var(axis=0).sum(), 1))
    size = np.log(np.mean(rows.y**2) + 1e-6)
    mean = Hyperparameters(*size + np.log([0.5, 0.2, 0.05, 0.05, 0.05]), np.log(20), roughness, 0 * ones, 0 * ones)  # type: ignore[call-arg]
    deviation = Hyperparameters(3.0, 2.5, 2.5, 2.5, 3.0, 2.0, 1.5, 0.9 * ones, 2.0 * ones)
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


def _curve(found: Hyperparameters, rows: Rows) -> np.ndarray:
    from setpoint.predictor.cores.compiled_matern import to_matern

    scaled = rows.x * found.inverse_length_scales
    to_matern(curve := scaled @ scaled.T, squares := squared_lengths(scaled), squares)
    return np.multiply(curve, np.exp(found.curve), out=curve)


def _drift(found: Hyperparameters, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The covariance at each time apart, and its derivative by the log rate."""
    apart = np.exp(found.drift_rate) * rows.gaps[0]
    decay = np.exp(found.drift - apart)
    return decay * (1 + _SMOOTH_DRIFT * apart), decay * apart * (_SMOOTH_DRIFT * (1 - apart) - 1)


def _covariance(found: Hyperparameters, rows: Rows, curve: np.ndarray) -> np.ndarray:
    covariance = with_ones(rows.x * found.slope_variances) @ with_ones(rows.x).T  # the intercept's variance is 1
    covariance += curve
    if rows.groups is not None:
        covariance += np.exp(found.group) * rows.same_group
    if rows.times is not None:
        covariance += _drift(found, rows)[0][rows.gaps[1]]
    covariance.flat[:: len(covariance) + 1] += np.exp(found.noise) + _JITTER * np.diag(covariance).max()
    return covariance


def negative_log_likelihood(found: Hyperparameters, rows: Rows) -> tuple[float, np.ndarray]:
    """The negative log marginal likelihood, less a constant, and its gradient, flat."""
    from setpoint.predictor.cores.compiled_matern import matern_slopes

    curve, scaled = _curve(found, rows), rows.x * found.inverse_length_scales
    factor = scipy.linalg.lapack.dpotrf(_covariance(found, rows, curve).T, lower=True, overwrite_a=True)[0]
    solved, of_size = scipy.linalg.lapack.dpotrs(factor, rows.y, lower=True)[0], np.log(np.diag(factor)).sum()
    inverse = scipy.linalg.lapack.dpotri(factor, lower=True, overwrite_c=True)[0]  # its lower half
    inverse.flat[:: len(inverse) + 1] /= 2
    by_covariance = (inverse.T + inverse - np.outer(solved, solved)) / 2
    by_distance = by_covariance * matern_slopes(scaled @ scaled.T, squared_lengths(scaled)) * np.exp(found.curve)
    by_drift = [0.0, 0.0]
    if rows.times is not None:
        by_drift = _drift(found, rows) @ np.bincount(rows.gaps[1].ravel(), by_covariance.ravel())
    by_roughness = 2 * (by_distance.sum(axis=1) @ scaled**2 - np.einsum("ij,ij->j", scaled, by_distance @ scaled))
    by_trend = found.slope_variances * np.einsum("ij,ij->j", rows.x, by_covariance @ rows.x)
    gradient = Hyperparameters(
        curve=np.vdot(by_covariance, curve),
        trend=by_trend.sum(),
        group=np.exp(found.group) * np.vdot(by_covariance, rows.same_group) if rows.groups is not None else 0.0,
        drift=by_drift[0],
        noise=np.exp(found.noise) * np.trace(by_covariance),
        drift_rate=by_drift[1],
        roughness=by_roughness.sum(),
        own_roughness=by_roughness,
        own_trend=by_trend,
    )
    return rows.y @ solved / 2 + of_size, np.hstack(gradient)
