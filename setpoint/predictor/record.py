"""The rows from which the effects of moves are estimated. A model keeps them, since each question needs its own fit."""

from dataclasses import dataclass

import numpy as np

from setpoint.common.storage import stored

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 12_000, 5000, 2_000_000


def most_rows(sources: int) -> int:
    """How many rows of a log are kept."""
    return int(np.clip(_MOST_CELLS // sources, _FEWEST_ROWS, _MOST_ROWS))


@stored
@dataclass(frozen=True)
class Record:
    raw: np.ndarray  # (rows, sources)
    y: np.ndarray  # (rows, targets); NaN where not measured
    groups: np.ndarray  # each row's batch, as a number; all 0 without `data.group`
    is_log: bool  # the rows follow each other in time, evenly, with blank rows where some are missing
    stride: int = 1  # how many of the table's rows one row stands for
    step: float = 0.0  # seconds from row to row; 0 without stamps
    end: float = 0.0  # the last stamp, in seconds since 1970
    share: float = 1.0  # of the table's rows; the older ones are not kept
