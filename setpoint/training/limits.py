"""The ends that a target cannot pass, as far as its readings show them."""

import numpy as np
import scipy  # its parts load on first use

_PILE_SHARE, _PILE_ROWS, _CROWDED = 0.02, 5, 0.7
_FLAT = -0.8  # excess kurtosis: 0 for a normal distribution, and -1.2 for a uniform one


def evident_limits(y: np.ndarray, declared: np.ndarray) -> np.ndarray:
    """(2, targets), like `declared`, which is infinite where an end is open."""
    columns = [column[np.isfinite(column)] for column in y.T]
    found = np.array([[_floor(column), -_floor(-column)] for column in columns]).T
    return np.where(np.isfinite(declared), declared, found)


def _floor(values: np.ndarray) -> float:
    """The value at which readings pile up, or zero if they crowd toward it and never cross it, as traces do."""
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) < 3:
        return -np.inf
    # A coarse scale repeats every value; a limit repeats one far more than its neighbours.
    if counts[0] >= max(_PILE_SHARE * len(values), _PILE_ROWS, 3 * counts[1:4].mean()):
        return levels[0]
    return 0.0 if 0 <= levels[0] < values.std() and scipy.stats.skew(values) > _CROWDED else -np.inf


def presses_on_its_ends(y: np.ndarray) -> bool:
    """Whether some target has a limit, or fills its range to the brim, as a yield does."""
    columns = [column[np.isfinite(column)] for column in y.T]
    return any(
        np.isfinite([_floor(column), _floor(-column)]).any() or scipy.stats.kurtosis(column) < _FLAT
        for column in columns
        if len(np.unique(column)) > 2
    )
