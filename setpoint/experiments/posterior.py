"""The Gaussian process behind `suggest`: a level, main effects, and a Matérn part for curvature and interactions.

It has one length scale for each factor, however many levels that has, and priors that are firm enough for five runs.
Equation numbers are those of Rasmussen and Williams (2006).
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy  # its parts load on first use

from setpoint.common.arrays import squared_distances, squared_lengths
from setpoint.experiments.features import Features
from setpoint.predictor.cores.gaussian_process import matern

_TUNING_ROWS, _STEPS = 350, 30
_LEAST_NOISE = 1e-6
# Log-normal priors, for a target of unit spread, chosen on the screens of benchmarks/screens.py. The variances are
# of the Matérn part, of all main effects together, and of the noise.
_VARIANCES, _VARIANCE_DEVIATIONS = np.array([1.0, 1.0, 0.02]), np.array([1.2, 1.5, 2.5])
_SQUARED_DISTANCE = 6.0  # between two random runs, in length scales
_NUMBER_DEVIATION, _CATEGORY_DEVIATION = 0.9, 0.4  # of the log length scale


@dataclass(frozen=True)
class Kernel:
    matern_variance: float
    linear_variance: float  # of each feature's slope; for a category, these are its main effects
    noise: float
    inverse_length_scales: np.ndarray  # of each feature

    @classmethod
    def of(cls, theta: np.ndarray, factors: np.ndarray) -> "Kernel":
        """`theta` holds the logarithms of the three variances, and of each factor's inverse length scale."""
        values = np.exp(theta)
        return cls(values[0], values[1], values[2] + _LEAST_NOISE, values[3:][factors])

    def __call__(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        curved = self.matern_variance * matern(self.distances(a, b))
        return curved + a @ (self.linear_variance * b.T) + 1  # the 1 is the variance of the overall level

    def variance(self, x: np.ndarray) -> np.ndarray:
        return self.matern_variance + self.linear_variance * squared_lengths(x) + 1

    def distances(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.sqrt(squared_distances(a * self.inverse_length_scales, b * self.inverse_length_scales))


@dataclass(frozen=True)
class Posterior:
    kernel: Kernel
    x: np.ndarray
    whitener: np.ndarray  # the inverse of the covariance's Cholesky factor
    whitened: np.ndarray  # the readings, through it

    @classmethod
    def of(cls, kernel: Kernel, x: np.ndarray, y: np.ndarray) -> "Posterior":
        whitener = _whitener(kernel(x, x) + kernel.noise * np.eye(len(x)))
        return cls(kernel, x, whitener, whitener @ y)

    @property
    def held_out_errors(self) -> np.ndarray:
        """The leave-one-out errors (5.12)."""
        return self.whitened @ self.whitener / squared_lengths(self.whitener.T)

    def predict(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance, without noise (2.25, 2.26)."""
        cross = self._cross(x)
        return cross @ self.whitened, np.maximum(self.kernel.variance(x) - squared_lengths(cross), 0)

    def difference(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The variance of f(a) - f(b), row by row."""
        prior = self.kernel.variance(a) + self.kernel.variance(b) - 2 * np.diag(self.kernel(a, b))
        return np.maximum(prior - squared_lengths(self._cross(a) - self._cross(b)), 0)

    def believing(self, x: np.ndarray) -> "Posterior":
        """As if these runs had given just what is expected: the mean stays, and the variance shrinks around them."""
        if not len(x):
            return self
        cross = self._cross(x)
        own = _whitener(self.kernel(x, x) + self.kernel.noise * np.eye(len(x)) - cross @ cross.T)
        whitener = np.block([[self.whitener, np.zeros(cross.T.shape)], [-own @ cross @ self.whitener, own]])
        return replace(self, x=np.vstack([self.x, x]), whitener=whitener, whitened=np.pad(self.whitened, (0, len(x))))

    def _cross(self, x: np.ndarray) -> np.ndarray:
        return self.kernel(x, self.x) @ self.whitener.T


def most_probable_kernel(features: Features, x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> Kernel:
    """The likelihood is summed over parts of a long table, since its cost is cubic."""
    parts = np.array_split(rng.permutation(len(y)), -(-len(y) // _TUNING_ROWS))
    total = features.total_variance
    scales = np.full(len(features.is_category), np.sqrt(_SQUARED_DISTANCE / 2 / total))
    mean = np.log([*_VARIANCES / [1, total, 1], *scales])
    deviation = np.append(_VARIANCE_DEVIATIONS, np.where(features.is_category, _CATEGORY_DEVIATION, _NUMBER_DEVIATION))

    def cost(away: np.ndarray) -> tuple[float, np.ndarray]:
        theta = mean + deviation * away
        each = (negative_log_likelihood(theta, features.factors, x[part], y[part]) for part in parts)
        values, gradients = zip(*each, strict=True)
        return sum(values) + away @ away / 2, sum(gradients) * deviation + away

    options = {"maxfun": _STEPS, "ftol": 1e-4}
    found = scipy.optimize.minimize(
        cost, 0 * mean, jac=True, method="L-BFGS-B", bounds=[(-5, 4)] * len(mean), options=options
    )
    return Kernel.of(mean + deviation * found.x, features.factors)


def negative_log_likelihood(
    theta: np.ndarray, factors: np.ndarray, x: np.ndarray, y: np.ndarray
) -> tuple[float, np.ndarray]:
    """Less a constant (5.8), and its gradient (5.9)."""
    kernel = Kernel.of(theta, factors)
    distance, scaled = kernel.distances(x, x), x * kernel.inverse_length_scales
    curved, linear = kernel.matern_variance * matern(distance), kernel.linear_variance * (x @ x.T)
    whitener = _whitener(curved + linear + 1 + kernel.noise * np.eye(len(y)))
    inverse = whitener.T @ whitener
    solved = inverse @ y
    by_covariance = (inverse - np.outer(solved, solved)) / 2
    by_distance = by_covariance * (1 + distance) * np.exp(theta[0] - distance) / -3
    by_scale = 2 * (by_distance.sum(axis=1) @ scaled**2 - np.einsum("ij,ij->j", scaled, by_distance @ scaled))
    by_variance = [
        np.vdot(by_covariance, curved),
        np.vdot(by_covariance, linear),
        np.exp(theta[2]) * by_covariance.trace(),
    ]
    return y @ solved / 2 - np.log(np.diag(whitener)).sum(), np.append(by_variance, np.bincount(factors, by_scale))


def _whitener(covariance: np.ndarray) -> np.ndarray:
    return scipy.linalg.lapack.dtrtri(np.linalg.cholesky(covariance), lower=True)[0]
