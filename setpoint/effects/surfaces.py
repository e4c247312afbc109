"""The steady state that advice rests on: the soft sensor's own, or that of the responses fitted to moves."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from setpoint.common.thresholds import BEYOND_THE_RANGE, ONE_SIDED_95, SHARED_ERROR
from setpoint.effects.disturbance import Level
from setpoint.effects.scaling import Scaling
from setpoint.effects.target_effects import TargetEffects
from setpoint.predictor.predictor import Predictor

_MEMBERS = 40


@dataclass(frozen=True)
class Steady:
    """Each is (rows, targets)."""

    mean: np.ndarray
    standard_error: np.ndarray  # of the mean
    doubt: np.ndarray  # the part of that which past errors do not show already
    half_width: np.ndarray  # the least that a 90% interval may have


class Surface(Protocol):
    def steady(self, raw: np.ndarray, distance: np.ndarray | None) -> Steady: ...

    def mean(self, raw: np.ndarray, target: int) -> np.ndarray: ...

    def members(self, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Other steady states that the data allow (members, rows, targets), and their weights (members, targets)."""

    def error_of_change(self, ends: np.ndarray) -> np.ndarray:
        """(targets,): the standard error of the change from one raw row to another."""

    def felt(self, raw: np.ndarray, target: int) -> np.ndarray:
        """Rows that follow each other, as their inputs reach this target."""


@dataclass(frozen=True)
class SensorSurface:
    predictor: Predictor

    def steady(self, raw: np.ndarray, distance: np.ndarray | None) -> Steady:
        forecast = self.predictor.forecast(raw, None, distance)
        estimate = self.predictor.with_intervals(forecast)
        error = np.hypot(forecast.spread, SHARED_ERROR * estimate.half_width / ONE_SIDED_95)
        return Steady(estimate.expected, error, np.zeros_like(error), estimate.half_width)

    def mean(self, raw: np.ndarray, target: int) -> np.ndarray:
        return self.predictor.as_fitted(raw)[:, target]

    def members(self, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.predictor.blend.each(self.predictor.columns.to_inputs(raw)), self.predictor.blend.weights

    def error_of_change(self, ends: np.ndarray) -> np.ndarray:
        return np.linalg.norm(self.steady(ends, None).standard_error, axis=0)

    def felt(self, raw: np.ndarray, target: int) -> np.ndarray:
        return raw


@dataclass(frozen=True)
class MoveSurface:
    """The level is known where the plant has lately been. The error grows with the move away from there."""

    scaling: Scaling
    effects: Sequence[TargetEffects]
    levels: Sequence[Level]

    def steady(self, raw: np.ndarray, distance: np.ndarray | None) -> Steady:
        u, (mean, doubt) = self.scaling(raw), np.empty((2, len(raw), len(self.effects)))
        for target, (own, root) in enumerate(zip(self.effects, self._roots, strict=True)):
            terms = own.response.terms.steady(u[own.inputs])
            mean[:, target] = self._in_units(terms, target)
            unseen = BEYOND_THE_RANGE * (mean[:, target] - np.clip(mean[:, target], *own.reading_range))
            doubt[:, target] = np.hypot(np.linalg.norm(root @ (terms - self._present[target]), axis=0), unseen)
        error = np.hypot(doubt, [level.standard_error for level in self.levels])
        return Steady(mean, error, doubt, np.zeros_like(mean))

    def mean(self, raw: np.ndarray, target: int) -> np.ndarray:
        own = self.effects[target]
        return self._in_units(own.response.terms.steady(self.scaling(raw)[own.inputs]), target)

    def members(self, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Draws from the posterior, in opposite pairs."""
        u, each = self.scaling(raw), np.empty((_MEMBERS, len(raw), len(self.effects)))
        for target, (own, root) in enumerate(zip(self.effects, self._roots, strict=True)):
            terms = own.response.terms.steady(u[own.inputs])
            draws = np.random.default_rng(target).normal(size=(_MEMBERS // 2, len(root))) @ root
            each[..., target] = self._in_units(terms, target) + np.vstack([draws, -draws]) @ (
                terms - self._present[target]
            )
        return each, np.full((_MEMBERS, len(self.effects)), 1 / _MEMBERS)

    def error_of_change(self, ends: np.ndarray) -> np.ndarray:
        return np.array([own.spread * own.response.change(self.scaling(ends)[own.inputs])[1] for own in self.effects])

    def felt(self, raw: np.ndarray, target: int) -> np.ndarray:
        own, felt = self.effects[target], raw.copy()
        for column in np.flatnonzero(~self.scaling.columns.text_sources & np.isfinite(raw).all(axis=0)):
            if len(places := np.flatnonzero(self.scaling.reads[own.inputs, column])):
                felt[:, column] = own.response.terms.main[places[0]](raw[:, column])
        return felt

    def _in_units(self, terms: np.ndarray, target: int) -> np.ndarray:
        own = self.effects[target]
        return own.centre + self.levels[target].added_to(own.spread * own.response.coefficients @ terms)

    @cached_property
    def _roots(self) -> list[np.ndarray]:
        """For each target, R with R'R the coefficients' covariance, in the target's units."""
        roots = []
        for own in self.effects:
            variances, axes = np.linalg.eigh(own.response.covariance)
            roots.append(own.spread * np.sqrt(np.maximum(variances, 0))[:, None] * axes.T)
        return roots

    @cached_property
    def _present(self) -> list[np.ndarray]:
        present = []
        for own, level in zip(self.effects, self.levels, strict=True):
            count = min(own.recent_terms.shape[1], len(level.weights))
            present.append(np.average(own.recent_terms[:, -count:], axis=1, weights=level.weights[-count:])[:, None])
        return present


@dataclass(frozen=True)
class MixedSurface:
    sensor: SensorSurface
    moves: MoveSurface
    from_sensor: np.ndarray  # a mask of the targets

    def steady(self, raw: np.ndarray, distance: np.ndarray | None) -> Steady:
        if self.from_sensor.all():
            return self.sensor.steady(raw, distance)
        parts = (vars(each.steady(raw, distance)).values() for each in (self.sensor, self.moves))
        return Steady(*(np.where(self.from_sensor, *pair) for pair in zip(*parts, strict=True)))

    def mean(self, raw: np.ndarray, target: int) -> np.ndarray:
        return (self.sensor if self.from_sensor[target] else self.moves).mean(raw, target)

    def members(self, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        each, weights = self.moves.members(raw)
        return each - each.mean(axis=0) + self.steady(raw, None).mean, weights

    def error_of_change(self, ends: np.ndarray) -> np.ndarray:
        return self.moves.error_of_change(ends)

    def felt(self, raw: np.ndarray, target: int) -> np.ndarray:
        return self.moves.felt(raw, target)


def moves_of(surface: Surface) -> MoveSurface:
    """For a plant that has effects."""
    moves = surface.moves if isinstance(surface, MixedSurface) else surface
    assert isinstance(moves, MoveSurface)
    return moves
