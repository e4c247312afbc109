"""The bias update's recursive filters. Each is defined for one measurement, with a compiled twin for a whole record."""

import numpy as np

from setpoint.common.compiling import compiled

# The Kalman filters' variances are in units of the free run's mean squared error.
DRIFTS = np.array([1e-2, 1e-3, 1e-4, 1e-5])  # process noise: a slope's added variance per measurement, for each filter
_INTERCEPT_DRIFT = 10  # times that of a slope
_INTERCEPT_PRIOR, _SLOPE_PRIOR = 1.0, 0.05
_MOST_VARIANCE = 1  # a weight this uncertain gets no more process noise, which prevents covariance wind-up
_MEASUREMENT_NOISE = 0.3
OUTLIER = 3.0  # standard deviations: a larger error counts only as much as one of this size (Huber's weight)


def smooth_step(smoothed: np.ndarray, value: np.ndarray, gain: np.ndarray | float) -> np.ndarray:
    """An exponentially weighted moving average."""
    return smoothed + gain * (value - smoothed)


_smooth_step = compiled()(smooth_step)


@compiled()
def smooth(values: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """`smooth_step` over all values, from zero: (values, gains)."""
    smoothed = np.zeros((len(values) + 1, len(gains)))
    for row in range(len(values)):
        for place in range(len(gains)):
            smoothed[row + 1, place] = _smooth_step(smoothed[row, place], values[row], gains[place])
    return smoothed[1:]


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
def kalman_predictions(
    regressors: np.ndarray, sampled: np.ndarray, errors: np.ndarray, known: np.ndarray
) -> np.ndarray:
    """(rows, drifts): each row's predicted error, after `kalman_step` on the `known` first errors."""
    rows, size = regressors.shape
    predicted, cross = np.zeros((rows, len(DRIFTS))), np.zeros(size)
    for place, drift in enumerate(DRIFTS):
        weights, covariance, used = np.zeros(size), np.zeros((size, size)), 0
        for i in range(size):
            covariance[i, i] = _INTERCEPT_PRIOR if i == 0 else _SLOPE_PRIOR
        for row in range(rows):
            while used < known[row]:
                source, innovation, variance = sampled[used], errors[used], _MEASUREMENT_NOISE
                for i in range(size):
                    process_noise = drift * (_INTERCEPT_DRIFT if i == 0 else 1)
                    covariance[i, i] += process_noise * (covariance[i, i] < _MOST_VARIANCE)
                    cross[i] = 0.0
                    for j in range(size):
                        cross[i] += covariance[i, j] * regressors[source, j]
                    innovation -= weights[i] * regressors[source, i]
                    variance += cross[i] * regressors[source, i]
                variance *= max(1.0, abs(innovation) / (OUTLIER * np.sqrt(variance)))
                for i in range(size):
                    weights[i] += cross[i] * innovation / variance
                    for j in range(size):
                        covariance[i, j] -= cross[i] * cross[j] / variance
                used += 1
            for i in range(size):
                predicted[row, place] += weights[i] * regressors[row, i]
    return predicted
