"""Faults of a single column."""

import numpy as np

from setpoint.common.signals import present, share_moving


def outside(values: np.ndarray, low: float | None, high: float | None) -> np.ndarray:
    return (values < (-np.inf if low is None else low)) | (values > (np.inf if high is None else high))


def impossible(values: np.ndarray, low: float | None, high: float | None) -> np.ndarray:
    return np.isinf(values) | outside(values, low, high)


def is_dead(values: np.ndarray) -> bool:
    """No reading, or always the same one."""
    return not len(values) or not np.fmin.reduce(values) < np.fmax.reduce(values)


def saturated(values: np.ndarray) -> np.ndarray:
    """The rows in which a finely graded signal piles up at an end of its range. Zero is absence, and no limit."""
    mask = np.zeros(len(values), bool)
    for end in {np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)} - {0}:
        at_end = values == end
        if (pile := at_end.sum()) < max(10, len(values) // 100):
            continue
        others = present(values[~at_end])
        if share_moving(others) <= 0.5:
            continue
        _, counts = np.unique(others, return_counts=True)
        if len(counts) > 30 and pile > 3 * counts.max():
            mask |= at_end
    return mask


def is_identifier(distinct: int, rows: int) -> bool:
    """Whether a text column has too many different cells to be a category."""
    return distinct > 500 or (distinct > 20 and distinct > rows / 2) or (distinct == rows >= 8)
