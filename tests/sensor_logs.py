"""A simulated scrubber with noisy meters, for the tests of what a live soft sensor does when they fail."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from support import model

DATA = {"time": "time", "targets": ["so2_out"]}


def scrubber(rows, seed=0):
    """A dead time of 4 rows and a lag of 8, with a slow unlogged disturbance."""
    rng = np.random.default_rng(seed)

    def wandering(rows_alike):
        kept = np.exp(-1 / rows_alike)
        return lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.normal(size=rows + 500))[500:]

    gas, so2_in = 100 + 10 * wandering(60), 1500 + 150 * wandering(100)
    lime = np.repeat(rng.uniform(3, 6, rows), 37)[:rows]
    steady = pd.Series(so2_in * np.exp(-1.6 - 22 * lime / gas))
    outlet = steady.shift(4).bfill().ewm(alpha=1 / 8, adjust=False).mean() + 3 * wandering(200)
    metered = {"gas": (gas, 0.5), "so2_in": (so2_in, 8), "lime": (lime, 0), "so2_out": (outlet, 1.5)}
    frame = pd.DataFrame(
        {name: (true + rng.normal(0, noise, rows)).round(2) for name, (true, noise) in metered.items()}
    )
    return frame.assign(time=pd.date_range("2024-01-01", periods=rows, freq="10min"))


def sensor(frame, settings=None, **data):
    settings = settings or {"kind": "ridge", "memory": 24}
    return model(frame, DATA | data, model=settings | {"members": 1}, search={"folds": 3}).predictor


def sampled(frame, every):
    return frame.assign(so2_out=frame["so2_out"].where(np.arange(len(frame)) % every == 0))
