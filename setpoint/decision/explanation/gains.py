"""gains.csv: each numeric decision's steady-state process gain on each target, where the data support it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from setpoint.common.arrays import evenly
from setpoint.common.wording import assignments
from setpoint.decision.feasibility.refusals import NOT_COVERED
from setpoint.decision.feasibility.region import find_region
from setpoint.decision.problem.identifiability import confounding
from setpoint.decision.problem.problem import Problem
from setpoint.decision.problem.spec import Scenario
from setpoint.decision.problem.variables import Variable

_COLUMNS = ["scenario", "decision", "target", "from", "to", "gain", "over_range", "agreement", "declared"]
_COLUMNS += ["overall_effect", "model_error", "verdict"]
MOST_SCENARIOS = 12
_STARTS, _PROBES, _POINTS = 60, 201, 21
_AGREED, _NOTABLE = 0.9, 0.5  # a clear gain has this share of the members, and exceeds this share of the RMSE
_LABELS = {"consequence": "hidden", "closed_loop": "closed loop", "gain_contradicted": "contradicted"}


def gains(problem: Problem) -> pd.DataFrame:
    """In the steady state, as one decision crosses the range that the data support in each scenario."""
    spec, predictor, table = problem.spec, problem.predictor, []
    scenarios = [spec.scenarios[place] for place in evenly(len(spec.scenarios), MOST_SCENARIOS)]
    points = [_operating_point(problem, scenario) for scenario in scenarios]
    for variable in (variable for variable in spec.variables if not variable.categorical):
        found = reversed(list(confounding(spec, predictor, variable)))  # the first for a target wins
        confounded = {each.target: _LABELS[each.code] for each in found}
        if any(held.variable is variable for held in problem.held):
            confounded = dict.fromkeys(predictor.targets, "held") | confounded
        for scenario, point in zip(scenarios, points, strict=True):
            for effect in _effects(problem, variable, _sweep(problem, variable, point)):
                label = confounded.get(str(effect["target"]), effect["verdict"])
                table.append(effect | {"scenario": assignments(scenario.given.items()), "verdict": label})
    return pd.DataFrame(table, columns=_COLUMNS if scenarios[0].given else _COLUMNS[1:])


def _effects(problem: Problem, variable: Variable, raw: np.ndarray) -> Iterator[dict[str, object]]:
    """One for each target."""
    predictor, values = problem.predictor, raw[:, variable.column]
    declared = {gain.target: gain for gain in predictor.gains if gain.column == variable.column}
    if covered := len(np.unique(values)) > 1:
        curves = predictor.estimate(raw).expected
        change = curves[-1] - curves[0]
        first, last = predictor.blend.each(predictor.columns.to_inputs(raw[[0, -1]])).swapaxes(0, 1)
        agreement = np.sum(predictor.blend.weights * (np.sign(last - first) == np.sign(change)), axis=0)
    for place, target in enumerate(predictor.targets):
        gain, error = declared.get(place), predictor.rmse[place]
        effect: dict[str, object] = {"decision": variable.name, "target": target}
        effect["declared"] = gain.declared if gain else ""
        if gain and gain.verdict == "agrees":  # the figures that the closed-loop check compares
            effect |= {"overall_effect": gain.sign * gain.effect, "model_error": error}
        if not covered:
            yield effect | {"verdict": NOT_COVERED}
            continue
        if gain:
            label = "as declared" if gain.verdict == "agrees" and agreement[place] > 0.5 else "assumed"
        elif np.ptp(curves[:, place]) > 1.1 * abs(change[place]) + 2 * _NOTABLE * error:
            label = "turns"
        else:
            label = "clear" if agreement[place] >= _AGREED and abs(change[place]) > _NOTABLE * error else "unclear"
        sizes = {"gain": change[place] / np.ptp(values), "over_range": change[place], "agreement": agreement[place]}
        yield effect | sizes | {"from": values[0], "to": values[-1], "verdict": label}


def _operating_point(problem: Problem, scenario: Scenario) -> np.ndarray:
    """The most central of the real settings that the data support in this scenario, or else its typical row."""
    region, support = find_region(problem, scenario), problem.support
    if np.greater(*region.repair_operator.bounds).any():
        return scenario.row
    raw = problem.spec.rows(region.repair(region.seeds(_STARTS)), region.scenario)
    if not len(raw := raw[support.excess(raw)[0] == 0]):
        return scenario.row
    points = support.encoder(raw[:, support.columns])
    return raw[np.abs(points - np.median(points, axis=0)).sum(axis=1).argmin()]


def _sweep(problem: Problem, variable: Variable, row: np.ndarray) -> np.ndarray:
    """The rows along the decision that the data support; there may be none."""
    values = variable.options
    if values is None:
        seen = problem.predictor.sample.raw[:, variable.column]
        ends = np.clip([variable.low, variable.high], np.fmin.reduce(seen), np.fmax.reduce(seen))
        values = np.linspace(ends[0], ends[1], _PROBES)
    raw = np.tile(row, (len(values), 1))
    raw[:, variable.column] = values
    supported = np.flatnonzero(problem.support.excess(raw)[0] == 0)
    return raw[supported[np.linspace(0, len(supported) - 1, min(len(supported), _POINTS)).round().astype(int)]]
