"""Whether default advice comes true on logs with troubles: `advice.py [FIRST_SEED LAST_SEED [PLANT ...]]`.

The first row of setpoints.csv is applied to the simulated plant. It is *wrong* if it cannot be set, breaks the limit
too often, does worse than usual operation, or promises an interval that misses the true mean. Its *benefit* is its
share of the gain that the settings in the log allow over usual operation. Wrong and refused advice have none.
"""

import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import chdir
from itertools import product
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from troubled_parts import Plant
from troubled_plants import PLANTS

import setpoint

PROMISED_SHARE = 0.95  # of readings within the limit: what setpoint aims for, and so what the best point must keep
TOLERATED_SHARE = 0.90  # the aim is estimated, so advice is only wrong at twice the promised rate of breaches
TOLERATED_LOSS = 0.1  # of the possible gain: staying near usual operation is useless, but not wrong


def outcomes(plant: Plant, points: Iterable[dict[str, Any]]) -> pd.DataFrame:
    """At each point: the target's true mean, the share of readings `kept` within the limit, and a `cost` to lower."""
    rows = []
    for point in points:
        readings = plant.readings(**point)
        kept = np.mean((plant.at_least <= readings) & (readings <= plant.at_most))
        rows.append(point | {plant.target: readings.mean(), "kept": kept})
    table = pd.DataFrame(rows)
    return table.assign(cost=table.eval(plant.objective) * (1 if plant.goal == "min" else -1))


def best_outcome(plant: Plant) -> pd.Series:
    """The best of the settings that the log covers, among those that keep the limit."""
    grid = (dict(zip(plant.covered, values, strict=True)) for values in product(*plant.covered.values()))
    table = outcomes(plant, grid)
    return table[table.kept >= PROMISED_SHARE].sort_values("cost").iloc[0]


def judge(plant: Plant, row: pd.Series | None) -> tuple[str, float, str]:
    """The verdict, the benefit and an account, for a row of setpoints.csv or for None, a refusal."""
    if row is None:
        return "refused", 0.0, ""
    point = {name: row[name] for name in plant.covered}
    advised, usual = (outcome for _, outcome in outcomes(plant, [point, plant.usual]).iterrows())
    benefit = (usual.cost - advised.cost) / (usual.cost - best_outcome(plant).cost)
    low, mean, high = row[f"{plant.target}_low"], advised[plant.target], row[f"{plant.target}_high"]
    faults = {
        "cannot be set": np.isnan(mean),
        "breaks the limit": advised.kept < TOLERATED_SHARE,
        "worse than usual": benefit <= -TOLERATED_LOSS,
        "misses its promise": not low <= mean <= high,
    }
    settings = ", ".join(f"{name} {at}" if isinstance(at, str) else f"{name} {at:.4g}" for name, at in point.items())
    text = f"{settings}: promised {low:.4g} to {high:.4g}, truly {mean:.4g}, {advised.kept:.0%} within the limit"
    if fault := next((name for name, found in faults.items() if found), None):
        return "wrong", 0.0, f"{text}; {fault}"
    return "right", float(np.clip(benefit, 0, 1)), text


def advise(plant: Plant) -> pd.Series | None:
    """The first row of setpoints.csv with default settings, or None for a refusal."""
    study = setpoint.Study(name="plant", data=plant.data, optimize=plant.optimize)
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder, chdir(folder):
        result = setpoint.run(study, data=plant.table, out="results")
        setpoints = result.setpoints if result.status == "done" else None
    return None if setpoints is None else setpoints.iloc[0]


def main(seeds: range, names: list[str]) -> None:
    verdicts, benefits = Counter[str](), []
    for name, seed in product(names, seeds):
        plant = PLANTS[name](np.random.default_rng(seed))
        verdict, benefit, text = judge(plant, advise(plant))
        verdicts[verdict] += 1
        benefits.append(benefit)
        print(f"{name:14} seed {seed}  {verdict:8} benefit {benefit:.2f}  {text}", flush=True)
    counts = ", ".join(f"{verdicts[verdict]} {verdict}" for verdict in ("right", "refused", "wrong"))
    print(f"{counts} of {len(benefits)}; mean benefit {np.mean(benefits):.2f}")


if __name__ == "__main__":
    if len(sys.argv) == 2 or not set(sys.argv[3:]) <= set(PLANTS):
        sys.exit(f"Usage: advice.py [FIRST_SEED LAST_SEED [PLANT ...]]. The plants are: {', '.join(PLANTS)}.")
    first, last = map(int, sys.argv[1:3] or (0, 2))
    main(range(first, last + 1), sys.argv[3:] or list(PLANTS))
