"""Sorting a population, through its places: each value's position among the distinct values of its objective."""

import moocore
import numpy as np

from setpoint.common.compiling import compiled

_MOST_ROWS = 3000  # for the sets of bits, which grow with the square and then outgrow the processor's cache


def orders_within(rank: np.ndarray, keys: np.ndarray) -> list[np.ndarray]:
    """`np.lexsort((key, rank))` for each row of `keys`, in a third of the time: NumPy's unstable sort is vectorised."""
    return [_radix_order(np.array([rank, places], np.uint32)) for places in _places(keys)]


def pareto_ranks(f: np.ndarray) -> np.ndarray:
    """Each row's front, 0 being the best. The objectives must be finite."""
    if f.shape[1] < 3 or len(f) > _MOST_ROWS:
        return moocore.pareto_rank(f)
    places = _places(np.ascontiguousarray(f.T, float))
    order, rank = _radix_order(places), np.empty(len(f), int)
    places = places.take(order, axis=1)
    rank[order] = _fronts(places, _dominators(places))
    return rank


def _places(keys: np.ndarray) -> np.ndarray:
    return _count_distinct(keys, keys.argsort(axis=1))


@compiled(error_model="numpy")
def _count_distinct(keys: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """NaNs come last, and count as equal."""
    places = np.zeros(keys.shape, np.uint32)
    for key in range(len(keys)):
        values, order, place = keys[key], orders[key], 0
        for k in range(1, len(order)):
            before = values[order[k - 1]]
            place += (before != values[order[k]]) & (before == before)
            places[key, order[k]] = place
    return places


@compiled(error_model="numpy")
def _radix_order(places: np.ndarray) -> np.ndarray:
    """A counting sort by each key, from the last to the first."""
    rows = places.shape[1]
    order, spare = np.arange(rows), np.empty(rows, np.int64)
    for key in range(len(places) - 1, -1, -1):
        own, starts = places[key], np.zeros(places[key].max() + 2, np.uint32)
        for row in range(rows):
            starts[own[row] + 1] += 1
        for place in range(len(starts) - 1):
            starts[place + 1] += starts[place]
        for each in order:
            spare[starts[own[each]]] = each
            starts[own[each]] += 1
        order, spare = spare, order
    return order


@compiled(error_model="numpy")
def _dominators(places: np.ndarray) -> np.ndarray:
    """For rows in lexical order, sets of bits: of the earlier rows, those that are no worse in any objective.

    Merge non-dominated sorting (Moreno et al. 2021): intersect the rows that come before in each objective's order.
    """
    objectives, rows = places.shape
    sets = np.empty((rows, rows // 64 + 1), np.uint64)
    for objective in range(1, objectives):
        before = np.zeros(sets.shape[1], np.uint64)
        for row in _radix_order(places[objective : objective + 1]):
            for word in range(row // 64 + 1):
                sets[row, word] = before[word] if objective == 1 else before[word] & sets[row, word]
            before[row // 64] |= np.uint64(1) << np.uint64(row % 64)
    return sets


@compiled(error_model="numpy")
def _fronts(places: np.ndarray, dominators: np.ndarray) -> np.ndarray:
    """Each row joins the first front that holds none of its dominators, found by bisection (Zhang et al. 2015)."""
    objectives, rows = places.shape
    rank, fronts, count = np.zeros(rows, np.int64), np.empty_like(dominators), 0
    for row in range(rows):
        is_copy = row > 0
        for objective in range(objectives):
            is_copy &= places[objective, row] == places[objective, row - 1]
        low, high = (rank[row - 1], rank[row - 1]) if is_copy else (0, count)
        while low < high:
            middle, common = (low + high) // 2, np.uint64(0)
            for word in range(row // 64 + 1):
                common |= fronts[middle, word] & dominators[row, word]
            low, high = (middle + 1, high) if common else (low, middle)
        if low == count:
            fronts[count], count = 0, count + 1
        fronts[low, row // 64] |= np.uint64(1) << np.uint64(row % 64)
        rank[row] = low
    return rank
