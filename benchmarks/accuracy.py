"""The default model beside other tools on public data: `accuracy.py [TASK...]`. It needs SETPOINT_DATA.

`accuracy.py --simulated FIRST LAST` takes the simulated tables of those seeds instead.
"""

import sys
import warnings
from contextlib import chdir
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pandas as pd
from accuracy_peers import Peer, contenders
from accuracy_tasks import Task, tasks
from simulated_tables import dynamic_table, static_table

import setpoint


def with_setpoint(task: Task) -> pd.DataFrame:
    data = {"inputs": task.inputs, "targets": task.targets, "ordered": task.ordered}
    data |= {"group": ["group"] * task.grouped, "target_delay": task.delay or None}
    result = setpoint.run(setpoint.Study(name="accuracy", data=data), data=task.train.reset_index(drop=True))
    return result.predict(task.test[task.inputs + task.targets * bool(task.delay)])


def with_peers(task: Task, target: str) -> pd.Series:
    """Each tool's test error at its best settings, in the order of their validation errors."""

    def error(peer: Peer, on: Task) -> float:
        with warnings.catch_warnings(action="ignore"):
            try:
                return np.nan_to_num(on.error(target, peer(on, target)), nan=np.inf, posinf=np.inf)
            except np.linalg.LinAlgError:
                return np.inf

    best: dict[str, Peer] = {}
    for name, peer in sorted(contenders(task), key=lambda entry: error(entry[1], task.cut())):
        best.setdefault(name, peer)
    return pd.Series({name: error(peer, task) for name, peer in best.items()}).replace(np.inf, np.nan).dropna()


def chosen_tasks(arguments: list[str]) -> list[Task]:
    if arguments[:1] == ["--simulated"]:
        seeds = range(int(arguments[1]), int(arguments[2]) + 1)
        return [table(seed) for seed in seeds for table in (static_table, dynamic_table)]
    return [task for task in tasks() if task.name in arguments or not arguments]


def main(arguments: list[str]) -> None:
    rows = []
    for task in chosen_tasks(arguments):
        start = perf_counter()
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder, chdir(folder):
            predicted = with_setpoint(task)
        seconds = perf_counter() - start
        for target in task.targets:
            peers, error = with_peers(task, target), task.error(target, predicted[target].to_numpy())
            low, high = predicted[[f"{target}_low", f"{target}_high"]].to_numpy().T
            rows.append({
                "task": task.name, "target": target, "rmse": error, "chosen peer": peers.index[0],
                "over chosen": error / peers.iloc[0], "best peer": peers.idxmin(), "over best": error / peers.min(),
                "coverage": task.test[target].between(low, high).to_numpy()[task.scored].mean(), "seconds": seconds,
            })  # fmt: skip
    table = pd.DataFrame(rows)
    print(table.to_string(index=False, float_format="{:.3g}".format))
    overall = np.exp(np.log(table.set_index("task")[["over chosen", "over best"]]).groupby("task").mean().mean())
    print(f"\nGeometric mean over tasks:\n{overall.round(3).to_string()}")


if __name__ == "__main__":
    main(sys.argv[1:])
