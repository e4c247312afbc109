"""The grid's tables and studies: independent rows, and a plant's log with three settings that move in steps."""

from pathlib import Path

import numpy as np
import pandas as pd
from processes import write_study
from scipy.signal import lfilter
from sizes import table

from setpoint.results.tables import write_table

DECISIONS = ["x0", "x1", "x2"]
START, STEP, HELD_ROWS = pd.Timestamp("2024-01-01"), pd.Timedelta("1min"), 8
QUESTION = {
    "decisions": {name: [-1.5, 1.5] for name in DECISIONS},
    "objectives": {"y": {"goal": "max"}, "cost": {"formula": "x0 + x1 + x2", "goal": "min"}},
}


def write_tables(folder: Path, rows: int, inputs: int, kind: str) -> None:
    write_table(independent := table(rows, inputs), folder / "table.csv")
    x = independent.drop(columns="y")
    x[DECISIONS] = x[DECISIONS].to_numpy()[np.arange(rows) // HELD_ROWS]
    write_table(_logged(x), folder / "log.csv")
    static, dynamic = {"path": "table.csv", "targets": ["y"]}, {"path": "log.csv", "targets": ["y"], "time": "time"}
    write_study(folder, "table", data=static, model={"kind": kind})
    write_study(folder, "question", data=static, optimize=QUESTION)
    write_study(folder, "log", data=dynamic, model={"kind": kind})
    write_study(folder, "moves", data=dynamic, optimize=QUESTION)


def grow_table(folder: Path) -> None:
    """By half, so that `retrain` has new rows."""
    old = pd.read_csv(folder / "table.csv")
    write_table(pd.concat([old, table(len(old) * 3 // 2, old.shape[1] - 1)[len(old) :]]), folder / "table.csv")


def carry_out_trial(folder: Path) -> None:
    sheet, x = pd.read_csv(folder / "trial" / "trial.csv"), pd.read_csv(folder / "log.csv").drop(columns=["time", "y"])
    edges = ((pd.to_datetime([*sheet["start"], sheet["end"].iloc[-1]]) - START) // STEP).to_numpy()
    settings = sheet.filter(DECISIONS).loc[sheet.index.repeat(np.diff(edges))]
    during = table(len(x) + len(settings), x.shape[1])[len(x) :].drop(columns="y").assign(**x[DECISIONS].iloc[-1])
    during[list(settings)] = settings.to_numpy()
    write_table(_logged(pd.concat([x, during], ignore_index=True)), folder / "log.csv")


def _logged(x: pd.DataFrame) -> pd.DataFrame:
    """With a first-order response, and noise of 0.1."""
    settled = x["x0"] + 0.5 * x["x1"] - 0.2 * x["x2"] ** 2
    y = lfilter([0.5], [1, -0.5], settled) + np.random.default_rng(1).normal(0, 0.1, len(x))
    return x.copy().assign(time=START + STEP * np.arange(len(x)), y=y.round(3))
