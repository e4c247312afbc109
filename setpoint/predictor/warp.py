"""Drawing in the long tail of a skewed column."""

from dataclasses import dataclass

import numpy as np

from setpoint.predictor.blocks import clip
from setpoint.predictor.storage import stored

_SKEWED = 1.2
_KNEES = np.logspace(0, -4, 9)  # as shares of the column's range


@stored
@dataclass(frozen=True)
class Warp:
    """asinh((value − origin) / knee): straight below the knee, logarithmic above it, and defined everywhere."""

    columns: np.ndarray
    origin: np.ndarray
    knee: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> "Warp | None":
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
    return np.mean(centred**3) / np.mean(centred**2) ** 1.5
