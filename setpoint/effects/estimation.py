"""From a soft sensor and a question to the model for advice.

A log gets responses that are fitted to its moves. So does any other table in which the soft sensor would mislead: one
with consequences among its inputs, batches that differ in level, or a limit on a saturated reading.
"""

from dataclasses import replace

import numpy as np

from setpoint.common import thresholds
from setpoint.common.jobs import Map
from setpoint.effects import doubts
from setpoint.effects.batches import batches_of, differ_in_level
from setpoint.effects.breaks import reading_range
from setpoint.effects.consequences import causal_roles
from setpoint.effects.from_moves import from_moves
from setpoint.effects.narrowing import Narrowing, domain_of
from setpoint.effects.plant import PlantModel
from setpoint.effects.question import Question
from setpoint.effects.scaling import Scaling, without_faults
from setpoint.effects.surfaces import SensorSurface
from setpoint.effects.variability import PastErrors, Variability
from setpoint.predictor.predictor import Predictor
from setpoint.predictor.record import Record


def as_the_sensor_has_it(predictor: Predictor, record: Record, question: Question) -> PlantModel:
    return PlantModel(
        predictor.columns,
        predictor.targets,
        predictor.sample,
        predictor.domain,
        predictor.neighbour_distance,
        record,
        SensorSurface(predictor),
        predictor.limits,
        predictor.rmse,
        predictor.no_skill,
        question.signs,
        unknown=tuple(doubts.unknown_from_declared_gains(predictor, question)),
    )


def model_for_advice(predictor: Predictor, record: Record, question: Question, run: Map) -> PlantModel:
    plant, names = as_the_sensor_has_it(predictor, record, question), predictor.columns.sources
    if record.is_log:
        plant = replace(plant, record=replace(record, raw=without_faults(record.raw, predictor.columns.text_sources)))
    roles = causal_roles(plant.record, predictor.columns, predictor.targets, question)
    consequences = {names[column]: names[decision] for column, decision in roles.follows.items()}
    is_enough = np.isfinite(record.y).sum(axis=0).max() >= thresholds.EFFECTS_MIN_READINGS
    if is_enough and (record.is_log or consequences or _misleads(plant, question)):
        sensor = SensorSurface(predictor) if record.is_log and not consequences else None
        plant = from_moves(_narrowed(plant, consequences, question), sensor, question, run)
        findings = (*doubts.consequence_findings(roles, names, question), *doubts.held_out_findings(plant, question))
        findings += tuple(doubts.stale_findings(plant, question))
        plant = replace(plant, findings=findings, unknown=tuple(doubts.unknown_from_moves(plant, question)))
    else:
        # A limit needs the one tail that it cuts. For the rest, the soft sensor's interval knows the point better.
        past = {name: PastErrors.of_sensor(plant.sample, target) for target, name in enumerate(plant.targets)}
        errors = [[own] * (name in question.limited and own.show_a_shape) for name, own in past.items()]
        variability = Variability.of(
            plant.surface, replace(record, is_log=False), plant.columns, question, errors, plant.rmse
        )
        plant = replace(plant, variability=variability)
        roles.undecided |= {decision: column for column, decision in roles.follows.items()}
    return replace(plant, unknown=(*doubts.unknown_from_roles(roles, names, question), *plant.unknown))


def _misleads(plant: PlantModel, question: Question) -> bool:
    batches, raw = batches_of(plant.record, question.asked_about(plant.columns)), plant.record.raw
    for name in question.targets:
        y = plant.record.y[:, plant.targets.index(name)]
        ends = reading_range(y)
        is_physical = np.isinf(ends) | (ends == 0) | (ends == plant.columns.limits(name))
        if (question.limited.get(name, False) & ~is_physical).any():
            return True
        if batches.any() and differ_in_level(batches, Scaling.fit(raw, plant.columns)(raw), y):
            return True
    return False


def _narrowed(plant: PlantModel, consequences: dict[str, str], question: Question) -> PlantModel:
    needed = {*question.named, *question.decisions}
    narrowing = Narrowing.of(plant.columns, plant.targets, set(consequences), needed)
    columns, targets, sample = narrowing.columns, narrowing.targets, narrowing.sample(plant.sample, plant.record.share)
    domain, distance = domain_of(sample.raw, columns) if consequences else (plant.domain, plant.neighbour_distance)
    limits = columns.limits_of(targets)  # a pile of readings elsewhere than at 0 may be an analyser's end
    limits[:, : len(plant.targets)][plant.limits == 0] = 0
    record = narrowing.record(plant.record)
    if not record.is_log:
        order = np.argsort(record.groups, kind="stable")
        record = replace(record, raw=record.raw[order], y=record.y[order], groups=record.groups[order])
    return replace(
        plant,
        columns=columns,
        targets=targets,
        sample=sample,
        domain=domain,
        neighbour_distance=distance,
        record=record,
        limits=limits,
        consequences=consequences,
    )
