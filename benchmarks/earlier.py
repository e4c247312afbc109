"""This checkout beside an earlier one: `earlier.py PYTHON [predict] [optimize]`, with the Python of its environment.

The two take turns, and each figure is the median of three after one to warm up. `predict` needs SETPOINT_DATA.
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import yaml
from accuracy_tasks import tasks
from processes import Timed, command, timed, write_study

from setpoint.examples.catalog import write

ROWS, REPEATS = 100_000, 3
IN_PYTHON = """
import json, sys, time
import pandas as pd
import setpoint

load = setpoint.load if sys.argv[1] == "setpoint" else __import__("mlflow").pyfunc.load_model
model, rows = load(sys.argv[2]), pd.read_csv("many.csv")
model.predict(rows[:5000])
wall, processor = time.perf_counter(), time.process_time()
model.predict(rows)
print(json.dumps([time.perf_counter() - wall, time.process_time() - processor]))
"""


def compare(label: str, *sides: Callable[[], Timed], repeats: int = REPEATS, warm_up: bool = True) -> None:
    rounds = [[side() for side in sides] for _ in range(warm_up + repeats)][warm_up:]
    before, now = np.median([[(each.wall, each.processor) for each in both] for both in rounds], axis=0)
    cells = [f"{old:.2f} | {new:.2f} | {old / new:.2f}x" for old, new in zip(before, now, strict=True)]
    print(f"| {label} | {' | '.join(cells)} |", flush=True)


def in_python(folder: Path, loader: str, model: str, python: str) -> Timed:
    """The call alone."""
    wall, processor = json.loads(timed(folder, "-c", IN_PYTHON, loader, model, python=python).output)
    return Timed(wall, processor, "")


def predicting(folder: Path, pythons: list[str]) -> None:
    """The gas turbine. Each side has the default model that it trained, and then both have the earlier one's."""
    task = next(task for task in tasks() if task.name == "turbine")
    rows = pd.concat([task.train, task.test])[task.inputs]
    rows.iloc[np.arange(ROWS) % len(rows)].to_csv(folder / "many.csv", index=False)
    task.train.to_csv(folder / "train.csv", index=False)
    own = [f"../{side}/out/model" for side in ("before", "now")]
    for side, python in zip(("before", "now"), pythons, strict=True):
        write_study(folder / side, data={"path": "../train.csv", "targets": task.targets, "ordered": True})
        command(folder / side, "run study.yaml --out out", python)
    (here := folder / "here").mkdir()
    (folder / "many.csv").rename(here / "many.csv")

    def both(loader: str, models: list[str]) -> list[Callable[[], Timed]]:
        return [partial(in_python, here, loader, *pair) for pair in zip(models, pythons, strict=True)]

    compare("`predict` in Python", *both("setpoint", own), warm_up=False)
    compare("The same, on the earlier model", *both("setpoint", own[:1] * 2), repeats=1, warm_up=False)
    compare("MLflow's model", *both("mlflow", own), repeats=1, warm_up=False)
    lines = [f"predict {model} many.csv --output {place}.csv" for place, model in enumerate(own)]
    compare("`setpoint predict`", *map(partial, [command] * 2, [here] * 2, lines, pythons), repeats=1, warm_up=False)


def optimizing(folder: Path, pythons: list[str]) -> None:
    """The questions of two examples, on the default model: designed experiments, and a plant's log."""
    for example in ("catalyst", "fgd"):
        sides = []
        for side, python in zip(("before", "now"), pythons, strict=True):
            study = yaml.safe_load(write(example, here := folder / side / example)[0].read_text(encoding="utf-8"))
            data = {key: value for key, value in study["data"].items() if key not in ("labels", "units")}
            question = {
                key: value for key, value in study["optimize"].items() if key not in ("population", "generations")
            }
            write_study(here, "model", data=data)
            write_study(here, "question", data=data, optimize=question)
            command(here, "run model.yaml --out model", python)
            sides.append(partial(command, here, "optimize question.yaml --model model --out advice", python))
        compare(f"`setpoint optimize`, {example}", *sides)


def main(python: str, names: list[str]) -> None:
    print(
        "| What | Wall, s: before | now | speed-up | Processor, s: before | now | speed-up |\n|---" + "|--:" * 6 + "|"
    )
    parts = {"predict": predicting, "optimize": optimizing}
    for name in names or parts:
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            parts[name](Path(scratch), [python, sys.executable])


if __name__ == "__main__":
    if len(sys.argv) < 2:
        print("Skipped: give the Python of an earlier checkout's environment.")
    else:
        main(str(Path(sys.argv[1]).absolute()), sys.argv[2:])
