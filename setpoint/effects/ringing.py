"""A plant full of controllers and inventories rings after a move, in ways that no sum of lags can follow.

Where settings were held for longer than that, as in a trial, the settled readings give the gains by themselves.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from setpoint.effects.evidence import READINGS_A_HOLD, Evidence
from setpoint.effects.identification import Identified, identify
from setpoint.effects.response import Move, Response
from setpoint.effects.time_scale import FAR_SURER

_LARGE = 0.1  # of a decision's range
_FEWEST_HOLDS, _BINS, _FEWEST_ROWS_A_BIN = 6, 16, 3
_RINGS, _CALM = 9.0, 3.0  # mean squared changes, over those at rest
_FADED = 0.03  # of the largest of them
_NEGLIGIBLE = 0.03  # of the standard deviation: a plant with next to no noise is at rest with changes so small
_AS_LONG, _LEAST_SHARE = 0.9, 1 / 3  # in a trial, holds that are all about as long fill much of the log
_DRIFTS = 0.55  # the correlation of one hold's miss with the next one's; chance seldom gives it in a dozen holds


@dataclass(frozen=True)
class Holds:
    """The stretches of a log between large moves of any decision."""

    number: np.ndarray  # of each row's hold; 0 before the first move
    age: np.ndarray  # rows since the move

    @classmethod
    def of(cls, settings: np.ndarray) -> "Holds":
        """`settings` is (decisions, rows)."""
        changes = np.abs(np.diff(settings, prepend=settings[:, :1]))
        return cls.from_moves((changes > _LARGE * np.ptp(settings, axis=1, keepdims=True)).any(axis=0))

    @classmethod
    def from_moves(cls, moved: np.ndarray) -> "Holds":
        rows = np.arange(len(moved))
        return cls(moved.cumsum(), rows - np.maximum.accumulate(np.where(moved, rows, 0)))

    @property
    def usual(self) -> int:
        """The length that enough of them reach."""
        lengths = np.sort(np.bincount(self.number)[1:])
        return int(lengths[-_FEWEST_HOLDS]) if len(lengths) >= _FEWEST_HOLDS else 0

    @property
    def can_show_ringing(self) -> bool:
        return self.usual >= _BINS * _FEWEST_ROWS_A_BIN

    def after(self, rows: int) -> np.ndarray:
        """A mask of those that lie so many or more after a move."""
        return (self.age >= rows) | (self.number == 0)

    def ringing(self, residual: np.ndarray) -> int:
        """For how many rows after a move the residual changes far more than at rest. Changes take no notice of drift.

        If it has not calmed within the holds, it is taken to need twice their length.
        """
        if not self.can_show_ringing:
            return 0
        width = self.usual // _BINS
        means = pd.Series(residual).groupby([self.number, self.age // width]).mean()
        squares = (means.groupby(level=0).diff() ** 2).dropna()
        holds, bins = (squares.index.get_level_values(level) for level in (0, 1))
        by_age = squares[(holds > 0) & (bins < _BINS)].groupby(level=1).median()
        at_rest = max(squares.groupby(level=0).median().quantile(0.25), _NEGLIGIBLE**2 * means.var())
        if not by_age.iloc[: _BINS // 2].max() > _RINGS * at_rest > 0:
            return 0
        calm = max(_CALM * at_rest, _FADED * by_age.max())
        restless = max(by_age.index[by_age.rolling(2, min_periods=1).min() > calm], default=0)
        return int(2 * self.usual if restless >= _BINS - 1 else restless * width)

    def rows_to_settle(self, readings: np.ndarray, fitted: np.ndarray) -> int:
        """Until both the residual and the readings have stopped ringing, and at least half a hold."""
        return max(self.ringing(readings - fitted), self.ringing(readings), self.usual // 2)


@dataclass(frozen=True)
class Ringing:
    """The rows after each large move that a settled fit leaves out. There are none for any other fit."""

    rows: int
    decisions: np.ndarray  # a mask of the inputs

    def blanked(self, values: np.ndarray, u: np.ndarray) -> np.ndarray:
        """`u` is (inputs, rows)."""
        return np.where(Holds.of(u[self.decisions]).after(self.rows), values, np.nan) if self.rows else values


def settled_fit(evidence: Evidence, fit: Identified, moves: list[Move]) -> Identified | None:
    """A steady state and a trend, for a log that is largely a trial. None if `fit` serves as well.

    It does not if its residual rings, or if it follows the few transients only by paths that leave its gains in doubt.
    So few readings cannot fit a model of the disturbance, so they must not drift from hold to hold.
    """
    holds = Holds.of(evidence.u[evidence.decisions])
    lengths = np.bincount(holds.number)[1:]
    if not holds.can_show_ringing or lengths[lengths >= _AS_LONG * holds.usual].sum() < _LEAST_SHARE * len(evidence.y):
        return None
    ringing = holds.rows_to_settle(evidence.y, fit.fitted)
    block = max((holds.usual - ringing) // READINGS_A_HOLD, ringing // 12)
    if holds.usual < ringing + block:
        return None
    settled = replace(evidence, y=np.where(holds.after(ringing), evidence.y, np.nan), ringing=ringing).in_blocks(block)
    if len(settled.values) < READINGS_A_HOLD * _FEWEST_HOLDS:
        return None
    other = identify(settled)
    misses = pd.Series(settled.y - other.explained).groupby(holds.number).mean().dropna()
    own, before = (np.linalg.norm(Response.of(each, moves).effects(moves)[1]) for each in (other, fit))
    missed = holds.ringing(evidence.y - fit.fitted)
    return other if (missed or own < FAR_SURER * before) and misses.autocorr() <= _DRIFTS else None
