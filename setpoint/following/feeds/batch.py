"""What a feed gives."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd

Position = dict[str, Any]  # JSON. It is empty before the first batch
SKIPPED = "\0skipped"  # an optional column of cells: how many unusable lines stand just above the row


@dataclass(frozen=True)
class SourceBatch:
    cells: pd.DataFrame  # as they were written, not typed yet
    position: Position  # after these rows
    more: bool = False  # whether rows are known to be unread
    unread_from: float = np.inf  # no unread row is stamped earlier, in seconds
    from_start: bool = False  # whether it begins with the first row of a file or a query
    repeats: bool = False  # whether it may hold rows that were given before
    position_if_known: Position | None = None  # in place of `position`, if all its rows were given before
    units: dict[str, str] = field(default_factory=dict)
    written: float | None = None  # when its file last changed, by the wall clock
    results: pd.DataFrame | None = None  # measurements that belong to earlier rows, with their stamps


class Feed(Protocol):
    def read(self, position: Position) -> SourceBatch | None:
        """None if nothing has changed. A feed remembers nothing, so a batch that fails is simply read again."""
