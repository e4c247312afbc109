"""A simulated scrubber that can be stepped, so that advice can be followed and its truth read off."""

import numpy as np
import pandas as pd
from plant_logs import steps, wander
from support import in_turn, prepare

from setpoint.study.schema import Study
from setpoint.training import ensemble
from setpoint.training.search.selection import select

DATA = {"targets": ["so2"], "time": "time"}
LEAST_LIME = {"decisions": {"lime": "auto"}, "objectives": {"lime": "min"}, "constraints": ["so2 <= 100"]}
NOISE = 2.0


class Scrubber:
    """SO2 settles at 60 + load - 20 lime + drift, through a lag of two rows. `ambient` does nothing."""

    def __init__(self, seed=0):
        self.rng, self.time, self.true = np.random.default_rng(seed), pd.Timestamp("2024-01-01"), 80.0
        self.lime, self.load, self.drift, self.analyser = 4.0, 100.0, 0.0, 1.0

    @property
    def settles_at(self):
        return 60 + self.load - 20 * self.lime + self.drift

    def row(self, **read):
        self.time += pd.Timedelta("1h")
        self.true += (self.settles_at - self.true) / 2
        load, ambient, so2 = self.rng.normal([self.load, 15, self.true], [1, 3, NOISE])
        return {
            "time": self.time,
            "lime": self.lime,
            "load": load,
            "ambient": ambient,
            "so2": self.analyser * so2,
        } | read

    def rows(self, count, **read):
        return pd.DataFrame([self.row(**read) for _ in range(count)])

    def history(self, count=1000):
        """It ends at rest, with lime at 4, load at 100 and no drift."""
        rng, rows = self.rng, []
        drift = 2 * wander(rng, count, 200)
        settings = [2 * steps(rng, count, 8), 40 + 30 * steps(rng, count, 25), drift - drift[-1]]
        for self.lime, self.load, self.drift in np.column_stack(settings).tolist()[:-12] + [[4.0, 100.0, 0.0]] * 12:
            rows.append(self.row())
        return pd.DataFrame(rows)


def trained(frame, data=DATA, **model):
    done = prepare(frame, data, model={"kind": "ridge", "members": 1} | model)
    rows = np.ones(len(done.dataset.y), bool)
    selection = select(done.training_data, done.study, rows, 3, in_turn)
    return ensemble.train(done.training_data, selection, rows, in_turn)[0]


def study(accept=(), **optimize):
    return Study(optimize=LEAST_LIME | {"population": 24, "generations": 12} | optimize, retrain={"accept": accept})
