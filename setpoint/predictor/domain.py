"""Where the data are: within each input's range, along their relations, out of empty corners, and near real rows."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from setpoint.predictor.blocks import clip, evenly_measured, slices
from setpoint.predictor.corners import Corners
from setpoint.predictor.relations import Relations
from setpoint.predictor.storage import stored

MOST_ROWS = 20_000
_LEAST_REACH = 0.5  # standard deviations


@stored
@dataclass(frozen=True)
class Sample:
    """Real rows, in the table's order: all of them, or an even sample that keeps each column's extremes."""

    raw: np.ndarray
    y: np.ndarray
    errors: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))  # measured less predicted, when held out
    tested: np.ndarray = field(default_factory=lambda: np.empty(0, bool))  # whether the row was a test row
    files: tuple[str, ...] = ()
    places: np.ndarray = field(default_factory=lambda: np.empty((0, 2), int))  # its file's number, and its row there

    @staticmethod
    def choose(raw: np.ndarray, known: np.ndarray) -> np.ndarray:
        """`known` is a mask of rows, or of each target's measurements."""
        known = known[:, None] if known.ndim == 1 else known
        rows = np.flatnonzero(known.any(axis=1))
        if len(rows) <= MOST_ROWS:
            return rows
        columns = (
            column for column in (raw[rows, place] for place in range(raw.shape[1])) if np.isfinite(column).any()
        )
        extremes = [find(column) for column in columns for find in (np.nanargmin, np.nanargmax)]
        return rows[np.union1d(evenly_measured(known[rows], MOST_ROWS), extremes).astype(int)]


@stored
@dataclass(frozen=True)
class Domain:
    box: np.ndarray  # (2, sources)
    relations: Relations
    corners: Corners
    reach: float  # the greatest distance from a training row

    @classmethod
    def of(cls, raw: np.ndarray, categorical: np.ndarray, distances: np.ndarray) -> "Domain":
        """`distances`: how far held-out rows were from those that were fitted. About 9 in 10 such rows are inside."""
        low, high = np.fmin.reduce(raw), np.fmax.reduce(raw)
        numeric = np.flatnonzero(~categorical & (high > low))
        # The more inputs, the surer it is that an ordinary new row sets a small record in one of them.
        margin = np.where(categorical, 0, 0.015 * (1 + np.log(max(len(numeric), 1))) * (high - low))
        return cls(
            np.array([low - margin, high + margin]),
            Relations.find(raw, numeric, thinner_than=0.1, tail=0.002, margin=0.15),
            Corners.find(raw, numeric, numeric, share=0.04, margin=0.02),
            max(1.2 * float(np.nanquantile(distances, 0.95)), _LEAST_REACH),
        )

    def excess(self, raw: np.ndarray, distance: np.ndarray) -> np.ndarray:
        """Zero inside, and growing with the way to it. `distance` is each row's from the training rows."""
        return np.concatenate([sum(self.excesses(raw[rows], distance[rows]).values()) for rows in slices(len(raw))])

    def excesses(self, raw: np.ndarray, distance: np.ndarray) -> dict[str, np.ndarray]:
        return {
            "range": self.beyond_range(raw).sum(axis=1),
            "relation": self.relations.excess(raw),
            "corner": self.corners.excess(raw),
            "distance": np.maximum(distance / self.reach - 1, 0),
        }

    def beyond_range(self, raw: np.ndarray) -> np.ndarray:
        """(rows, sources), as shares of the ranges. A missing value counts as one."""
        beyond = np.abs(raw - clip(raw, self.box[0], self.box[1])) / self._ranges
        return np.where(np.isnan(beyond), 1.0, beyond)

    @cached_property
    def _ranges(self) -> np.ndarray:
        return np.where(self.box[1] > self.box[0], self.box[1] - self.box[0], 1.0)
