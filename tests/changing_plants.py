"""A scrubber whose truth is known, and the ways in which it, or its readings, can change."""

import numpy as np
import pandas as pd
from plant_logs import lagged, steps, wander

LIMIT = 100
DATA = {"targets": ["so2"], "time": "stamp"}
MODEL = {"kind": "ridge", "lags": 8, "members": 1}
OPTIMIZE = {
    "decisions": {"lime": "auto", "water": "auto"},
    "objectives": {"cost": {"goal": "min", "formula": "lime + water"}},
    "constraints": [f"so2 <= {LIMIT}"],
    "population": 30,
    "generations": 25,
}


def healthy(lime, water, load=50):
    return 190 - 36 * lime - 16 * water + 0.5 * (load - 50)


def worse(lime, water, load=50):
    """The lime has lost a quarter of its effect."""
    return healthy(0.75 * lime, water, load)


def reads_low(lime, water, load=50):
    return 0.7 * healthy(lime, water, load)


def swapped(lime, water, load=50):
    return healthy(water, lime, load)


def scrubber(*periods, seed=0, drift=0.0):
    """Each period is its rows and its steady state. `drift` is added over the last one."""
    rng, rows = np.random.default_rng(seed), sum(rows for rows, _ in periods)
    longest = max(rows, 4000)  # so that a longer log begins as a shorter one does
    lime, water, load = steps(rng, longest, 14), steps(rng, longest, 19), 50 + 3 * wander(rng, longest)
    steady, first = np.zeros(longest), 0
    for length, plant in periods:
        steady[first:], first = plant(lime, water, load)[first:], first + length
    steady[rows - length : rows] += np.linspace(0, drift, length)
    so2 = lagged(steady, 2) + rng.normal(0, 1.5, longest) + wander(rng, longest, 100)
    stamps = pd.date_range("2024-03-01", periods=longest, freq="h")
    return pd.DataFrame({"stamp": stamps, "lime": lime, "water": water, "load": load, "so2": so2})[:rows]
