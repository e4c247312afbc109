"""How many rows of real logs are flagged as faulty, though nothing was done to them. It needs SETPOINT_DATA."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy_tasks import WARM_UP, Task, tasks

from setpoint.common.jobs import LocalCores
from setpoint.data.cleaning import clean
from setpoint.data.splitting import plan_split
from setpoint.preflight import load_table
from setpoint.study.schema import Study
from setpoint.training import ensemble
from setpoint.training.data import TrainingData
from setpoint.training.search.selection import select

MODEL = {"kind": "ridge", "memory": 32, "members": 1}  # the screens hardly depend on it
DELAY = 4


def logs() -> Iterator[Task]:
    yield from (task for task in tasks() if task.ordered and task.name not in ("turbine", "debutanizer"))
    folder = Path(os.environ["SETPOINT_DATA"])

    def log(name: str, table: pd.DataFrame, target: str) -> Task:
        return Task(name, table, table[:0], [target], ordered=True).cut(0.7)

    yield log("furnace", pd.read_csv(folder / "gas-furnace/gas-furnace.csv", names=["gas", "co2"]), "co2")
    yield log("heater", pd.read_csv(folder / "tclab/TCLab_train_data.txt")[["Q1", "T1"]], "T1")
    digester = pd.read_csv(folder / "kamyr/kamyr-digester.csv").drop(columns="Observation").rename(columns=str.strip)
    yield log("kamyr", digester, "Y-Kappa")
    dialect = {"sep": "\t", "decimal": ",", "encoding": "latin-1", "index_col": False}
    solar = pd.concat(pd.read_csv(file, **dialect) for file in sorted(folder.glob("solar-thermal/*.csv")))
    solar = solar.filter(regex="Temperatur Sensor [1-4]|PWM 1|Drehzahl Relais [13]").reset_index(drop=True)
    yield log("solar", solar, solar.columns[2])


def scored(task: Task) -> dict[str, object]:
    study = Study(data={"targets": task.targets, "ordered": True, "target_delay": task.delay or DELAY}, model=MODEL)
    loaded = load_table(study, task.train.reset_index(drop=True))
    dataset = clean(loaded.table, loaded.roles, loaded.data)[0]
    plan = plan_split(dataset, study.split.test, 3, study.seed)
    data, rows = TrainingData.of(dataset, plan.splitter, study), np.ones(len(dataset.y), bool)
    selection = select(data, study, rows, plan.folds, LocalCores(1))
    predictor = ensemble.train(data, selection, rows, LocalCores(1))[0]
    found = predictor.predict(pd.concat([task.train[-1000:-WARM_UP], task.test]))[WARM_UP - len(task.test) :]
    complete = task.test[WARM_UP:].notna().all(axis=1).to_numpy()  # a hole is no false alarm
    holds = [found[f"{name}_measured"].between(found[f"{name}_low"], found[f"{name}_high"]) for name in task.targets]
    shares = {
        name: np.mean(found["quality"][complete] == name)
        for name in ("input_fault", "measurement_rejected", "outside_data")
    }
    return {"log": task.name, "rows": complete.sum(), **shares, "coverage": np.mean(holds)}


if __name__ == "__main__":
    table = pd.DataFrame(map(scored, logs()))
    print(table.to_string(index=False, float_format="{:.2%}".format))
    print(f"All rows: {np.average(table['input_fault'] + table['measurement_rejected'], weights=table['rows']):.2%}")
