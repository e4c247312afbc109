"""Logs of plants with several control loops, under tag names that say nothing."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def wander(rng, rows, memory=0.99):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=rows))


def steps(rng, rows, hold):
    return np.repeat(rng.uniform(-1, 1, rows), rng.integers(hold // 2, hold * 3 // 2, rows))[:rows]


def sampled(values, period):
    return values[(np.arange(len(values)) // period * period).astype(int)]


def plant(seed, loops=3, rows=3000, hold=200, integral=True, kick=True, every=1, averaged=False):
    """Interacting PI loops around lags with dead times. A row of the log stands for `every` scans of the controllers.

    Each loop has the tags sp, pv, op, and twin: a second sensor nearby. The load is given, and an analyser samples a
    quality that the loops decide.
    """
    rng, scans = np.random.default_rng(seed), rows * every
    lag, delay = rng.uniform(5, 20, loops), rng.integers(1, 4, loops)
    gains = np.diag(rng.choice([-1, 1], loops)) + rng.uniform(-0.2, 0.2, (loops, loops))
    sp = np.column_stack([steps(rng, scans, hold * every) for _ in range(loops)])
    load, noise = wander(rng, scans), rng.normal(0, 0.02, (scans, loops))
    upsets = 0.2 * load[:, None] + 0.15 * np.column_stack([wander(rng, scans) for _ in range(loops)])
    gain = np.sign(np.diag(gains)) * lag / (delay + 3)
    state, total, pv, op = sp[0].copy(), sp[0] * (not kick), np.zeros_like(sp), np.zeros_like(sp)
    for scan in range(scans):
        state += (gains @ op[scan - delay, range(loops)] + upsets[scan] - state) / lag
        pv[scan] = state + noise[scan]
        total = total + integral * (sp[scan] - pv[scan]) / lag
        op[scan] = np.clip(gain * (kick * sp[scan] - pv[scan] + total), -4, 4)
    twin = pv - noise + 1.5 + rng.normal(0, 0.02, pv.shape)
    level, unit = rng.uniform(20, 500, loops), rng.uniform(1, 10, loops)
    tags = {"load": 100 + 5 * load, "quality": 7 + lfilter([0.05], [1, -0.95], pv.sum(axis=1)) + noise[::-1, 0]}
    for loop in range(loops):
        for role, values in (("sp", sp), ("pv", pv), ("twin", twin)):
            tags[f"{role}{loop}"] = level[loop] + unit[loop] * values[:, loop]
        tags[f"op{loop}"] = 50 + 12.5 * op[:, loop]
    frame = pd.DataFrame(tags)
    frame = frame.groupby(frame.index // every).mean() if averaged else frame[::every].reset_index(drop=True)
    frame["analyser"] = sampled(frame.pop("quality").to_numpy(), 12)
    return frame[rng.permutation(frame.columns)].round(3)
