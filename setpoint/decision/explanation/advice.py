"""Rank each scenario's Pareto front, explain its best point, and lay the outcome out as tables."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from setpoint.common.arrays import evenly
from setpoint.common.errors import Finding
from setpoint.common.names import unused_name
from setpoint.common.wording import assignments, count, number
from setpoint.decision.explanation.choices import Choices
from setpoint.decision.explanation.gains import gains
from setpoint.decision.explanation.nearby_rows import RowFinder
from setpoint.decision.explanation.recommendation import UNTESTED, Recommendation, Setpoint, explain, explain_refusal
from setpoint.decision.explanation.step_responses import StepResponse, step_responses
from setpoint.decision.problem.problem import Problem
from setpoint.decision.problem.spec import OptimizationSpec
from setpoint.decision.ranking.fronts import Solution
from setpoint.decision.ranking.ranked import Ranked
from setpoint.study.optimize import Value

MOST_WITH_STABILITY = 40  # scenarios
_MOST_NAMED = 5  # scenarios in one warning


@dataclass(frozen=True)
class RankedFront:
    """One scenario's Pareto front."""

    champion: Recommendation
    points: pd.DataFrame  # its rows of pareto.csv, best first
    thresholds: pd.DataFrame  # Net Flow's weight and thresholds, one row for each objective
    choices: Choices


@dataclass(frozen=True)
class Advice:
    """The ranked operating points, or why there are none."""

    spec: OptimizationSpec
    setpoints: list[Setpoint]  # for every scenario
    fronts: list[RankedFront]  # for the scenarios that have a champion
    gains: pd.DataFrame
    findings: tuple[Finding, ...]
    refusal: str = ""
    from_moves: bool = False  # it rests on the effects of moves, and not on the soft sensor
    step_responses: Sequence[StepResponse] = ()
    log_end: float = 0.0  # the last stamp that it knows of, in seconds since 1970; 0 without stamps

    @property
    def explained(self) -> list[Recommendation]:
        return [front.champion for front in self.fronts]

    @property
    def held(self) -> list[dict[str, Value]]:
        return [champion.held for champion in self.explained]

    @property
    def pareto(self) -> pd.DataFrame:
        return _stacked([front.points for front in self.fronts])

    @property
    def champions(self) -> pd.DataFrame:
        return _stacked([front.points[:1] for front in self.fronts])

    @property
    def thresholds(self) -> pd.DataFrame:
        return _stacked([front.thresholds for front in self.fronts])


def rank_fronts(problem: Problem, solutions: list[Solution]) -> Advice:
    finder, setpoints, fronts, refusals = RowFinder(problem), list[Setpoint](), [], []
    solved = [place for place, solution in enumerate(solutions) if not solution.refusal]
    with_stability = {solved[place] for place in evenly(len(solved), MOST_WITH_STABILITY)}
    for place, solution in enumerate(solutions):
        given = solution.scenario.given
        if solution.refusal:
            setpoints.append(explain_refusal(finder, solution))
            refusals.append(f"At {assignments(given.items())}: {solution.refusal}" if given else solution.refusal)
        else:
            ranked = Ranked.of(problem, solution.raw)
            choices = Choices.of(problem, solution.scenario, ranked)
            first = {name: values[0] for name, values in choices.settings.items()}
            setpoints.append(champion := explain(finder, solution, ranked, first, place in with_stability))
            fronts.append(_front(ranked, champion, choices))
    advice = Advice(problem.spec, setpoints, fronts, gains(problem), problem.findings)
    advice = replace(advice, step_responses=step_responses(problem), log_end=problem.plant.record.end)
    if not fronts:
        alike = len({solution.refusal for solution in solutions}) == 1
        return replace(advice, refusal=solutions[0].refusal if alike else " ".join(refusals))
    findings = list(problem.findings)
    findings += [Finding("scenario_refused", refusal) for refusal in refusals]
    if not (problem.plant.effects or problem.plant.record.is_log):  # else they differ in level, or had not settled
        findings += _unlike_nearest_rows([front.champion for front in fronts])
    if finder.tested.any():
        findings += _untested([each for each in setpoints if each.scenario and each.status == UNTESTED])
    return replace(advice, findings=tuple(findings), from_moves=not problem.plant.uses_sensor)


def _front(ranked: Ranked, champion: Recommendation, choices: Choices) -> RankedFront:
    values, given = ranked.adjusted.values(), champion.scenario
    points = {"rank": np.arange(len(ranked.scores)) + 1, "score": ranked.scores}
    points |= {name: values[name] for name in [*given, *champion.decisions, *champion.targets, *champion.objectives]}
    thresholds = {"objective": list(champion.objectives), "weight": ranked.weights}
    thresholds |= zip(("indifference", "preference", "veto"), ranked.thresholds, strict=True)
    return RankedFront(champion, pd.DataFrame(points), pd.DataFrame(given | _renamed(thresholds, given)), choices)


def _unlike_nearest_rows(champions: list[Recommendation]) -> list[Finding]:
    cases = [text for champion in champions for text in _disagreements(champion)]
    more = f" The same holds in {count(len(cases) - _MOST_NAMED, 'more case')}." if len(cases) > _MOST_NAMED else ""
    message = f"{' '.join(cases[:_MOST_NAMED])}{more} See nearest.csv, and try the point before you rely on it."
    return [Finding("unlike_nearest_rows", message)] if cases else []


def _disagreements(champion: Recommendation) -> Iterator[str]:
    """Targets that all the nearest rows miss on one side, by more than half the interval's width."""
    for name, expectation in champion.targets.items():
        measured = pd.Series([real.targets.get(name) for real in champion.nearest], dtype=float)
        miss = max(expectation.expected - measured.max(), measured.min() - expectation.expected)
        if miss > (expectation.high - expectation.low) / 2:
            at = f"At {assignments(champion.scenario.items())}, the" if champion.scenario else "The"
            seen = f"{number(measured.min())} to {number(measured.max())}"
            yield f"{at} nearest real rows had '{name}' at {seen}, not the expected {number(expectation.expected)}."


def _untested(setpoints: list[Setpoint]) -> list[Finding]:
    named = "; ".join(assignments(each.scenario.items()) for each in setpoints[:_MOST_NAMED])
    more = f" and {len(setpoints) - _MOST_NAMED} more scenarios" if len(setpoints) > _MOST_NAMED else ""
    message = f"No test row lies near the champion at {named}{more}, so the test error does not speak for it."
    return [Finding("scenario_untested", message)] if setpoints else []


def setpoints_table(spec: OptimizationSpec, setpoints: list[Setpoint]) -> pd.DataFrame:
    """One row for every scenario, with the same columns whether or not any has a champion."""
    decisions, rows = [variable.name for variable in spec.variables], []
    taken = {*setpoints[0].scenario, *decisions, *spec.targets, *spec.objectives}
    for each in setpoints:
        row: dict[str, object] = {**each.scenario, unused_name("status", taken): each.status}
        row |= {name: each.decisions.get(name, np.nan) for name in decisions}
        for target in spec.targets:
            names = (target, unused_name(f"{target}_low", taken), unused_name(f"{target}_high", taken))
            row |= zip(names, vars(each.targets[target]).values() if each.targets else [np.nan] * 3, strict=True)
        row |= {name: each.objectives.get(name, np.nan) for name in spec.objectives if name not in row}
        added: dict[str, object] = {"rows_near": each.support.rows, "test_rows_near": each.support.test_rows}
        added |= {f"{target}_error_near": error for target, error in each.support.errors.items()}
        rows.append(row | _renamed(added | {"note": each.note}, taken))
    return pd.DataFrame(rows)


def nearest_table(champions: list[Recommendation]) -> pd.DataFrame:
    rows = []
    for champion in champions:
        # A real row has values of its own in the scenario's columns.
        added: dict[str, object] = {"scenario": assignments(champion.scenario.items())} if champion.scenario else {}
        for real in champion.nearest:
            values = real.inputs | real.targets
            rows.append(
                _renamed(added | {"file": real.file, "row": real.row, "distance": real.distance}, values) | values
            )
    return pd.DataFrame(rows)


def alternatives_table(champions: list[Recommendation]) -> pd.DataFrame:
    rows = []
    for champion in champions:
        for other in champion.alternatives:
            values = champion.scenario | other.decisions | other.objectives
            added = {f"{name}_gain": gain for name, gain in other.improvements.items()} | {"note": other.text}
            rows.append({"rank": other.rank} | values | _renamed(added, values))
    return pd.DataFrame(rows)


def _renamed(added: dict, taken: Container[str]) -> dict[str, object]:
    return {unused_name(name, taken): value for name, value in added.items()}


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
