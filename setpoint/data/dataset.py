"""The cleaned table as arrays: all that training needs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from setpoint.common.columns import Columns
from setpoint.common.errors import Finding
from setpoint.common.timeline import MEMORY_ROWS, Clock, Timeline
from setpoint.data.quality.inspection import Inspection


@dataclass(frozen=True)
class Dataset:
    columns: Columns
    targets: tuple[str, ...]
    raw: np.ndarray  # (rows, sources)
    y: np.ndarray  # (rows, targets); NaN where not measured. In an ordered table, such rows stay as history.
    ordered: bool
    timeline: Timeline
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    clock: Clock | None = None

    @cached_property
    def x(self) -> np.ndarray:
        return self.columns.to_inputs(self.raw)

    @cached_property
    def measured(self) -> np.ndarray:
        return np.isfinite(self.y).any(axis=1)

    @cached_property
    def limits(self) -> np.ndarray:
        """The targets' lowest and highest possible values."""
        return np.array([self.columns.limits(target) for target in self.targets]).T

    def leading_up_to(self, rows: np.ndarray) -> slice:
        """The slice that holds these rows, and the history before them."""
        places = np.flatnonzero(rows)
        return slice(max(places[0] - MEMORY_ROWS, 0), places[-1] + 1)


@dataclass(frozen=True)
class Cleaning:
    """What was done to the table on the way to the dataset."""

    read: int
    places: pd.DataFrame  # of the dataset's rows, in the source
    rejected: pd.DataFrame
    findings: tuple[Finding, ...]
    dropped: dict[str, str]  # the inputs that were left out, each with the reason
    inspection: Inspection  # the table as the checks left it, with the cells that were changed

    def row_counts(self, dataset: Dataset, tested: np.ndarray, out_of_fold: bool) -> dict[str, int]:
        used, test = int(dataset.measured.sum()), int((tested & dataset.measured).sum())
        return {"read": self.read, "used": used, "train": used if out_of_fold else used - test, "test": test}
