"""Whether `verify` is right about the trials that `trial` plans: `trials.py [FIRST_SEED LAST_SEED]`.

Each plant's plan is carried out four times: with the decisions' effects as in the log and with none, each as planned
and untidily. The stages are called without Prefect and MLflow, and the soft sensor is linear.
"""

import sys
from copy import deepcopy
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from trial_plants import RunningPlant, untidily

from setpoint.common.jobs import LocalCores
from setpoint.data.cleaning import clean
from setpoint.data.splitting import plan_split
from setpoint.predictor.predictor import Predictor
from setpoint.preflight import load_table
from setpoint.study.schema import Study
from setpoint.training import ensemble
from setpoint.training.data import TrainingData
from setpoint.training.search.selection import select
from setpoint.trials.aim import NothingToTryError
from setpoint.trials.calendar import Calendar
from setpoint.trials.outcome import TrialOutcome
from setpoint.trials.plan import TrialPlan
from setpoint.trials.planning import plan_trial
from setpoint.trials.posing import problem_now
from setpoint.trials.sheet import sheet
from setpoint.trials.verdict import Judgement, judge


def trained(study: Study, table: pd.DataFrame) -> Predictor:
    loaded, run = load_table(study, table), LocalCores(1)
    dataset = clean(loaded.table, loaded.roles, loaded.data)[0]
    split = plan_split(dataset, study.split.test, study.search.folds, study.seed)
    data, rows = TrainingData.of(dataset, split.splitter, study), np.ones(len(dataset.y), bool)
    return ensemble.train(data, select(data, study, rows, split.folds, run), rows, run)[0]


def planned(study: Study, table: pd.DataFrame, kind: str | None = None) -> tuple[TrialPlan, pd.DataFrame]:
    calendar = Calendar.of(loaded := load_table(study, table))
    plan = plan_trial(problem_now(study, trained(study, table), loaded)[0], calendar, kind=kind)[0]
    return plan, sheet(plan, calendar)


def verified(study: Study, plan: TrialPlan, table: pd.DataFrame) -> tuple[Judgement, TrialOutcome]:
    loaded = load_table(study, table)
    outcome = TrialOutcome.of(plan, Calendar.of(loaded))
    return judge(outcome, loaded.captions), outcome


def measure(seed: int) -> list[dict]:
    rng, rows = np.random.default_rng(seed), []
    logged = RunningPlant.drawn(rng)
    study = Study(**logged.study, seed=seed)
    try:
        plan, table = planned(study, logged.table(), "confirm")
    except NothingToTryError:
        return []
    for kept, untidy in product((1, 0), (False, True)):
        plant = replace(deepcopy(logged), kept=kept)
        plant.carry_out(table, untidily(rng) if untidy else list)
        judgement, outcome = verified(study, plan, plant.table())
        gain = judgement.gains.get("steam")
        rows.append(
            {"effect": "as logged" if kept else "none", "followed": "untidily" if untidy else "as planned"}
            | {verdict: judgement.verdict == verdict for verdict in ("confirmed", "refuted")}
            | {"interval holds": gain.low <= plant.true_gain(*outcome.tried()) <= gain.high if gain else np.nan}
            | {
                "planned chance": plan.chance,
                "blocks": len(plan.blocks),
                "days": len(plan.blocks) * plan.length / 86400,
            }
        )
    return rows


if __name__ == "__main__":
    first, last = map(int, sys.argv[1:] or (200, 399))
    with threadpool_limits(1):
        results = pd.DataFrame(row for seed in range(first, last + 1) for row in measure(seed))
    print(f"{len(results) // 4} of {last + 1 - first} plants had advice to confirm.")
    print(results.groupby(["effect", "followed"]).mean().astype(float).round(3).to_string())
