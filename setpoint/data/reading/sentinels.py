"""Numbers that instruments write in place of a reading."""

import numpy as np

_NINES = [999, 999.9, 999.99, 6999, 7999, 9999, 9999.9, 9999.99, 99999, 99999.9, 999999, 9999999]
KNOWN = np.array(
    [*_NINES, *np.negative(_NINES), -99, -99.9, -99.99, -999.25, 888.8, -88.8, 8888, 32767, -32767, -32768, 65535]
)
OVERFLOW = 1e30  # such as 3.4e38, the largest single-precision number, or a multimeter's 9.9e37
FEWEST_ALIKE, FEWEST_LEVELS = 3, 10


def sentinels(values: np.ndarray) -> np.ndarray:
    """The well-known codes among the values, if they stand apart from the column's real readings."""
    ends = np.array([np.fmin.reduce(values, initial=np.nan), np.fmax.reduce(values, initial=np.nan)])
    if not (_suspect(ends) | np.isinf(ends)).any():
        return np.empty(0)
    suspect = _suspect(values)
    codes, times = np.unique(values[suspect], return_counts=True)
    real = values[~suspect & np.isfinite(values)]
    if not len(real):
        return codes[(times >= FEWEST_ALIKE) | (codes <= -999) | (codes >= OVERFLOW)]
    low, high = real.min(), real.max()
    gap = np.maximum(low - codes, codes - high)
    far = (gap > 3 * (high - low)) & (gap > 0.3 * np.abs(codes))
    stuck = (times >= FEWEST_ALIKE) & (gap > 0.25 * (high - low)) & (gap > 0.1 * np.abs(codes))
    stuck &= len(np.unique(real[:1000])) > FEWEST_LEVELS  # else it may be a level of a design
    return codes[far | stuck | ((codes <= -999) & (low > codes / 2))]


def _suspect(values: np.ndarray) -> np.ndarray:
    near = np.isin(np.round(np.clip(values, -1e9, 1e9), 3), KNOWN)  # single precision turns 888.8 into 888.79999
    return near | ((np.abs(values) >= OVERFLOW) & np.isfinite(values))
