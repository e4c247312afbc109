"""Between the `optimize` section and the effects stage: what it asks of that, and what remains of it afterwards."""

from math import ceil

import numpy as np

from setpoint.common.errors import InputError
from setpoint.common.formula import formula
from setpoint.common.names import matches
from setpoint.decision.problem.spec import OptimizationSpec
from setpoint.effects.doubts import time_span
from setpoint.effects.plant import PlantModel
from setpoint.effects.question import Question
from setpoint.predictor.predictor import Predictor
from setpoint.predictor.record import Record
from setpoint.study.optimize import Optimize
from setpoint.study.section import seconds


def question_of(spec: OptimizationSpec, predictor: Predictor, record: Record) -> Question:
    section, columns, scenario = spec.section, spec.columns, spec.scenarios[0]
    names = columns.sources
    set_by_study = {*spec.fixed, *scenario.columns, *spec.decision_columns}
    set_by_study |= {column for table in spec.tables if set_by_study & set(table.columns) for column in table.columns}
    named = {*spec.inputs_used(), *spec.inputs_used([section.where] if section.where else [])}
    eligible = np.ones(len(record.raw), bool)
    if section.where and (meets := formula(section.where)(spec.values(record.raw, record.y)) > 0).any():
        eligible &= meets
    return Question(
        decisions=tuple(variable.name for variable in spec.variables),
        conditions=tuple(found for name in (*section.fixed, *scenario.given) for found in matches(name, names)),
        row=dict(zip(names, scenario.row, strict=True)),
        steady=frozenset(names[column] for column in set_by_study),
        named=frozenset(names[column] for column in named),
        targets=tuple(spec.targets_used()),
        limited={spec.targets[place]: bounded_sides(spec, place) for place in spec.limited_targets},
        signs={(names[gain.column], predictor.targets[gain.target]): gain.sign for gain in predictor.gains},
        eligible=eligible,
        horizon=_horizon(section, record),
    )


def bounded_sides(spec: OptimizationSpec, target: int) -> np.ndarray:
    """Whether limits are broken more if the target is far lower than it was, and if it is far higher."""

    def excess(shift: float) -> float:
        values = spec.values(spec.raw, spec.y + shift * (np.arange(len(spec.targets)) == target))
        return sum(spec.excess(text, values).sum() for text in spec.limits_on_targets)

    far = 10 * np.nanstd(spec.y[:, target])
    return np.array([excess(-far), excess(far)]) > excess(0.0)


def _horizon(section: Optimize, record: Record) -> int | None:
    """In rows of the record."""
    if section.horizon is None:
        return None
    if not record.is_log:
        raise InputError("optimize.horizon needs rows in time order: set data.time or data.ordered.")
    if isinstance(section.horizon, int):
        rows = ceil(section.horizon / record.stride)
    elif record.step:
        rows = ceil(seconds(section.horizon) / record.step)
    else:
        raise InputError("optimize.horizon: a duration needs time stamps. Set data.time, or give a number of rows.")
    if rows > (most := len(record.raw) // 2):
        raise InputError(
            f"optimize.horizon: the log shows how the plant drifts over {time_span(most, record)} at most."
        )
    return rows


def without_consequences(spec: OptimizationSpec, plant: PlantModel) -> Optimize:
    """A decision that only follows another is no longer set. The bounds that the study gave it become a limit."""
    section, gone = spec.section, list(plant.consequences)
    decisions = {name: each for name, each in section.decisions.items() if not matches(name, gone)}
    bounded = {name: each.bounds for name, each in section.decisions.items() if each.bounds and name not in decisions}
    limits = [f"{low!r} <= `{name}` <= {high!r}" for name, (low, high) in bounded.items()]
    changes: dict[str, object] = {"decisions": decisions, "constraints": (*section.constraints, *limits)}
    if isinstance(section.current, dict):
        changes["current"] = {name: value for name, value in section.current.items() if not matches(name, gone)}
    return section.model_copy(update=changes)
