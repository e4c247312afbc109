"""One sheet of an Excel or OpenDocument workbook."""

from datetime import date
from itertools import zip_longest
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from setpoint.common.errors import InputError
from setpoint.common.names import find, matches
from setpoint.common.wording import quoted
from setpoint.data.reading.body import to_sheet
from setpoint.data.reading.choice import merit, read_chosen
from setpoint.data.reading.heading import MOST_ROWS, find_heading
from setpoint.data.reading.options import ReadOptions, require_within_limits
from setpoint.data.reading.regions import Page, Region, find_regions, line_kinds
from setpoint.data.reading.sheet import TEXT, Cells, Sheet, written
from setpoint.data.reading.spelling import is_value

WITHOUT_MERGES = (".ods", ".xlsb")  # asking these for their merged cells is an error
STRAY = 100  # empty cells in a row, after which nothing is part of the table


def read_workbook(path: Path, label: str, options: ReadOptions) -> list[Sheet]:
    """The sheet with the best table. A hidden one counts only if no other has any of the study's names."""
    merges, best, filled, failed = path.suffix.lower() not in WITHOUT_MERGES, None, [], {}
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            for name, visible in _candidates(book, label, options).items():
                try:
                    sheet = _Worksheet(book.get_sheet_by_name(name, load_merged_cells=merges), merges, options)
                except CalamineError as error:
                    failed[name] = error
                    continue
                if sheet.rows:
                    filled.append(name)
                    rank = (sheet.merit[0] > 0, visible, *sheet.merit)
                    best = (rank, sheet) if best is None or rank > best[0] else best
    except CalamineError as error:
        raise InputError(f"Cannot read {label} as a workbook: {error}") from None
    for name, cause in failed.items() if not (best and (best[1].merit[0] or not options.named)) else ():
        raise InputError(f"Cannot read sheet '{name}' of {label}: {cause}. Clear any cell that is far from the table.")
    if best is None:
        raise InputError(f"{label} has no rows.")
    sheet = best[1]
    tables = read_chosen(sheet.page, sheet.regions, lambda region: sheet.read(region, label, options), label, options)
    if others := [name for name in (*filled, *failed) if name != sheet.name]:
        message = f"sheet '{sheet.name}' is read, not {quoted(others)}; {options.section}.sheet chooses another."
        tables[0].note("sheet_chosen", f"{label}: {message}")
    return tables


def _candidates(book: CalamineWorkbook, label: str, options: ReadOptions) -> dict[str, bool]:
    """The sheets in question, and whether each is visible."""
    names, wanted = book.sheet_names, options.source.sheet
    if options.to_predict and not (matches(str(wanted), names) or (isinstance(wanted, int) and wanted <= len(names))):
        wanted = None
    if isinstance(wanted, int) and str(wanted) not in names:
        if wanted > len(names):
            raise InputError(f"{options.section}.sheet: {label} has only the sheets {quoted(names)}.")
        return {names[wanted - 1]: True}
    if wanted is not None:
        return {find(str(wanted), names, f"{options.section}.sheet", "sheet"): True}
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    return {sheet.name: sheet.visible == SheetVisibleEnum.Visible for sheet in sheets}


class _Worksheet:
    def __init__(self, sheet: CalamineSheet, merges: bool, options: ReadOptions) -> None:
        self.name, self.margin = sheet.name, sheet.start[1] if sheet.start else 0
        self.merged = sheet.merged_cell_ranges if merges else []
        self.rows = list(map(_trimmed, sheet.iter_rows(preserve_errors=True))) if sheet.height else []
        starts = ["0" if row and isinstance(row[0], int | float | date) else _line(row) for row in self.rows]
        self.page = Page(line_kinds(pa.array(starts, TEXT)), lambda *ends: [*map(_line, self.rows[slice(*ends)])], "\t")
        self.regions = find_regions(self.page, options.named)
        self.merit = max(merit(region, options) for region in self.regions)

    def read(self, region: Region, label: str, options: ReadOptions) -> Sheet:
        rows = self.rows[region.start : region.stop]
        require_within_limits(label, len(rows), width := max(map(len, rows), default=0))
        margin = min(next((place for place, cell in enumerate(row) if cell != ""), width) for row in rows or [[]])
        head = [[*map(written, row), *[""] * (width - len(row))] for row in rows[:MOST_ROWS]]
        self._spread_merged(head, region.start)
        heading = find_heading([row[margin:] for row in head], options)
        self._fill_merged(rows, region.start, heading.start)
        cells = list(zip_longest([""] * width, *rows[heading.start :], fillvalue=""))[margin:]
        columns = [Cells.of_objects(column[1:]) for column in cells]
        return to_sheet(label, heading.moved(region.start), columns, {}, options)

    def _fill_merged(self, rows: list[list], first: int, body: int) -> None:
        """A cell that is merged over several rows of data holds for each of them."""
        for (top, left), (bottom, _) in self.merged or ():
            top, bottom, left = top - first, bottom - first, left - self.margin
            for row in rows[top + 1 : bottom + 1] if body <= top < len(rows) and 0 <= left < len(rows[top]) else ():
                row += [""] * (left + 1 - len(row)) if row else []
                row[left : left + 1] = rows[top][left : left + 1] if row else []

    def _spread_merged(self, head: list[list[str]], first: int) -> None:
        """A merged header cell names every column below it. A title is alone in its row, and stays so."""
        for (top, left), (bottom, right) in self.merged or ():
            top, bottom, left, right = top - first, bottom - first, left - self.margin, right - self.margin
            cells = head[top] if 0 <= top < len(head) else []
            if 0 <= left < len(cells) and not is_value(name := cells[left]) and len(set(cells) - {""}) > 1:
                for row in head[top : bottom + 1]:
                    row[left : right + 1] = [name] * len(row[left : right + 1])


def _trimmed(row: list) -> list:
    """A stray cell makes every row of its sheet long."""
    if (empty := row.count("")) == len(row) or not empty:
        return [] if empty else row
    filled = [place for place, cell in enumerate(row) if cell != ""]
    ends = [place for place, after in zip(filled, [*filled[1:], 2**31], strict=True) if after - place > STRAY]
    return row[: ends[0] + 1] if filled[0] <= STRAY or len(filled) > 1 else []


def _line(row: list) -> str:
    return "\t".join(" ".join(written(cell).replace('"', "'").split()) for cell in row)
