"""From the cells below the header to a sheet, without the rows that are not data."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from setpoint.common.errors import InputError
from setpoint.common.signals import present
from setpoint.data.reading.beside import without_side_blocks
from setpoint.data.reading.heading import Heading, describe_columns, name_columns
from setpoint.data.reading.numbers import read_numbers
from setpoint.data.reading.options import ReadOptions
from setpoint.data.reading.sheet import TEXT, Cells, Sheet, mask, matching
from setpoint.data.reading.spelling import STATUS, is_value, kind_of
from setpoint.data.reading.stamps import has_dates

TOTALS = (
    r"(?i)^(?:(?:grand|sub|daily|monthly)[ -]?)?(?:totals?|totale|sum|summe|gesamt|average|avg|mean|median"
    r"|mittel(?:wert)?|durchschnitt|moyenne|min(?:imum)?|max(?:imum)?"
    r"|std|(?:rel(?:ative)?[. ]*)?st(?:d|andard)?[. ]*dev(?:iation)?|count)\.? ?:?$"
)
# These may be a sample's name too, so they count only at the table's head or foot.
SUMMARY = rf"{TOTALS}|^\W*(?:r?sd|cv|n|range|variance|target|lo[dq]|[ul][sc]l|(?:\w+ )?(?:limit|spec))\W*$"
LONGEST_FOOTER = 50


def to_sheet(label: str, heading: Heading, columns: list[Cells], ragged: dict[int, str], options: ReadOptions) -> Sheet:
    """`columns` have a cell for each row below the header, and are used up. `ragged` rows are empty in them."""
    size = len(columns[0]) if columns else 0
    heading, beside = without_side_blocks(label, heading, columns, options)
    filled = np.zeros(size, np.int16)
    for cells in columns:
        filled += cells.filled()
    keep = filled > 0
    keep &= ~_repeated_headers(label, heading, columns, size)
    reasons = dict(ragged)
    if size:
        reasons |= _totals_and_notes(heading, columns, filled, keep)
        keep[list(reasons)] = False
    if not keep.all():
        for place in range(len(columns)):
            columns[place] = columns[place].keeping(keep)
    names, units, findings = name_columns(
        heading.rows, [bool(cells.filled().any()) for cells in columns], label, options
    )
    wanted = options.worth_reading(list(names.values()))
    taken = {name: columns[place] for place, name in names.items() if name in wanted}
    columns.clear()
    sheet = Sheet([label], taken, np.flatnonzero(keep) + heading.start + 1, units, findings=findings + beside)
    sheet.descriptions = describe_columns(heading.rows, names)
    sheet.rejected = [(label, row + 1, "above the header") for row in heading.passed_over]
    sheet.rejected += [(label, row + heading.start + 1, reasons[row]) for row in sorted(reasons)]
    return sheet


def _repeated_headers(label: str, heading: Heading, columns: list[Cells], size: int) -> np.ndarray:
    repeated = np.zeros(size, bool)
    for header in heading.rows:
        pairs = [(name, cells) for name, cells in zip(header, columns, strict=False) if name and not is_value(name)]
        names = pa.array([name for name, _ in pairs], TEXT)
        anywhere, in_place = np.zeros(size, np.int16), np.zeros(size, np.int16)
        for name, cells in pairs:
            if (known := mask(pc.is_in(cells.text, names))).any():
                anywhere[cells.at[known]] += 1
                in_place[cells.at[mask(pc.equal(cells.text, name))]] += 1
        if len(pairs) < min(2, len(columns)):
            continue
        if heading.valued and (other := (in_place < len(pairs)) & (anywhere >= max(2, 0.6 * len(pairs)))).any():
            row = other.argmax() + heading.start + 1
            raise InputError(f"{label}, row {row}: a second header names other columns. Split the file.")
        repeated |= in_place >= max(1, len(pairs))
    return repeated


def _totals_and_notes(heading: Heading, columns: list[Cells], filled: np.ndarray, keep: np.ndarray) -> dict[int, str]:
    place = next((place for place, cells in enumerate(columns) if cells.filled().any()), 0)
    first, among_values = columns[place], place in heading.valued
    words = first.where(
        matching(first.text, r"^[^\d.,+\-−<>]|^\d+ [a-zA-Z]{4}|^[-.]{4}") & ~matching(first.text, STATUS)
    )
    if among_values:  # stamps may begin with a month's name
        for index in np.flatnonzero((words & (filled == 1))[first.at]):
            words[first.at[index]] = not is_value(first.text[index].as_py())
    notes = keep & words & (filled == 1) & (len(columns) > 1)
    if among_values and (keep & words).any():
        # Beside readings, a word may be a status, and one with a digit may be a mistyped stamp or number.
        values, digits = sum(map(_holds_values, columns)), first.where(matching(first.text, r"\d"))
        notes |= keep & words & ((values == 0) | (~digits & (has_dates(first) | (2 * values < len(heading.valued)))))
    comments = keep & words & first.where(matching(first.text, r"^(?:#|//)(?:\D|$)"))
    totals = keep & first.where(matching(first.text, TOTALS))
    rows, footer = np.flatnonzero(keep), np.zeros(len(keep), bool)
    for end in (rows[: -LONGEST_FOOTER - 1 : -1], rows[:LONGEST_FOOTER]):
        summary = _summary_rows(columns[place : place + 3], end, notes | comments)
        footer[summary], totals[summary] = True, ~(notes | comments)[summary]
    footer[summary := _computed_rows(columns, rows)] = totals[summary] = True
    for cells in filter(has_dates, columns) if len(rows) > 1 and 2 * filled[rows[-1]] < len(columns) else ():
        footer[rows[-1]] |= any(kind_of(text) == "number" for text in _text_at(cells, rows[-1]).to_pylist())
    if not among_values:
        notes &= footer
        totals &= footer | first.where(matching(first.text, "(?i)^sub"))
    reasons = dict.fromkeys(np.flatnonzero(notes | comments | footer).tolist(), "a note, not data")
    return reasons | dict.fromkeys(np.flatnonzero(totals).tolist(), "a row of totals")


def _holds_values(cells: Cells) -> np.ndarray:
    return ~np.isnan(cells.numbers) | cells.where(matching(cells.text, r"^\W{0,2}\d|\d:\d\d"))


def _text_at(cells: Cells, row: int) -> pa.Array:
    return cells.text[slice(*np.searchsorted(cells.at, [row, row + 1]))]


def _summary_rows(labels: list[Cells], end: np.ndarray, notes: np.ndarray) -> np.ndarray:
    """From one `end` of the table inwards, to the last row that is a note or that only this once says `Mean` or so."""

    def is_summary(cells: Cells, row: int) -> bool:
        text = _text_at(cells, row)
        return bool(matching(text, SUMMARY).any()) and mask(pc.equal(cells.text, text[0])).sum() == 1

    size = unknown = 0
    for place, row in enumerate(end[:-1]):
        if notes[row] or any(is_summary(cells, row) for cells in labels):
            size = place + 1 if not (unknown and notes[row]) else size
        elif (unknown := unknown + 1) > 1 or not matching(_text_at(labels[0], row), r"^\D+$").any():
            break
    known = size - sum(not any(is_summary(cells, row) for cells in labels) and not notes[row] for row in end[:size])
    return end[: size if known == size or known > 1 else 0]


def _computed_rows(columns: list[Cells], rows: np.ndarray) -> np.ndarray:
    """The rows below the last blank one, if one of them holds each column's sum or mean, under whatever label."""
    gaps = np.flatnonzero(np.diff(rows[-LONGEST_FOOTER:]) > 1)
    below = rows[-LONGEST_FOOTER:][gaps[-1] + 1 :] if len(gaps) else rows[:0]
    if not 0 < len(below) < len(rows) / 2:
        return rows[:0]
    agrees, judged = np.ones((2, len(below)), bool), np.zeros(len(below), int)
    for cells in columns:
        values, readings = cells.numbers.copy(), read_numbers(cells.text)
        values[cells.at] = readings.values(min(readings.marks, default="."))
        if len(above := present(values[rows[: -len(below)]])) > 2 and above.std():
            close = np.abs(values[below] - np.array([[above.sum()], [above.mean()]])) <= 0.01 * above.std()
            agrees, judged = agrees & (close | np.isnan(values[below])), judged + np.isfinite(values[below])
    return below if (agrees & (judged > 1)).any() else rows[:0]
