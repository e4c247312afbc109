"""`setpoint live`: memory and processor time over a long log, and kills at random moments.

Run as `python benchmarks/live.py [--rows 1000000] [--kills 20]`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import yaml

import setpoint
from setpoint.commands.predict import predict_file

TRAINING_ROWS, ROWS_A_KILL, PARTS = 2_000, 400, 10
STUDY = {
    "name": "tank",
    "data": {"path": "log.csv", "time": "stamp", "targets": ["level"], "target_delay": 3},
    "model": {"kind": "narx", "trainer": "adam", "hidden": [4], "epochs": 50, "members": 1},
    "search": {"folds": 2},
}
LIVE = [sys.executable, "-m", "setpoint", "live", "study.yaml", "--every", "50ms"]


def tank_lines(rows: int) -> list[bytes]:
    """A first-order lag, with inputs that step at random, and a measurement in every fifth row."""
    rng = np.random.default_rng(0)
    valve, feed = (np.repeat(rng.uniform(1, 3, rows // dwell + 1), dwell)[:rows] for dwell in (17, 29))
    level = pd.Series(2 * valve + np.sqrt(feed)).ewm(alpha=0.2).mean() + rng.normal(0, 0.02, rows)
    stamps = pd.date_range("2020-01-01", periods=rows, freq="min")
    frame = pd.DataFrame({"stamp": stamps, "valve": valve, "feed": feed, "level": level[::5]}, range(rows))
    return frame.to_csv(index=False, float_format="%.4f").encode().splitlines(keepends=True)


def append(path: Path, data: bytes) -> None:
    with path.open("ab") as file:
        file.write(data)


def logged(folder: Path) -> int:
    path = folder / "results/tank/live/log.csv"
    return max(path.read_bytes().count(b"\n") - 1, 0) if path.exists() else 0


def wait_for_rows(folder: Path, rows: int, process: subprocess.Popen, pause: float = 0.01) -> None:
    while logged(folder) < rows:
        if process.poll() is not None:
            raise RuntimeError(f"live has ended with status {process.returncode}")
        time.sleep(pause)


def train(folder: Path) -> None:
    (folder / "log.csv").write_bytes(b"".join(tank_lines(TRAINING_ROWS)))
    (folder / "study.yaml").write_text(yaml.safe_dump(STUDY), encoding="utf-8")
    call = [sys.executable, "-m", "setpoint", "run", "study.yaml", "--out", "trained"]
    subprocess.run(call, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def kills(folder: Path, times: int, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The log after so many kills, while the file grows by pieces that end anywhere; and what `predict` gives."""
    rng, lines, source = np.random.default_rng(seed), tank_lines((times + 1) * ROWS_A_KILL), folder / "log.csv"
    source.write_bytes(lines[0])

    def write(data: bytes) -> None:
        for start in range(0, len(data), 700):
            append(source, data[start : start + 700])
            time.sleep(0.03)

    for first in range(1, times * ROWS_A_KILL, ROWS_A_KILL):
        append(source, lines[first])
        with subprocess.Popen(LIVE, cwd=folder, stdout=subprocess.DEVNULL) as process:
            try:
                wait_for_rows(folder, first, process)
                writer = threading.Thread(target=write, args=[b"".join(lines[first + 1 : first + ROWS_A_KILL])])
                writer.start()
                time.sleep(rng.uniform(0, 0.6))
            finally:
                process.kill()
        writer.join()
    append(source, b"".join(lines[1 + times * ROWS_A_KILL :]))
    subprocess.run([*LIVE, "--once"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    log = pd.read_csv(folder / "results/tank/live/log.csv", parse_dates=["stamp"])
    return log, predict_file(setpoint.load(folder / "trained"), source)[0]


def long_log(folder: Path, rows: int) -> None:
    """The log grows by a tenth at a time. Then single rows come, as they do beside a plant."""
    lines, source, part = tank_lines(rows + 20), folder / "log.csv", rows // PARTS
    source.write_bytes(b"".join(lines[:2]))
    with subprocess.Popen([*LIVE[:-1], "1s"], cwd=folder, stdout=subprocess.DEVNULL) as process:
        own = psutil.Process(process.pid)

        def seconds_for(first: int, last: int, at_once: int) -> float:
            before = sum(own.cpu_times()[:2])
            for start in range(first, last, at_once):
                append(source, b"".join(lines[start + 1 : start + 1 + at_once]))
                wait_for_rows(folder, start + at_once, process, pause=0.5)
            return (sum(own.cpu_times()[:2]) - before) / (last - first)

        try:
            wait_for_rows(folder, 1, process)
            print(f"{'rows':>10} {'ms a row':>9} {'memory, MB':>11} {'state, MB':>10}")
            for first in range(1, part * PARTS, part):
                each = seconds_for(first, first + part, part)
                state = (folder / "results/tank/live/state.npz").stat().st_size
                print(
                    f"{first + part - 1:10,} {1e3 * each:9.3f} {own.memory_info().rss / 1e6:11.0f} {state / 1e6:10.1f}"
                )
            first = 1 + part * PARTS
            print(f"A poll with one new row: {1e3 * seconds_for(first, first + 10, 1):.0f} ms")
        finally:
            process.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--kills", type=int, default=20)
    options = parser.parse_args()
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with tempfile.TemporaryDirectory() as scratch:
        train(folder := Path(scratch))
        if options.kills:
            log, predicted = kills(folder, options.kills)
            lost, doubled = (~predicted["stamp"].isin(log["stamp"])).sum(), log["stamp"].duplicated().sum()
            apart = (log["level"] - predicted["level"]).abs().max()
            print(f"{options.kills} kills, {len(log):,} rows: {lost} lost, {doubled} doubled, {apart:.1g} from predict")
            (folder / "results/tank/live").rename(folder / "killed")
        if options.rows:
            long_log(folder, options.rows)


if __name__ == "__main__":
    main()
