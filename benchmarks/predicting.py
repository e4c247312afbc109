"""How long `predict` takes, and how much memory, for the results folders given as arguments. Processor time."""

import sys
import tracemalloc
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import setpoint
from setpoint.predictor.predictor import Predictor
from setpoint.predictor.stream import Stream

MANY = 100_000


def rows_for(predictor: Predictor, count: int) -> pd.DataFrame:
    """The model's own rows, repeated."""
    sample = predictor.sample
    rows = np.arange(count) % len(sample.raw)
    measured = {predictor.targets[update.target]: sample.y[rows, update.target] for update in predictor.bias_updates}
    frame = pd.DataFrame(predictor.columns.named(sample.raw[rows]) | measured)
    if clock := predictor.clock:
        frame[clock.column] = pd.to_datetime(np.arange(count) * clock.step, unit="s", utc=True)
    return frame


def seconds(predictor: Predictor, frame: pd.DataFrame, repeats: int) -> float:
    """The median processor time."""
    times = []
    for _ in range(repeats):
        start = process_time()
        predictor.predict(frame)
        times.append(process_time() - start)
    return float(np.median(times))


def step_seconds(predictor: Predictor, frame: pd.DataFrame) -> float:
    """The median processor time for one row of a stream, with its measurements."""
    stream, times = Stream(predictor), []
    for row in frame.to_dict("records"):
        start = process_time()
        stream.step(row)
        times.append(process_time() - start)
    return float(np.median(times))


def main() -> None:
    print(f"| Model | Members | Step, ms | 1 row, ms | 300 rows, ms | {MANY:,} rows, s | Peak, MB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with threadpool_limits(1):
        for folder in map(Path, sys.argv[1:]):
            predictor = setpoint.load(folder)
            one, batch = (1e3 * seconds(predictor, rows_for(predictor, n), times) for n, times in ((1, 300), (300, 9)))
            many = seconds(predictor, frame := rows_for(predictor, MANY), 1)
            tracemalloc.start()
            predictor.predict(frame)
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            members, step = len(predictor.blend.members), 1e3 * step_seconds(predictor, frame[:1000])
            print(f"| {folder.name} | {members} | {step:.2f} | {one:.2f} | {batch:.0f} | {many:.1f} | {peak:.0f} |")


if __name__ == "__main__":
    main()
