"""Preparation that is fitted on training rows: filling, scaling, and categories as 0/1 columns."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from setpoint.common.arrays import clip
from setpoint.common.storage import fingerprint, stored
from setpoint.common.tracing import on_rows, possibly
from setpoint.predictor.cores.network import Network

_SKEWED = 1.2
_KNEES = np.logspace(0, -4, 9)  # as shares of the column's range
_MOST_SPREADS = 8
_MARGIN = 0.003  # of a proportion's range, on either side
REACH = 0.4  # of the range seen
FILL_STEPS = 5


@stored
@dataclass(frozen=True)
class AsinhTransform:
    """asinh((value − origin) / knee): straight below the knee, logarithmic above it, and defined everywhere."""

    columns: np.ndarray
    origin: np.ndarray
    knee: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> "AsinhTransform | None":
        """None if no column is skewed."""
        found = [(place, *shape) for place, column in enumerate(values.T) if (shape := _shape(column))]
        columns, origin, knee = np.array(found).reshape(-1, 3).T
        return cls(columns.astype(int), origin, knee) if found else None

    def apply(self, values: np.ndarray) -> np.ndarray:
        values = values.copy()
        values[:, self.columns] = np.arcsinh((values[:, self.columns] - self.origin) / self.knee)
        return values

    def undo(self, values: np.ndarray) -> np.ndarray:
        values = values.copy()
        values[..., self.columns] = self.origin + self.knee * np.sinh(clip(values[..., self.columns], -50, 50))
        return values


def _shape(column: np.ndarray) -> tuple[float, float] | None:
    """The origin and the mildest knee that even out the column. Zeros, as of an absent ingredient, do not count."""
    column = column[np.isfinite(column)]
    column = column[:: len(column) // 5000 + 1]
    present = column[column != 0]
    if len(np.unique(present)) < 5 or _skew(present) < _SKEWED:
        return None
    origin = 0.0 if 0 < present.min() < np.ptp(present) else present.min()
    knees = _KNEES * np.ptp(present)
    skews = np.array([_skew(np.arcsinh((present - origin) / knee)) for knee in knees])
    return origin, knees[np.argmax(np.abs(skews) <= max(np.abs(skews).min() + 0.05, 0.25))]


def _skew(values: np.ndarray) -> float:
    centred = values - values.mean()
    squares = centred * centred
    return squares @ centred / squares.sum() ** 1.5 * len(values) ** 0.5


@stored
@dataclass(frozen=True)
class Scale:
    centre: np.ndarray
    spread: np.ndarray
    asinh: AsinhTransform | None = None  # comes first
    ends: np.ndarray | None = None  # (2, columns). Next comes the arcsine of the root of a value's share of this range

    @classmethod
    def standard(cls, values: np.ndarray, asinh: AsinhTransform | None = None, proportion: bool = False) -> "Scale":
        """Zero mean and unit spread over the cells that are not missing."""
        values, ends = asinh.apply(values) if asinh else values, None
        if proportion:
            low, high = np.nan_to_num([np.fmin.reduce(values), np.fmax.reduce(values)])
            margin = _MARGIN * (high - low) + (high == low)
            values = _angle(values, ends := np.array([low - margin, high + margin]))
        known = np.ma.masked_invalid(values, copy=False)
        centre, spread = known.mean(axis=0).filled(0.0), known.std(axis=0).filled(0.0)
        return cls(centre, np.where(spread > 1e-12 * np.abs(centre), spread, 1.0), asinh, ends)

    def apply(self, values: np.ndarray) -> np.ndarray:
        values = self.asinh.apply(values) if self.asinh else values
        return ((values if self.ends is None else _angle(values, self.ends)) - self.centre) / self.spread

    def undo(self, values: np.ndarray) -> np.ndarray:
        values = values * self.spread + self.centre
        if self.ends is not None:
            values = self.ends[0] + (self.ends[1] - self.ends[0]) * np.sin(clip(values, 0, np.pi / 2)) ** 2
        return self.asinh.undo(values) if self.asinh else values


def _angle(values: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The angular transform, which stretches both ends of a proportion's range."""
    return np.arcsin(np.sqrt(np.clip((values - ends[0]) / (ends[1] - ends[0]), 0, 1)))


@stored
@dataclass(frozen=True)
class Encoder:
    """From inputs in the user's units, with categories as codes, to a model's features."""

    numeric: np.ndarray  # the columns that hold numbers and varied
    fill: np.ndarray
    scale: Scale
    level_column: np.ndarray  # for each 0/1 feature, its column and the code that it stands for
    level_code: np.ndarray
    level_share: np.ndarray  # a level that training never saw counts as the average of those that it did
    seen: np.ndarray | None = None  # (2, numeric): the scaled range of training, beyond which a value levels off
    imputer: Network | None = None  # restores missing numbers from the others, in place of their medians
    precision: np.ndarray | None = None  # the same job, by the numbers' linear relations: their inverse covariance
    axes: np.ndarray | None = None  # principal components

    @classmethod
    def fit(cls, x: np.ndarray, categorical: np.ndarray, unskew: bool = False) -> "Encoder":
        low, high = np.fmin.reduce(x), np.fmax.reduce(x)
        numeric = np.flatnonzero(~categorical & (high > low))
        fill = _medians(x.T[numeric])
        scale = Scale.standard(x[:, numeric], AsinhTransform.fit(x[:, numeric]) if unskew else None)
        # A column that is nearly always zero has a tiny spread, which would turn its few other values into spikes.
        spreads = np.ptp(scale.apply(np.array([low, high])[:, numeric]), axis=0)
        scale = replace(scale, spread=scale.spread * np.maximum(spreads / _MOST_SPREADS, 1))
        levels = [
            (column, code, times / len(x))
            for column in np.flatnonzero(categorical)
            for code, times in zip(*np.unique(x[:, column], return_counts=True), strict=True)
        ]
        columns, codes, shares = np.array(levels).reshape(-1, 3).T
        return cls(numeric, fill, scale, columns.astype(int), codes, shares)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        features = np.hstack([self._numbers(x), self._flags(x)]) if len(self.level_column) else self._numbers(x)
        if not features.shape[1]:
            features = np.zeros((x.shape[0], 1), like=x)
        return features if self.axes is None else features @ self.axes

    @cached_property
    def fingerprint(self) -> bytes:
        """Equal for encoders that do the same, so that members can share their work."""
        return fingerprint(self)

    def _numbers(self, x: np.ndarray) -> np.ndarray:
        numbers = x[:, self.numeric]
        incomplete = possibly(~(known := np.isfinite(numbers)))
        numbers = self.scale.apply(np.where(known, numbers, self.fill) if incomplete else numbers)
        if self.seen is not None:
            numbers = level_off(numbers, self.seen)
        if self.imputer and incomplete:
            return np.where(known, numbers, self.imputer.predict(np.hstack([numbers, known])))
        if self.precision is not None and incomplete:
            return on_rows(~known.all(axis=1), partial(most_likely, precision=self.precision), numbers, numbers, ~known)
        return numbers

    def _flags(self, x: np.ndarray) -> np.ndarray:
        flags = (x[:, self.level_column] == self.level_code).astype(float)
        return np.where(flags @ self._column_of_flag @ self._column_of_flag.T, flags, self.level_share)

    @cached_property
    def _column_of_flag(self) -> np.ndarray:
        """(flags, categorical columns) of 0 and 1."""
        return (self.level_column[:, None] == np.unique(self.level_column)).astype(float)


def _medians(series: np.ndarray) -> np.ndarray:
    """Of each row's known values. It is several times as quick as `np.nanmedian`."""
    ordered, known = np.sort(series), np.count_nonzero(~np.isnan(series), axis=1)[:, None]
    return np.take_along_axis(ordered, np.hstack([known - 1, known]) // 2, axis=1).mean(axis=1)


def most_likely(z: np.ndarray, missing: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """The missing cells that minimise z P z', by a few steps of conjugate gradients on all rows at once."""
    direction = slope = -(z @ precision) * missing
    for _ in range(FILL_STEPS):
        bend, size = direction @ precision * missing, (slope * slope).sum(axis=1, keepdims=True)
        length = size / ((direction * bend).sum(axis=1, keepdims=True) + 1e-20)
        z, slope = z + length * direction, slope - length * bend
        direction = slope + (slope * slope).sum(axis=1, keepdims=True) / (size + 1e-20) * direction
    return z


def level_off(values: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Unchanged within the range seen; outside, a value bends smoothly toward a limit, which tames a spike."""
    inside = clip(values, seen[0], seen[1])
    if not possibly(outside := values - inside):
        return values
    reach = REACH * (seen[1] - seen[0]) + 1e-300
    return inside + reach * np.tanh(outside / reach)
