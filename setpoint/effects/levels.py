"""What a column's values show of how it can be set: only at some levels, or not at all, its scatter being noise."""

from itertools import pairwise

import numpy as np
from scipy.special import chdtri

from setpoint.common.arrays import with_ones

_MIN_ROWS = 100  # a shorter table is likely a design, and its gaps are only what nobody tried
_BINS, _MIN_GAP_BINS = 50, 5  # a gap is a tenth of the range or more
_MAX_PASSING = 0.003  # of the rows, in a bin of a gap: readings taken on the way from one level to another
_MIN_CLUSTER = 0.02  # of the rows; fewer are spikes
_MIN_SEPARATION = 4  # standard deviations of the narrower neighbour; less is only a valley in one distribution
_MIN_FLICKER = 0.5  # the share of rows in which a measurement differs from the last; designed levels are exact
_MAX_OFF = 0.05  # of the largest value: what an instrument may read at a standstill
_MIN_VISITS = 5  # to a typical level; step tests come back less often
_MAX_GAP_CHANCE = 0.01  # that so many stays at freely chosen values would all miss the gap
_MAX_SWITCHING = 0.5  # of the changes of level that shuffled rows would have
_MAX_NOISE = 0.05  # of the level, as a standard deviation: a poor plant instrument
_ZERO_DEVIATIONS = 2  # a median this near to zero is zero; noise that is folded at zero has 1.1
_MIN_KURTOSIS = 2.3  # between evenly drawn settings (1.8) and Gaussian noise (3)
_MAX_AUTOCORRELATION = 0.4  # from row to row; moves that are held, and drifts, have more
_RESPONSE_LAGS = 10  # rows after a move in which a response is sought
_RESPONSE_CHANCE = 0.001  # that noise is taken for a move


def settable_bands(values: np.ndarray) -> np.ndarray | None:
    """(bands, 2): the rising ranges in which the column can be set, or None if it has no gaps.

    `values` are in the table's order. A single setting has equal ends; a continuous band has no outer end.
    """
    values = values[np.isfinite(values)]
    if len(values) < _MIN_ROWS or len(ends := _clusters(values)) < 2:
        return None
    labels = np.searchsorted(ends[:, 0], values, "right") - 1
    inside = (labels >= 0) & (values <= ends[labels, 1])
    values, labels = values[inside], labels[inside]
    clusters = [values[labels == label] for label in range(len(ends))]
    off = np.abs(ends).max(axis=1) <= _MAX_OFF * np.abs(ends).max()
    measured = np.array([np.mean(np.diff(cluster) != 0) > _MIN_FLICKER for cluster in clusters])
    if not (measured.any() or inside.all()) or not _gaps_are_forced(ends, labels, off, measured):
        return None
    ends[0, 0], ends[-1, 1] = -np.inf, np.inf
    for place, cluster in enumerate(clusters):
        if off[place]:
            ends[place] = 0.0
        elif not np.ptp(cluster) or _looks_like_noise(cluster):
            ends[place] = np.quantile(cluster, 0.5, method="lower")
    return ends


def only_noise(values: np.ndarray, others: np.ndarray, y: np.ndarray, ordered: bool = False) -> bool:
    """Whether the column never moved: in a log, it scatters like an instrument's noise, and no target responds.

    `others` are the other numeric inputs and `y` the targets. Unless the rows are known to be `ordered` in time, one
    of these must show that they are: in a lab table, any decision is drawn anew for each row.
    """
    known = np.isfinite(values)
    values, others, y = values[known], others[known], y[known]
    if len(values) < _MIN_ROWS or len(np.unique(values)) < 3 or not _looks_like_noise(values):
        return False
    is_log = ordered or any(_autocorrelation(column) > _MAX_AUTOCORRELATION for column in (*others.T, *y.T))
    return is_log and not any(_responds(target, values, others) for target in y.T)


def _clusters(values: np.ndarray) -> np.ndarray:
    """(clusters, 2): the lowest and highest value of each run of well-filled bins in a histogram."""
    low, high = np.quantile(values, [_MIN_CLUSTER / 4, 1 - _MIN_CLUSTER / 4])
    if low == high:
        return np.empty((0, 2))
    bins = np.floor((values - low) / (high - low) * _BINS)
    filled, counts = np.unique(bins, return_counts=True)
    filled = filled[counts > _MAX_PASSING * len(values)]
    runs = np.split(filled, np.flatnonzero(np.diff(filled) > _MIN_GAP_BINS) + 1)
    clusters = [values[(run[0] <= bins) & (bins <= run[-1])] for run in runs]
    clusters = [each for each in clusters if len(each) >= _MIN_CLUSTER * len(values)]
    gaps = [
        (below.max(), above.min())
        for below, above in pairwise(clusters)
        if above.min() - below.max() > _MIN_SEPARATION * min(below.std(), above.std())
    ]
    return np.reshape([clusters[0].min(), *np.ravel(gaps), clusters[-1].max()] if gaps else [], (-1, 2))


def _gaps_are_forced(ends: np.ndarray, labels: np.ndarray, off: np.ndarray, measured: np.ndarray) -> bool:
    """Whether the equipment leaves the gaps, rather than a design or a few step tests. `labels` are rows' clusters."""
    stays = labels[np.diff(labels, prepend=-1) != 0]
    shuffled_stays = len(labels) * (1 - np.sum((np.bincount(labels) / len(labels)) ** 2))
    dwells = len(stays) < _MAX_SWITCHING * shuffled_stays
    widest = max(above[0] - below[1] for below, above in pairwise(ends)) / np.ptp(ends)
    returns = np.median(np.bincount(stays)) >= _MIN_VISITS and (1 - widest) ** len(stays) < _MAX_GAP_CHANCE
    if len(ends) == 2 and off.any():
        return bool(measured.any() or (dwells and returns))
    return bool(returns and ((dwells and measured.any()) or (off & measured).any()))


def _looks_like_noise(values: np.ndarray) -> bool:
    """White, bell-shaped, and either small beside its level or about zero."""
    level, deviation = abs(np.median(values)), values.std()
    kurtosis = np.mean((values - values.mean()) ** 4) / deviation**4
    sized = deviation < _MAX_NOISE * level or level < _ZERO_DEVIATIONS * deviation
    return bool(sized and kurtosis > _MIN_KURTOSIS and _autocorrelation(values) < _MAX_AUTOCORRELATION)


def _autocorrelation(values: np.ndarray) -> float:
    """From one value to the next, by von Neumann's ratio."""
    values = values[np.isfinite(values)]
    return 1 - np.mean(np.diff(values) ** 2) / (2 * values.var()) if len(values) > 1 and np.ptp(values) else 0.0


def _responds(target: np.ndarray, values: np.ndarray, others: np.ndarray) -> bool:
    """Score test, lag by lag: do the values or their squares explain what the other inputs and the past leave?"""
    rows = np.flatnonzero(np.isfinite(target))
    if len(rows) < _RESPONSE_LAGS:
        return False
    known = np.column_stack([others[rows[1:]], others[rows[:-1]], target[rows[:-1]]])
    known = with_ones(known[:, np.isfinite(known).all(axis=0)])
    rows = rows[1:]
    residuals = target[rows] - known @ np.linalg.lstsq(known, target[rows])[0]
    z = (values - values.mean()) / values.std()
    moves = z[np.maximum(rows[:, None] - np.arange(_RESPONSE_LAGS + 1), 0)]
    moves = np.hstack([moves, moves**2 - 1])
    scores = (residuals @ moves) ** 2 / (residuals.var() * np.sum(moves**2, axis=0) + 1e-300)
    return bool(scores.max() > chdtri(1, _RESPONSE_CHANCE / len(scores)))
