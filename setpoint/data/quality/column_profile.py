"""How a column behaved in training, and new readings that are in another unit."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from setpoint.common.columns import level_name
from setpoint.common.signals import present, run_lengths
from setpoint.common.statistics import correlation_times
from setpoint.common.storage import stored
from setpoint.common.wording import number

_LATEST = 200_000  # readings that the autocorrelation and the count of distinct values are taken from

# These reject new rows. But for the first factor, they are this project's choices, held by the tests of changed units
# and of real changes.
FEWEST_READINGS = 8  # fewer show neither a freeze nor a small factor
_LEAST_FACTOR = 1.8  # from °C to °F: the smallest change of scale that is taken for a unit
_PLAIN_FACTOR = 5  # what a short part of the new rows must show
_GROSS_FACTOR = 50  # a unit, whatever the steps between readings say
_LEAST_SHARE_OUTSIDE = 0.6  # of the readings, outside the training range
_LEAST_MISS, _MOST_MISS_CONVERTED = 3, 2  # a target's median residual before and after conversion, in test RMSEs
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
    autocorrelation_time: float = 1.0  # in readings
    mean: float = 0.0
    std: float = 0.0
    trimmed_range: tuple[float, ...] = (0.0, 0.0)  # the quantiles 0.005 and 0.995
    decile_range: tuple[float, ...] = (0.0, 0.0)  # the quantiles 0.1 and 0.9
    median_magnitude: float = 0.0
    mean_step: float = 0.0  # the mean absolute change from one reading to the next
    longest_usual_run: float = 1.0  # the 99th percentile of the lengths of runs of equal readings
    distinct: int = 0
    shares: dict[str, float] = field(default_factory=dict)  # of a text column's categories

    @classmethod
    def of(cls, cells: pd.Series) -> "ColumnProfile":
        if not pd.api.types.is_numeric_dtype(cells):
            names = cells.map(level_name)
            shares = names.value_counts(normalize=True)
            return cls(
                len(cells), autocorrelation_time((names == shares.index[0]).to_numpy(float)), shares=shares.to_dict()
            )
        if not len(values := present(cells.to_numpy(float))):
            return cls()
        low, tenth, ninetieth, high = np.quantile(values, [0.005, 0.1, 0.9, 0.995], method="nearest")
        clipped = np.clip(values, low, high)
        return cls(
            readings=len(values),
            autocorrelation_time=autocorrelation_time(clipped),
            mean=clipped.mean(),
            std=clipped.std(),
            trimmed_range=(low, high),
            decile_range=(tenth, ninetieth),
            median_magnitude=np.median(np.abs(values)),
            mean_step=mean_step(clipped),
            longest_usual_run=np.quantile(run_lengths(values), 0.99, method="lower"),
            distinct=len(np.unique(values[-_LATEST:])),
        )


def autocorrelation_time(values: np.ndarray) -> float:
    """How many readings in a row are worth one independent one: the autocorrelations, summed to their first zero."""
    values = values[-_LATEST:] - values[-_LATEST:].mean()
    if not values.any():
        return 1.0
    return float(2 * correlation_times(values[:, None] / np.abs(values).max())[0] - 1)


def mean_step(values: np.ndarray) -> float:
    return float(np.abs(np.diff(values)).mean()) if len(values) > 1 else 0.0


def unit_change(values: np.ndarray, before: ColumnProfile) -> str:
    """Readings outside the earlier ones, whose level and steps both fit another unit. A real move keeps its steps."""
    if not (before.median_magnitude and before.mean_step):
        return ""
    low, high = (_widened(end, before.median_magnitude) for end in before.trimmed_range)
    low, high = min(low, before.trimmed_range[0]), max(high, before.trimmed_range[1])
    for rows, least in _windows(len(values)):
        part = values[rows]
        if np.mean((part < low) | (part > high)) < _LEAST_SHARE_OUTSIDE:
            continue
        factor, step_ratio = (
            np.median(np.abs(part)) / before.median_magnitude,
            max(mean_step(part) / before.mean_step, 1e-300),
        )
        for words, (scale, offset) in _conversions(factor, least):
            back = (np.median(part) - offset) / scale
            level_fits = not offset or before.decile_range[0] <= back <= before.decile_range[1]
            steps_fit = abs(np.log(step_ratio / scale)) < (abs(np.log(step_ratio)) if scale != 1 else np.log(2))
            if level_fits and (steps_fit or scale >= _GROSS_FACTOR):
                return f"seems to be in other units ({words})"
    return ""


def _widened(end: float, median: float) -> float:
    """A trace gas spans the factor of a unit on its own. Such an end of the range moves out by as much again."""
    return end * end / median if end > 0 and not 1 / _LEAST_FACTOR < end / median < _LEAST_FACTOR else end


def unit_change_by_residuals(values: np.ndarray, predicted: np.ndarray, rmse: float) -> str:
    """A target that the champion misses widely, and meets with its usual `rmse` once the readings are converted."""
    for rows, least in _windows(len(values)):
        part, expected = values[rows], predicted[rows]
        if (missed := np.median(np.abs(part - expected))) < _LEAST_MISS * rmse or not np.median(np.abs(expected)):
            continue
        for words, (scale, offset) in _conversions(np.median(np.abs(part)) / np.median(np.abs(expected)), least):
            left = np.median(np.abs((part - offset) / scale - expected))
            shifted = np.median(np.abs(part - expected - np.median(part - expected)))  # what a plain offset leaves
            # Dividing makes any error small, so a factor must also explain how the readings vary.
            follows = left * max(scale, 1) < shifted / 2 if not offset else scale <= 1 or left < shifted
            if follows and left < min(_MOST_MISS_CONVERTED * rmse, missed / (10 if offset else 3)):
                return f"seems to be in other units ({words})"
    return ""


def _windows(readings: int) -> Iterator[tuple[slice, float]]:
    """All readings and then parts, as a unit may change midway. A short part needs a plainer factor."""
    if readings >= 3:
        yield slice(None), _LEAST_FACTOR if readings >= FEWEST_READINGS else _PLAIN_FACTOR
    if readings >= 8 * FEWEST_READINGS:
        yield slice(readings // 2, None), _LEAST_FACTOR
    length = max(FEWEST_READINGS, readings // 20)
    for end in range(readings, length - 1, -(length // 2)):
        yield slice(end - length, end), _PLAIN_FACTOR


def _conversions(factor: float, least: float) -> Iterator[tuple[str, tuple[float, float]]]:
    if least < _PLAIN_FACTOR:
        yield from _TEMPERATURES.items()
    if factor > 0 and not 1 / least < factor < least:
        yield f"about {number(float(f'{factor:.2g}'))} times what it was", (factor, 0)
