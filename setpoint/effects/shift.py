"""What a sudden change did to a target, as a linear correction to a model of the plant as it was before."""

from dataclasses import dataclass

import numpy as np

from setpoint.common.arrays import with_ones
from setpoint.common.thresholds import ONE_SIDED_95
from setpoint.data.quality.column_profile import autocorrelation_time

_NEWEST = 24  # readings, which give the level now


@dataclass(frozen=True)
class Shift:
    target: int
    is_believed: bool  # if not, the expected values stay as they were
    guarded: np.ndarray  # whether the earlier interval's lower and upper end still hold, for a limit's sake
    coefficients: np.ndarray  # on the features, and then the constant
    covariance: np.ndarray
    scatter: float  # what the correction leaves, beyond the usual error

    @classmethod
    def fit(
        cls,
        target: int,
        features: np.ndarray,
        errors: np.ndarray,
        rmse: float,
        spread: float,
        is_believed: bool,
        guarded: np.ndarray,
    ) -> "Shift":
        """Bayesian linear regression. A priori, the slopes may change by as much as gave the target its `spread`."""
        design, size = with_ones(features), max(np.mean(errors**2), spread**2) + 1e-300
        prior = np.diag(np.append(np.full(features.shape[1], features.shape[1]), 1e-3) / size)
        noise = rmse**2 + 1e-9 * size
        for _ in range(3):
            covariance = np.linalg.inv(design.T @ design / noise + prior)
            coefficients = covariance @ design.T @ errors / noise
            left = errors - design @ coefficients
            noise = max(np.mean(left**2), rmse**2, 1e-9 * size) * autocorrelation_time(left)
        coefficients[-1] += left[-_NEWEST:].mean()
        return cls(target, is_believed, guarded, coefficients, covariance, np.sqrt(max(left.var() - rmse**2, 0)))

    def at(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The correction, and its standard error."""
        design = with_ones(features)
        return design @ self.coefficients, np.sqrt(np.einsum("ri,ij,rj->r", design, self.covariance, design))

    def applied(self, features: np.ndarray, before: np.ndarray) -> np.ndarray:
        """`before` is (4, rows): the mean, the interval's ends, and the mean's standard error. So is the result."""
        (mean, low, high, error), (change, doubt) = before, self.at(features)
        margin = ONE_SIDED_95 * np.hypot(doubt, self.scatter)
        lower, higher = change - margin, change + margin
        if self.is_believed:
            lower = np.minimum(lower, 0) if self.guarded[0] else lower
            higher = np.maximum(higher, 0) if self.guarded[1] else higher
            return np.array([mean + change, low + lower, high + higher, np.hypot(error, doubt)])
        # A limit on the mean goes by the standard error, which must therefore reach to the other reading.
        widening = np.maximum([-lower, higher], 0)
        reach = (widening * self.guarded[:, None]).max(axis=0) / ONE_SIDED_95
        return np.array([mean, low - widening[0], high + widening[1], error + reach])
