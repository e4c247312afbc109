"""What is said of each scenario: its recommended point and the reasons to believe it, or why there is none."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from setpoint.common.wording import count, number
from setpoint.decision.explanation.active_constraints import ActiveConstraint, active_constraints
from setpoint.decision.explanation.alternatives import Alternative, alternatives
from setpoint.decision.explanation.benefit import Benefit, benefit
from setpoint.decision.explanation.nearby_rows import NearbyRows, RealRow, RowFinder
from setpoint.decision.explanation.replay import Replay, replay
from setpoint.decision.problem.spec import Scenario
from setpoint.decision.ranking.fronts import Solution
from setpoint.decision.ranking.ranked import Ranked, Stability, stability
from setpoint.study.optimize import Value

SUPPORTED, UNTESTED, EXTRAPOLATION = "supported", "untested", "extrapolation"  # refusals.py has the other statuses
_STAY = "Stay where you are: the present point meets the limits, and no move gains more than its own error."
_MUCH_WORSE = 2  # times the error on all held-out rows
# The fields that summary.json calls otherwise.
_SUMMARY_KEYS = {"benefit": "gain", "improvement": "gain", "improvements": "gains", "active_constraints": "presses_on"}


@dataclass(frozen=True)
class Expectation:
    expected: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class Setpoint:
    """A scenario's row in the operator's table."""

    scenario: dict[str, Value]
    decisions: dict[str, Value] = field(default_factory=dict)
    rounded: dict[str, Value] = field(default_factory=dict)  # short values of them, still within every limit
    targets: dict[str, Expectation] = field(default_factory=dict)
    objectives: dict[str, float] = field(default_factory=dict)
    status: str
    note: str
    support: NearbyRows


@dataclass(frozen=True, kw_only=True)
class Recommendation(Setpoint):
    held: dict[str, Value]  # the inputs that did not move
    held_decisions: list[str] = field(default_factory=list)  # among `decisions`, those that were not free to move
    stay: bool = False  # the point is the present one
    benefit: Benefit
    replay: Replay | None = None
    active_constraints: list[ActiveConstraint]
    stability: Stability | None
    alternatives: list[Alternative]
    nearest: list[RealRow]

    def as_summary(self) -> dict[str, Any]:
        return asdict(self, dict_factory=lambda items: {_SUMMARY_KEYS.get(name, name): value for name, value in items})


def explain(
    finder: RowFinder, solution: Solution, ranked: Ranked, rounded: dict[str, Value], with_stability: bool
) -> Recommendation:
    problem, scenario, adjusted = finder.problem, solution.scenario, ranked.adjusted
    spec, row, estimate, values = problem.spec, adjusted.raw[0], adjusted.estimate, adjusted.values()
    decisions = {variable.name: values[variable.name][0] for variable in spec.variables}
    nearby = finder.near_point(row)
    status, note = _status(finder, scenario, row, nearby)
    ends = zip(spec.targets, estimate.expected[0], estimate.low[0], estimate.high[0], strict=True)
    held = [name for name in spec.columns.sources if name not in decisions and name not in scenario.given]
    return Recommendation(
        scenario=scenario.given,
        decisions=decisions,
        rounded=rounded,
        targets={name: Expectation(*numbers) for name, *numbers in ends},
        objectives={name: values[name][0] for name in spec.objectives},
        status=status,
        note=f"{_STAY} {note}" if solution.stays else note,
        stay=solution.stays,
        replay=replay(problem, scenario, row),
        support=nearby,
        held={name: values[name][:1].tolist()[0] for name in held},
        held_decisions=[each.variable.name for each in problem.held],
        benefit=benefit(problem, scenario, row, np.fmax(problem.plant.rmse, list(nearby.errors.values()))),
        active_constraints=active_constraints(problem, row),
        stability=stability(problem, ranked) if with_stability else None,
        alternatives=alternatives(problem, ranked),
        nearest=finder.nearest(row),
    )


def explain_refusal(finder: RowFinder, solution: Solution) -> Setpoint:
    return Setpoint(
        scenario=solution.scenario.given,
        status=solution.kind,
        note=solution.refusal,
        support=finder.near_scenario(solution.scenario),
    )


def _status(finder: RowFinder, scenario: Scenario, row: np.ndarray, nearby: NearbyRows) -> tuple[str, str]:
    problem, near = finder.problem, f"It has {count(nearby.rows, 'real row')} nearby"
    if not problem.spec.is_cautious:
        place = "lies outside the data" if problem.support.excess(row[None])[0][0] else "happens to lie inside the data"
        return EXTRAPOLATION, f"With `trust: box`, nothing is allowed for the model's error. The point {place}. {near}."
    worse = "".join(
        f" The held-out error of {target} is {number(here)} here, against {number(overall)} overall."
        for (target, here), overall in zip(nearby.errors.items(), problem.plant.rmse, strict=True)
        if here > _MUCH_WORSE * overall
    )
    if (gap := finder.beyond_test_rows(scenario)) or not nearby.test_rows:
        return UNTESTED, f"{near}, but the model is untested here. {gap or 'None of them is a test row.'}{worse}"
    return SUPPORTED, f"{near}, with {count(nearby.test_rows, 'test row')} among them.{worse}"
