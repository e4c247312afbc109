"""How a column behaved in training, and new readings that cannot be right: frozen, or in other units."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from setpoint.common.columns import level_name
from setpoint.common.signals import present
from setpoint.common.storage import stored
from setpoint.common.wording import number

_LATEST = 200_000  # readings; enough to show any habit
_FEWEST = 8  # readings
_LEAST_FACTOR, _PLAIN_FACTOR, _GROSS_FACTOR = 1.8, 5, 50
_TEMPERATURES = {
    "°F in place of °C": (1.8, 32),
    "°C in place of °F": (1 / 1.8, -32 / 1.8),
    "K in place of °C": (1, 273.15),
    "°C in place of K": (1, -273.15),
}


@stored
@dataclass(frozen=True)
class ColumnProfile:
    readings: int = 0
    memory: float = 1.0  # how many readings in a row are worth one independent reading
    mean: float = 0.0
    spread: float = 0.0
    extent: tuple[float, ...] = (0.0, 0.0)  # without the rarest readings
    bulk: tuple[float, ...] = (0.0, 0.0)  # eight readings in ten
    size: float = 0.0  # the median, without sign
    step: float = 0.0  # from one reading to the next
    rest: float = 1.0  # it seldom repeats a reading more often than this
    distinct: int = 0
    shares: dict[str, float] = field(default_factory=dict)  # of a text column's categories

    @classmethod
    def of(cls, cells: pd.Series) -> "ColumnProfile":
        if not pd.api.types.is_numeric_dtype(cells):
            names = cells.map(level_name)
            shares = names.value_counts(normalize=True)
            return cls(len(cells), memory((names == shares.index[0]).to_numpy(float)), shares=shares.to_dict())
        if not len(values := present(cells.to_numpy(float))):
            return cls()
        low, tenth, ninetieth, high = np.quantile(values, [0.005, 0.1, 0.9, 0.995], method="nearest")
        calm = np.clip(values, low, high)
        return cls(
            readings=len(values),
            memory=memory(calm),
            mean=calm.mean(),
            spread=calm.std(),
            extent=(low, high),
            bulk=(tenth, ninetieth),
            size=np.median(np.abs(values)),
            step=step(calm),
            rest=np.quantile(rests(values), 0.99, method="lower"),
            distinct=len(np.unique(values[-_LATEST:])),
        )


def memory(values: np.ndarray) -> float:
    """The integrated autocorrelation time, summed until the correlation first fades."""
    values = values[-_LATEST:] - values[-_LATEST:].mean()
    if not values.any():
        return 1.0
    alike = np.fft.irfft(np.abs(np.fft.rfft(values / np.abs(values).max(), 2 * len(values))) ** 2)[: len(values)]
    return float(1 + 2 * alike[1 : np.argmax(alike <= 0)].sum() / alike[0])


def step(values: np.ndarray) -> float:
    return float(np.abs(np.diff(values)).mean()) if len(values) > 1 else 0.0


def rests(values: np.ndarray) -> np.ndarray:
    """The length of each run of equal readings."""
    return np.diff(np.flatnonzero(values[1:] != values[:-1]), prepend=-1, append=len(values) - 1)


def frozen(values: np.ndarray, before: ColumnProfile, is_target: bool) -> str:
    """What was seen, or "". A freeze that has ended is left to the cleaning, once good readings outnumber it."""
    if len(values) < _FEWEST:
        return ""
    runs = rests(values)
    run = int(runs.argmax()) if 2 * runs.max() > len(values) else len(runs) - 1
    value = values[runs[:run].sum()]
    # An input may be switched off, be a setting with a few levels, or be held for a while.
    may_rest = not is_target and (value == 0 or before.distinct <= 20 or 2 * runs[run] <= len(values))
    if may_rest or runs[run] < max(_FEWEST, 5 * before.rest):
        return ""
    return f"is frozen at {number(value)} in {runs[run]:,} of {len(values):,} new readings"


def out_of_scale(values: np.ndarray, before: ColumnProfile) -> str:
    """Readings outside the earlier ones, whose level and steps both fit another unit. A real move keeps its steps."""
    for rows, least in _stretches(len(values)):
        part = values[rows]
        if np.mean((part < before.extent[0]) | (part > before.extent[1])) < 0.6 or not (before.size and before.step):
            continue
        factor, livelier = np.median(np.abs(part)) / before.size, max(step(part) / before.step, 1e-300)
        for words, (scale, offset) in _conversions(factor, least):
            back = (np.median(part) - offset) / scale
            level_fits = not offset or before.bulk[0] <= back <= before.bulk[1]
            steps_fit = abs(np.log(livelier / scale)) < (abs(np.log(livelier)) if scale != 1 else np.log(2))
            if level_fits and (steps_fit or scale >= _GROSS_FACTOR):
                return f"seems to be in other units ({words})"
    return ""


def misread(values: np.ndarray, predicted: np.ndarray, error: float) -> str:
    """A target that the champion misses widely, and meets with its usual `error` once the readings are converted."""
    for rows, least in _stretches(len(values)):
        part, expected = values[rows], predicted[rows]
        if (missed := np.median(np.abs(part - expected))) < 3 * error or not np.median(np.abs(expected)):
            continue
        for words, (scale, offset) in _conversions(np.median(np.abs(part)) / np.median(np.abs(expected)), least):
            left = np.median(np.abs((part - offset) / scale - expected))
            shifted = np.median(np.abs(part - expected - np.median(part - expected)))  # what a plain offset leaves
            if left < min(2 * error, missed / (10 if offset else 3)) and (scale <= 1 or left < shifted):
                return f"seems to be in other units ({words})"
    return ""


def _stretches(readings: int) -> Iterator[tuple[slice, float]]:
    """All readings and then parts, as a unit may change midway. A short part needs a plainer factor."""
    if readings >= 3:
        yield slice(None), _LEAST_FACTOR if readings >= _FEWEST else _PLAIN_FACTOR
    if readings >= 8 * _FEWEST:
        yield slice(readings // 2, None), _LEAST_FACTOR
    length = max(_FEWEST, readings // 20)
    for end in range(readings, length - 1, -(length // 2)):
        yield slice(end - length, end), _PLAIN_FACTOR


def _conversions(factor: float, least: float) -> Iterator[tuple[str, tuple[float, float]]]:
    if least < _PLAIN_FACTOR:
        yield from _TEMPERATURES.items()
    if factor > 0 and not 1 / least < factor < least:
        yield f"about {number(float(f'{factor:.2g}'))} times what it was", (factor, 0)
