"""What a smooth disturbance cannot explain: spikes, jumps, and readings at the end of an analyser's range."""

import numpy as np
import scipy  # its parts load on first use
from scipy.special import erfcx

_SPIKE, _JUMP = 6.0, 4.5  # robust standard deviations; normal noise passes the second once in 150,000 readings
_MEDIAN_OF, _WINDOWS = 7, (3, 12)  # readings
_LASTS = 4  # windows, over which half of a jump must remain
_MISFIT = 0.5  # a smaller jump, as a share of the modelled change beside it, is the model's error and no disturbance
_LEVEL_OF, _FAR_BEYOND = 31, 1.5  # readings; standard deviations
_PILE_SHARE, _PILE_ROWS = 0.01, 5


def _scale(values: np.ndarray) -> float:
    """A coarse reading may repeat in most rows, which leaves no median deviation."""
    return max(
        float(scipy.stats.median_abs_deviation(values, scale="normal")), 0.3 * float(np.mean(np.abs(values))), 1e-12
    )


def despiked(residual: np.ndarray) -> np.ndarray:
    """Hampel's filter: a spike gives way to the running median."""
    median = scipy.ndimage.median_filter(residual, _MEDIAN_OF, mode="mirror")
    usual = _scale(np.diff(residual)) / 2**0.5 * _local_noise(residual)
    return np.where(np.abs(residual - median) > _SPIKE * usual, median, residual)


def _changes(values: np.ndarray, window: int) -> np.ndarray:
    """The mean from each reading on, less the mean before it; 0 near the ends."""
    sums, changes = np.concatenate([[0], np.cumsum(values)]), np.zeros(len(values))
    changes[window : 1 - window or None] = (
        sums[2 * window :] - 2 * sums[window:-window] + sums[: -2 * window]
    ) / window
    return changes


def _local_noise(values: np.ndarray) -> np.ndarray:
    """How many times noisier than usual the readings are around each one; at least 1."""
    steps = np.abs(np.diff(values, prepend=values[0]))
    return np.maximum(scipy.ndimage.median_filter(steps, _LEVEL_OF, mode="mirror") / (np.median(steps) + 1e-12), 1)


def find_jumps(residual: np.ndarray, modelled: np.ndarray) -> np.ndarray:
    """A mask of the readings at which a new level begins. `modelled` is the steady state under each row's inputs."""
    jumps, noise = np.zeros(len(residual), bool), _local_noise(residual)
    for window in (window for window in _WINDOWS if len(residual) > 12 * window):
        changes = _changes(residual, window)
        changes[window:-window] -= np.median(changes[window:-window])
        sizes, span = np.abs(changes), 2 * window + 1
        large = sizes > np.maximum(_JUMP * _scale(changes) * noise, _MISFIT * np.abs(_changes(modelled, window)))
        lasts = _changes(residual, _LASTS * window) * changes > changes**2 / 2
        lasts[-_LASTS * window :] = True  # too soon to tell
        jumps |= (
            large
            & lasts
            & (sizes == scipy.ndimage.maximum_filter1d(sizes, span))
            & ~scipy.ndimage.maximum_filter1d(jumps, span)
        )
    return jumps


def reading_range(y: np.ndarray) -> np.ndarray:
    """The lowest and the highest value at which readings pile up, or infinity. There, a reading is only a bound."""
    levels, counts = np.unique(y[np.isfinite(y)], return_counts=True)
    if len(levels) < 8:
        return np.array([-np.inf, np.inf])
    # A coarse scale repeats every value; the end of a range repeats one far more than its neighbours.
    least = max(_PILE_SHARE * counts.sum(), _PILE_ROWS)
    low, high = (ends[0] >= max(least, 3 * ends[1:4].mean()) for ends in (counts, counts[::-1]))
    return np.array([levels[0] if low else -np.inf, levels[-1] if high else np.inf])


def imputed(y: np.ndarray, fitted: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The Tobit model's E step: a bound becomes the value to expect beyond it. Far beyond, it says nothing: NaN."""
    rows = np.flatnonzero((y > ends[0]) & (y < ends[1]))
    level = scipy.ndimage.median_filter((y - fitted)[rows], _LEVEL_OF, mode="mirror")
    spread, expected = np.std((y - fitted)[rows] - level) + 1e-12, fitted + np.interp(np.arange(len(y)), rows, level)
    y = y.copy()
    for end, side in ((end, side) for end, side in zip(ends, (-1, 1), strict=True) if np.isfinite(end)):
        at_end = y == end
        short = side * (end - expected[at_end]) / spread
        beyond = expected[at_end] + side * spread * np.sqrt(2 / np.pi) / erfcx(short / 2**0.5)  # Mills's ratio
        y[at_end] = np.where(short > -_FAR_BEYOND, beyond, np.nan)
    return y
