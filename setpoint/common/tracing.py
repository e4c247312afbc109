"""Control flow for array code that also runs on a traced array, which records operations for the ONNX export.

A traced array has no values, so Python cannot branch or loop on them. Its `shape` has -1 for the number of rows: make
a new array with `np.ones(x.shape[0], like=x)`, and index a constant with `np.asarray(table, like=rows)[rows]`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

Arrays = Sequence[np.ndarray]


class Traced:
    """The base of whatever stands in for a NumPy array."""

    graph: Any  # records the operations


def possibly(values: Any) -> bool:
    """`values.any()`, for skipping needless work. True for a traced array, whose graph must serve any values."""
    return isinstance(values, Traced) or bool(np.count_nonzero(values))


def repeat(times: int, body: Callable[..., Arrays], state: Arrays, going: Callable[..., Any] | None = None) -> Arrays:
    """`state = body(*state)`, at most `times`, while `going(*state)`."""
    if isinstance(state[0], Traced):
        return state[0].graph.loop(times, lambda _, *parts: body(*parts), state, going)
    for _ in range(times):
        if going and not going(*state):
            break
        state = body(*state)
    return state


def on_rows(chosen: np.ndarray, function: Callable[..., np.ndarray], others: np.ndarray, *arrays: np.ndarray) -> Any:
    """`function(*arrays)` on the chosen rows, and `others` on the rest. It costs nothing if no row is chosen."""
    if isinstance(chosen, Traced):
        return repeat(1, lambda _: [_by_row(chosen, function(*arrays), others)], [others], lambda _: chosen.any())[0]
    if not chosen.any():
        return others
    result = others.copy(order="K")
    result[chosen] = function(*(array[chosen] for array in arrays))
    return result


def until_done(times: int, advance: Callable[..., Arrays], state: np.ndarray, *fixed: np.ndarray) -> Arrays:
    """`state, done = advance(state, *fixed)` for each row, at most `times`. Gives both; a row that is done stays."""
    finished = np.zeros(state.shape[0], bool, like=state)
    if isinstance(state, Traced):

        def masked(state: np.ndarray, finished: np.ndarray) -> Arrays:
            advanced, done = advance(state, *fixed)
            return _by_row(finished, state, advanced), finished | done

        return repeat(times, masked, [state, finished], lambda _, finished: ~finished.all())
    result, rows = state.copy(), np.arange(len(state))
    for _ in range(times):
        state, done = advance(state, *fixed)
        if np.count_nonzero(done):
            result[rows], finished[rows] = state, done
            if done.all():
                return result, finished
            going = ~done
            rows, state, fixed = rows[going], state[going], tuple(array[going] for array in fixed)
    result[rows] = state
    return result, finished


def _by_row(chosen: np.ndarray, these: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.where(chosen.reshape(-1, *[1] * (these.ndim - 1)), these, others)
