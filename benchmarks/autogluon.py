"""The default model beside AutoGluon's: `autogluon.py PYTHON [TASK...]`. It needs SETPOINT_DATA.

PYTHON is that of an environment with `autogluon.tabular[lightgbm,catboost,xgboost,fastai]`. Each side reads the same
rows from CSV, trains and predicts in new processes. Processor time counts their imports, and Prefect's server.
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from accuracy_tasks import Task, tasks
from processes import command, timed, write_study

USUAL = ["suzuki", "wgs", "concrete"]
FOLDS = 4
# Its default models on one core, bagged over our folds. Other processes would escape the count of processor time.
PEER = """
import sys
import pandas as pd
from autogluon.tabular import TabularPredictor

model = TabularPredictor(sys.argv[1], "regression", groups="fold", path="peer", verbosity=0)
model.fit(pd.read_csv("folds.csv"), num_cpus=1, ag_args_ensemble={"fold_fitting_strategy": "sequential_local"})
model.predict(pd.read_csv("test.csv")).to_csv("predictions.csv", index=False)
"""


def with_setpoint(task: Task, folder: Path) -> float:
    task.train.to_csv(folder / "train.csv", index=False)
    task.test[task.inputs].to_csv(folder / "test.csv", index=False)
    data = {"path": "train.csv", "inputs": task.inputs, "targets": task.targets, "ordered": task.ordered}
    write_study(folder, data=data | {"group": ["group"] * task.grouped})
    return sum(command(folder, line).processor for line in ("run study.yaml --out out", "predict out test.csv"))


def with_autogluon(task: Task, folder: Path, python: str) -> float:
    """Folds keep a group together, or else neighbouring rows."""
    fold = np.arange(len(task.train)) * FOLDS // len(task.train)
    if task.grouped:
        groups = task.train["group"].to_numpy(int)
        fold = np.random.default_rng(0).integers(FOLDS, size=groups.max() + 1)[groups]
    task.train[[*task.inputs, *task.targets]].assign(fold=fold).to_csv(folder / "folds.csv", index=False)
    task.test[task.inputs].to_csv(folder / "test.csv", index=False)
    return timed(folder, "-c", PEER, *task.targets, python=python).processor


def measure(task: Task, python: str) -> dict[str, float]:
    (target,), found = task.targets, {}
    for side in ("setpoint", "AutoGluon"):
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            folder = Path(scratch)
            seconds = with_setpoint(task, folder) if side == "setpoint" else with_autogluon(task, folder, python)
            error = task.error(target, pd.read_csv(folder / "predictions.csv")[target].to_numpy())
        found |= {f"RMSE, {side}": error, f"CPU s, {side}": seconds}
    return found | {
        f"{name} ratio": found[f"{name}, setpoint"] / found[f"{name}, AutoGluon"] for name in ("RMSE", "CPU s")
    }


def main(python: str, names: list[str]) -> None:
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # idle threads spin, which counts as work
    known = {task.name: task for task in tasks()}
    if unknown := [name for name in names if name not in known]:
        sys.exit(f"There is no task {', '.join(unknown)}.")
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:  # the first run after installing compiles kernels
        with_setpoint(known[names[0]], Path(scratch))
    table = pd.DataFrame({name: measure(known[name], python) for name in names}).T
    print(table.to_string(float_format="{:.4g}".format))
    print(f"\nGeometric means:\n{np.exp(np.log(table.filter(like='ratio')).mean()).round(3).to_string()}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        print("Skipped: give the Python of an environment with AutoGluon.")
    else:
        main(str(Path(sys.argv[1]).absolute()), sys.argv[2:] or USUAL)
