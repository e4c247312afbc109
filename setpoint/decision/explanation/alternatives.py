"""The few well-ranked points that are really other ways to operate."""

from dataclasses import dataclass

import numpy as np

from setpoint.common.captions import Captions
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
    improvements: dict[str, float]  # over the recommended point; negative where it gives something up
    text: str


def alternatives(problem: Problem, ranked: Ranked) -> list[Alternative]:
    """Best first. Each differs clearly in some decision from the recommended point and from those before it."""
    spec, chosen = problem.spec, [0]
    settings = ranked.adjusted.raw[:, spec.decision_columns]
    clearly = np.where([variable.categorical for variable in spec.variables], 0, _DIFFERENT * problem.search_spans())
    different = np.ones(len(settings), bool)
    for _ in range(MOST_ALTERNATIVES):
        different &= (np.abs(settings - settings[chosen[-1]]) > clearly).any(axis=1)
        if not different.any():
            break
        chosen.append(int(different.argmax()))
    values, found = ranked.adjusted.values(), []
    for place, row in zip(chosen[1:], ranked.improvements()[chosen[1:]], strict=True):
        better = dict(zip(spec.objectives, row.tolist(), strict=True))
        decisions = {variable.name: values[variable.name][place] for variable in spec.variables}
        objectives = {name: values[name][place] for name in spec.objectives}
        text = _trade_off(better, ranked.thresholds[0], problem.captions)
        found.append(Alternative(place + 1, decisions, objectives, better, text))
    return found


def _trade_off(improvements: dict[str, float], indifference: np.ndarray, captions: Captions) -> str:
    felt = {name: by for (name, by), tie in zip(improvements.items(), indifference, strict=True) if abs(by) > tie}
    won, lost = (
        ", ".join(
            f"{captions.amount(name, abs(by))} in {captions.label(name)}" for name, by in felt.items() if by * sign > 0
        )
        for sign in (1, -1)
    )
    if not felt:
        return "Practically the same results, by other settings."
    return f"Gains {won or 'nothing that matters'}; gives up {lost or 'nothing that matters'}."
