"""Delimited text."""

import csv
import re
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from setpoint.common.errors import InputError
from setpoint.common.names import fold
from setpoint.common.wording import count
from setpoint.data.reading.body import to_sheet
from setpoint.data.reading.choice import read_chosen
from setpoint.data.reading.heading import MOST_ROWS, Heading, find_heading, header_from_title
from setpoint.data.reading.options import ReadOptions, require_within_limits
from setpoint.data.reading.regions import BLANK, Page, Region, find_regions, line_kinds
from setpoint.data.reading.separators import Separator, split
from setpoint.data.reading.sheet import TEXT, Cells, GrowingCells, Sheet, floats
from setpoint.data.reading.spelling import is_value
from setpoint.data.reading.streams import OPEN_QUOTE, TextFile

USUALLY_SHORT = 0.2  # when this share of lines stops early, the export leaves off empty cells at the end


def read_delimited(path: Path, label: str, options: ReadOptions) -> list[Sheet]:
    if (given := options.source.separator) in ('"', "\n", "\r"):
        raise InputError(f"{options.section}.separator: {given!r} cannot separate cells.")
    try:
        with closing(TextFile(path, label, options)) as file:
            declared = re.fullmatch(r'"?sep=([^"])"?[;,\t]*', "".join(file.lines(0, 1)))
            kinds = np.concatenate([np.empty(0, np.int8), *map(line_kinds, file.blocks(0))])
            kinds[: bool(declared)] = BLANK
            page = Page(kinds, file.lines, given or (declared[1] if declared else None))
            regions = find_regions(page, options.named)
            regions[0].start = max(regions[0].start, bool(declared))
            return read_chosen(page, regions, lambda region: _read(file, region, options), label, options)
    except csv.Error as error:
        raise InputError(f"{label} is not a table ({error}).") from None


def _read(file: TextFile, region: Region, options: ReadOptions) -> Sheet:
    label, separator = file.label, region.separator
    head = file.lines(region.start, min(region.stop, region.start + MOST_ROWS))
    grid = [split(line, separator) for line in head]
    require_within_limits(label, columns=max(map(_used_width, grid), default=0))
    heading = find_heading(grid, options)
    above, below = head[: heading.start], head[heading.start :]
    heading, width = _fit_header(heading.moved(region.start), grid[len(above) :], separator, label, options)
    if not heading.rows:
        heading = replace(heading, rows=header_from_title("\n".join(above), width))
    lines = [row for row in grid[len(above) :] if any(map(is_value, row))]
    short = sum(len(row) < width for row in lines)
    pads = isinstance(separator, str) and short > 1 and short >= USUALLY_SHORT * len(lines)
    body = _Body(label, heading.start, separator, [GrowingCells() for _ in range(width)], pads)
    body.add_lines(below)
    plain = _plain_numbers(heading, lines, separator, options)
    for block in file.blocks(region.start + len(head), region.stop):
        body.add_block(block, plain, len(lines[-1]) if lines else width)
    sheet = to_sheet(label, heading, [body.columns.pop(0).done() for _ in range(width)], body.ragged, options)
    sheet.semicolons = separator == ";"
    if body.padded:
        message = f"{label} has {count(body.padded, 'line')} with too few cells; the last columns count as missing."
        sheet.note("short_lines", message)
    return sheet


def _used_width(row: list[str]) -> int:
    return next((width for width in range(len(row), 0, -1) if row[width - 1].strip()), 0)


def _fit_header(
    heading: Heading, rows: list[list[str]], separator: Separator, label: str, options: ReadOptions
) -> tuple[Heading, int]:
    """The table's width. A header that does not fit the data would put names on the wrong columns."""
    rows = [row for row in rows if any(map(is_value, row))] or [row for row in rows if _used_width(row)]
    usual = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
    width = max((_used_width(row) for row in rows if len(row) == usual), default=0)
    named = max(map(len, heading.rows), default=0)
    if not isinstance(separator, str) and rows:
        fitting = [row[1:] if row[0] == "#" else row for row in heading.rows]
        fitting = [row for row in fitting if len(row) == usual]
        return replace(heading, rows=fitting), usual
    if heading.rows and named < width and not options.source.names:
        if 2 * sum(_used_width(row) > named for row in rows) <= len(rows):
            return heading, named
        raise InputError(
            f"{label}: the header has {count(named, 'cell')}, but the rows below row {heading.start} have {width}. "
            f"Set {options.section}.names, or {options.section}.separator if it is not {separator!r}."
        )
    return heading, max(width, *map(_used_width, heading.rows), min(len(options.source.names), usual), 0)


def _plain_numbers(heading: Heading, lines: list[list[str]], separator: Separator, options: ReadOptions) -> set[int]:
    """The columns whose text need not be kept, since the first lines show a decimal point beyond doubt."""
    cells = [cell for row in lines[:50] for cell in row]
    if options.source.decimal == "," or any(re.search(r"\d,\d", cell) for cell in cells):
        return set()
    if separator != "," and not any(re.fullmatch(r"-?\d+\.(\d\d?|\d{4,})", cell) for cell in cells):
        return set()
    as_written = options.text | options.stamps
    headers = (*heading.rows, options.source.names)
    return heading.valued - {place for row in headers for place, name in enumerate(row) if fold(name) in as_written}


@dataclass
class _Body:
    label: str
    start: int
    separator: Separator
    columns: list[GrowingCells]
    pads: bool
    size: int = 0
    padded: int = 0
    ragged: dict[int, str] = field(default_factory=dict)

    def add_lines(self, lines: list[str]) -> None:
        width, rows = len(self.columns), [split(line, self.separator) for line in lines]
        for position, row in enumerate(rows):
            if lines[position].count('"') % 2 and OPEN_QUOTE.search(lines[position]):
                number = self.start + self.size + position + 1
                raise InputError(f"{self.label}, row {number}: a quotation mark is not closed.")
            if len(row) == width:
                continue
            if len(row) > width + 1 and not row[width].strip():  # past an empty cell, notes stand beside the table
                row = row if is_value(next(filter(str.strip, row[width:]), "")) else row[:width]
            used, has_values = _used_width(row), any(map(is_value, row))
            if used > width or (len(row) < width and has_values and not self.pads):
                self.ragged[self.size + position] = f"too {'many' if used > width else 'few'} cells for the header"
                row = []
            self.padded += 0 < len(row) < width and has_values
            rows[position] = [*row, *[""] * width][:width]
        for column, cells in zip(self.columns, zip(*rows, strict=True), strict=False):
            column.add(Cells.of_text(pa.array(cells, TEXT)))
        self.size += len(rows)

    def add_block(self, block: pa.Array, plain: set[int], cells_in_a_line: int) -> None:
        table = self._regular(block, cells_in_a_line, plain) or self._regular(block, cells_in_a_line, set())
        if table is None:
            self.add_lines([line.removesuffix("\n") for line in block.to_pylist()])
            return
        for place, column in enumerate(self.columns):
            found, cells = table.column(place).combine_chunks(), None
            with suppress(pa.ArrowInvalid):
                cells = Cells.of_numbers(floats(found)) if place in plain else None
            column.add(cells or Cells.of_text(found))
        self.size += len(table)

    def _regular(self, block: pa.Array, width: int, plain: set[int]) -> pa.Table | None:
        """Arrow is many times faster than `csv`, but takes only lines that all have the same number of cells."""
        if not isinstance(self.separator, str) or not self.separator.isascii() or width < len(self.columns):
            return None
        first, last = np.frombuffer(block.buffers()[1], np.int64)[[block.offset, block.offset + len(block)]]
        names, data = list(map(str, range(width))), block.buffers()[2][first:last].to_pybytes()
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(column_names=names, block_size=len(data) + 1 if b'"' in data else 2**18),
                pyarrow.csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types={name: pa.float64() if int(name) in plain else TEXT for name in names},
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        beyond = any(column.null_count < len(table) for column in table.columns[len(self.columns) :])
        spaced_quotes = b'"' in data and f'{self.separator} "'.encode() in data
        return None if beyond or spaced_quotes or len(table) != len(block) else table
