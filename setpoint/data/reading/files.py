"""Finding the study's files, and giving each to the reader of its format."""

import lzma
import re
import zipfile
import zlib
from glob import glob
from pathlib import Path

import pyarrow as pa

from setpoint.common.errors import InputError
from setpoint.common.wording import count
from setpoint.data.reading.delimited import read_delimited
from setpoint.data.reading.frames import parquet_rows, read_parquet
from setpoint.data.reading.options import NoRowsError, ReadOptions, require_within_limits
from setpoint.data.reading.sheet import Sheet
from setpoint.data.reading.streams import count_lines
from setpoint.data.reading.workbook import read_workbook

_DAMAGED = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


def read_files(options: ReadOptions, folder: Path) -> list[Sheet]:
    paths = find_files(options, folder)
    distinct = len({path.name for path in paths}) == len(paths)
    labels = {path: path.name if distinct else str(path) for path in paths}
    sheets: list[Sheet] = []
    rows = 0
    try:
        for path, label in labels.items():  # counted first, so that too many rows are refused before memory fills
            if (reader := file_format(path)) != "workbook":
                rows += parquet_rows(path) if reader == "parquet" else count_lines(path) - 1
            require_within_limits(label, rows)
        for path, label in labels.items():
            read = {"workbook": read_workbook, "parquet": read_parquet, "text": read_delimited}[file_format(path)]
            sheets += (tables := read(path, label, options))
            if rejected := sorted(row for table in tables for row in table.rejected):
                where = (
                    f"{count(len(rejected), 'row')} outside the table (first: row {rejected[0][1]}, {rejected[0][2]})"
                )
                tables[0].note("rows_not_data", f"{label} has {where}; left out.")
    except MemoryError:
        raise
    except _DAMAGED as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    if not (filled := [sheet for sheet in sheets if len(sheet.rows)]):
        why = next((f" Row {row} is left out: {reason}." for _, row, reason in sheets[0].rejected), "")
        raise NoRowsError(f"{sheets[0].files[0]} has no rows.{why}", [] if why else list(sheets[0].columns))
    for sheet in sheets:
        if not len(sheet.rows):
            filled[0].rejected += sheet.rejected
            filled[0].note("empty_file", f"{sheet.files[0]} has no rows.")
    return filled


def find_files(options: ReadOptions, folder: Path) -> list[Path]:
    if not options.source.path:
        raise InputError(f"{options.section}.path: this is required.")
    paths: list[Path] = []
    for pattern in options.source.path:
        written = Path(pattern).expanduser() if pattern.startswith(("~/", "~\\")) else Path(pattern)
        names = [str(written)] if (folder / written).is_file() else glob(str(written), root_dir=folder, recursive=True)  # noqa: PTH207
        found = [folder / name for name in sorted(names, key=_natural_order)]
        found = [path for path in found if path.is_file() and not path.name.startswith("~$")]  # Excel's lock files
        if not found:
            hint = f" It is a folder: write {written / '*.csv'}." if (folder / written).is_dir() else ""
            raise InputError(f"{options.section}.path: there is no file '{pattern}' in {folder}.{hint}")
        paths += found
    return list({path.resolve(): path for path in paths}.values())


def _natural_order(name: str) -> list[int | str]:
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", name.casefold()))]


def file_format(path: Path) -> str:
    """By content, since many an export named .xls is text."""
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"\xd0\xcf\x11\xe0" or (magic == b"PK\x03\x04" and path.suffix.lower() != ".zip"):
        return "workbook"
    return "parquet" if magic == b"PAR1" else "text"
