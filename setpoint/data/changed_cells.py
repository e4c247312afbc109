"""The record of cells whose value was changed or blanked on the way from the file to the model."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

CHANGED_COLUMNS = ["file", "row", "time", "column", "was", "became", "reason"]
_LISTED_AT_ONCE = 100_000


@dataclass(frozen=True)
class ChangedCells:
    """Those of one column, for one reason."""

    column: str
    reason: str
    # `file`, `row`, `was`, `became` (NaN if blanked) and, in a table with stamps, `time`.
    # The index is the position in the table as it was then.
    cells: pd.DataFrame

    def by_tag(self, tags: pd.Series) -> list["ChangedCells"]:
        """In a long export, each cell belongs to the tag of its row."""
        groups = self.cells.groupby(tags.reindex(self.cells.index))
        return [replace(self, column=str(tag), cells=cells) for tag, cells in groups]


def differing(old: pd.Series, new: pd.Series) -> np.ndarray:
    """The positions of the cells that held a value, and now hold another or none."""
    return np.flatnonzero(old.notna() & old.ne(new))


def listing(changes: Iterable[ChangedCells]) -> Iterator[pd.DataFrame]:
    """The rows of changed.csv, in parts: a held lab value alone may change a million cells."""
    for change in changes:
        for first in range(0, len(change.cells), _LISTED_AT_ONCE):
            part = change.cells.iloc[first : first + _LISTED_AT_ONCE]
            yield part.assign(column=change.column, reason=change.reason).reindex(columns=CHANGED_COLUMNS)
