"""Find each scenario's Pareto front, rank it by Net Flow, and log what makes runs comparable."""

import json
import zlib
from dataclasses import replace

import numpy as np

from setpoint.decision.explanation.advice import Advice, alternatives_table, nearest_table, rank_fronts, setpoints_table
from setpoint.decision.problem.problem import Problem
from setpoint.decision.ranking.fronts import Solution, hypervolume, reference_point, solve
from setpoint.results.tables import write_table
from setpoint.tasks.stage import Run, stage
from setpoint.tracking.runs import Tracker

_TRACKED = ("gain", "gain_low", "gain_high", "dead_time", "settling_time")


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
    """Those of the first scenario."""
    metrics: dict[str, float] = {}
    for row in advice.gains.drop_duplicates(["decision", "target"]).to_dict("records"):
        key = f"{tracker.key(row['decision'])}.{tracker.key(row['target'])}"
        metrics |= {f"effects.{name}.{key}": row[name] for name in _TRACKED if np.isfinite(row[name])}
    tracker.log(metrics)


def _track_fronts(tracker: Tracker, advice: Advice) -> None:
    """Runs with the same objectives share a reference point, so that their hypervolumes compare."""
    spec = advice.spec
    goals = json.dumps([(name, each.goal, each.formula) for name, each in spec.objectives.items()])
    key = f"setpoint.reference.{zlib.crc32(goals.encode()):08x}"
    reference = tracker.first_value(key, reference_point(spec).tolist())
    fronts = [front.points[list(spec.objectives)].to_numpy() for front in advice.fronts]
    volumes = [hypervolume(front, np.array(reference), spec.signs) for front in fronts]
    metrics = {"front.size": sum(map(len, fronts)), "front.hypervolume": np.mean(volumes)}
    for name in spec.objectives:
        metrics[f"champion.{tracker.key(name)}"] = [champion.objectives[name] for champion in advice.explained]
    tracker.log(metrics, {"front.reference": dict(zip(spec.objectives, reference, strict=True))})
