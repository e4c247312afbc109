"""From files as a plant exports them, or a DataFrame, to a `Table`."""

from pathlib import Path

import pandas as pd

from setpoint.common.errors import InputError
from setpoint.data.reading.columns import typed_table
from setpoint.data.reading.files import read_files
from setpoint.data.reading.frames import from_frame
from setpoint.data.reading.options import ExpectedColumns, ReadOptions
from setpoint.data.reading.sheet import stacked
from setpoint.data.table import Table
from setpoint.study.data import Source


def read_table(
    source: Source, folder: Path, frame: pd.DataFrame | None = None, expected: ExpectedColumns | None = None
) -> Table:
    """`frame`, if given, stands in for the files, and keeps all its rows."""
    options = ReadOptions(source, expected or ExpectedColumns())
    try:
        sheets = read_files(options, folder) if frame is None else [from_frame(frame, "DataFrame", options)]
        return typed_table(stacked(sheets), options)
    except MemoryError:
        raise InputError("The table does not fit in this machine's memory. Export fewer rows or columns.") from None
