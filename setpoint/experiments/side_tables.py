"""The files that `optimize` names beside the study's table."""

from pathlib import Path

from setpoint.common.errors import InputError
from setpoint.data.reading import read_table
from setpoint.data.reading.options import ExpectedColumns
from setpoint.data.table import Table
from setpoint.study.data import Source


def read_side_table(path: str, folder: Path, key: str, expected: ExpectedColumns | None = None) -> Table:
    """`key` is the setting that names the file."""
    try:
        return read_table(Source(path=(path,)), folder, expected=expected)
    except InputError as error:
        raise InputError(f"{key}: {str(error).removeprefix('data.path: ')}") from None
