"""`run`, `trial` and `verify` in rounds on the Tennessee Eastman plant: `tennessee_trials.py [SEED...]`.

The log is ten days in which operators keep each set point within a twentieth of its range of the middle. Trials follow
for up to 30 days; one that would pass that is cut short. Then the last advice is applied.
Use `uv run --with tep-studio`.
"""

import sys
from contextlib import chdir
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from tennessee import BEST, COST, HOLDS, MIDDLE, RANGES, ROWS_AN_HOUR, SETTLING, Plant, Point, settled_cost

import setpoint

START, STEP = pd.Timestamp("2025-01-01"), pd.Timedelta(hours=1) / ROWS_AN_HOUR
LOGGED, BUDGET = (days * 24 * ROWS_AN_HOUR for days in (10, 30))
TIMID = 0.05
STUDY = setpoint.Study(
    name="tennessee",
    data={"targets": [COST], "time": "time"},
    model={"kind": "linear"},  # for speed: on this plant, the advice does not rest on the soft sensor
    optimize={"decisions": RANGES, "objectives": {COST: "min"}},
)


def first_days(plant: Plant, rng: np.random.Generator) -> list[dict[str, float]]:
    plant.hold(MIDDLE, SETTLING)
    point, next_move, rows = dict(MIDDLE), dict.fromkeys(RANGES, 0.0), []
    for row in range(LOGGED):
        for tag, (low, high) in RANGES.items():
            if row >= next_move[tag]:
                point[tag] = round(MIDDLE[tag] + rng.uniform(-TIMID, TIMID) * (high - low), 2)
                next_move[tag] = row + rng.uniform(*HOLDS) * ROWS_AN_HOUR
        rows.append(plant.row(point))
    return rows


def table_of(rows: list[dict[str, float]]) -> pd.DataFrame:
    return pd.DataFrame(rows).assign(time=START + STEP * np.arange(len(rows)))


def campaign(seed: int) -> Point:
    """`Plant.row` raises if the plant trips."""
    plant = Plant(seed, upset=False)
    rows, point = first_days(plant, np.random.default_rng(seed)), dict(MIDDLE)
    while True:
        result = setpoint.run(STUDY, table_of(rows))
        point = point if result.status != "done" else result.setpoints.iloc[0][list(RANGES)].to_dict()
        print(f"  day {(len(rows) - LOGGED) / 24 / ROWS_AN_HOUR:.0f}, {result.status}:", np.round([*point.values()], 1))
        if (
            len(rows) >= LOGGED + BUDGET
            or (plan := setpoint.trial(STUDY, result.folder, table_of(rows))).status != "done"
        ):
            return point
        for block in plan.table("trial").to_dict("records"):
            while len(rows) < min((pd.Timestamp(block["end"]) - START) / STEP, LOGGED + BUDGET):
                rows.append(plant.row({tag: block[tag] for tag in RANGES}))
        verdict = setpoint.verify(STUDY, plan, table_of(rows)).summary["verdict"]
        print(f"  {plan.summary['trial']['kind']}: {plan.summary['schedule']} {verdict.capitalize()}.", flush=True)


if __name__ == "__main__":
    for seed in map(int, sys.argv[1:] or range(20, 23)):
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder, chdir(folder):
            usual, best, reached = (settled_cost(each, seed) for each in (MIDDLE, BEST, campaign(seed)))
        print(
            f"seed {seed}: {usual:.1f} to {reached:.1f} an hour, {(usual - reached) / (usual - best):.0%} of the saving"
        )
