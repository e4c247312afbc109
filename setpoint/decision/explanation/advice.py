"""From each scenario's front to one ranked table and the explanations, as records and as tables."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from setpoint.common.arrays import evenly
from setpoint.common.errors import Finding
from setpoint.common.wording import assignments, count, number
from setpoint.decision.explanation.nearby_rows import Records
from setpoint.decision.explanation.recommendation import UNTESTED, Recommendation, Setpoint, explain, explain_refusal
from setpoint.decision.problem.problem import Problem
from setpoint.decision.problem.spec import OptimizationSpec
from setpoint.decision.ranking.fronts import Solution
from setpoint.decision.ranking.ranked import Ranked
from setpoint.study.optimize import Value

MOST_WITH_STABILITY = 40  # scenarios
_MOST_NAMED = 5


def spare(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name


def setpoints_table(spec: OptimizationSpec, setpoints: list[Setpoint]) -> pd.DataFrame:
    """One row for every scenario, with the same columns whether or not any has a champion."""
    decisions, rows = [variable.name for variable in spec.variables], []
    taken = {*setpoints[0].scenario, *decisions, *spec.targets, *spec.objectives}
    for each in setpoints:
        row: dict[str, object] = {**each.scenario, spare("status", taken): each.status}
        row |= {name: each.decisions.get(name, np.nan) for name in decisions}
        for target in spec.targets:
            names = (target, spare(f"{target}_low", taken), spare(f"{target}_high", taken))
            row |= zip(names, vars(each.targets[target]).values() if each.targets else [np.nan] * 3, strict=True)
        row |= {name: each.objectives.get(name, np.nan) for name in spec.objectives if name not in row}
        own: dict[str, object] = {"rows_near": each.support.rows, "test_rows_near": each.support.test_rows}
        own |= {f"{target}_error_near": error for target, error in each.support.errors.items()}
        rows.append(row | _named(own | {"note": each.note}, taken))
    return pd.DataFrame(rows)


def nearest_table(champions: list[Recommendation]) -> pd.DataFrame:
    rows = []
    for champion in champions:
        # A real row has values of its own in the scenario's columns.
        own: dict[str, object] = {"scenario": assignments(champion.scenario.items())} if champion.scenario else {}
        for real in champion.nearest:
            theirs = real.inputs | real.targets
            rows.append(_named(own | {"file": real.file, "row": real.row, "distance": real.distance}, theirs) | theirs)
    return pd.DataFrame(rows)


def alternatives_table(champions: list[Recommendation]) -> pd.DataFrame:
    rows = []
    for champion in champions:
        for other in champion.alternatives:
            theirs = champion.scenario | other.decisions | other.objectives
            own = {f"{name}_gain": gain for name, gain in other.gains.items()} | {"note": other.text}
            rows.append({"rank": other.rank} | theirs | _named(own, theirs))
    return pd.DataFrame(rows)


def _named(own: dict, taken: Container[str]) -> dict[str, object]:
    return {spare(name, taken): value for name, value in own.items()}


@dataclass(frozen=True)
class Advice:
    """The ranked operating points, or why there are none."""

    refusal: str = ""
    pareto: pd.DataFrame = field(default_factory=pd.DataFrame)
    champions: pd.DataFrame = field(default_factory=pd.DataFrame)  # rank 1 of each scenario, with intervals
    thresholds: pd.DataFrame = field(default_factory=pd.DataFrame)
    setpoints: list[Setpoint] = field(default_factory=list)  # for every scenario, those without a champion too
    findings: tuple[Finding, ...] = ()

    @property
    def explained(self) -> list[Recommendation]:
        return [each for each in self.setpoints if isinstance(each, Recommendation)]

    @property
    def held(self) -> list[dict[str, Value]]:
        return [champion.held for champion in self.explained]


def rank_fronts(problem: Problem, solutions: list[Solution]) -> Advice:
    records, setpoints, tables, refusals = Records(problem), list[Setpoint](), [], []
    solved = [place for place, solution in enumerate(solutions) if not solution.refusal]
    shaken = {solved[place] for place in evenly(len(solved), MOST_WITH_STABILITY)}
    for place, solution in enumerate(solutions):
        given = solution.scenario.given
        if solution.refusal:
            setpoints.append(explain_refusal(records, solution))
            refusals.append(f"At {assignments(given.items())}: {solution.refusal}" if given else solution.refusal)
        else:
            ranked = Ranked.of(problem, solution.raw)
            setpoints.append(champion := explain(records, solution.scenario, ranked, place in shaken))
            tables.append(_tables(ranked, champion))
    if not solved:
        alike = len({solution.refusal for solution in solutions}) == 1
        refusal = solutions[0].refusal if alike else " ".join(refusals)
        return Advice(refusal, setpoints=setpoints, findings=problem.verdict.findings)
    pareto, champions, thresholds = (pd.concat(parts, ignore_index=True) for parts in zip(*tables, strict=True))
    findings = [*problem.verdict.findings, *(Finding("scenario_refused", refusal) for refusal in refusals)]
    surprises = [
        text for each in setpoints if isinstance(each, Recommendation) for text in _unlike_its_neighbours(each)
    ]
    if surprises and not problem.predictor.blend.dynamic:  # rows of a moving plant are no steady states
        more = f" The same holds in {count(len(surprises) - _MOST_NAMED, 'more case')}." * (
            len(surprises) > _MOST_NAMED
        )
        message = f"{' '.join(surprises[:_MOST_NAMED])}{more} See nearest.csv, and try the point before you rely on it."
        findings.append(Finding("unlike_nearest_rows", message))
    if records.tested.any():
        findings += _untested([each for each in setpoints if each.scenario and each.status == UNTESTED])
    return Advice("", pareto, champions, thresholds, setpoints, tuple(findings))


def _tables(ranked: Ranked, champion: Recommendation) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    values, given = ranked.adjusted.values(), champion.scenario
    shown = [*given, *champion.decisions, *champion.targets, *champion.objectives]
    table = pd.DataFrame(
        {"rank": np.arange(len(ranked.scores)) + 1, "score": ranked.scores} | {name: values[name] for name in shown}
    )
    first = table[:1].copy()
    for target, each in champion.targets.items():
        first[[spare(f"{target}_low", shown), spare(f"{target}_high", shown)]] = each.low, each.high
    thresholds = {"objective": list(champion.objectives), "weight": ranked.weights}
    thresholds |= zip(("indifference", "preference", "veto"), ranked.thresholds, strict=True)
    return table, first, pd.DataFrame(given | {spare(name, given): column for name, column in thresholds.items()})


def _unlike_its_neighbours(champion: Recommendation) -> Iterator[str]:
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
