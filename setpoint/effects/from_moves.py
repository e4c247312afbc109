"""The model for advice, from responses that are fitted to the moves in the record."""

from dataclasses import replace

import numpy as np

from setpoint.common import thresholds
from setpoint.common.arrays import with_ones
from setpoint.common.jobs import Map
from setpoint.effects.batches import batches_of
from setpoint.effects.disturbance import Level, default_horizon, levels_ahead
from setpoint.effects.holding import held_range
from setpoint.effects.meter_noise import steps_beneath
from setpoint.effects.plant import PlantModel
from setpoint.effects.question import Question
from setpoint.effects.scaling import Scaling, with_ratios, without_properties
from setpoint.effects.surfaces import MixedSurface, MoveSurface, SensorSurface, Surface
from setpoint.effects.target_effects import DecisionEffect, EffectsJob, TargetEffects, estimate_effects
from setpoint.effects.variability import PastErrors, Variability
from setpoint.predictor.record import Record

_USUAL = (0.05, 0.95)
_LIVE_MEMORY = 32  # readings, at most: a plant that has never drifted may begin to, and the backtest would be late
_NO_SKILL = "no input's moves show in it, beyond what chance would give"


def from_moves(plant: PlantModel, sensor: SensorSurface | None, question: Question, run: Map) -> PlantModel:
    """`sensor` may give the steady state of the targets on which it proves sound."""
    record, columns, targets = plant.record, plant.columns, range(len(plant.targets))
    decisions = question.places(question.decisions, columns)
    numeric = [column for column in decisions if not columns.text_sources[column]]
    inputs = with_ratios(record.raw, without_properties(record.raw, columns, question.asked_about(columns)), numeric)
    scaling = Scaling.fit(record.raw, inputs)
    batches = batches_of(record, question.asked_about(columns))
    ends = {column: _usual_move(plant, question, column) for column in decisions}
    effects = run(estimate_effects, _job(plant, question, scaling, batches, ends), targets, "Estimating effects")

    horizon, held, levels = 0, {}, [[Level.of_table(own.residual, batches)] for own in effects]
    if record.is_log:
        used = [own for name, own in zip(plant.targets, effects, strict=True) if name in question.targets] or effects
        starts = np.flatnonzero(np.diff(batches)) + 1
        jumps = max(len(np.union1d(own.jumps, starts)) for own in used)
        settling = max((each.settling_time or 0 for own in used for each in own.decisions.values()), default=0)
        horizon = question.horizon or default_horizon(len(record.raw), jumps, settling)
        levels = [levels_ahead(own.residual, own.fitted, np.union1d(own.jumps, starts), horizon) for own in effects]
        held = {c: _held(record.raw[:, c], [own.decisions[c] for own in used]) for c in numeric}
    moves = MoveSurface(scaling, effects, [each[0] for each in levels])
    rmse = np.array([each[-1].errors.std() for each in levels])
    errors = _past_errors(levels, effects, record)
    surface: Surface = moves
    sample = replace(plant.sample, errors=np.empty((0, 0)))  # the soft sensor's, which say nothing of the responses
    if sensor and (sound := _sound_targets(plant, sensor, moves, list(ends.values()), rmse, horizon)).any():
        surface, sample = MixedSurface(sensor, moves, sound), plant.sample
        errors = [[PastErrors.of_sensor(sample, target)] if sound[target] else errors[target] for target in targets]
        sample = replace(sample, errors=np.where(sound, sample.errors, np.nan))
        rmse = np.where(sound, sensor.predictor.rmse, rmse)
    return replace(
        plant,
        sample=sample,
        surface=surface,
        rmse=rmse,
        no_skill={name: _NO_SKILL for name, own in zip(plant.targets, effects, strict=True) if not own.has_skill},
        variability=Variability.of(surface, record, columns, question, errors, rmse),
        effects=effects,
        held_ranges=held,
        horizon=horizon,
    )


def carried_on(plant: PlantModel, record: Record, question: Question) -> PlantModel:
    """The same responses, with the disturbance and the conditions as a longer record shows them. Nothing is fitted."""
    assert isinstance(plant.surface, MoveSurface)
    scaling, batches = plant.surface.scaling, batches_of(record, question.asked_about(plant.columns))
    u, starts = scaling(record.raw), np.flatnonzero(np.diff(batches)) + 1
    effects = [own.run_through(u, y, scaling.reads) for own, y in zip(plant.effects, record.y.T, strict=True)]
    levels = [
        levels_ahead(own.residual, own.fitted, np.union1d(own.jumps, starts), plant.horizon, _LIVE_MEMORY)
        for own in effects
    ]
    surface = MoveSurface(scaling, effects, [each[0] for each in levels])
    rmse, errors = np.array([each[-1].errors.std() for each in levels]), _past_errors(levels, effects, record)
    variability = Variability.of(surface, record, plant.columns, question, errors, rmse)
    return replace(plant, record=record, surface=surface, rmse=rmse, variability=variability, effects=effects)


def _past_errors(levels: list[list[Level]], effects: list[TargetEffects], record: Record) -> list[list[PastErrors]]:
    return [
        [PastErrors.of_level(level, own[0], record.raw, each) for level in own]
        for own, each in zip(levels, effects, strict=True)
    ]


def _held(values: np.ndarray, effects: list[DecisionEffect]) -> tuple[float, float]:
    values = steps_beneath(values[np.isfinite(values)]) if any(each.is_metered for each in effects) else values
    return held_range(values, max(each.lag for each in effects))


def _usual_move(plant: PlantModel, question: Question, column: int) -> np.ndarray:
    """Two raw rows, with the decision at either end of its usual range under the conditions that the study sets."""
    raw, rows = plant.record.raw, np.tile(question.raw_row(plant.columns), (2, 1))
    given = [
        each for each in question.places(question.conditions, plant.columns) if not plant.columns.text_sources[each]
    ]
    if len(raw := raw[np.isfinite(raw[:, [column, *given]]).all(axis=1)]):
        slopes = np.linalg.lstsq(with_ones(away := raw[:, given] - rows[0, given]), raw[:, column])[0][:-1]
        ends = np.quantile(raw[:, column] - away @ slopes, _USUAL)
        is_rare = np.ptp(np.quantile(raw[:, column], _USUAL)) == 0
        is_category = plant.columns.text_sources[column]
        rows[:, column] = (raw[:, column].min(), raw[:, column].max()) if is_rare or is_category else ends
    return rows


def _job(
    plant: PlantModel, question: Question, scaling: Scaling, batches: np.ndarray, ends: dict[int, np.ndarray]
) -> EffectsJob:
    record, columns = plant.record, plant.columns
    decided = scaling.reads[:, question.places(question.decisions, columns)].sum(axis=1) > 0
    required = scaling.reads[:, question.asked_about(columns)].sum(axis=1) > 0
    signs = {
        (columns.sources.index(name), plant.targets.index(target)): sign
        for (name, target), sign in question.signs.items()
        if name in columns.sources
    }
    moves = {column: scaling(rows) for column, rows in ends.items()}
    u = scaling(record.raw)
    return EffectsJob(u, record.y, batches, record.is_log, moves, scaling.reads, decided, required, signs)


def _sound_targets(
    plant: PlantModel, sensor: SensorSurface, moves: MoveSurface, ends: list[np.ndarray], rmse: np.ndarray, horizon: int
) -> np.ndarray:
    """On a clean log, the soft sensor is the more flexible model. It must be as accurate, and agree with the moves."""
    predictor = sensor.predictor
    if predictor.lattices or not predictor.sample.errors.size:
        return np.zeros(len(rmse), bool)
    sound = predictor.rmse <= rmse * (
        1 + thresholds.SENSOR_MAX_MISS + thresholds.SENSOR_SLACK / len(predictor.sample.y)
    )
    for rows in ends:
        own, by_moves = (np.diff(each.steady(rows, None).mean, axis=0)[0] for each in (sensor, moves))
        allowed = 2 * moves.error_of_change(rows) + thresholds.SENSOR_MAX_MISS * np.abs(by_moves)
        sound &= np.abs(own - by_moves) <= allowed
    pairs = zip(predictor.sample.errors.T, moves.effects, plant.limits.T, strict=True)
    return sound & [_is_clean(errors, own, limits, horizon) for errors, own, limits in pairs]


def _is_clean(errors: np.ndarray, effects: TargetEffects, limits: np.ndarray, horizon: int) -> bool:
    """No reading is a mere bound, and the soft sensor's errors out of fold are white and do not drift."""
    if (np.isfinite(effects.reading_range) & (effects.reading_range != limits)).any():
        return False
    known = errors[np.isfinite(errors)]
    if len(known) < thresholds.EFFECTS_MIN_READINGS:
        return False
    is_white = known[1:] @ known[:-1] < thresholds.SENSOR_MAX_AUTOCORRELATION * known @ known
    return bool(is_white and not Level.of_log(errors, np.zeros(len(errors)), np.empty(0, int), horizon).drifts)
