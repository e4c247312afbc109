"""A check is a Great Expectations expectation written as plain data, so that it can also run without that library."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np
import pandas as pd

Rows = slice | np.ndarray  # the rows in scope, as a mask; a slice for all of them, since it copies nothing
ALL_ROWS = slice(None)
# What fails a check, by column: a mask over the table's rows, or what was observed of the column as a whole.
Faults = dict[str, Any]
WHOLE_ROWS = "rows"  # the only key of a check that judges rows, and not columns

Detector = Callable[..., Faults]  # takes the frame, the rows in scope, and the check's keyword arguments
DETECTORS: dict[str, Detector] = {}
D = TypeVar("D", bound=Detector)


@dataclass(frozen=True)
class Check:
    type: str
    kwargs: dict[str, Any]
    severity: Literal["warning", "critical"] = "warning"


Evaluate = Callable[[pd.DataFrame, Rows, Check], Faults]


def detector(function: D) -> D:
    """Register an expectation type under the function's name. Its docstring describes it in Data Docs."""
    DETECTORS[function.__name__] = function
    return function


def evaluate_directly(frame: pd.DataFrame, rows: Rows, check: Check) -> Faults:
    """For the commands that keep no validation results, and should not wait for Great Expectations to import."""
    return DETECTORS[check.type](frame, rows, **check.kwargs)


def scope(mask: np.ndarray) -> Rows:
    return ALL_ROWS if mask.all() else mask


def numeric_columns(frame: pd.DataFrame, names: Iterable[str]) -> dict[str, np.ndarray]:
    columns = ((name, frame[name]) for name in names)
    return {name: cells.to_numpy(float) for name, cells in columns if pd.api.types.is_numeric_dtype(cells)}
