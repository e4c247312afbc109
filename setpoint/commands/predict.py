"""`setpoint predict`: one row of predictions for each row that a file holds, in the same order."""

from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from setpoint.common.errors import Finding, InputError, suggestion
from setpoint.common.names import matches
from setpoint.common.wording import count, quoted
from setpoint.data.assembly import DIALECT, Assembly, put_together, read_source
from setpoint.data.for_prediction import at_positions, expected_columns, table_positions
from setpoint.data.reading.options import ExpectedColumns
from setpoint.data.table import Table
from setpoint.predictor.predictor import Predictor
from setpoint.study.data import Data


def predict_file(predictor: Predictor, path: Path, join: Path | None = None) -> tuple[pd.DataFrame, list[Finding]]:
    """The predictions, and what was noticed in reading. `join` is the study's second table."""
    if join and "join" not in predictor.reading:
        raise InputError("--join: this model was trained on one table, without data.join.")
    settings: dict[str, Any] = {"targets": predictor.targets} | predictor.reading
    settings.pop(DIALECT, None)
    lab = settings.pop("join", {})
    settings |= {"path": str(path), "inputs": predictor.columns.sources, "join": join and lab | {"path": str(join)}}
    data, expected = Data(**settings), expected_columns(predictor, joins=bool(join))
    assembly = put_together(data, Path.cwd(), None, expected)
    _require_inputs(predictor, data, expected, assembly.table)
    predictions = _row_for_row(predictor.predict(assembly.table.frame), assembly)
    return predictions, [*assembly.table.findings, *_skipped_lines(assembly.as_read, len(predictions))]


def _require_inputs(predictor: Predictor, data: Data, expected: ExpectedColumns, table: Table) -> None:
    read = list(table.frame)
    if missing := [name for name in predictor.columns.sources if not matches(name, read)]:
        present = list(read_source(data, Path.cwd(), expected.in_full()).frame)
        others = [name for name in present if not matches(name, expected.named)]
        misspelt = get_close_matches(missing[0].casefold(), [name.casefold() for name in others])
        advice = suggestion(missing[0], others) if misspelt else f"It has {quoted(present, most=12)}."
        if "join" in predictor.reading and not data.join:
            advice = "If it comes from the study's second table, give that with --join."
        raise InputError(f"{data.path[0]} has no column {quoted(missing)}, which the model needs. {advice}")
    if table.frame.empty:
        raise InputError(f"{data.path[0]} has no rows.")


def _skipped_lines(read: Table, written: int) -> Iterator[Finding]:
    if read.places["file"].nunique() == 1 and (lines := int(np.ptp(read.places["row"])) + 1 - written) > 0:
        yield Finding("blank_rows", f"{read.label} has {count(lines, 'blank line')} among its rows; none is written.")


def _row_for_row(predictions: pd.DataFrame, assembly: Assembly) -> pd.DataFrame:
    """Rows that were condensed into one step share its prediction. A row that could not be used gets none."""
    read, positions = assembly.as_read, table_positions(assembly)
    if read.places["file"].nunique() == 1:
        gaps = np.searchsorted(read.places["row"], read.rejected["row"].to_numpy(int))
        positions = np.insert(positions, gaps[(gaps > 0) & (gaps < len(positions))], -1)  # not titles or totals
    return at_positions(predictions, positions)
