"""The rows that retraining leaves out for good: those from before a lasting change, and those of a passing fault."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from setpoint.common import storage
from setpoint.predictor.predictor import Predictor
from setpoint.preflight import LoadedTable
from setpoint.retraining.training_record import TrainingRecord

FOLDER = "left-out"  # in the model's folder
_REASON = "before a lasting change, or in a passing one"


@dataclass(frozen=True)
class RowsInUse:
    whole: LoadedTable
    left_out: np.ndarray  # a mask of its rows

    @classmethod
    def of(cls, whole: LoadedTable, model: Path | None) -> "RowsInUse":
        """Without those that this model was trained without."""
        frame, none = whole.table.frame, cls(whole, np.zeros(len(whole.table.frame), bool))
        if not (model and (model / FOLDER).is_dir()):
            return none
        record: TrainingRecord = storage.load(model / FOLDER)
        if not record.can_read(frame) or not (others := record.unseen(frame).any(axis=1)).any():
            return none
        # A row without a measurement goes if the measured rows on both sides of it do.
        gone = pd.Series(np.where(frame[list(record.targets)].notna().any(axis=1), ~others, np.nan))
        if time := whole.roles.time:
            gone = gone.iloc[frame[time].sort_values(kind="stable").index]
        return cls(whole, ((gone.ffill() != 0) & (gone.bfill() == 1)).sort_index().to_numpy())

    @cached_property
    def loaded(self) -> LoadedTable:
        if not self.left_out.any():
            return self.whole
        return replace(self.whole, table=self.whole.table.rejecting(self.left_out, _REASON))

    def without(self, rows: np.ndarray) -> "RowsInUse":
        """`rows` is a mask of the rows of `loaded`'s dataset."""
        if not rows.any():
            return self
        found, left_out = self.loaded.inspection, self.left_out.copy()
        # The rows that cleaning has removed go with the next one that it has kept.
        gone = np.append(rows, False)[np.cumsum(found.kept) - found.kept]
        left_out[np.flatnonzero(~self.left_out)[found.origin[gone]]] = True
        return RowsInUse(self.whole, left_out)

    def save(self, model: Path, predictor: Predictor) -> None:
        if self.left_out.any():
            record = TrainingRecord.of_rows(self.whole.table.frame[self.left_out], self.whole.roles, predictor)
            storage.save(record, model / FOLDER)
