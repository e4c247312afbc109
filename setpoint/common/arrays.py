"""Work on long arrays a block of rows at a time, so that temporary arrays stay small."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context

import numpy as np
from threadpoolctl import threadpool_limits

from setpoint.common.tracing import Traced

_SLICE_ROWS = 4096
_POOL: ContextVar[ThreadPoolExecutor | None] = ContextVar("pool", default=None)


class RecentRows:
    """A table that grows at its end, and whose old rows are let go. Rows keep their numbers."""

    def __init__(self, width: int) -> None:
        self.values, self.first, self.end = np.empty((0, width)), 0, 0

    @classmethod
    def of(cls, values: np.ndarray, first: int) -> "RecentRows":
        rows = cls(values.shape[1])
        rows.values, rows.first, rows.end = values, first, first + len(values)
        return rows

    def since(self, row: int) -> np.ndarray:
        """A view."""
        return self.values[max(row - self.first, 0) : self.end - self.first]

    def append(self, rows: np.ndarray, keep_from: int) -> None:
        if self.end + len(rows) - self.first > len(self.values):
            kept = self.since(keep_from)
            self.values = np.empty((2 * len(kept) + len(rows), rows.shape[1]))
            self.values[: len(kept)], self.first = kept, self.end - len(kept)
        self.values[self.end - self.first :][: len(rows)] = rows
        self.end += len(rows)


def in_blocks(function: Callable[[np.ndarray], np.ndarray], x: np.ndarray, rows: int = 2048) -> np.ndarray:
    if isinstance(x, Traced) or len(x) <= rows:
        return function(x)
    blocks = [x[first : first + rows] for first in range(0, len(x), rows)]
    if (pool := _POOL.get()) is None:
        return np.concatenate([function(block) for block in blocks])
    context = copy_context()  # it holds NumPy's error state
    context.run(_POOL.set, None)  # a thread that waited for the pool's others could wait for ever
    return np.concatenate(list(pool.map(lambda block: context.copy().run(function, block), blocks)))


@contextmanager
def blocks_in_threads(threads: int) -> Iterator[None]:
    """Within this, the outermost `in_blocks` shares its blocks among threads. Their number changes no result."""
    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        token = _POOL.set(pool if threads > 1 else None)
        try:
            yield
        finally:
            _POOL.reset(token)


def slices(rows: int) -> Iterator[slice]:
    """At least one. Every run through time is cut in the same places, so that members can advance together."""
    return (slice(first, min(first + _SLICE_ROWS, rows)) for first in range(0, max(rows, 1), _SLICE_ROWS))


def clip(values: np.ndarray, low: np.ndarray | float, high: np.ndarray | float) -> np.ndarray:
    """Like `np.clip`, whose checks take longer than its work on one row."""
    return np.minimum(np.maximum(values, low), high)


def with_ones(x: np.ndarray, *more: np.ndarray) -> np.ndarray:
    """[x, 1, more], side by side."""
    return np.column_stack([x, np.ones(x.shape[0], like=x), *more])


def squared_lengths(a: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", a, a)


def squared_distances(a: np.ndarray, b: np.ndarray, b_squared: np.ndarray | None = None) -> np.ndarray:
    """(rows of a, rows of b), through one matrix product. `b_squared` saves working out b's squared lengths."""
    distances = (-2 * a) @ b.T
    distances += squared_lengths(a)[:, None]
    distances += squared_lengths(b) if b_squared is None else b_squared
    return np.maximum(distances, 0, out=distances)


def evenly(count: int, most: int) -> np.ndarray:
    """The positions of at most `most` of `count` items, evenly spread, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def evenly_measured(measured: np.ndarray, most: int) -> np.ndarray:
    """Rows among which each target has `most` measurements, or all of its own. `measured` is (rows, targets)."""
    kept = np.zeros(len(measured), bool)
    for column in (measured.any(axis=1), *measured.T):
        rest = np.flatnonzero(column & ~kept)
        kept[rest[evenly(len(rest), max(most - int(np.sum(column & kept)), 0))]] = True
    return np.flatnonzero(kept)


def rarest_first(measured: np.ndarray) -> np.ndarray:
    """The rows in an order that takes each target's next measurement in turn, so that a cut spares the rare ones."""
    return np.argsort(np.where(measured, measured.cumsum(axis=0), len(measured) + 1).min(axis=1), kind="stable")
