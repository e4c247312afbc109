"""All that a study has scored without its test rows: the selections, the comparisons and the sweeps."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from setpoint.common.jobs import Map
from setpoint.data.splitting import Plan
from setpoint.study.schema import Study
from setpoint.training.data import TrainingData
from setpoint.training.search.comparison import Swept, compare, run_sweep
from setpoint.training.search.leaderboard import leaderboard
from setpoint.training.search.selection import Selection, select
from setpoint.training.search.trials import Trial


@dataclass(frozen=True)
class Searched:
    for_tests: list[Selection]  # one for each test part, made without it
    final: Selection
    others: list[Trial]
    sweeps: list[Swept]
    leaderboard: pd.DataFrame


def search_study(training_data: TrainingData, study: Study, plan: Plan, run: Map) -> Searched:
    """A table that is tested out of fold gets nested cross-validation, and a last selection on all its rows."""
    for_tests = [select(training_data, study, part.seen, plan.folds, run) for part in plan.tests]
    rows = np.ones(len(training_data.dataset.y), bool) if plan.out_of_fold else plan.tests[0].seen
    final = select(training_data, study, rows, plan.folds, run) if plan.out_of_fold else for_tests[0]
    others = compare(training_data, study, rows, plan.folds, run)
    sweeps = [run_sweep(training_data, study, sweep, rows, run) for sweep in study.sweeps]
    return Searched(for_tests, final, others, sweeps, leaderboard(training_data.dataset, final, others))
