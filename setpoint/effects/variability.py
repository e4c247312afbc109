"""What stands between a steady state and the readings: the free conditions, the noise and the drift."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from setpoint.common.arrays import evenly
from setpoint.common.columns import Columns
from setpoint.common.thresholds import TOLERANCE
from setpoint.effects.conditions import FreeConditions, Variation, drifting, recent_rows, uncontrolled
from setpoint.effects.disturbance import Level
from setpoint.effects.present import as_it_may_be
from setpoint.effects.question import Question
from setpoint.effects.scatter import DRAWS, NORMAL, Scatter
from setpoint.effects.surfaces import Steady, Surface
from setpoint.effects.target_effects import TargetEffects
from setpoint.predictor.domain import Sample
from setpoint.predictor.record import Record

_ENDS = [int(0.05 * DRAWS) - 1, int(0.95 * DRAWS)]
_PRESENT_PART = 50  # the last of so many parts of the recent rows
_FEWEST_ERRORS, _MOST_ERRORS = 100, 8000  # fewer cannot show the shape of the noise


@dataclass(frozen=True)
class PastErrors:
    """Of one target, in the table's order, with the raw rows and the expected values at which they were made."""

    errors: np.ndarray
    raw: np.ndarray
    expected: np.ndarray

    @classmethod
    def of_sensor(cls, sample: Sample, target: int) -> "PastErrors":
        errors = sample.errors[:, target] if sample.errors.size else np.full(len(sample.raw), np.nan)
        known = np.isfinite(errors)
        return cls(errors[known], sample.raw[known], (sample.y[:, target] - errors)[known])

    @classmethod
    def of_level(cls, level: Level, promised: Level, raw: np.ndarray, effects: TargetEffects) -> "PastErrors":
        """`promised` is the level that the expected values hold."""
        some = np.argsort(level.rows, kind="stable")[evenly(len(level.rows), _MOST_ERRORS)]
        fitted = effects.fitted[level.rows[some]]
        errors = level.errors[some] + level.added_to(fitted) - promised.added_to(fitted)
        return cls(errors, raw[level.rows[some]], effects.centre + promised.added_to(fitted))

    @property
    def show_a_shape(self) -> bool:
        return len(self.errors) >= _FEWEST_ERRORS

    def scatter(self, variation: Variation, rmse: float) -> Scatter:
        if not self.show_a_shape:
            return Scatter.normal(rmse)
        return Scatter.fit(self.errors, np.column_stack([variation.features(self.raw), self.expected]))


@dataclass(frozen=True)
class Variability:
    free: FreeConditions
    variation: Variation
    scatters: Sequence[Sequence[Scatter]]  # for each target, one for each period in which a limit must hold
    recent: np.ndarray  # the rows that a replay uses
    felt: Sequence[np.ndarray]  # for each target, those rows as they reached it
    errors: Sequence[Sequence[PastErrors]]  # behind the scatters
    measured: np.ndarray  # the targets in the recent rows

    @classmethod
    def of(
        cls,
        surface: Surface,
        record: Record,
        columns: Columns,
        question: Question,
        errors: Sequence[Sequence[PastErrors]],
        rmse: np.ndarray,
    ) -> "Variability":
        decisions, given = (question.places(names, columns) for names in (question.decisions, question.conditions))
        others = [column for column, name in enumerate(columns.sources) if name not in question.steady]
        varying = others if record.is_log else uncontrolled(record.raw, others, decisions)
        rows = recent_rows(question.eligible, record.is_log)
        reached = [surface.felt(record.raw, target) for target in range(len(errors))]
        recent, felt = record.raw[rows], [each[rows] for each in reached]
        for column in drifting(recent, varying) if record.is_log and varying else ():
            for each in (recent, *felt):
                each[:, column] = np.resize(recent[-max(len(rows) // _PRESENT_PART, 1) :, column], len(rows))
        if question.answers_within:
            lags = np.random.default_rng(0).integers(*question.answers_within, len(rows), endpoint=True)
            present = [column for column in given if not columns.text_sources[column]]
            for column, now in zip(present, question.raw_row(columns)[present], strict=True):
                for each, whole in zip((recent, *felt), (record.raw, *reached), strict=True):
                    each[:, column] = as_it_may_be(now, record.raw[:, column], whole[:, column], rows, lags)
            varying, given = varying + present, [column for column in given if column not in present]
        free = FreeConditions.of(recent, varying, given, columns.text_sources)
        settings = np.tile(question.raw_row(columns), (len(record.raw), 1))
        settings[:, decisions + given] = record.raw[:, decisions + given]
        variation = Variation.of(surface, free, settings, decisions + given, columns.text_sources, felt)
        scatters = [[each.scatter(variation, size) for each in own] for own, size in zip(errors, rmse, strict=True)]
        return cls(free, variation, scatters, recent, felt, errors, record.y[rows])

    def offsets(self, features: np.ndarray, steady: Steady, target: int) -> np.ndarray:
        """(2, rows): from the target's value under the usual conditions to the ends of its readings' 90% interval."""
        doubt = steady.doubt[:, target]
        known = self.variation.draws(features, target) + doubt[:, None] * NORMAL
        ends = np.array([np.sort(known + each, axis=1)[:, _ENDS] for each in self.noise(features, steady, target)])
        low, high = ends[..., 0].min(axis=0), ends[..., 1].max(axis=0)
        # An error in the mean is the same for every reading, so it must not just average out among them.
        tolerance = np.minimum(doubt, TOLERANCE * (high - low))
        return np.array([low - tolerance, high + tolerance])

    def noise(self, features: np.ndarray, steady: Steady, target: int) -> list[np.ndarray]:
        """(rows, draws) for each period. Without past errors, it is as wide as the soft sensor's own interval."""
        where = np.column_stack([features, np.nan_to_num(steady.mean[:, target])])
        own = [scatter(where) for scatter in self.scatters[target]]
        return own or [steady.half_width[:, [target]] * NORMAL / np.sort(NORMAL)[_ENDS[1]]]
