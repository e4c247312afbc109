"""Find each scenario's Pareto front, rank it by Net Flow, and log what makes runs comparable."""

from dataclasses import replace

import numpy as np

from setpoint.common.arrays import evenly
from setpoint.common.wording import assignments, exact
from setpoint.decision.explanation.advice import Advice, alternatives_table, nearest_table, rank_fronts, setpoints_table
from setpoint.decision.problem.problem import Problem
from setpoint.decision.ranking.fronts import Solution, solve
from setpoint.decision.ranking.hypervolume import hypervolume
from setpoint.results.tables import write_table
from setpoint.study.optimize import Value
from setpoint.tasks.stage import Run, stage
from setpoint.tracking.runs import Tracker
from setpoint.tracking.yardsticks import shared_reference

_GAINS, _DYNAMICS = ("gain", "gain_low", "gain_high"), ("dead_time", "settling_time")
_MOST_SCENARIOS = 24  # with keys of their own, evenly spread; setpoints.csv has all
_MOST_SCENARIOS_OF_GAINS = 3  # each takes three keys for every decision and target


@stage
def optimise(run: Run, problem: Problem) -> list[Solution]:
    return run.map(solve, problem, range(len(problem.spec.scenarios)), "Optimising")


@stage
def rank(run: Run, problem: Problem, solutions: list[Solution]) -> Advice:
    advice = rank_fronts(replace(problem, captions=run.captions), solutions)
    run.findings.extend(advice.findings)
    write_table(advice.gains, run.draft / "gains.csv")
    write_table(setpoints_table(problem.spec, advice.setpoints), run.draft / "setpoints.csv")
    _track_gains(run.tracker, advice)
    if advice.fronts:
        write_table(advice.pareto, run.draft / "pareto.csv")
        write_table(nearest_table(advice.explained), run.draft / "nearest.csv")
        if len(alternatives := alternatives_table(advice.explained)):
            write_table(alternatives, run.draft / "alternatives.csv")
        _track_fronts(run.tracker, advice)
    return advice


def _track_gains(tracker: Tracker, advice: Advice) -> None:
    """A gain belongs to its scenario. The dynamics are the same in all."""
    gains = advice.gains if "scenario" in advice.gains else advice.gains.assign(scenario="")
    scenarios = gains["scenario"].unique()
    gains = gains[gains["scenario"].isin(scenarios[evenly(len(scenarios), _MOST_SCENARIOS_OF_GAINS)])]
    metrics: dict[str, float] = {}
    for row in gains.drop_duplicates(["scenario", "decision", "target"]).to_dict("records"):
        key = f"{tracker.key(row['decision'])}.{tracker.key(row['target'])}"
        metrics |= {f"effects.{name}.{key}{tracker.key.at(row['scenario'])}": row[name] for name in _GAINS}
        metrics |= {f"effects.{name}.{key}": row[name] for name in _DYNAMICS if np.isfinite(row[name])}
    tracker.log(metrics)


def _track_fronts(tracker: Tracker, advice: Advice) -> None:
    spec = advice.spec
    reference = shared_reference(tracker, spec)
    fronts = [front.points[list(spec.objectives)].to_numpy() for front in advice.fronts]
    volumes = [hypervolume(front, reference, spec.signs) for front in fronts]
    metrics = {"front.size": sum(map(len, fronts)), "front.hypervolume": np.mean(volumes)}
    # Chosen among all scenarios, refused ones too, so that each run of a study has keys for the same ones.
    for place in evenly(len(advice.setpoints), _MOST_SCENARIOS):
        setpoint = advice.setpoints[place]
        at = tracker.key.at(_label(setpoint.scenario))
        metrics |= {f"champion.{tracker.key(name)}{at}": value for name, value in setpoint.objectives.items()}
    tracker.log(metrics)


def _label(scenario: dict[str, Value]) -> str:
    """With all digits, because two scenarios may differ only in the last."""
    return assignments((name, exact(value)) for name, value in scenario.items())
