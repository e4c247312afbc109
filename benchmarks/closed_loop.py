"""Simulated scrubbers in closed and in open loop: is the gain found, and does its interval hold?

Usage: python benchmarks/closed_loop.py [SEEDS [PLANT ...]]. Each unit of lime truly lowers SO2 by 20.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits

from setpoint.data.cleaning import clean
from setpoint.data.splitting import plan_split
from setpoint.decision.explanation.gains import gains
from setpoint.decision.problem.problem import Problem
from setpoint.predictor.predictor import Predictor
from setpoint.preflight import load_table
from setpoint.study.optimize import Optimize
from setpoint.study.schema import Study
from setpoint.training import ensemble
from setpoint.training.data import TrainingData
from setpoint.training.search.selection import select

GAIN = -20
SECTION = Optimize.model_validate({"decisions": {"lime": "auto"}, "objectives": {"so2": {"goal": "min"}}})


@dataclass(frozen=True)
class Plant:
    proportional: float = 0.0  # lime for each unit of SO2 above its aim
    integral: float = 0.0
    delay: int = 1  # rows until a reading is acted on
    acts: float = 1.0  # the share of rows in which somebody looks
    every: int = 1  # rows between readings
    feedforward: float = 0.0
    lag: float = 0.0  # the share of its state that the process keeps from row to row
    dead_time: int = 0
    own_moves: float = 0.1  # of lime, made for no reason
    dwell: int = 1  # rows for which such a move is held


PLANTS = {
    "closed: operator, 3 rows late": Plant(proportional=0.04, delay=3),
    "closed: operator who looks now and then": Plant(integral=0.03, delay=2, acts=0.08, own_moves=0.02),
    "closed: PI, lag and dead time": Plant(0.02, 0.004, lag=0.8, dead_time=2),
    "closed: PI within the row": Plant(0.01, 0.01, delay=0, dead_time=1, lag=0.5, own_moves=0.01),
    "closed: proportional within the row": Plant(0.04, delay=0, dead_time=1, lag=0.5, own_moves=0.3),
    "closed: lab value every 8 rows": Plant(integral=0.025, every=8, delay=3),
    "closed: PI and feedforward": Plant(0.02, 0.004, feedforward=1, lag=0.5),
    "open: step tests": Plant(own_moves=1.5, dwell=15),
    "open: lag and dead time": Plant(own_moves=1.5, dwell=25, lag=0.85, dead_time=4),
    "open: feedforward": Plant(feedforward=1, own_moves=1.0, dwell=10, lag=0.5),
    "open: lab value every 8 rows": Plant(own_moves=1.5, dwell=20, every=8, lag=0.7),
}


def simulate(plant: Plant, seed: int, rows: int = 1500) -> pd.DataFrame:
    """The load is logged; the coal's sulphur is not."""
    rng = np.random.default_rng(seed)
    load, sulphur = (lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.normal(size=rows)) for kept in (0.95, 0.97))
    planned = 6 + plant.feedforward * load + plant.own_moves * np.repeat(rng.normal(size=rows), plant.dwell)[:rows]
    noise, looks = rng.normal(0, 3, rows), rng.random(rows) < plant.acts
    lime, so2, state, trim, error = planned.copy(), np.full(rows, np.nan), 200.0, 0.0, 0.0
    pull = 20 * (1 - plant.lag)
    for row in range(rows):
        unforced = plant.lag * state + (1 - plant.lag) * (320 + 25 * load[row] + 20 * sulphur[row])
        acting = max(row - plant.dead_time, 0)
        so2[row] = unforced - pull * lime[acting] + noise[row]  # for a controller that acts within the row
        if (seen := row - plant.delay) >= 0 and seen % plant.every == 0 and looks[row]:
            error = so2[seen] - 200
            trim += plant.integral * error
        lime[row] += trim + plant.proportional * error
        state = unforced - pull * lime[acting]
        so2[row] = state + noise[row]
    so2[np.arange(rows) % plant.every > 0] = np.nan
    return pd.DataFrame({"lime": lime, "load": 500 + 50 * load, "so2": so2})


def in_turn(function: Callable, shared: Any, jobs: Any, label: str) -> list:
    return [function(shared, job) for job in jobs]


def train(table: pd.DataFrame) -> Predictor:
    """The gains do not rest on the soft sensor, so a quick one serves."""
    data, model = {"path": "-", "targets": ["so2"], "ordered": True}, {"kind": "ridge", "members": 1}
    study = Study.model_validate({"data": data, "model": model})
    loaded = load_table(study, table)
    dataset = clean(loaded.table, loaded.roles, loaded.data)[0]
    training_data, rows = (
        TrainingData.of(dataset, plan_split(dataset, 0.2, 3, 0).splitter, study),
        np.ones(len(dataset.y), bool),
    )
    return ensemble.train(training_data, select(training_data, study, rows, 3, in_turn), rows, in_turn)[0]


def measure(plant: Plant, seed: int) -> dict[str, bool]:
    """A refused run has not found the gain, and counts against neither its sign nor its interval."""
    problem = Problem.of(SECTION, train(simulate(plant, seed)), seed)
    row, given = gains(problem).iloc[0], not problem.refusal
    return {
        "runs": True,
        "refused": not given,
        "within 25%": given and abs(row["gain"] / GAIN - 1) <= 0.25,
        "wrong sign": given and row["gain"] > 0,
        "interval holds": given and row["gain_low"] <= GAIN <= row["gain_high"],
    }


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 13)
    with threadpool_limits(1):
        counts = {name: pd.DataFrame(measure(PLANTS[name], s) for s in seeds).sum() for name in sys.argv[2:] or PLANTS}
    table = pd.DataFrame(counts).T
    print(pd.concat([table, table.groupby(lambda name: f"all {name.split(':')[0]}").sum()]).to_string())
