"""Where a noisy condition stands now, and how far it has strayed from such an estimate before advice could answer."""

import numpy as np
from scipy.ndimage import median_filter

_WINDOWS = (2, 4, 8, 16, 32, 64)  # rows
_NOISE_OF = 31  # rows
_STANDARD_ERRORS = 2.5
_NORMAL_MEDIAN = 0.6745 * 6**0.5  # of the size of white noise's second differences
ROWS_THAT_COUNT = _WINDOWS[-1] + _NOISE_OF


def meter_noise(values: np.ndarray) -> np.ndarray:
    """Its standard deviation up to each row. Second differences are blind to ramps, and their median to steps."""
    bends = np.abs(np.diff(values, 2, prepend=np.repeat(values[:1], 2)))
    return median_filter(bends, _NOISE_OF, mode="constant", origin=_NOISE_OF // 2) / _NORMAL_MEDIAN


def smoothed(values: np.ndarray) -> np.ndarray:
    """At each row, the mean of the longest window up to it that agrees with all shorter ones.

    This is the intersection of confidence intervals (Goldenshluger and Nemirovski, 1997). It averages noise away while
    a signal rests, and follows a step at once.
    """
    error, sums = _STANDARD_ERRORS * meter_noise(values), np.append(0, np.cumsum(values - values[-1]))
    estimate, low, high, ends = values, values - error, values + error, np.arange(len(values)) + 1
    for window in _WINDOWS:
        sizes = np.minimum(ends, window)
        mean = values[-1] + (sums[ends] - sums[ends - sizes]) / sizes
        low, high = np.maximum(low, mean - error / np.sqrt(sizes)), np.minimum(high, mean + error / np.sqrt(sizes))
        estimate = np.where(low < high, mean, estimate)
    return estimate


def as_it_may_be(now: float, values: np.ndarray, felt: np.ndarray, rows: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """`now`, plus the backtest from each of these rows: what reached the target `lags` later, less the estimate."""
    known = values[np.isfinite(values)]
    misses = felt[np.minimum(rows + lags, len(felt) - 1)] - smoothed(np.nan_to_num(values, nan=known[0]))[rows]
    misses = np.nan_to_num(misses - np.nanmedian(misses))
    return np.clip(now + misses, min(known.min(), now), max(known.max(), now))
