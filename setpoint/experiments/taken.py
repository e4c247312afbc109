"""The runs that are done, under way or planned, and the gaps between them."""

import numpy as np
from scipy.spatial.distance import cdist

from setpoint.common.arrays import evenly
from setpoint.experiments.observations import Observations

_MOST_NEIGHBOURS, _REFERENCE_RUNS = 1500, 512


class TakenSettings:
    """Two runs are the same if they agree in the decisions, the scenario and the fixed inputs."""

    def __init__(self, observations: Observations) -> None:
        spec = self.spec = observations.spec
        self.columns = [*spec.decision_columns, *spec.scenarios[0].columns, *spec.fixed]
        tried = spec.columns.raw(observations.tried)
        self.keys = np.sort(self._keys(tried))
        self.levels = {v.column: set(np.unique(tried[:, v.column])) for v in spec.variables if v.categorical}
        self.done, self.pending = (
            observations.raw[evenly(len(observations.raw), _MOST_NEIGHBOURS)],
            observations.pending,
        )
        ends = np.vstack([self.done, *(scenario.row for scenario in spec.scenarios)])
        span = np.fmax.reduce(ends) - np.fmin.reduce(ends)
        span[spec.decision_columns] = spec.bounds[1] - spec.bounds[0]
        self.span = np.where(span > 0, span, 1.0)

    @property
    def runs(self) -> np.ndarray:
        return np.vstack([self.done, self.pending])

    def add(self, row: np.ndarray) -> None:
        self.pending, self.keys = np.vstack([self.pending, row]), np.sort(np.append(self.keys, self._keys(row[None])))
        self.levels = {column: seen | {row[column]} for column, seen in self.levels.items()}

    def repeats(self, raw: np.ndarray) -> np.ndarray:
        """How often each of these has been run or planned."""
        keys = self._keys(raw)
        return np.searchsorted(self.keys, keys, "right") - np.searchsorted(self.keys, keys)

    def untried(self, raw: np.ndarray) -> np.ndarray:
        """Whether each has a category that no run has had."""
        new = [~np.isin(raw[:, column], list(seen)) for column, seen in self.levels.items()]
        return np.any([np.zeros(len(raw), bool), *new], axis=0)

    def untried_levels(self, raw: np.ndarray) -> int:
        """How many such categories these have."""
        return sum(len(set(np.unique(raw[:, column])) - seen) for column, seen in self.levels.items())

    def distances(self, a: np.ndarray, b: np.ndarray, columns: list[int] | None = None) -> np.ndarray:
        """City-block distances, in shares of the ranges. Another category counts as a whole range."""
        columns, text = self.columns if columns is None else columns, self.spec.columns.text_sources
        numbers, words = [c for c in columns if not text[c]], [c for c in columns if text[c]]
        scaled = (np.nan_to_num(rows[:, numbers] / self.span[numbers]) for rows in (a, b))
        total = cdist(*scaled, "cityblock") if numbers else np.zeros((len(a), len(b)))
        return sum((a[:, column, None] != b[:, column] for column in words), total)

    def _keys(self, raw: np.ndarray) -> np.ndarray:
        """Single precision, so that a run is still known after a trip through a spreadsheet."""
        settings = np.nan_to_num(raw[:, self.columns].astype(np.float32) + 0, nan=np.inf)
        return np.ascontiguousarray(settings).view(f"V{4 * len(self.columns)}").ravel()


def space_filling(candidates: np.ndarray, taken: TakenSettings) -> np.ndarray:
    """Of the candidates far from every run, the one that best evens out the design (kernel herding).

    The farthest alone would put every run in a corner.
    """
    apart, sharpness = taken.distances(candidates, taken.runs), 3 / np.sqrt(len(taken.spec.variables))
    wanted = np.exp(-sharpness * taken.distances(candidates, candidates[:_REFERENCE_RUNS])).mean(axis=1)
    crowding = np.exp(-sharpness * apart).sum(axis=1) / (apart.shape[1] + 1)
    nearest = apart.min(axis=1, initial=len(taken.columns))
    return candidates[np.where(nearest >= 0.6 * nearest.max(), wanted - crowding, -np.inf).argmax()]
