"""The few well-ranked points that are really other ways to operate."""

from dataclasses import dataclass

import numpy as np

from setpoint.common.wording import number
from setpoint.decision.problem.problem import Problem
from setpoint.decision.ranking.ranked import Ranked
from setpoint.study.optimize import Value

MOST_ALTERNATIVES = 3
_DIFFERENT = 0.25  # of a decision's range


@dataclass(frozen=True)
class Alternative:
    rank: int
    decisions: dict[str, Value]
    objectives: dict[str, float]
    gains: dict[str, float]  # over the champion; negative where it gives something up
    text: str


def alternatives(problem: Problem, ranked: Ranked) -> list[Alternative]:
    """Best first. Each differs clearly in some decision from the champion and from those before it."""
    spec, chosen = problem.spec, [0]
    settings = ranked.adjusted.raw[:, [variable.column for variable in spec.variables]]
    clearly = np.where([variable.categorical for variable in spec.variables], 0, _DIFFERENT * spans(problem))
    different = np.ones(len(settings), bool)
    for _ in range(MOST_ALTERNATIVES):
        different &= (np.abs(settings - settings[chosen[-1]]) > clearly).any(axis=1)
        if not different.any():
            break
        chosen.append(int(different.argmax()))
    values, found = ranked.adjusted.values(), []
    for place, row in zip(chosen[1:], ranked.gains()[chosen[1:]], strict=True):
        gains = dict(zip(spec.objectives, row.tolist(), strict=True))
        decisions = {variable.name: values[variable.name][place] for variable in spec.variables}
        objectives = {name: values[name][place] for name in spec.objectives}
        found.append(Alternative(place + 1, decisions, objectives, gains, _trade(gains, ranked.thresholds[0])))
    return found


def spans(problem: Problem) -> np.ndarray:
    low, high = ends(problem)
    return np.maximum(high - low, 0)


def ends(problem: Problem) -> np.ndarray:
    """(2, decisions): their bounds, within the data's range unless the whole box is trusted."""
    variables = problem.spec.variables
    low, high = np.array([(variable.low, variable.high) for variable in variables], float).T
    if problem.spec.section.trust == "data":
        seen = problem.predictor.sample.raw[:, [variable.column for variable in variables]]
        low, high = np.fmax(low, np.fmin.reduce(seen)), np.fmin(high, np.fmax.reduce(seen))
    return np.array([low, high])


def _trade(gains: dict[str, float], indifference: np.ndarray) -> str:
    felt = {name: gain for (name, gain), tie in zip(gains.items(), indifference, strict=True) if abs(gain) > tie}
    won, lost = (
        ", ".join(f"{number(abs(gain))} in {name}" for name, gain in felt.items() if gain * sign > 0)
        for sign in (1, -1)
    )
    if not felt:
        return "Practically the same results, by other settings."
    return f"Gains {won or 'nothing that matters'}; gives up {lost or 'nothing that matters'}."
