"""A healthy plant's log, the signals that it is made of, and a short way to inspect a table."""

import numpy as np
import pandas as pd

from setpoint.data.quality.checks import evaluate_directly
from setpoint.data.quality.steps import inspect
from setpoint.data.roles import assign_roles
from setpoint.data.table import Table
from setpoint.study.data import Data


def inspected(frame, evaluate=evaluate_directly, **data):
    data = Data(**{"targets": ["y"]} | data)
    frame = frame.reset_index(drop=True).astype(dict.fromkeys(frame.select_dtypes(["number", "bool"]), float))
    places = pd.DataFrame({"file": "plant.csv", "row": np.arange(len(frame)) + 2})
    roles, table = assign_roles(data, Table(frame, places))
    return inspect(table, roles, data, evaluate)


def codes(found):
    return {finding.code for finding in found.findings}


def lagged(values, rows):
    return pd.Series(values).ewm(alpha=1 / rows, adjust=False).mean().to_numpy()


def wander(rng, rows, memory=50):
    values = lagged(np.r_[0, rng.normal(size=rows + 200)], memory)[-rows:]
    return (values - values.mean()) / values.std()


def steps(rng, rows, dwell, levels=None):
    values = rng.uniform(1, 3, rows) if levels is None else rng.choice(levels, rows)
    return np.repeat(values, rng.integers(dwell // 2, 2 * dwell, rows))[:rows].astype(float)


def plant(rng, rows=2000):
    usual = {"feed": (100, 8), "air": (40, 3), "temp": (350, 5), "pressure": (12, 0.5)}
    x = pd.DataFrame(
        {name: mean + sd * (wander(rng, rows) + rng.normal(0, 0.1, rows)) for name, (mean, sd) in usual.items()}
    )
    return x.assign(y=0.3 * x.feed - 0.5 * x.air + 0.2 * x.temp + rng.normal(0, 0.3, rows)).round(3)
