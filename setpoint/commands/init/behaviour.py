"""What the numeric tags of a log do in time: which are set, which are sampled, and which follow those that are set."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from setpoint.data import name_hints
from setpoint.effects.tags import block_moves, control_loops, stands_still, steps_periodically

ALIKE = 0.5  # the correlation of successive samples; the levels of a step test are drawn afresh
SPANS_A_HOLD = 4  # a response is looked for in the quarter of a hold in which a step falls, and in those after it
CHANCE = 1e-4  # small, because every tag is tried


@dataclass(frozen=True)
class Behaviour:
    """Empty for rows in no order."""

    measurements: dict[str, str] = field(default_factory=dict)  # each with its set point
    valves: dict[str, str] = field(default_factory=dict)  # each with its set point
    still: list[str] = field(default_factory=list)
    sampled: list[str] = field(default_factory=list)
    followers: dict[str, float] = field(default_factory=dict)  # the share of their moves that the steps explain

    @classmethod
    def of(cls, numbers: pd.DataFrame) -> "Behaviour":
        names, values = list(numbers), numbers.to_numpy(float)
        loops = control_loops(values)
        measurements = {names[loop.measurement]: names[loop.set_point] for loop in loops}
        valves = {names[loop.valve]: names[loop.set_point] for loop in loops if loop.valve is not None}
        others = {name: column for name, column in zip(names, values.T, strict=True) if name not in measurements}
        still = [name for name, column in others.items() if name in measurements.values() or stands_still(column)]
        sampled = [name for name, column in others.items() if name not in still and _is_sampled(column)]
        causes = [name for name in still if name in measurements.values() or not _is_named_given(name)]
        return cls(measurements, valves, still, sampled, _followers(numbers.drop(columns=still), numbers[causes]))


def _is_named_given(name: str) -> bool:
    return name_hints.says(name, name_hints.GIVEN)


def _is_sampled(column: np.ndarray) -> bool:
    if not steps_periodically(column):
        return False
    cells = pd.Series(column).dropna()
    return bool(cells[cells.diff() != 0].autocorr() > ALIKE)


def _followers(tags: pd.DataFrame, causes: pd.DataFrame) -> dict[str, float]:
    """F test of each tag's moves on the steps of the causes. Moves, because slow levels correlate by chance."""
    if tags.empty or causes.empty:
        return {}
    hold = len(causes) / ((causes.ffill().diff().abs() > 0).sum().median() + 1)
    span = max(int(min(hold / SPANS_A_HOLD, len(causes) / (10 * SPANS_A_HOLD * causes.shape[1]))), 1)
    moves, steps = (block_moves(each.ffill().bfill().fillna(0).to_numpy(float).T, span).T for each in (tags, causes))
    terms = np.hstack([np.pad(steps, ((lag, 0), (0, 0)))[: len(steps)] for lag in range(SPANS_A_HOLD)])
    rows, count = terms.shape
    if rows < 2 * count:
        return {}
    total = np.sum(moves**2, axis=0)
    explained = np.sum((terms @ np.linalg.lstsq(terms, moves)[0]) ** 2, axis=0)
    shares = np.clip(explained / np.where(total > 0, total, 1), 0, 1 - 1e-9)
    chances = fdtrc(count, rows - count, shares / count / ((1 - shares) / (rows - count)))
    adjusted = 1 - (1 - shares) * rows / (rows - count)
    return {name: share for name, share, chance in zip(tags, adjusted, chances, strict=True) if chance < CHANCE}
