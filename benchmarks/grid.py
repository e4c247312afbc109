"""Every command, kind of model and trainer, on tables of each size: `grid.py [PATTERN...]`. See `--help`.

A command's cell is the Python function behind it, in a process that has its imports, kernels and Prefect's server.
`--new-processes` counts those too. A model's cell is one fit with its default settings, and a prediction of all rows.
"""

import argparse
import multiprocessing
import os
import sys
from collections.abc import Callable
from contextlib import chdir, redirect_stdout
from fnmatch import fnmatch
from functools import partial
from io import StringIO
from pathlib import Path
from subprocess import TimeoutExpired
from tempfile import TemporaryDirectory
from time import perf_counter, process_time
from typing import get_args

import numpy as np
import pandas as pd
from grid_tables import carry_out_trial, grow_table, write_tables
from processes import command
from sizes import table
from threadpoolctl import threadpool_limits

import setpoint
from setpoint.cli import app
from setpoint.models.estimators import Regressor
from setpoint.models.registry import KINDS

USUAL_SIZES = ["100x3", "100x300", "10000x3", "10000x300", "1000000x3", "1000000x300"]
WARM_UP = "100x3"
# Each with the cell that must come before it, and its command line.
COMMANDS = {
    "init": (None, "init table.csv --target y --output new.yaml --force"),
    "check": (None, "check table.yaml --out checked"),
    "suggest": (None, "suggest question.yaml --out suggested"),
    "run": (None, "run table.yaml --out model"),
    "predict": ("run", "predict model table.csv"),
    "optimize": ("run", "optimize question.yaml --model model --out advice"),
    "compare": ("optimize", "compare advice advice"),
    "export": ("run", "export model"),
    "retrain": ("run", "retrain table.yaml --out retrained"),
    "run log": (None, "run log.yaml --out sensor"),
    "predict log": ("run log", "predict sensor log.csv"),
    "optimize log": ("run log", "optimize moves.yaml --model sensor --out moves"),
    "live": ("run log", "live log.yaml --once"),
    "trial": ("run log", "trial moves.yaml --model sensor --out trial"),
    "verify": ("trial", "verify moves.yaml --trial trial --out verdict"),
}
PREPARATIONS = {"retrain": grow_table, "verify": carry_out_trial}
Work = Callable[[], object]


def fit(kind: str, settings: dict[str, str], rows: int, inputs: int) -> Work:
    class Estimator(Regressor, kind=kind):
        pass

    y = (x := table(rows, inputs)).pop("y")
    return lambda: Estimator(random_state=0, **settings).fit(x, y).predict(x)


def nsga2(rows: int, inputs: int) -> Work:
    """As many evaluations as rows."""
    size = int(np.sqrt(rows))
    return partial(setpoint.nsga2, lambda x: (x[:, :3] - x.mean(axis=1)[:, None]) ** 2, [(0, 1)] * inputs, size, size)


def net_flow(rows: int, inputs: int) -> Work:
    return partial(setpoint.net_flow, np.random.default_rng(0).random((rows, 3)), ["min"] * 3, [1] * 3)


def stream(rows: int, inputs: int) -> Work:
    """The log's first 100 rows, one at a time."""
    steps, records = setpoint.load("sensor").stream(), pd.read_csv("log.csv", nrows=100).to_dict("records")
    return lambda: [steps.step(record) for record in records]


def calls() -> dict[str, Callable[[int, int], Work]]:
    found: dict[str, Callable[[int, int], Work]] = {"stream": stream, "nsga2": nsga2, "net_flow": net_flow}
    for kind, learner in KINDS.items():
        trainers = get_args(field.annotation) if (field := learner.model_fields.get("trainer")) else ()
        found |= {f"fit {kind} {each}": partial(fit, kind, {"trainer": each}) for each in trainers}
        found |= {} if trainers else {f"fit {kind}": partial(fit, kind, {})}
    return found


def shape(size: str) -> tuple[int, int]:
    rows, inputs = size.split("x")
    return int(rows), int(inputs)


def in_worker(name: str, size: str, folder: Path) -> tuple[float, float]:
    """Wall and processor time."""
    with chdir(folder), redirect_stdout(StringIO()), threadpool_limits(1):
        if name in COMMANDS:
            work: Work = partial(app, COMMANDS[name][1].split(), standalone_mode=False)
        else:
            work = calls()[name](*shape(size))
        wall, processor = perf_counter(), process_time()
        work()
        return perf_counter() - wall, process_time() - processor


class Grid:
    def __init__(self, root: Path, options: argparse.Namespace) -> None:
        self.root, self.options = root, options
        self.cells: dict[tuple[str, str], float | str] = {}
        self.worker = multiprocessing.get_context("spawn").Pool(1)

    def cell(self, name: str, size: str, folder: str) -> float | str:
        """The seconds, or why there are none."""
        if (name, folder) not in self.cells:
            first = "run log" if name == "stream" else COMMANDS.get(name, [None])[0]
            if first and isinstance(self.cell(first, size, folder), str):
                return f"needs {first}"
            self.cells[name, folder] = self._measure(name, size, self.root / folder)
        return self.cells[name, folder]

    def _measure(self, name: str, size: str, folder: Path) -> float | str:
        folder.mkdir(exist_ok=True)
        cap = None if folder.name == "warm-up" else self.options.cap  # it may have kernels to compile
        try:
            if name in COMMANDS and not (folder / "table.csv").exists():
                write_tables(folder, *shape(size), self.options.kind)
            if name in PREPARATIONS:
                PREPARATIONS[name](folder)
            if name in COMMANDS and self.options.new_processes:
                done = command(folder, COMMANDS[name][1], cap=cap)
                wall, processor = done.wall, done.processor
            else:
                wall, processor = self.worker.apply_async(in_worker, (name, size, folder)).get(cap)
        except (multiprocessing.TimeoutError, TimeoutExpired):
            self.worker.terminate()
            self.worker = multiprocessing.get_context("spawn").Pool(1)
            return f"over {self.options.cap:g}"
        except Exception as error:
            print(f"{name}, {size}: {error}", file=sys.stderr)
            return "refused" if isinstance(error, setpoint.InputError) else "failed"
        return processor if self.options.processor else wall


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="of the cells' names, such as run or 'fit mlp*'")
    parser.add_argument("--sizes", nargs="+", default=USUAL_SIZES, metavar="ROWSxINPUTS")
    parser.add_argument("--cap", type=float, default=120, help="seconds, after which a cell is given up")
    parser.add_argument("--kind", default="auto", help="the kind of model that the commands train and use")
    parser.add_argument("--new-processes", action="store_true", help="start a process for each command")
    parser.add_argument("--processor", action="store_true", help="processor time, in place of wall time")
    options = parser.parse_args()
    names = [name for name in (*COMMANDS, *calls()) if any(fnmatch(name, pattern) for pattern in options.patterns)]
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    print(f"| Seconds | {' | '.join(options.sizes)} |\n|---{'|--:' * len(options.sizes)}|")
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        grid = Grid(Path(scratch), options)
        for name in names:
            if not (name in COMMANDS and options.new_processes):
                grid.cell(name, WARM_UP, "warm-up")
            cells = [grid.cell(name, size, size) for size in options.sizes]
            print(f"| {name} |", *(f"{c} |" if isinstance(c, str) else f"{c:.2f} |" for c in cells), flush=True)
        grid.worker.close()
        grid.worker.join()


if __name__ == "__main__":
    main()
