"""gains.csv: each numeric decision's steady-state process gain on each target, where the data support it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from setpoint.common.arrays import evenly
from setpoint.common.thresholds import ONE_SIDED_95
from setpoint.common.wording import assignments
from setpoint.decision.feasibility.refusals import NOT_COVERED
from setpoint.decision.feasibility.region import find_region
from setpoint.decision.problem.problem import Problem
from setpoint.decision.problem.spec import Scenario
from setpoint.decision.problem.variables import Variable
from setpoint.effects.doubts import time_span
from setpoint.effects.properties import with_properties

_COLUMNS = ["scenario", "decision", "target", "from", "to", "gain", "over_range", "agreement", "declared", "verdict"]
_COLUMNS += ["gain_low", "gain_high", "dead_time", "settling_time", "settles_in"]
MOST_SCENARIOS = 12
_STARTS, _PROBES, _POINTS = 60, 201, 21
_NOTABLE = 0.5  # of the RMSE: a smaller peak or dip is no turn


def gains(problem: Problem) -> pd.DataFrame:
    """In the steady state, as one decision crosses the range that the data support in each scenario."""
    spec, plant, table = problem.spec, problem.plant, []
    scenarios = [spec.scenarios[place] for place in evenly(len(spec.scenarios), MOST_SCENARIOS)]
    points = [operating_point(problem, scenario) for scenario in scenarios]
    for variable in (variable for variable in spec.variables if not variable.categorical):
        is_held = any(held.variable is variable for held in problem.held)
        doubts = dict.fromkeys(plant.targets if is_held else (), "held")
        doubts |= {each.target: each.verdict for each in reversed(plant.unknown) if each.decision == variable.name}
        for scenario, point in zip(scenarios, points, strict=True):
            for effect in _effects(problem, variable, sweep(problem, variable, point)):
                label = doubts.get(str(effect["target"]), effect["verdict"])
                table.append(effect | {"scenario": assignments(scenario.given.items()), "verdict": label})
    return pd.DataFrame(table, columns=_COLUMNS if scenarios[0].given else _COLUMNS[1:])


def _effects(problem: Problem, variable: Variable, raw: np.ndarray) -> Iterator[dict[str, object]]:
    """One for each target."""
    plant, values = problem.plant, raw[:, variable.column]
    if covered := len(np.unique(values)) > 1:
        curves = plant.surface.steady(raw, None).mean
        change, span = curves[-1] - curves[0], np.ptp(values)
        errors = ONE_SIDED_95 * plant.surface.error_of_change(raw[[0, -1]])
        members, weights = plant.surface.members(raw[[0, -1]])
        agreement = np.sum(weights * (np.sign(members[:, 1] - members[:, 0]) == np.sign(change)), axis=0)
    for place, target in enumerate(plant.targets):
        sign = plant.signs.get((variable.name, target), 0)
        effect = {"decision": variable.name, "target": target, "declared": ["", "positive", "negative"][sign]}
        if not covered:
            yield {**effect, "verdict": NOT_COVERED}
            continue
        moved, error = change[place], errors[place]
        if sign:
            label = "as declared" if abs(moved) > error else "assumed"
        elif np.ptp(curves[:, place]) > 1.1 * abs(moved) + 2 * _NOTABLE * plant.rmse[place]:
            label = "turns"
        else:
            label = "clear" if abs(moved) > error else "unclear"
        sizes = {"gain": moved / span, "gain_low": (moved - error) / span, "gain_high": (moved + error) / span}
        sizes |= {"from": values[0], "to": values[-1], "over_range": moved, "agreement": agreement[place]}
        yield {**effect, **sizes, **_times(problem, variable, place), "verdict": label}


def _times(problem: Problem, variable: Variable, target: int) -> dict[str, object]:
    """In rows of the table, and in words."""
    effects, record = problem.plant.effects, problem.plant.record
    own = effects[target].decisions[variable.column] if effects else None
    if own is None or own.dead_time is None or own.settling_time is None:
        return {}
    rows = {"dead_time": own.dead_time * record.stride, "settling_time": own.settling_time * record.stride}
    return {**rows, "settles_in": time_span(own.settling_time, record) if record.step else None}


def operating_point(problem: Problem, scenario: Scenario) -> np.ndarray:
    """The most central of the real settings that the data support in this scenario, or else its typical row."""
    region, support = find_region(problem, scenario), problem.support
    if np.greater(*region.repair_operator.bounds).any():
        return scenario.row
    raw = problem.spec.rows(region.repair(region.seeds(_STARTS)), region.scenario)
    if not len(raw := raw[support.excess(raw)[0] == 0]):
        return scenario.row
    points = support.encoder(raw[:, support.columns])
    return raw[np.abs(points - np.median(points, axis=0)).sum(axis=1).argmin()]


def sweep(problem: Problem, variable: Variable, row: np.ndarray) -> np.ndarray:
    """The rows along the decision that the data support; there may be none."""
    values = variable.options
    if values is None:
        ends = np.clip([variable.low, variable.high], *problem.plant.seen[:, variable.column])
        values = np.linspace(ends[0], ends[1], _PROBES)
    raw = np.tile(row, (len(values), 1))
    raw[:, variable.column] = values
    raw = with_properties(raw, problem.spec.scenarios[0].tables) if variable.options is not None else raw
    supported = np.flatnonzero(problem.support.excess(raw)[0] == 0)
    return raw[supported[np.linspace(0, len(supported) - 1, min(len(supported), _POINTS)).round().astype(int)]]
