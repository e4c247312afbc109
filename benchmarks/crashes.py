"""Kill `run` and `retrain` at random moments, and see that nothing is lost: `crashes.py [KILLS]`."""

import multiprocessing
import os
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import chdir, closing, suppress
from itertools import count
from multiprocessing.process import BaseProcess
from pathlib import Path
from sqlite3 import connect

import numpy as np
import pandas as pd
import psutil

import setpoint
from setpoint.cli import main
from setpoint.common.store_location import sqlite_uri
from setpoint.flows.embedded import quieten

FORKS = multiprocessing.get_context("forkserver")
STUDY = """
name: crashes
data: {path: table.csv, ordered: true, targets: [yield]}
model: {kind: polynomial, degree: 2, members: 2}
optimize:
  decisions: {T: auto, P: auto}
  objectives: {yield: max, P: min}
  population: 40
  generations: 20
"""


def write_table(batches: int) -> None:
    """The process drifts from batch to batch, so that challengers win."""
    draws = np.random.default_rng(0).uniform(size=(100 * batches, 3))
    frame = pd.DataFrame({"T": 300 + 100 * draws[:, 0], "P": 1 + 8 * draws[:, 1]})
    frame["yield"] = 70 - 0.008 * (frame["T"] - 350) ** 2 + (2 + 0.1 * (frame.index // 100)) * frame["P"] + draws[:, 2]
    frame.to_csv("table.csv", index=False)


def command(verb: str) -> None:
    os.dup2(os.open("errors.txt", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    sys.argv = ["setpoint", verb, "study.yaml", "--out", verb]
    main()


def start(verb: str) -> BaseProcess:
    """Returns once its run is open. The process is forked with the frameworks imported, to save time."""
    before = query("SELECT count(*) FROM runs")
    (process := FORKS.Process(target=command, args=(verb,))).start()
    while process.is_alive() and query("SELECT count(*) FROM runs") == before:
        time.sleep(0.02)
    return process


def query(sql: str) -> list[tuple]:
    """Directly, because opening the store through setpoint would tidy it."""
    if not Path("mlruns/mlflow.db").exists():
        return [(0,)]
    with closing(connect("mlruns/mlflow.db", timeout=60)) as database:
        return database.execute(sql).fetchall()


def finish(verb: str) -> float:
    """The seconds for which its run was open."""
    process, opened = start(verb), time.monotonic()
    process.join()
    assert process.exitcode == 0, Path("errors.txt").read_text()
    return time.monotonic() - opened


def interrupt(verb: str, after: float, how: int = signal.SIGKILL) -> int | None:
    process, children = start(verb), []
    process.join(after)
    with suppress(psutil.NoSuchProcess):
        if process.is_alive():
            children = psutil.Process(process.pid).children(recursive=True)
            psutil.Process(process.pid).send_signal(how)
    process.join()
    assert Path("errors.txt").read_text() in ("", "Stopped.\n"), Path("errors.txt").read_text()
    for _ in range(100):
        if not (children := list(filter(alive, children))):
            break
        time.sleep(0.1)
    assert not children, f"left behind: {children}"
    return process.exitcode


def alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def check_nothing_is_lost() -> None:
    """Plain MLflow does the loading, so that the next command finds the store as the crash left it."""
    import mlflow

    rows = pd.read_csv("table.csv")[["T", "P"]][:5]
    for version in ["@champion", *(f"/{number}" for (number,) in query("SELECT version FROM model_versions"))]:
        assert mlflow.pyfunc.load_model(f"models:/crashes{version}").predict(rows)["yield"].notna().all()
    for folder in map(Path, ("run", "retrain")):
        assert (folder / "notes.txt").read_text() == "mine"
        if (folder / "summary.json").exists():
            assert all((folder / name).exists() for name in setpoint.Result(folder).summary["files"])


def crashes(kills: int) -> Counter:
    """In the working folder, whose store MLFLOW_TRACKING_URI must name. Returns how the runs ended."""
    rng = np.random.default_rng(0)
    Path("study.yaml").write_text(STUDY)
    for verb in ("run", "retrain"):
        Path(verb).mkdir()
        Path(verb, "notes.txt").write_text("mine")
    write_table(3)
    finish("retrain")
    seconds, batches = finish("run"), count(4)
    for number, moment in enumerate(rng.permutation((np.arange(kills) + rng.uniform(size=kills)) / kills)):
        verb, after, status = ("retrain", "run")[number % 2], moment * seconds, 0
        while status == 0:  # it was over before the kill, which then does not count
            write_table(next(batches))
            status = interrupt(verb, after)
            print(f"kill -9 {verb} after {after:.2f} s: status {status}", flush=True)
            after *= 0.85
        assert status == -signal.SIGKILL
        check_nothing_is_lost()
    assert interrupt("run", 0.1, signal.SIGINT) == 130
    finish("run")
    finish("retrain")
    check_nothing_is_lost()
    assert query("PRAGMA integrity_check") == [("ok",)]
    assert not query("SELECT name FROM runs WHERE status = 'RUNNING'")
    assert not list(Path().rglob(".setpoint-*"))
    return Counter(
        status
        for (status,) in query("SELECT status FROM runs JOIN tags USING (run_uuid) WHERE key = 'setpoint.command'")
    )


if __name__ == "__main__":
    quieten()
    FORKS.set_forkserver_preload(["setpoint.flows.retrain", "setpoint.expectations.validation"])
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["MLFLOW_TRACKING_URI"] = sqlite_uri(Path("mlruns").resolve())
        print(dict(crashes(int(sys.argv[1]) if sys.argv[1:] else 20)))
