"""Predictions for a file: one row for each row that it holds, in the same order."""

from collections.abc import Iterator
from difflib import get_close_matches
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from setpoint.common.errors import Finding, InputError, suggestion
from setpoint.common.names import matches
from setpoint.common.timeline import to_seconds
from setpoint.common.wording import count, quoted
from setpoint.data.assembly import Assembly, ExpectedColumns, put_together, read_source
from setpoint.data.table import Table
from setpoint.predictor.predictor import Predictor
from setpoint.study.data import Data

# How the training file was written, which a new file need not be. The first three are plainly wrong if they do not
# apply, so they are tried first; the last two could misread a file unnoticed, so they are tried last.
_SPELLINGS = ({"sheet", "table"}, {"time_format"}, {"separator", "decimal"}, {"names", "long"}, {"encoding"})


class _SomeColumnsError(InputError):
    """The file has some of the model's columns, but not all."""


def predict_file(predictor: Predictor, path: Path, join: Path | None = None) -> tuple[pd.DataFrame, list[Finding]]:
    """The predictions, and what was noticed in reading. `join` is the study's second table."""
    if join and "join" not in predictor.reading:
        raise InputError("--join: this model was trained on one table, without data.join.")
    errors = []
    for data in _ways_to_read(predictor, path, join):
        try:
            assembly = _assemble(predictor, data)
        except InputError as error:
            errors.append(error)
        else:
            predictions = _row_for_row(predictor.predict(assembly.table.frame), assembly)
            return predictions, [*assembly.table.findings, *_skipped_lines(assembly.as_read, len(predictions))]
    # A way that found some of the columns has understood the file. Otherwise the last has assumed the least.
    raise next((error for error in errors if isinstance(error, _SomeColumnsError)), errors[-1])


def _ways_to_read(predictor: Predictor, path: Path, join: Path | None) -> Iterator[Data]:
    trained: dict[str, Any] = {"targets": predictor.targets} | predictor.reading
    trained.pop("habits", None)
    lab = trained.pop("join", {})
    timing: list[set[str]] = [set()]
    if not (in_time := predictor.blend.dynamic or predictor.bias_updates):  # each row can speak for itself
        timing.append({"resample"})
    if not join and not (in_time and "resample" in trained):
        timing.append({"resample", "time", "target_delay"})
    choices = [(set(), keys) if place < 3 else (keys, set()) for place, keys in enumerate(_SPELLINGS)]
    tried: list[dict[str, Any]] = []
    for left_out in (set().union(*sets) for sets in product(timing, *choices)):
        first, second = ({key: each[key] for key in each if key not in left_out} for each in (trained, lab))
        options: dict[str, Any] = first | {"path": str(path), "inputs": predictor.columns.sources}
        options["join"] = second | {"path": str(join)} if join else None
        if options not in tried:
            tried.append(options)
            yield Data(**options)


def _assemble(predictor: Predictor, data: Data) -> Assembly:
    sources, levels = predictor.columns.sources, predictor.columns.levels
    used = [*sources, *(predictor.targets[feedback.target] for feedback in predictor.bias_updates)]
    clock = [predictor.clock.column] if predictor.clock and (predictor.blend.dynamic or predictor.bias_updates) else []
    numeric = [name for name in used if name not in levels]
    expected = ExpectedColumns(data.targets, used, numeric, list(levels), used + clock, predictor.reading.get("habits"))
    assembly = put_together(data, Path.cwd(), None, expected)
    table = assembly.table
    if missing := [name for name in sources if not matches(name, list(table.frame))]:
        present = list(read_source(data, Path.cwd(), used).frame)
        others = [name for name in present if not matches(name, used)]
        misspelt = get_close_matches(missing[0].casefold(), [name.casefold() for name in others])
        advice = suggestion(missing[0], others) if misspelt else f"It has {quoted(present, most=12)}."
        if "join" in predictor.reading and not data.join:
            advice = "If it comes from the study's second table, give that with --join."
        kind = _SomeColumnsError if len(missing) < len(sources) else InputError
        raise kind(f"{data.path[0]} has no column {quoted(missing)}, which the model needs. {advice}".strip())
    if table.frame.empty:
        raise InputError(f"{data.path[0]} has no rows.")
    for finding in table.findings:
        if finding.code == "unread_stamps" and any(finding.message.startswith(f"'{name}'") for name in clock):
            raise InputError(finding.message)
    return assembly


def _skipped_lines(read: Table, written: int) -> Iterator[Finding]:
    if read.places["file"].nunique() == 1 and (lines := int(np.ptp(read.places["row"])) + 1 - written) > 0:
        yield Finding("blank_rows", f"{read.label} has {count(lines, 'blank line')} among its rows; none is written.")


def _row_for_row(predictions: pd.DataFrame, assembly: Assembly) -> pd.DataFrame:
    """Rows that were condensed into one step share its prediction. A row that could not be used gets none."""
    read = assembly.as_read
    positions = np.arange(len(read.frame))
    if time := assembly.condensed_by:
        ends, stamps = to_seconds(assembly.table.frame[time]), to_seconds(read.frame[time])
        positions = np.searchsorted(ends, stamps - 1e-4)  # beyond the end for a row without a stamp
    if read.places["file"].nunique() == 1:
        gaps = np.searchsorted(read.places["row"], read.rejected["row"].to_numpy(int))
        positions = np.insert(positions, gaps[(gaps > 0) & (gaps < len(positions))], -1)  # not titles or totals
    predictions = predictions.reset_index(drop=True).reindex(positions).reset_index(drop=True)
    return predictions.assign(in_domain=predictions["in_domain"].eq(True))
