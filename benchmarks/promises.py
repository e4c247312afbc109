"""Whether recommendations come true on the five simulators: `promises.py [SEEDS [NAME...]]`.

Each example's own model is trained without its search. It is asked the study's question with the defaults, and then as
in the papers: one of its members, over the box of bounds.
"""

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter
from types import ModuleType
from typing import cast

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from setpoint.common.jobs import LocalCores
from setpoint.data.cleaning import clean
from setpoint.data.splitting import plan_split
from setpoint.decision.problem.problem import Problem
from setpoint.decision.ranking.fronts import Solution, solve
from setpoint.decision.ranking.hypervolume import hypervolume
from setpoint.effects.plant import PlantModel
from setpoint.effects.surfaces import Steady, Surface
from setpoint.examples import catalog
from setpoint.predictor.blend import Blend
from setpoint.predictor.predictor import Predictor
from setpoint.preflight import load_table
from setpoint.study.loading import load_study
from setpoint.study.schema import Study
from setpoint.study.search import Search
from setpoint.training import ensemble
from setpoint.training.data import TrainingData
from setpoint.training.search.selection import select

RUN = LocalCores()


@dataclass(frozen=True)
class Process:
    """The simulator, in the place of the model's steady state. The noise's margin stays the model's own."""

    simulator: ModuleType
    plant: PlantModel

    def __getattr__(self, name: str) -> object:
        return getattr(self.plant.surface, name)

    @property
    def noise(self) -> np.ndarray:
        return np.array([self.simulator.NOISE[target] for target in self.plant.targets])

    def truth(self, raw: np.ndarray) -> np.ndarray:
        return self.simulator.truth(pd.DataFrame(self.plant.columns.named(raw)))[list(self.plant.targets)].to_numpy()

    def steady(self, raw: np.ndarray, distance: np.ndarray | None) -> Steady:
        """With no doubt about the mean."""
        nothing = np.zeros((len(raw), len(self.noise)))
        return Steady(self.truth(raw), nothing, nothing, nothing)


def train(study: Study, table: pd.DataFrame) -> Predictor:
    loaded = load_table(study, table)
    dataset = clean(loaded.table, loaded.roles, loaded.data)[0]
    plan, rows = plan_split(dataset, 0.2, study.search.folds, study.seed), np.ones(len(dataset.y), bool)
    training_data = TrainingData.of(dataset, plan.splitter, study)
    return ensemble.train(training_data, select(training_data, study, rows, plan.folds, RUN), rows, RUN)[0]


def fronts(problem: Problem) -> list[Solution]:
    return RUN(solve, problem, range(len(problem.spec.scenarios)), "Optimising")


def judge(problem: Problem, solutions: list[Solution], process: Process) -> dict[str, float]:
    spec = problem.spec
    if not len(raw := np.concatenate([solution.raw for solution in solutions])):
        return {"refused": 1.0}
    truth, used = process.truth(raw), [spec.targets.index(name) for name in spec.targets_used()]
    misses = np.abs(problem.plant.estimate(raw)[0].expected - truth) / process.noise
    scores = {"refused": np.mean([bool(each.refusal) for each in solutions]), "miss / noise": misses[:, used].mean()}
    if limits := [text for text in spec.section.constraints if spec.targets_used([text])]:
        readings = truth + np.random.default_rng(0).normal(size=truth.shape) * process.noise
        for name, y in (("points in limits", truth), ("readings in limits", readings)):
            scores[name] = np.mean(sum(spec.excess(text, spec.values(raw, y)) for text in limits) == 0)
    return scores


def share_of_hypervolume(problem: Problem, solutions: list[Solution], process: Process) -> float:
    """The reference point lies a tenth of the true front's range beyond its worst values."""
    spec, shares = problem.spec, []
    true = replace(problem, plant=replace(problem.plant, surface=cast(Surface, process)))
    for ours, best in zip(solutions, fronts(true), strict=True):
        if not best.refusal:
            got, wanted = (spec.scores(spec.values(s.raw, process.truth(s.raw))) for s in (ours, best))
            costs = wanted * spec.signs
            reference = (costs.max(axis=0) + 0.1 * np.ptp(costs, axis=0) + 1e-9) * spec.signs
            volumes = [hypervolume(each, reference, spec.signs) if len(each) else 0 for each in (got, wanted)]
            shares.append(volumes[0] / volumes[1])
    return float(np.mean(shares)) if shares else np.nan


def measure(name: str, seed: int) -> pd.Series:
    simulator = catalog.simulator(name)
    study = load_study(Path(simulator.__file__).with_name("study.yaml"), [f"seed={seed}"])
    study = study.model_copy(update={"search": Search(folds=study.search.folds)})
    predictor = train(study, simulator.sample(seed))
    start, problem = perf_counter(), Problem.of(study.optimize, predictor, seed)
    solutions, process = fronts(problem), Process(simulator, problem.plant)
    scores = {"seconds": perf_counter() - start} | judge(problem, solutions, process)
    scores["hypervolume"] = share_of_hypervolume(problem, solutions, process)
    one = replace(predictor, blend=Blend(predictor.blend.members[:1], np.ones((1, len(predictor.targets)))))
    boxed = replace(Problem.of(study.optimize.model_copy(update={"trust": "box"}), one, seed), refusal="")
    return pd.Series(scores | {f"box: {key}": value for key, value in judge(boxed, fronts(boxed), process).items()})


if __name__ == "__main__":
    with threadpool_limits(1):
        for example in sys.argv[2:] or catalog.NAMES:
            seeds = pd.DataFrame(measure(example, seed) for seed in range(int(sys.argv[1]) if sys.argv[1:] else 10))
            print(example, ", ".join(f"{key} {value:.3g}" for key, value in seeds.mean().items()), flush=True)
