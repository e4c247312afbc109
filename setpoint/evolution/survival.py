"""Who survives: Pareto ranks under constraints, crowding, and thinning a front (Deb et al. 2002, sections III, VI)."""

import numpy as np
from numpy.typing import ArrayLike

from setpoint.common.compiling import compiled
from setpoint.evolution.method import whole_number
from setpoint.evolution.sorting import orders_within, pareto_ranks


def survivors(x: np.ndarray, f: np.ndarray, violation: np.ndarray, count: int) -> np.ndarray:
    """The indices of the best `count` rows, best first: by rank, and within a rank the least crowded.

    Copies of an earlier row come last, or in a discrete space a few good points would soon fill the population.
    """
    rank = ranks(f, np.where(repeated(x), np.inf, violation))
    last_rank = np.searchsorted(np.bincount(rank).cumsum(), count)
    contenders = np.flatnonzero(rank <= last_rank)
    rank = rank[contenders]
    crowding = crowding_distances(f.take(contenders, axis=0), rank)
    return contenders[orders_within(rank, -crowding[None])[0][:count]]


def ranks(f: np.ndarray, violation: np.ndarray | None = None) -> np.ndarray:
    """Each row's front, 0 being the best: feasible rows by dominance, then the others by their violation.

    Rows with an objective that is not finite, or a violation that is NaN, share the last rank.
    """
    violation = effective_violation(f, np.zeros(len(f)) if violation is None else violation)
    feasible = violation <= 0
    rank = np.full(len(f), -1)
    if feasible.any():
        rank[feasible] = pareto_ranks(f.compress(feasible, axis=0))
    if not feasible.all():
        excess = violation[~feasible]
        rank[~feasible] = rank.max() + 1 + np.searchsorted(np.unique(excess), excess)
    return rank


def effective_violation(f: np.ndarray, violation: np.ndarray) -> np.ndarray:
    """The violation, made infinite in rows that could not be evaluated."""
    broken = np.isnan(violation)
    if not np.isfinite(f).all():
        broken |= ~np.isfinite(f).all(axis=1)
    return np.where(broken, np.inf, violation)


def crowding_distances(f: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """Within each point's own front: the gaps between its neighbours, as shares of each objective's range.

    The ends of an objective, and a lone point, are infinitely far. A flat objective has no ends and adds nothing.
    """
    sizes = np.bincount(rank)
    crowding = np.where(sizes[rank] == 1, np.inf, 0.0)
    starts = np.concatenate([[0], sizes.cumsum()])
    objectives = np.ascontiguousarray(f.T, float)
    for objective, order in zip(objectives, orders_within(rank, objectives), strict=True):
        _add_gaps(crowding, objective, order, starts)
    return crowding


@compiled(error_model="numpy")
def _add_gaps(crowding: np.ndarray, objective: np.ndarray, order: np.ndarray, starts: np.ndarray) -> None:
    """Add one objective's share of the crowding. `order` sorts by rank and then by that objective."""
    for front in range(len(starts) - 1):
        first, last = starts[front], starts[front + 1] - 1
        span = objective[order[last]] - objective[order[first]]
        if 0.0 < span < np.inf:
            crowding[order[first]] = crowding[order[last]] = np.inf
            for k in range(first + 1, last):
                crowding[order[k]] += (objective[order[k + 1]] - objective[order[k - 1]]) / span


def repeated(x: np.ndarray) -> np.ndarray:
    """Which rows are copies of an earlier one."""
    bits = np.add(x, 0.0, dtype=float, order="C").view(np.uint64)  # adding zero turns -0.0 into 0.0
    copies = np.zeros(len(x), dtype=bool)
    _mark_copies(bits, np.full(4 << len(x).bit_length(), -1), copies)
    return copies


@compiled(error_model="numpy")
def _mark_copies(bits: np.ndarray, table: np.ndarray, copies: np.ndarray) -> None:
    """Look each row up in a hash table, a power of two long. Sorting rows would cost more than the whole generation."""
    rows, columns = bits.shape
    for row in range(rows):
        key = np.uint64(0)
        for column in range(columns):
            key = (key ^ bits[row, column]) * np.uint64(0x9E3779B97F4A7C15)
            key ^= key >> np.uint64(32)
        slot = np.int64((key * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)) & (len(table) - 1)
        while table[slot] >= 0:
            column = 0
            while column < columns and bits[row, column] == bits[table[slot], column]:
                column += 1
            if column == columns:
                copies[row] = True
                break
            slot = (slot + 1) & (len(table) - 1)
        table[slot] = row


def thin(f: ArrayLike, most: int) -> np.ndarray:
    """The indices, in ascending order, of at most `most` well-spread points of a front.

    The best of each objective comes first, then the worst, then always the point farthest from those already kept.
    Dropping the most crowded at one go would instead empty every dense stretch.
    """
    points = np.asarray(f, dtype=float)
    if len(points) <= whole_number(most, "most", 1):
        return np.arange(len(points))
    span = np.ptp(points, axis=0)
    scaled = np.ascontiguousarray(((points - points.min(axis=0)) / np.where(span > 0, span, 1)).T)
    varying = scaled[span > 0]
    extremes = list(dict.fromkeys([*varying.argmin(axis=1), *varying.argmax(axis=1)]))
    kept = np.empty(most, dtype=int)
    distance = np.full(len(points), np.inf)
    for k in range(most):
        kept[k] = extremes[k] if k < len(extremes) else distance.argmax()
        distance = np.minimum(distance, ((scaled - scaled[:, kept[k], None]) ** 2).sum(axis=0))
        distance[kept[k]] = -1.0
    return np.sort(kept)
