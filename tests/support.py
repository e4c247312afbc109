"""Small tables, and short ways through the stages without Prefect or MLflow."""

import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import yaml

from setpoint.common.jobs import LocalCores
from setpoint.data.cleaning import clean
from setpoint.data.splitting import plan_split
from setpoint.decision.explanation.advice import rank_fronts
from setpoint.decision.problem.problem import Problem
from setpoint.decision.ranking.fronts import solve
from setpoint.experiments.proposal import propose
from setpoint.preflight import load_table
from setpoint.results.result import Result
from setpoint.study.loading import load_study
from setpoint.study.optimize import Optimize
from setpoint.study.schema import Study
from setpoint.training import ensemble
from setpoint.training.data import TrainingData
from setpoint.training.evaluation import assess
from setpoint.training.search.selection import select

QUICK = {"kind": "mlp", "trainer": "adam", "hidden": [12], "epochs": 300, "members": 3}


def reactor(rows=400, seed=0, noise=0.5):
    """Yield peaks at T = 350 and rises with P; waste rises with both."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"T": rng.uniform(300, 400, rows), "P": rng.uniform(1, 9, rows), "feed": rng.uniform(10, 20, rows)}
    ).assign(catalyst=rng.choice(["A", "B", "C"], rows))
    frame["yield"] = reactor_yield(frame) + rng.normal(0, noise, rows)
    frame["waste"] = 0.05 * (frame["T"] - 300) + frame["P"] + 0.2 * frame["feed"] + rng.normal(0, noise / 5, rows)
    return frame


def reactor_yield(frame):
    return 70 - 0.008 * (frame["T"] - 350) ** 2 + 2 * frame["P"] + 4 * (frame["catalyst"] == "B")


def in_turn(function, shared, jobs, label, done=None):
    return LocalCores(1)(function, shared, jobs, label, done)


def prepare(frame, data, **sections):
    study = Study(data=data, **sections)
    loaded = load_table(study, frame)
    dataset, cleaning = clean(loaded.table, loaded.roles, loaded.data)
    plan = plan_split(dataset, study.split.test, study.search.folds, study.seed)
    training_data = TrainingData.of(dataset, plan.splitter, study)
    return SimpleNamespace(study=study, dataset=dataset, cleaning=cleaning, plan=plan, training_data=training_data)


def model(frame, data, run=in_turn, **sections):
    """Search, train and test. `predictor` is the one that was tested, with its doubts."""
    done = prepare(frame, data, **{"model": QUICK} | sections)
    selections = [select(done.training_data, done.study, part.seen, done.plan.folds, run) for part in done.plan.tests]
    predictors = [
        ensemble.train(done.training_data, selection, part.seen, run)[0]
        for selection, part in zip(selections, done.plan.tests, strict=True)
    ]
    done.selection, done.assessment = selections[0], assess(done.training_data, done.plan, predictors, run)
    done.predictor = replace(predictors[0], no_skill=done.assessment.no_skill)
    return done


def advise(predictor, **section):
    section = Optimize(**{"population": 60, "generations": 40} | section)
    problem = Problem.of(section, predictor, 0)
    return rank_fronts(problem, [solve(problem, place) for place in range(len(section.scenarios))])


def write_study(folder, frame, data, name="study", **sections):
    folder.mkdir(parents=True, exist_ok=True)
    frame.to_csv(folder / "table.csv", index=False)
    document = {"name": name, "data": {"path": "table.csv"} | data} | sections
    (folder / "study.yaml").write_text(yaml.safe_dump(document, sort_keys=False), encoding="utf-8")
    return folder / "study.yaml"


def suggested(study, data=None, n=8, *, out):
    """As `setpoint.suggest`, less the seconds that tracking takes."""
    proposal = propose(load_study(study), data, n)
    out.mkdir(exist_ok=True)
    proposal.write_tables(out).write(out)
    return Result(out)


def command(*arguments, **options):
    call = [sys.executable, "-m", "setpoint", *map(str, arguments)]
    return subprocess.run(call, capture_output=True, encoding="utf-8", **options)


def tank(rows=1500, seed=0, dead_time=3, noise=0.02):
    """A first-order lag behind a dead time, with inputs that step at random. It settles at 2 valve + sqrt(feed)."""
    rng = np.random.default_rng(seed)
    valve, feed = (np.repeat(rng.uniform(1, 3, rows), dwell)[:rows] for dwell in (17, 29))
    drive = pd.Series(2 * valve + np.sqrt(feed)).shift(dead_time).bfill()
    level = drive.ewm(alpha=0.2, adjust=False).mean() + rng.normal(0, noise, rows)
    stamps = pd.date_range("2024-03-01", periods=rows, freq="min")
    return pd.DataFrame({"stamp": stamps, "valve": valve, "feed": feed, "level": level})
