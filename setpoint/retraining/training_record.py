"""What a model has seen, kept beside it: a hash of each measured row, and each column's profile."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from setpoint.common import storage
from setpoint.common.columns import level_name
from setpoint.common.timeline import to_seconds
from setpoint.data.quality.column_profile import ColumnProfile
from setpoint.data.roles import Roles
from setpoint.predictor.predictor import Predictor
from setpoint.preflight import LoadedTable

FOLDER = "seen"
_ENOUGH_SHARED = 10  # distinct rows; two plants may agree in a few, as when both stand still


def as_read(loaded: LoadedTable) -> pd.DataFrame:
    """The inspection's rows, in its order, before any cell was blanked: cleaning changes as a table grows."""
    return loaded.table.frame.iloc[loaded.inspection.origin].reset_index(drop=True)


@storage.stored
@dataclass(frozen=True)
class TrainingRecord:
    keys: tuple[str, ...]  # the time and group columns, if there is a time; they then say which row is which
    inputs: tuple[str, ...]
    targets: tuple[str, ...]
    row_hashes: np.ndarray  # (rows, 2): hashes of the keys, or else of each half of the inputs
    values: np.ndarray  # (rows, targets)
    profiles: dict[str, ColumnProfile]

    @classmethod
    def of(cls, loaded: LoadedTable, predictor: Predictor) -> "TrainingRecord":
        return replace(cls.of_rows(as_read(loaded), loaded.roles, predictor), profiles=loaded.profiles)

    @classmethod
    def of_rows(cls, frame: pd.DataFrame, roles: Roles, predictor: Predictor) -> "TrainingRecord":
        keys, inputs = (roles.time, *roles.group) if roles.time else (), predictor.columns.sources
        measured = frame[frame[list(roles.targets)].notna().any(axis=1)]
        values = measured[list(roles.targets)].to_numpy(np.float32)
        return cls(keys, inputs, roles.targets, _row_hashes(measured, keys, inputs), values, {})

    def with_rows_of(self, later: "TrainingRecord") -> "TrainingRecord":
        """The rows of both; or if they are known by different columns, the later one's."""
        if (self.keys or self.inputs, self.targets) != (later.keys or later.inputs, later.targets):
            return replace(later, profiles=self.profiles)
        own = ~_among(_with_values(self.row_hashes, self.values), _with_values(later.row_hashes, later.values))
        hashes, values = (
            np.vstack([self.row_hashes[own], later.row_hashes]),
            np.vstack([self.values[own], later.values]),
        )
        return replace(self, row_hashes=hashes, values=values)

    def can_read(self, frame: pd.DataFrame) -> bool:
        return {*(self.keys or self.inputs), *self.targets} <= set(frame)

    def unseen(self, frame: pd.DataFrame) -> np.ndarray:
        """(rows, targets): the measurements that are new. A row with a corrected cell has been seen."""
        hashes, values = _row_hashes(frame, self.keys, self.inputs), frame[list(self.targets)].to_numpy(np.float32)
        unseen = np.isfinite(values)
        for target in range(len(self.targets)):
            rows, had = np.flatnonzero(unseen[:, target]), np.isfinite(self.values[:, target])
            now = np.column_stack([hashes[rows], _hashed(pd.Series(values[rows, target]))])
            then = np.column_stack([self.row_hashes[had], _hashed(pd.Series(self.values[had, target]))])
            unseen[rows, target] = ~(_among(now[:, :1], then[:, :1]) if self.keys else _same_or_edited(now, then))
        return unseen

    def before_correction(self, frame: pd.DataFrame) -> np.ndarray:
        """(rows, targets): what each measurement that has been seen was then; NaN for the others."""
        hashes, values = _row_hashes(frame, self.keys, self.inputs), frame[list(self.targets)].to_numpy(np.float32)
        then = pd.DataFrame(self.values).groupby(_combined_hash(self.row_hashes)).mean()
        before = then.reindex(_combined_hash(hashes)).to_numpy(np.float32, copy=True)
        for target in range(len(self.targets)):
            same = _among(
                _with_values(hashes, values[:, [target]]), _with_values(self.row_hashes, self.values[:, [target]])
            )
            before[same, target] = values[same, target]
        return np.where(np.isfinite(values) & ~self.unseen(frame), before, np.nan)

    def recognises(self, frame: pd.DataFrame) -> bool:
        """Whether this is the model's table: it has some of the same rows, and most of those measure the same."""
        if not self.can_read(frame):
            return False
        hashes, values = _row_hashes(frame, self.keys, self.inputs), frame[list(self.targets)].to_numpy(np.float32)
        known = np.isfinite(values).any(axis=1) & _among(hashes, self.row_hashes)
        same = known & _among(_with_values(hashes, values), _with_values(self.row_hashes, self.values))
        enough = min(_ENOUGH_SHARED, len(self.row_hashes) / 2)
        return same.sum() > known.sum() / 2 and _combined_hash(hashes[same]).nunique() >= enough

    def save(self, model: Path) -> None:
        storage.save(self, model / FOLDER)

    @staticmethod
    def load(model: Path) -> "TrainingRecord | None":
        return storage.load(model / FOLDER) if (model / FOLDER).is_dir() else None


def _same_or_edited(now: np.ndarray, then: np.ndarray) -> np.ndarray:
    """An edit differs in one part from a row that has gone. A replicate's twin is still there."""
    seen, gone = _among(now, then), then[~_among(then, now)]
    for parts in ([0, 1], [0, 2], [1, 2]):
        others, lost = _combined_hash(now[~seen][:, parts]), _combined_hash(gone[:, parts])
        # Each row that has gone accounts for one edit at most.
        seen[~seen] = (others.groupby(others).cumcount() < others.map(lost.value_counts())).to_numpy()
    return seen


def _with_values(hashes: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.column_stack([hashes, *(_hashed(pd.Series(column)) for column in values.T)])


def _among(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    return _combined_hash(rows).isin(_combined_hash(others)).to_numpy(copy=True)


def _combined_hash(parts: np.ndarray) -> pd.Series:
    return pd.util.hash_pandas_object(pd.DataFrame(parts), index=False)


def _row_hashes(frame: pd.DataFrame, keys: Sequence[str], inputs: Sequence[str]) -> np.ndarray:
    hashes = np.zeros((len(frame), 2), np.uint64)
    for place, name in enumerate(keys or inputs):
        half = 0 if keys else place % 2
        hashes[:, half] = hashes[:, half] * np.uint64(1_000_003) + _hashed(frame[name], exactly=bool(keys))
    return hashes


def _hashed(cells: pd.Series, exactly: bool = False) -> np.ndarray:
    """Readings count to seven digits, so that another export's last digits make no new rows."""
    if cells.dtype.kind == "M":
        return pd.util.hash_array(to_seconds(cells))
    if not pd.api.types.is_numeric_dtype(cells):
        return pd.util.hash_array(cells.map(level_name).to_numpy(object))
    values = cells.to_numpy(float if exactly else np.float32) + 0.0
    return pd.util.hash_array(np.where(np.isnan(values), np.inf, values))
