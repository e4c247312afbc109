"""What one target's response is fitted to, and which of its readings count."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy  # its parts load on first use

from setpoint.effects import breaks
from setpoint.effects.noise_model import NoiseModel, decays_for

READINGS_A_HOLD = 3  # the block means that stand for its settled rows, where only those are fitted
_REPEATS = 0.2  # the share of readings that equal the one before, above which they are coarse
_WHOLE_BLOCK = 0.85  # the share of its rows that must have a value


def trailing_mean(values: np.ndarray, block: int) -> np.ndarray:
    return (
        values if block == 1 else scipy.ndimage.uniform_filter1d(values, block, mode="nearest", origin=(block - 1) // 2)
    )


@dataclass(frozen=True)
class Evidence:
    u: np.ndarray  # (inputs, rows), scaled to -1..1
    y: np.ndarray  # (rows,), with unit spread; NaN where not measured
    decisions: np.ndarray  # a mask of the inputs
    earliest: np.ndarray | None  # each input's least dead time; None if the rows are no log
    batches: np.ndarray  # each row's; a level is never compared between two of them
    reading_range: np.ndarray
    block: int = 1  # each reading is the mean of so many rows, up to its own
    ringing: int = 0  # rows after each move that are left out. If any are, the rest is a steady state

    @property
    def is_static(self) -> bool:
        return self.earliest is None or self.ringing > 0

    def least_dead_time(self, place: int) -> int:
        return 0 if self.earliest is None else int(self.earliest[place])

    def dithered(self) -> "Evidence":
        """A coarse reading stands still and then steps. Without noise of that size, each step seems an outlier."""
        y, rows = self.y.copy(), self.values
        step = np.median(np.diff(levels)) if len(levels := np.unique(y[rows])) > 1 else 0.0
        y[rows] += step * np.random.default_rng(0).uniform(-0.5, 0.5, len(rows))
        return replace(self, y=y) if np.mean(np.diff(self.y[rows]) == 0) > _REPEATS else self

    def with_bounds_imputed(self, fitted: np.ndarray) -> "Evidence":
        if np.isinf(self.reading_range).all():
            return self
        y = breaks.imputed(self.y, fitted, self.reading_range)
        return replace(self, y=y, reading_range=np.array([-np.inf, np.inf]))

    def in_blocks(self, block: int) -> "Evidence":
        """Block means judge a model by its slow response, and not by transients that it cannot follow."""
        known = np.isin(np.arange(len(self.y)), self.values)
        shares, sums = trailing_mean(np.array([known, np.where(known, self.y, 0)]), block)
        ends = np.arange(len(self.y) - 1, block - 2, -block)
        ends = ends[(shares[ends] > _WHOLE_BLOCK) & (self.batches[ends] == self.batches[ends - block + 1])]
        y = np.full(len(self.y), np.nan)
        y[ends] = sums[ends] / shares[ends]
        return replace(self, y=y, reading_range=np.array([-np.inf, np.inf]), block=block)

    @cached_property
    def values(self) -> np.ndarray:
        """The rows whose reading is a value, and not a bound."""
        return np.flatnonzero((self.y > self.reading_range[0]) & (self.y < self.reading_range[1]))

    @cached_property
    def trend(self) -> np.ndarray:
        return np.linspace(-1, 1, len(self.y))[None] * (self.earliest is not None)


@dataclass(frozen=True)
class FittedRows:
    """The rows that are fitted, and those at which the disturbance jumps."""

    rows: np.ndarray
    jumps: np.ndarray

    @classmethod
    def all_of(cls, evidence: Evidence) -> "FittedRows":
        return cls(evidence.values, np.empty(0, int))

    def differs_from(self, other: "FittedRows") -> bool:
        return not (np.array_equal(self.rows, other.rows) and np.array_equal(self.jumps, other.jumps))

    def noise_model(self, evidence: Evidence, residual: np.ndarray) -> NoiseModel:
        """`residual` covers all rows of the record."""
        eras = np.searchsorted(self.jumps, self.rows, "right")
        restarts = (np.diff(eras, prepend=-1) != 0) | (np.diff(evidence.batches[self.rows], prepend=-1) != 0)
        decays = np.ones(1) if evidence.is_static else decays_for(len(self.rows))
        return NoiseModel.fit(residual[self.rows], decays, restarts)
