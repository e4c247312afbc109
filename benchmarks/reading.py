"""A clean CSV, read and validated, beside `pandas.read_csv`. Usage: python benchmarks/reading.py [ROWS]"""

import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.csv

COLUMNS = 30


def write(folder: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    columns = {f"x{place}": rng.normal(50, 10, rows).round(4) for place in range(COLUMNS - 1)}
    columns["y"] = (columns["x0"] + columns["x1"] + rng.normal(0, 5, rows)).round(4)
    pyarrow.csv.write_csv(pa.table(columns), folder / "table.csv")
    (folder / "study.yaml").write_text("data: {path: table.csv, targets: [y]}\n")


def measure(folder: Path) -> None:
    """Memory is what the process grows by after its imports."""
    from setpoint.expectations.validation import validate_table
    from setpoint.preflight import load_table
    from setpoint.study.loading import load_study

    study, process = load_study(folder / "study.yaml", ()), psutil.Process()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while True:
            sizes.append(process.memory_info().rss)
            time.sleep(0.02)

    def lap(stage: str) -> None:
        seconds, growth = time.perf_counter() - start, max(sizes) - sizes[0]
        print(f"after {stage}: {seconds:.2f} s, {growth / (8 * loaded.table.frame.size):.1f} x the array")

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    loaded = load_table(study)
    lap("reading")
    validate_table(study, loaded, folder)
    lap("validation")


def measure_pandas(folder: Path) -> None:
    start = time.perf_counter()
    pd.read_csv(folder / "table.csv")
    print(f"pandas.read_csv: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    sides = {"--ours": measure, "--pandas": measure_pandas}
    if sys.argv[2:]:
        sides[sys.argv[1]](Path(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            write(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
            for side in sides:  # each in a new process, since memory that was used before is quicker to get
                subprocess.run([sys.executable, __file__, side, scratch], check=True)
