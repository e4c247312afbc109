"""Small measures of a signal, shared by the reader and the detectors."""

from collections.abc import Collection

import numpy as np

SAMPLE = 5000  # rows; enough to tell how a column behaves


def stretches(mask: np.ndarray, shortest: int = 1) -> np.ndarray:
    """The start and the end (exclusive) of each unbroken run of True, one a row."""
    bounds = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    return bounds[bounds[:, 1] - bounds[:, 0] >= shortest]


def covering(bounds: np.ndarray | list[tuple[int, int]], rows: int) -> np.ndarray:
    mask = np.zeros(rows, bool)
    for start, end in bounds:
        mask[start:end] = True
    return mask


def run_lengths(values: np.ndarray) -> np.ndarray:
    """The length of each run of equal readings."""
    return np.diff(np.flatnonzero(values[1:] != values[:-1]), prepend=-1, append=len(values) - 1)


def sample_positions(rows: int, most: int = SAMPLE) -> np.ndarray:
    """Positions all over the table, in order. They are drawn, since a fixed stride can fall in step with a cycle."""
    return np.arange(rows) if rows <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def present(values: np.ndarray) -> np.ndarray:
    finite = np.isfinite(values)
    return values if finite.all() else values[finite]


def share_moving(values: np.ndarray) -> float:
    """The share of readings that differ from the one before."""
    values = present(values)
    return float(np.mean(values[1:] != values[:-1])) if len(values) > 1 else 0.0


def is_smooth(values: np.ndarray) -> bool:
    """Whether neighbouring rows are alike, as in a log and unlike in independent experiments."""
    values = present(values[:SAMPLE])
    return len(values) > 2 and bool(np.mean(np.diff(values) ** 2) < values.var())


def has_few_levels(values: np.ndarray) -> bool:
    return len(np.unique(values[sample_positions(len(values))])) <= 12


def is_log(columns: Collection[np.ndarray]) -> bool:
    """Whether rows were written by instruments over time: a good part of the columns keep moving, in small steps."""
    varying = [start for values in columns if share_moving(start := values[:SAMPLE]) > 0]
    return sum(share_moving(values) > 0.5 and is_smooth(values) for values in varying) > len(varying) / 3


def resolution(values: np.ndarray) -> float:
    """The last digit written. It is judged on the largest values, which show the fewest decimals."""
    sizes = np.unique(np.abs(values[:: len(values) // SAMPLE + 1]))
    largest, finest = sizes[sizes >= sizes[-1] / 2], 2e-7 * sizes[-1]  # a historian stores single precision
    digit = 10.0 ** np.floor(np.log10(sizes[-1] or 1))
    while digit > finest and np.abs(largest - np.round(largest / digit) * digit).max() > min(finest, digit / 100):
        digit /= 10
    return float(max(digit, finest))
