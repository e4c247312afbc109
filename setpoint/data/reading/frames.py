"""Tables whose columns have names and types already: DataFrames and Parquet files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from setpoint.data.reading.heading import name_columns
from setpoint.data.reading.options import ReadOptions, require_within_limits
from setpoint.data.reading.sheet import TEXT, Cells, Sheet

SEPARATOR = "separator"  # among the `attrs` of a frame whose cells come from a text file


def parquet_rows(path: Path) -> int:
    metadata = pq.read_metadata(path)
    require_within_limits(path.name, columns=metadata.num_columns)
    return metadata.num_rows


def read_parquet(path: Path, label: str, options: ReadOptions) -> list[Sheet]:
    with pq.ParquetFile(path) as file:
        return [from_frame(file.read().to_pandas(), label, options)]


def from_frame(frame: pd.DataFrame, label: str, options: ReadOptions) -> Sheet:
    """Rows are numbered as they would be below a header in a spreadsheet."""
    require_within_limits(label, *frame.shape)
    named = any(name is not None and name not in frame.columns for name in frame.index.names)
    if named or (isinstance(frame.index, pd.DatetimeIndex) and frame.index.name is None and options.stamps):
        frame = frame.reset_index(allow_duplicates=True)
    if frame.columns.nlevels == 1 and any(isinstance(name, str) for name in frame.columns):
        options = options.without_names()
    levels = range(frame.columns.nlevels)
    header = [[str(name).strip() for name in frame.columns.get_level_values(level)] for level in levels]
    names, units, findings = name_columns(header, [True] * frame.shape[1], label, options)
    wanted = options.worth_reading(list(names.values()))
    columns = {name: _cells(frame.iloc[:, place]) for place, name in names.items() if name in wanted}
    separator = frame.attrs.get(SEPARATOR, "")
    return Sheet([label], columns, np.arange(len(frame)) + 2, units, findings=findings, separator=separator)


def to_frame(sheet: Sheet) -> pd.DataFrame:
    """The cells as they were written, not typed yet. `from_frame` gives the sheet back."""
    frame = pd.DataFrame({name: _column(cells) for name, cells in sheet.columns.items()}, range(len(sheet.rows)))
    frame.attrs[SEPARATOR] = sheet.separator
    return frame


def _column(cells: Cells) -> np.ndarray | pd.Series:
    if not len(cells.at):
        return cells.numbers
    if np.isnan(cells.numbers).all():
        return cells.as_text().to_pandas().astype("str")
    mixed = cells.numbers.astype(object)
    mixed[cells.at] = cells.text.to_pylist()
    return mixed


def _cells(column: pd.Series) -> Cells:
    if str(column.dtype).lower().startswith(("float32", "float[")):
        return Cells.of_numbers(_as_typed(column.to_numpy(np.float32, na_value=np.nan)))
    if column.dtype.kind in "fiub":
        return Cells.of_numbers(column.to_numpy(float, na_value=np.nan, copy=True))
    if column.dtype.kind == "m":
        return Cells.of_numbers(column.dt.total_seconds().to_numpy(float, na_value=np.nan))
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return Cells.of_text(_with_offsets(column))
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.StringDtype):
        return Cells.of_text(_text(column))
    return Cells.of_objects(column.tolist())


def _text(column: pd.Series) -> pa.Array:
    return pa.table({"cells": column})["cells"].combine_chunks().cast(TEXT)


def _with_offsets(stamps: pd.Series) -> pa.Array:
    """Arrow would ask the system for the zone, and on Windows that needs ICU. pandas brings its own zones."""
    local = stamps.dt.tz_localize(None)
    shifts = local - stamps.dt.tz_convert(None)
    offsets = shifts.map({shift: f"{stamps[shifts == shift].iloc[0]:%z}" for shift in shifts.dropna().unique()})
    return pc.binary_join_element_wise(_text(local), _text(offsets.astype("string")), pa.scalar("", TEXT))


def _as_typed(single: np.ndarray) -> np.ndarray:
    """Single precision holds 999.9 as 999.90002. Where seven digits say all that it holds, they are the number."""
    values = single.astype(float)
    with np.errstate(all="ignore"):
        scale = 10 ** (6 - np.floor(np.log10(np.abs(values))))
        rounded = np.round(values * scale) / scale
        return np.where((rounded.astype(np.float32) == single) & (scale >= 1), rounded, values)
