"""Taking the conditions' part out of the readings. It is fixed beforehand, and so cannot suit the result."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from setpoint.decision.problem.problem import Problem
from setpoint.effects.paths import Path
from setpoint.effects.surfaces import moves_of
from setpoint.trials.plan import ConditionEffect

_POINTS = np.linspace(0, 1, 9)
_LEAST_APART = 0.05  # beside the largest singular value: conditions that go together more closely share a factor
_NOTABLE = 0.1  # of the unexplained part's standard deviation


def condition_effects(problem: Problem, row: np.ndarray, conditions: list[str]) -> Iterator[ConditionEffect]:
    """Each condition across its range, with the others as in this raw row."""
    plant, stride, moves = problem.plant, problem.plant.record.stride, moves_of(problem.plant.surface)
    for name in conditions:
        column = plant.columns.sources.index(name)
        seen = plant.record.raw[np.isfinite(plant.record.raw[:, column]), column]
        values = np.unique(seen if name in plant.columns.levels or not len(seen) else np.quantile(seen, _POINTS))
        rows = np.tile(row, (len(values), 1))
        rows[:, column] = values
        for target, own in enumerate(plant.effects):
            places = np.flatnonzero(moves.scaling.reads[own.inputs, column])
            if plant.targets[target] not in problem.spec.targets_used() or not len(places) or len(values) < 2:
                continue
            curve, path = moves.mean(rows, target), own.response.terms.main[places[0]]
            if np.ptp(curve) > _NOTABLE * np.nanstd(own.residual):
                yield ConditionEffect(
                    condition=name,
                    target=plant.targets[target],
                    values=plant.columns.named(rows)[name].tolist(),
                    changes=(curve - curve.mean()).tolist(),
                    dead_time=path.dead_time * stride,
                    time_constant=path.time_constant * stride,
                )


def part_of(effect: ConditionEffect, readings: np.ndarray) -> np.ndarray:
    """What the condition added to the target in each row. `readings` are the condition's."""
    if isinstance(effect.values[0], str):
        part = pd.Series(readings).map(dict(zip(effect.values, effect.changes, strict=True))).astype(float)
    else:
        part = pd.Series(np.interp(readings, np.array(effect.values, float), effect.changes))
    return Path(effect.dead_time, effect.time_constant)(part.ffill().bfill().fillna(0).to_numpy())


def rescaled(parts: np.ndarray, readings: np.ndarray, blocks: list[slice]) -> np.ndarray:
    """A factor for each of the parts (rows, conditions), fitted within the blocks, where the decisions stood still."""
    both = (np.column_stack([parts[block], readings[block]])[np.isfinite(readings[block])] for block in blocks)
    within = np.vstack([np.zeros(parts.shape[1] + 1), *(own - own.mean(axis=0) for own in both if len(own))])
    return np.linalg.lstsq(within[:, :-1], within[:, -1], rcond=_LEAST_APART)[0]
