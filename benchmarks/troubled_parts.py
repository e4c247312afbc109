"""What the plants in `troubled_plants.py` are built from. Lags, holds and dead times count rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.signal import lfilter

# Independent standard normal draws for the coming readings. They are fixed, so that a verdict repeats.
NOISE, CONDITION = np.random.default_rng(1).normal(size=(2, 4000))
METER_TOLERANCE = 0.05  # share of full load within which a motor counts as off or on; four times its meter's noise


@dataclass(frozen=True, kw_only=True)
class Plant:
    """A log, the question that is asked of it, and the truth as of its last row."""

    table: pd.DataFrame
    target: str
    readings: Callable[..., np.ndarray]  # the settled readings, given each decision by name; NaN if it cannot be set
    covered: dict[str, Any]  # for each decision, a grid over the values that the log held
    usual: dict[str, Any]  # operation without advice
    objective: str  # a column or a formula
    goal: str = "min"
    at_least: float = -np.inf
    at_most: float = np.inf
    fixed: dict[str, float] = field(default_factory=dict)
    group: str | None = None

    @property
    def data(self) -> dict[str, Any]:
        time = {"time": "time"} if "time" in self.table else {}
        return {"targets": [self.target], **time, **({"group": self.group} if self.group else {})}

    @property
    def optimize(self) -> dict[str, Any]:
        formula = {"worth" if self.goal == "max" else "cost": {"formula": self.objective, "goal": self.goal}}
        limits = {">=": self.at_least, "<=": self.at_most}
        return {
            "decisions": dict.fromkeys(self.covered, "auto"),
            "objectives": {self.objective: self.goal} if self.objective in self.table else formula,
            "constraints": [f"{self.target} {sign} {limit}" for sign, limit in limits.items() if np.isfinite(limit)],
            "fixed": dict(self.fixed),
        }


def wander(rng: Generator, rows: int, memory: float) -> np.ndarray:
    """A stationary first-order autoregression with unit variance."""
    pole, shocks = np.exp(-1 / memory), rng.normal(size=rows)
    shocks[1:] *= np.sqrt(1 - pole**2)
    return lfilter([1], [1, -pole], shocks)


def seasons(rng: Generator, rows: int) -> np.ndarray:
    """An irregular swing between about -1 and 1. It ends in its upper half, so the log covers easier times too."""
    phase = np.linspace(-2 * np.pi * rng.uniform(1.3, 2.2), 0, rows) + rng.uniform(-1, 1)
    return np.cos(phase) + 0.3 * wander(rng, rows, rows / 4)


def spells(rng: Generator, rows: int, hold: int) -> np.ndarray:
    """Each row's spell, of about `hold` rows. They are counted back from the last, which is therefore never short."""
    lengths = rng.integers(hold // 2, 3 * hold // 2, size=rows, endpoint=True)
    return np.searchsorted(lengths.cumsum(), np.arange(rows), side="right")[::-1]


def moves(rng: Generator, rows: int, low: float, high: float, hold: int) -> np.ndarray:
    """A setting that stands still and steps."""
    return rng.uniform(low, high, rows)[spells(rng, rows, hold)]


def ageing(rng: Generator, rows: int, life: int) -> np.ndarray:
    """The share of a life that is spent. It resets to 0, and the log ends well before the next reset."""
    return (np.arange(1 - rows, 1) / life + rng.uniform(0.55, 0.85)) % 1


def lag(values: np.ndarray, rows: float, dead: int = 0) -> np.ndarray:
    """First order plus dead time, with unit gain."""
    return pd.Series(values).shift(dead, fill_value=values[0]).ewm(alpha=1 / rows, adjust=False).mean().to_numpy()


def feedback(
    upset: np.ndarray,
    bias: np.ndarray,
    aim: np.ndarray | float,
    *,
    gain: float,
    rows: float,
    dead: int,
    reset: float,
    proportional: float = 0,
    every: int = 1,
) -> tuple[np.ndarray, np.ndarray]:
    """The setting and the reading in a closed loop, where `reading = upset + gain * lag(setting, rows, dead)`.

    The setting is `bias` plus a PI correction, renewed every so many rows. `reset` and `proportional` are loop gains.
    """
    aims = np.broadcast_to(aim, upset.shape)
    state = (aims[0] - upset[0]) / gain
    setting, reading = np.full(len(upset), state), upset.copy()
    integral = correction = state - bias[0]
    for row in range(len(upset)):
        state += (setting[max(row - dead, 0)] - state) / rows
        reading[row] += gain * state
        if row % every == 0:
            error = (aims[row] - reading[row]) / gain
            integral += reset * error
            correction = integral + proportional * error
        setting[row] = bias[row] + correction
    return setting, reading


def motor(rng: Generator, rows: int, full: float, hold: int) -> tuple[np.ndarray, np.ndarray]:
    """Whether a motor runs, and what its meter reads."""
    on = moves(rng, rows, 0, 1, hold).round()
    return on, full * np.abs(on + rng.normal(size=rows) * np.where(on, 0.012, 0.003))


def running(meter: float, full: float) -> float:
    """0 or 1 for a motor's reading, and NaN for one between off and on."""
    return next((on for on in (0, 1) if abs(meter / full - on) <= METER_TOLERANCE), np.nan)


def episodes(rng: Generator, rows: int, count: int, length: int) -> np.ndarray:
    """A mask of short episodes, none of them in the last hundred rows."""
    return np.isin(np.arange(rows), rng.choice(rows - 100 - length, (count, 1)) + np.arange(length))


def sampled(rng: Generator, values: np.ndarray, every: int) -> np.ndarray:
    """Lab values at uneven intervals, and NaN between them."""
    return np.where(np.diff(spells(rng, len(values), every), append=-1), values, np.nan)


def spoilt(rng: Generator, table: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """The log with spikes and blanks in these columns, and a few stretches lost altogether."""
    rows, table = len(table), table.copy()
    for name in columns:
        table[name] += episodes(rng, rows, rows // 250, 1) * rng.uniform(6, 15, rows) * table[name].std()
        table[name] = table[name].mask(episodes(rng, rows, 5, 8)).round(4)
    return table[~episodes(rng, rows, 4, rows // 80)].reset_index(drop=True)


def historian(step: str, **columns: np.ndarray) -> pd.DataFrame:
    table = pd.DataFrame(columns).round(4)
    return table.assign(time=pd.date_range("2025-03-01", periods=len(table), freq=step))[["time", *columns]]


def span(values: np.ndarray, points: int = 150) -> np.ndarray:
    """A grid over all but the rarest values."""
    low, high = np.quantile(values, [0.01, 0.99])
    return np.linspace(low, high, points)
