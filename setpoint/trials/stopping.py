"""The readings at which a shift ends the trial and goes back."""

import numpy as np

from setpoint.common.wording import exact, number
from setpoint.decision.problem.problem import Problem
from setpoint.decision.problem.risk import RiskAdjustedPrediction

IN_A_ROW = 3  # advice lets one reading in twenty pass a limit
_RARE = (0.005, 0.995)


def stop_rules(problem: Problem, planned: RiskAdjustedPrediction) -> list[str]:
    """Each limit; and for a target without one, readings beyond both what is expected and what the log has seen."""
    spec, captions, rules = problem.spec, problem.captions, []

    def beyond(name: str, is_upper: bool, mark: str) -> str:
        return f"{captions.tagged(name)} is {'above' if is_upper else 'below'} {captions.amount(name, mark)}"

    for text in spec.limits_on_targets:
        rules += [beyond(name, upper, exact(mark)) for name, upper, mark in spec.bounds_in(text)] or [f"{text} fails"]
    for name in (name for name in spec.objective_targets if name not in spec.targets_used(spec.limits_on_targets)):
        target, goal = spec.targets.index(name), spec.objectives[name].goal if name in spec.objectives else None
        low, high = np.nanquantile(problem.plant.record.y[:, target], _RARE)
        low, high = min(low, planned.estimate.low[:, target].min()), max(high, planned.estimate.high[:, target].max())
        margin = (high - low) / 10
        rules += [beyond(name, False, number(low - margin))] * (goal != "min")
        rules += [beyond(name, True, number(high + margin))] * (goal != "max")
    return rules
