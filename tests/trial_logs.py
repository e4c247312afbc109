"""A column that goes on running after its log, and the way from a table to a verdict without Prefect or MLflow."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from support import in_turn, prepare

from setpoint.decision.problem.problem import Problem
from setpoint.preflight import load_table
from setpoint.study.optimize import Optimize
from setpoint.study.schema import Study
from setpoint.training import ensemble
from setpoint.training.search.selection import select
from setpoint.trials.calendar import Calendar
from setpoint.trials.outcome import TrialOutcome
from setpoint.trials.planning import plan_trial
from setpoint.trials.verdict import judge

LOGGED, ROWS, STEP = 1200, 6000, 600
START = pd.Timestamp("2025-03-01")
DATA = {"targets": ["steam", "impurity"], "time": "time"}
ASKED = {"decisions": {"reflux": "auto"}, "objectives": {"steam": "min"}, "population": 20, "generations": 10}


def lagged(values, rows=6):
    return pd.Series(values).shift(2).bfill().ewm(alpha=1 / rows, adjust=False).mean().to_numpy()


@dataclass
class Column:
    """Each unit of reflux costs 2 of steam and takes 1 off the impurity. The log ends at a reflux of 5."""

    moved: bool = True
    steam_gain: float = 2.0  # after the log
    impurity_gain: float = -1.0

    def table(self, moves=(), end=LOGGED):
        """`moves` are pairs of a row and the reflux from there on."""
        rng, rows = np.random.default_rng(0), np.arange(ROWS)
        reflux = np.repeat(rng.uniform(3, 6, ROWS).round(1), 40)[:ROWS] if self.moved else np.full(ROWS, 5.0)
        reflux[LOGGED - 40 :] = 5.0
        for row, setting in moves:
            reflux[row:] = setting
        feed, felt = 100 + 60 * lagged(np.append(0, rng.normal(size=ROWS - 1)), 30), lagged(reflux - 5)
        steam = 50 + np.where(rows < LOGGED, 2, self.steam_gain) * felt + 0.5 * lagged(feed - 100, 3)
        steam += np.cumsum(rng.normal(0, 0.05, ROWS)) + rng.normal(0, 0.5, ROWS)
        impurity = 5 + np.where(rows < LOGGED, -1, self.impurity_gain) * felt + rng.normal(0, 0.1, ROWS)
        times = START + pd.to_timedelta(rows * STEP, "s")
        return pd.DataFrame({"time": times, "reflux": reflux, "feed": feed, "steam": steam, "impurity": impurity})[:end]

    def after(self, plan, change=lambda moves: moves):
        """The table once the plan has been carried out. `change` gives the moves that were really made."""
        rows = [round((at - START.timestamp()) / STEP) for at in [*(b.start for b in plan.blocks), plan.blocks[-1].end]]
        settings = [*(block.settings["reflux"] for block in plan.blocks), plan.home["reflux"]]
        moves = change(list(zip(rows, settings, strict=True)))
        return self.table(moves, max([rows[-1], *(row for row, _ in moves)]) + 100)


def trained(table, data=DATA, **sections):
    done, rows = prepare(table, data, model={"kind": "linear"}, **sections), np.ones(len(table), bool)
    chosen = select(done.training_data, done.study, rows, done.plan.folds, in_turn)
    return ensemble.train(done.training_data, chosen, rows, in_turn)[0]


def problem_of(predictor, seed=0, **asked):
    return Problem.of(Optimize(**ASKED | asked), predictor, seed, in_turn)


def calendar_of(table, data=DATA):
    return Calendar.of(load_table(Study(data=data), table))


def plan_for(table, predictor, kind=None, **asked):
    return plan_trial(problem_of(predictor, **asked), calendar_of(table), kind=kind)[0]


def verdict_on(plan, table):
    outcome = TrialOutcome.of(plan, calendar_of(table))
    return judge(outcome, outcome.calendar.loaded.captions), outcome
