"""Where a noisy condition stands now, and how far it has strayed from such an estimate before advice could answer."""

import numpy as np
import pandas as pd

_WINDOWS = (2, 4, 8, 16, 32, 64)  # rows
_NOISE_OF, _FEWEST = 63, 8  # rows
_STANDARD_ERRORS = 3.5
_NORMAL_MEDIAN = 0.6745 * 6**0.5  # of the size of white noise's second differences
ROWS_THAT_COUNT = _WINDOWS[-1] + 2


def meter_noise(values: np.ndarray) -> np.ndarray:
    """Its standard deviation up to each row. Second differences are blind to ramps, and their median to steps."""
    bends = pd.Series(values).diff().diff().abs()
    return bends.rolling(_NOISE_OF, _FEWEST).median().fillna(0).to_numpy() / _NORMAL_MEDIAN


def smoothed(values: np.ndarray) -> np.ndarray:
    """At each row, the mean of the longest window up to it that agrees with all shorter ones (Lepski's method).

    It averages noise away while a signal rests, and follows a step at once.
    """
    error, sums = _STANDARD_ERRORS * meter_noise(values), np.append(0, np.cumsum(values - values[-1]))
    ends, agrees = np.arange(len(values)) + 1, error > 0
    estimate, shorter = values, [(np.ones(len(values)), values)]
    for size in (np.minimum(ends, window) for window in _WINDOWS):
        mean = values[-1] + (sums[ends] - sums[ends - size]) / size
        for other_size, other in shorter:
            agrees &= np.abs(mean - other) <= error * np.sqrt(1 / other_size - 1 / size)
        estimate = np.where(agrees, mean, estimate)
        shorter.append((size, mean))
    return estimate


def as_it_may_be(now: float, values: np.ndarray, felt: np.ndarray, rows: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """`now`, plus the backtest from each of these rows: what reached the target `lags` later, less the estimate."""
    known = values[np.isfinite(values)]
    misses = felt[np.minimum(rows + lags, len(felt) - 1)] - smoothed(np.nan_to_num(values, nan=known[0]))[rows]
    misses = np.nan_to_num(misses - np.nanmedian(misses))
    return np.clip(now + misses, min(known.min(), now), max(known.max(), now))
