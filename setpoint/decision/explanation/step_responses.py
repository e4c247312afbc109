"""How each target answers a step in each decision, row by row."""

from dataclasses import dataclass

import numpy as np

from setpoint.common.arrays import evenly
from setpoint.common.thresholds import ONE_SIDED_95
from setpoint.decision.explanation.gains import operating_point, sweep
from setpoint.decision.problem.problem import Problem
from setpoint.effects.surfaces import moves_of

_MOST_POINTS, _FEWEST_ROWS = 120, 10


@dataclass(frozen=True)
class StepResponse:
    decision: str
    target: str
    step: tuple[float, float]  # the decision before and after
    rows: np.ndarray  # of the table, since the step
    change: np.ndarray
    half_width: np.ndarray  # of the 90% interval
    dead_time: int  # in rows of the table
    settling_time: int
    seconds_a_row: float  # 0 without stamps


def step_responses(problem: Problem) -> list[StepResponse]:
    """Of the gains that a log shows beyond doubt, for the step that gains.csv gives in the first scenario it can."""
    plant, record, responses = problem.plant, problem.plant.record, list[StepResponse]()
    if not (record.is_log and plant.effects):
        return responses
    scaling = moves_of(plant.surface).scaling
    doubted = {(each.decision, each.target) for each in plant.unknown}
    for variable in (variable for variable in problem.spec.variables if not variable.categorical):
        sweeps = (sweep(problem, variable, operating_point(problem, each)) for each in problem.spec.scenarios[:3])
        ends = next((raw[[0, -1]] for raw in sweeps if len(np.unique(raw[:, variable.column])) > 1), None)
        for target, own in zip(plant.targets, plant.effects, strict=True):
            effect = own.decisions[variable.column]
            if ends is None or effect.dead_time is None or effect.settling_time is None:
                continue
            if (variable.name, target) in doubted:
                continue
            change, error = own.response.course(scaling(ends)[own.inputs], max(2 * effect.settling_time, _FEWEST_ROWS))
            shown = evenly(len(change), _MOST_POINTS)
            responses.append(
                StepResponse(
                    variable.name,
                    target,
                    (ends[0, variable.column], ends[1, variable.column]),
                    shown * record.stride,
                    own.spread * change[shown],
                    own.spread * ONE_SIDED_95 * error[shown],
                    effect.dead_time * record.stride,
                    effect.settling_time * record.stride,
                    record.step / record.stride,
                )
            )
    return responses
