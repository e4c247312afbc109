"""Error measures in the user's units, over the cells both measured and predicted, and the effective sample size."""

import numpy as np


def _mean(values: np.ndarray) -> np.ndarray:
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore", over="ignore"):
        return np.where(known, values, 0).sum(axis=0) / known.sum(axis=0)


def rmse(measured: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.sqrt(_mean((measured - predicted) ** 2))


def mae(measured: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return _mean(np.abs(measured - predicted))


def spread(measured: np.ndarray) -> np.ndarray:
    return rmse(measured, _mean(measured))


def r2(measured: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """NaN for a target that did not vary."""
    width = spread(np.where(np.isnan(predicted), np.nan, measured))
    with np.errstate(over="ignore"):
        return 1 - (rmse(measured, predicted) / np.where(width > 0, width, np.nan)) ** 2


def coverage(measured: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return _mean(np.where(np.isnan(measured + low), np.nan, (low <= measured) & (measured <= high)))


def effective_sample_size(rows: float, autocorrelation: float) -> float:
    """How many independent rows an AR(1) series is worth, given its lag-1 autocorrelation."""
    return rows * (1 - autocorrelation) / (1 + autocorrelation)


def correlation_times(series: np.ndarray) -> np.ndarray:
    """For each column of (rows, columns), the sum of its autocorrelations from lag 0 until they first turn negative."""
    spectrum = np.fft.rfft(series - series.mean(axis=0), 2 * len(series), axis=0)
    covariances = np.fft.irfft(np.abs(spectrum) ** 2, axis=0)[: len(series)]
    positive = np.logical_and.accumulate(covariances > 0)
    return np.maximum((covariances * positive).sum(axis=0) / (covariances[0] + 1e-300), 1)
