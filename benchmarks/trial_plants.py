"""Simulated plants that go on running, so that a trial's plan can be carried out on them.

Each is drawn at random: its lags, dead times, drift, jumps, daily swing, noise, and how often the target is measured.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from troubled_parts import lag, moves, wander

START, STEP = pd.Timestamp("2025-03-01"), pd.Timedelta("10min")
ROWS, LOGGED = 12_000, 2000
Move = tuple[int, dict[str, float]]  # from this row on


@dataclass
class RunningPlant:
    """`steam` is to be lowered, by `reflux` and `pressure`. `feed` is a condition, and the rest is not logged."""

    gains: dict[str, float]
    lags: dict[str, tuple[float, int]]
    feed: np.ndarray
    rest: np.ndarray  # NaN where there is no reading
    settings: pd.DataFrame
    end: int = LOGGED
    kept: float = 1.0  # the share of the decisions' effect that is still there after the log
    goals: dict = field(default_factory=lambda: {"objectives": {"steam": "min"}})

    @classmethod
    def drawn(cls, rng: np.random.Generator) -> "RunningPlant":
        noise, names, rows = rng.uniform(0.5, 2), ("reflux", "pressure"), np.arange(ROWS)
        feed = 100 + 8 * wander(rng, ROWS, rng.uniform(10, 100))
        rest = lag(feed - 100, rng.uniform(1, 10)) * rng.uniform(0.1, 0.6) + noise * rng.standard_t(6, ROWS)
        rest += rng.uniform(0, 3) * wander(rng, ROWS, rng.uniform(30, 1000)) + rng.normal(0, 0.003) * rows
        rest += rng.uniform(0, 1.5) * np.sin(2 * np.pi * rows / 144 + rng.uniform(0, 7))
        rest += np.cumsum((rng.random(ROWS) < 1 / 800) * rng.normal(0, 3, ROWS))
        rest[rows % rng.choice([1, 1, 1, 3, 6]) != 0] = np.nan
        settings = pd.DataFrame({name: moves(rng, ROWS, 2, 6, rng.integers(20, 60)).round(2) for name in names})
        settings[LOGGED:] = settings.iloc[LOGGED - 1].to_numpy()
        gains = {name: rng.choice([-1, 1]) * rng.uniform(0.4, 1.5) for name in names}
        return cls(gains, {name: (rng.uniform(1, 12), rng.integers(0, 6)) for name in names}, feed, rest, settings)

    @property
    def study(self) -> dict:
        optimize = {"decisions": dict.fromkeys(self.gains, "auto"), "population": 60, "generations": 30} | self.goals
        return {"data": {"targets": ["steam"], "time": "time"}, "model": {"kind": "linear"}, "optimize": optimize}

    def table(self) -> pd.DataFrame:
        settings, share = self.settings[: self.end], np.where(np.arange(self.end) < LOGGED, 1, self.kept)
        steam = 50 + self.rest[: self.end]
        for name, gain in self.gains.items():
            steam += lag(gain * share * (settings[name] - self.settings[name][LOGGED - 1]), *self.lags[name])
        times = START + STEP * np.arange(self.end)
        return settings.assign(time=times, feed=self.feed[: self.end].round(2), steam=steam.round(3))

    def true_gain(self, base: dict[str, float], goal: dict[str, float]) -> float:
        return -self.kept * sum(self.gains[name] * (goal[name] - base[name]) for name in goal)

    def carry_out(self, sheet: pd.DataFrame, habit: Callable[[list[Move]], list[Move]] = list) -> None:
        """`habit` turns the plan's moves into those that the shift really makes. The last is the way back."""
        rows = ((pd.to_datetime([*sheet["start"], sheet["end"].iloc[-1]]) - START) // STEP).tolist()
        points = [*sheet[list(self.gains)].to_dict("records"), self.settings.iloc[self.end - 1].to_dict()]
        for row, point in (made := habit(list(zip(rows, points, strict=True)))):
            self.settings.loc[row:, list(point)] = list(point.values())
        self.end = min(made[-1][0] + 100, ROWS)


def untidily(rng: np.random.Generator) -> Callable[[list[Move]], list[Move]]:
    """A late start, each move a little later still, one pause, and one move forgotten."""

    def habit(planned: list[Move]) -> list[Move]:
        length, count = planned[1][0] - planned[0][0], len(planned)
        delays = rng.integers(0, 3 * length) + rng.integers(0, length // 5 + 1, count)
        delays[rng.integers(2, count) :] += rng.integers(0, 2 * length)
        forgotten = rng.integers(1, count - 1)
        return [(row + delays[place], point) for place, (row, point) in enumerate(planned) if place != forgotten]

    return habit
