"""One target's fitted response: its steady state with a standard error, its gains and their test on held-out moves."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import scipy  # its parts load on first use

from setpoint.effects.evidence import READINGS_A_HOLD
from setpoint.effects.identification import Identified
from setpoint.effects.paths import Path
from setpoint.effects.regression import BLOCKS, blocks_of
from setpoint.effects.terms import Terms

_BAND = 0.05  # of a step response's peak: it has settled when it stays within this band
_TIME_CONSTANTS, _ROWS_AT_REST = 6, 10
_CLEAR = 3.3  # standard errors: chance passes it once in 2,000 tests


@dataclass(frozen=True)
class Move:
    """Of one decision, from one end of a range to the other."""

    column: int  # in a raw array
    ends: np.ndarray  # (inputs, 2)
    inputs: np.ndarray  # a mask of those that it changes
    sign: int = 0  # of its declared gain

    @property
    def place(self) -> int:
        """The first of those inputs."""
        return int(self.inputs.argmax())


@dataclass(frozen=True)
class Response:
    """In the target's standard deviations, for inputs (inputs, rows) from -1 to 1."""

    terms: Terms
    coefficients: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, fit: Identified, moves: Iterable[Move] = ()) -> "Response":
        """Each move's error is at least what leaving out blocks of time shows (the jackknife)."""
        own = slice(len(fit.coefficients))
        response = cls(fit.terms, fit.coefficients, fit.posterior.covariance[own, own])
        if fit.evidence.ringing:  # a trial has no hold to spare. Instead, each counts as one reading
            return replace(response, covariance=READINGS_A_HOLD * response.covariance)
        for move in moves:
            estimates = fit.posterior.without_block[:, own] @ response._contrast(move.ends)
            response = response.with_error(move, np.sqrt((BLOCKS - 1) * estimates.var()))
        return response

    def change(self, ends: np.ndarray) -> tuple[float, float]:
        """In the steady state, and its standard error."""
        contrast = self._contrast(ends)
        return float(contrast @ self.coefficients), float(np.sqrt(max(contrast @ self.covariance @ contrast, 1e-24)))

    def effect(self, move: Move) -> tuple[float, float]:
        return self.change(move.ends)

    def effects(self, moves: Iterable[Move]) -> np.ndarray:
        """(2, moves)."""
        return np.array([self.effect(move) for move in moves]).T

    def is_clear(self, move: Move, sign: int) -> bool:
        effect, error = self.effect(move)
        return sign * effect > _CLEAR * error

    def with_error(self, move: Move, least: float) -> "Response":
        return self._with(move, 0.0, max(least / self.effect(move)[1], 1.0) ** 2)

    def with_sign(self, move: Move) -> "Response":
        """Given that the move's effect has its declared sign: the moments of the truncated normal distribution."""
        effect, error = self.effect(move)
        mean, variance = scipy.stats.truncnorm.stats(max(-move.sign * effect / error, -10), np.inf)
        return self._with(move, move.sign * float(mean), float(variance))

    def step_response(self, ends: np.ndarray) -> np.ndarray:
        """The target's change in each row, from that of the move until long after it has settled.

        It leaves out the allowance for a slow remainder, which would set the settling time of any response.
        """
        paths = [term.path or Path() for term in self.terms.terms]
        rows = int(max(path.dead_time + _TIME_CONSTANTS * path.time_constant for path in paths)) + 2
        return (self.coefficients * ~self.terms.of_kind("tail", "unseen")) @ self._step_contrasts(ends, rows)

    def course(self, ends: np.ndarray, rows: int) -> tuple[np.ndarray, np.ndarray]:
        """The whole change in so many rows from a step between `ends` (inputs, 2), and its standard error."""
        contrasts = self._step_contrasts(ends, rows)
        variances = np.sum(contrasts * (self.covariance @ contrasts), axis=0)
        return self.coefficients @ contrasts, np.sqrt(np.maximum(variances, 0))

    def dead_and_settling_time(self, move: Move) -> tuple[int, int]:
        """In rows."""
        steps = self.step_response(move.ends)
        is_begun = np.abs(steps) > _BAND * np.abs(steps).max() / 2
        return int(is_begun.argmax()), settled_after(steps, _BAND, _BAND)

    def _step_contrasts(self, ends: np.ndarray, rows: int) -> np.ndarray:
        """(terms, rows): each term's change since a step from rest."""
        run = self.terms.through(np.repeat(ends, [_ROWS_AT_REST, rows], axis=1))
        return run[:, _ROWS_AT_REST:] - run[:, :1]

    def _contrast(self, ends: np.ndarray) -> np.ndarray:
        return np.diff(self.terms.steady(ends))[:, 0]

    def _with(self, move: Move, shift: float, variance: float) -> "Response":
        """The move's effect, shifted by so many standard errors, and with so many times its variance."""
        along = self.covariance @ self._contrast(move.ends) / self.effect(move)[1]
        covariance = self.covariance + (variance - 1) * np.outer(along, along)
        return replace(self, coefficients=self.coefficients + shift * along, covariance=covariance)


def settled_after(steps: np.ndarray, band: float, finest: float) -> int:
    """The rows until a step response stays within `band` of its end, or `finest` of its peak if that is more."""
    unsettled = np.abs(steps - steps[-1]) > max(band * abs(steps[-1]), finest * np.abs(steps).max())
    return int(np.flatnonzero(unsettled).max(initial=-1)) + 1


@dataclass(frozen=True)
class HeldOutMoves:
    """Each block of time is foretold from the coefficients of the others, given all but the decisions."""

    slope: float  # what happened over what was foretold; ideally 1
    explained: float  # the share of the one-step error that the decisions' moves account for

    @classmethod
    def of(cls, fit: Identified, decisions: np.ndarray) -> "HeldOutMoves":
        """`decisions` is a mask of the inputs."""
        own = np.zeros(len(fit.design), bool)
        own[: len(fit.coefficients)] = fit.terms.depend_on(decisions)
        foretold, happened = np.empty((2, len(fit.errors)))
        for rows, mean in zip(blocks_of(len(fit.errors)), fit.posterior.without_block, strict=True):
            foretold[rows] = (mean * own) @ fit.design[:, rows]
            happened[rows] = fit.errors[rows] - (mean * ~own) @ fit.design[:, rows]
        slope = foretold @ happened / (foretold @ foretold + 1e-300)
        return cls(float(slope), float(1 - np.sum((happened - foretold) ** 2) / (happened @ happened + 1e-300)))
