"""The bias update's recursive filters. Each is defined for one measurement."""

from typing import Any

import numpy as np

from setpoint.common.compiling import compiled, shared

# The Kalman filters' variances are in units of the free run's mean squared error.
DRIFTS = np.array([1e-2, 1e-3, 1e-4, 1e-5])  # process noise: a slope's added variance per measurement, for each filter
_INTERCEPT_DRIFT = 10  # times that of a slope
_INTERCEPT_PRIOR, _SLOPE_PRIOR = 1.0, 0.05
_MOST_VARIANCE = 1  # a weight this uncertain gets no more process noise, which prevents covariance wind-up
_MEASUREMENT_NOISE = 0.3
OUTLIER = 3.0  # standard deviations: a larger error counts only as much as one of this size (Huber's weight)


@shared
def smooth_step(smoothed: Any, value: Any, gain: Any) -> Any:
    """An exponentially weighted moving average."""
    return smoothed + gain * (value - smoothed)


def kalman_prior(size: int) -> tuple[np.ndarray, np.ndarray]:
    """The weights (drifts, size) and their covariance (drifts, size, size). The first regressor is the constant."""
    covariance = np.diag([_INTERCEPT_PRIOR] + [_SLOPE_PRIOR] * (size - 1))
    return np.zeros((len(DRIFTS), size)), np.tile(covariance, (len(DRIFTS), 1, 1))


def kalman_step(
    weights: np.ndarray, covariance: np.ndarray, regressors: np.ndarray, error: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Take in one error, for a linear model of the errors whose weights follow a random walk."""
    process_noise = DRIFTS[:, None, None] * np.diag([_INTERCEPT_DRIFT] + [1] * (weights.shape[1] - 1))
    covariance = covariance + process_noise * (covariance < _MOST_VARIANCE)
    cross = (covariance * regressors).sum(axis=2)  # over the innovation's variance, this is the Kalman gain
    innovation = error - (weights * regressors).sum(axis=1, keepdims=True)
    variance = _MEASUREMENT_NOISE + (cross * regressors).sum(axis=1, keepdims=True)
    variance = variance * np.maximum(1, abs(innovation) / (OUTLIER * np.sqrt(variance)))
    return weights + cross * innovation / variance, covariance - cross[:, :, None] * cross[:, None] / variance[:, None]


@compiled()
def kalman_update(weights: np.ndarray, covariance: np.ndarray, regressors: np.ndarray, error: float) -> None:
    """The compiled twin of `kalman_step`, in place."""
    size, cross = len(regressors), np.empty(len(regressors))
    for place, drift in enumerate(DRIFTS):
        own, innovation, variance = covariance[place], error, _MEASUREMENT_NOISE
        for i in range(size):
            own[i, i] += drift * (_INTERCEPT_DRIFT if i == 0 else 1) * (own[i, i] < _MOST_VARIANCE)
            cross[i] = 0.0
            for j in range(size):
                cross[i] += own[i, j] * regressors[j]
            innovation -= weights[place, i] * regressors[i]
            variance += cross[i] * regressors[i]
        variance *= max(1.0, abs(innovation) / (OUTLIER * np.sqrt(variance)))
        for i in range(size):
            weights[place, i] += cross[i] * innovation / variance
            for j in range(size):
                own[i, j] -= cross[i] * cross[j] / variance
