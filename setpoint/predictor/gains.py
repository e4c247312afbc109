"""Declared signs of process gains, and the monotone lattice that makes them hold in any blend."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from setpoint.common.arrays import in_blocks
from setpoint.common.storage import stored
from setpoint.common.tracing import Traced
from setpoint.predictor.encoding import REACH

Steady = Callable[[np.ndarray], np.ndarray]  # from raw rows to (rows, targets)
KNOTS = {1: 17, 2: 9, 3: 6, 4: 4, 5: 3}  # along each input, by the number of inputs with a gain on one target
_ROWS_AT_ONCE = 32_768


@stored
@dataclass(frozen=True)
class DeclaredGain:
    """A declared sign, and what the data say to it."""

    column: int  # in a raw array
    target: int
    sign: int
    verdict: str  # agrees, silent or contradicted
    seen: str  # the evidence, in words
    effect: float = 0.0  # where they agree: over the input's usual range, in the declared direction

    @property
    def declared(self) -> str:
        return "positive" if self.sign > 0 else "negative"


@stored
@dataclass(frozen=True)
class FeedbackLoop:
    """Closed-loop feedback: an input that moved in answer to a target."""

    column: int
    target: int
    share: float
    at_once: bool  # its changes explain this share of the target; otherwise past targets explain this share of it
    settling: int  # about how many rows a step test must last


@stored
@dataclass(frozen=True)
class MonotoneLattice:
    """The blend is evaluated on a grid of the declared inputs, made monotone there, and interpolated."""

    columns: tuple[int, ...]
    knots: tuple[np.ndarray, ...]
    centres: tuple[int, ...]  # for each column, the knot nearest to its median
    targets: np.ndarray
    signs: np.ndarray  # (columns, targets)

    @classmethod
    def of(cls, raw: np.ndarray, columns: tuple[int, ...], targets: list[int], signs: np.ndarray) -> "MonotoneLattice":
        seen = [values[np.isfinite(values)] for values in raw[:, list(columns)].T]
        knots = tuple(_knots(values, KNOTS[len(columns)]) for values in seen)
        centres = tuple(int(np.abs(own - np.median(values)).argmin()) for own, values in zip(knots, seen, strict=True))
        return cls(columns, knots, centres, np.array(targets), signs)

    def __call__(self, steady: Steady, raw: np.ndarray) -> np.ndarray:
        """(rows, own targets)."""
        knots = np.stack(np.meshgrid(*self.knots, indexing="ij"), axis=-1).reshape(-1, len(self.columns))
        grid = np.zeros((len(knots), raw.shape[1]))
        grid[:, self.columns] = knots
        return in_blocks(lambda rows: self._interpolated(steady, rows, grid), raw, _ROWS_AT_ONCE // len(grid))

    def _interpolated(self, steady: Steady, raw: np.ndarray, grid: np.ndarray) -> np.ndarray:
        declared = np.isin(np.arange(raw.shape[1]), self.columns)
        others, alike = _distinct_rows(np.where(declared, 0, raw))  # an optimiser's candidates often share one grid
        points = np.where(declared, grid, others[:, None]).reshape(-1, raw.shape[1])
        values = steady(points)[:, self.targets].reshape(-1, *map(len, self.knots), len(self.targets))
        for axis, (centre, signs) in enumerate(zip(self.centres, self.signs, strict=True), 1):
            values = signs * non_decreasing(signs * values, axis, centre)  # this keeps the order along the earlier axes
        values, rows = values[alike], np.arange(raw.shape[0], like=raw)
        for column, knots, centre in zip(self.columns, self.knots, self.centres, strict=True):
            place = np.interp(np.nan_to_num(raw[:, column], nan=knots[centre]), knots, np.arange(len(knots)))
            below, above = values[rows, np.floor(place).astype(int)], values[rows, np.ceil(place).astype(int)]
            values = below + (above - below) * (place % 1).reshape(-1, *[1] * (below.ndim - 1))
        return values


def _distinct_rows(raw: np.ndarray) -> tuple[np.ndarray, np.ndarray | slice]:
    """And where each row is among them. A trace keeps them all."""
    if isinstance(raw, Traced):
        return raw, slice(None)
    distinct, places = np.unique(raw, axis=0, return_inverse=True)
    return distinct, places.ravel()


def non_decreasing(values: np.ndarray, axis: int, centre: int) -> np.ndarray:
    """Made non-decreasing by running extremes outward from the centre, so that sparse ends cannot spoil it."""
    values = np.moveaxis(values, axis, 0)
    below, above = np.minimum.accumulate(values[centre::-1]), np.maximum.accumulate(values[centre:])
    return np.moveaxis(np.concatenate([below[:0:-1], above]), 0, axis)


def _knots(values: np.ndarray, count: int) -> np.ndarray:
    """Halfway between even steps and even shares of the rows. A fine grid also reaches beyond the data."""
    if len(knots := np.unique(values)) > count:
        knots = (np.linspace(knots[0], knots[-1], count) + np.quantile(values, np.linspace(0, 1, count))) / 2
    beyond = REACH * np.ptp(knots) * (count >= KNOTS[2])
    return np.unique([knots[0] - beyond, *knots, knots[-1] + beyond])
