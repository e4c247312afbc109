"""Delimited text."""

import csv
import re
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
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
from setpoint.data.reading.sheet import TEXT, Cells, GrowingCells, Sheet, floats, matching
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
            if options.to_predict and given and not _separates(given, file.lines(0, MOST_ROWS), options):
                given = None
            page = Page(kinds, file.lines, given or (declared[1] if declared else None))
            regions = find_regions(page, options.named)
            regions[0].start = max(regions[0].start, bool(declared))
            return read_chosen(page, regions, lambda region: _read(file, region, options), label, options)
    except csv.Error as error:
        raise InputError(f"{label} is not a table ({error}).") from None


def _separates(separator: str, head: list[str], options: ReadOptions) -> bool:
    """Whether the training file's separator is this file's too."""
    if options.source.names and separator in "".join(head[-1:]):
        return len(split(head[-1], separator)) == len(options.source.names)
    return any(options.named.intersection(map(fold, split(line, separator))) for line in head)


def _read(file: TextFile, region: Region, options: ReadOptions) -> Sheet:
    label, separator = file.label, region.separator
    head = file.lines(region.start, min(region.stop, region.start + MOST_ROWS))
    grid = [split(line, separator) for line in head]
    require_within_limits(label, columns=max(map(_used_width, grid), default=0))
    heading = find_heading(grid, options)
    above = head[: heading.start]
    heading, width = _fit_header(heading.moved(region.start), grid[len(above) :], separator, label, options)
    if not heading.rows:
        heading = replace(heading, rows=header_from_title("\n".join(above), width))
    lines = [row for row in grid[len(above) :] if any(map(is_value, row))]
    short = sum(len(row) < width for row in lines)
    pads = isinstance(separator, str) and short > 1 and short >= USUALLY_SHORT * len(lines)
    usual = max(len(lines[-1]), width) if lines and isinstance(separator, str) else width
    if not width:
        return to_sheet(label, heading, [], {}, options)
    body = _Body(label, heading.start, separator, [GrowingCells() for _ in range(width)], usual, pads)
    for block in file.blocks(heading.start, region.start + len(head)):
        body.add(block, plain=set())  # as text, which shows the decimal mark
    plain = _plain_numbers(heading, lines, separator, options)
    for block in file.blocks(region.start + len(head), region.stop):
        body.add(block, plain)
    sheet = to_sheet(label, heading, [body.columns.pop(0).done() for _ in range(width)], body.ragged, options)
    sheet.separator = str(separator) if separator in (",", ";") else ""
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
    """Arrow tokenises the rows. It takes only lines of one length, so any others are first rewritten to that."""

    label: str
    start: int
    separator: Separator
    columns: list[GrowingCells]
    cells_in_a_line: int  # more than the columns, if lines end in a separator
    pads: bool
    size: int = 0
    padded: int = 0
    ragged: dict[int, str] = field(default_factory=dict)

    def add(self, block: pa.Array, plain: set[int]) -> None:
        """`plain` are the columns that are expected to hold nothing but numbers."""
        is_simple = isinstance(self.separator, str) and self.separator.isascii()
        mark = str(self.separator) if is_simple else "\x1f"
        table = (self._regular(block, mark, plain) or self._regular(block, mark, set())) if is_simple else None
        if table is None:
            uneven = pc.count_substring(block, mark).to_numpy() != self.cells_in_a_line - 1
            suspect = uneven | matching(block, '"') | (not is_simple or self.cells_in_a_line > len(self.columns))
            rows = zip(block.filter(suspect).to_pylist(), np.flatnonzero(suspect).tolist(), strict=True)
            lines = pa.array([self._rewritten(line, position, mark) for line, position in rows], TEXT)
            table = self._parsed(_joined(pc.replace_with_mask(block, suspect, lines)), mark, set())
        for place, column in enumerate(self.columns):
            found, cells = table.column(place).combine_chunks(), None
            with suppress(pa.ArrowInvalid):
                cells = Cells.of_numbers(floats(found)) if place in plain else None
            column.add(cells or Cells.of_text(found))
        self.size += len(table)

    def _regular(self, block: pa.Array, mark: str, plain: set[int]) -> pa.Table | None:
        """None unless each line, as it stands, gives one row that fits the columns."""
        data = _joined(block)
        if _is_left_open(block[-1].as_py()) or (b'"' in data and f'{mark} "'.encode() in data):
            return None
        try:
            table = self._parsed(data, mark, plain)
        except pa.ArrowInvalid:
            return None
        beyond = any(column.null_count < len(table) for column in table.columns[len(self.columns) :])
        return None if beyond or len(table) != len(block) else table

    def _parsed(self, data: bytes, mark: str, plain: set[int]) -> pa.Table:
        types = {str(place): pa.float64() if place in plain else TEXT for place in range(self.cells_in_a_line)}
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=list(types), block_size=len(data) + 1 if b'"' in data else 2**18),
            pyarrow.csv.ParseOptions(delimiter=mark, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=types, null_values=[""], strings_can_be_null=True, check_utf8=False
            ),
        )

    def _rewritten(self, line: str, position: int, mark: str) -> str:
        """With one cell for each column. A row that does not fit is left empty, and listed."""
        position, width, row = self.size + position, len(self.columns), split(line.rstrip("\n"), self.separator)
        if _is_left_open(line):
            raise InputError(f"{self.label}, row {self.start + position + 1}: a quotation mark is not closed.")
        if len(row) > width + 1 and not row[width].strip():  # past an empty cell, notes stand beside the table
            row = row if is_value(next(filter(str.strip, row[width:]), "")) else row[:width]
        too_many, too_few = _used_width(row) > width, len(row) < width and any(map(is_value, row))
        self.padded += too_few and self.pads
        if too_many or (too_few and not self.pads):
            self.ragged[position], row = f"too {'many' if too_many else 'few'} cells for the header", []
        cells = ['"' + cell.replace('"', '""') + '"' for cell in row[:width]] if '"' in line else row[:width]
        return mark.join(cells + [""] * (self.cells_in_a_line - len(cells))) + "\n"


def _is_left_open(line: str) -> bool:
    return bool(line.count('"') % 2 and OPEN_QUOTE.search(line))


def _joined(block: pa.Array) -> bytes:
    first, last = np.frombuffer(block.buffers()[1], np.int64)[[block.offset, block.offset + len(block)]]
    return block.buffers()[2][first:last].to_pybytes()
