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
LIMITS = r"(?i)^\W*(?:rsd|variance|lo[dq]|[ul][sc]l|(?:\w+ )?(?:limit|spec))\W*$"
PERHAPS_SUMMARY = r"(?i)^\W*(?:sd|cv|n|range|target)\W*$"  # alone, N is as likely nitrogen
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
    """The rows that are no samples, each with the reason. Among categories, they stand only at the head or foot."""
    place = next((place for place, cells in enumerate(columns) if cells.filled().any()), 0)
    first, rows = columns[place], np.flatnonzero(keep)
    comments = keep & first.where(matching(first.text, r"^(?:#|//)(?:\D|$)") & ~matching(first.text, STATUS))
    notes = comments | (keep & _notes(first, columns, filled, heading.valued if place in heading.valued else set()))
    at_ends = np.zeros(len(keep), bool)
    for end in (rows[: -LONGEST_FOOTER - 1 : -1], rows[:LONGEST_FOOTER]):
        at_ends[_summary_rows(columns[place : place + 3], end, notes)] = True
    at_ends[_computed_rows(columns, rows)] = True
    # Some loggers end with their count of rows, where a stamp belongs.
    for cells in filter(has_dates, columns) if len(rows) > 1 and 2 * filled[rows[-1]] < len(columns) else ():
        at_ends[rows[-1]] |= any(kind_of(text) == "number" for text in _text_at(cells, rows[-1]).to_pylist())
    totals = keep & first.where(matching(first.text, TOTALS))
    if place not in heading.valued:
        notes, totals = notes & (at_ends | comments), totals & first.where(matching(first.text, "(?i)^sub"))
    reasons = dict.fromkeys(np.flatnonzero(notes).tolist(), "a note, not data")
    return reasons | dict.fromkeys(np.flatnonzero(totals | (at_ends & ~notes)).tolist(), "a row of totals")


def _notes(first: Cells, columns: list[Cells], filled: np.ndarray, valued: set[int]) -> np.ndarray:
    """Rows that begin with words. `valued` is empty if the `first` column holds labels anyway."""
    words = first.where(
        matching(first.text, r"^[^\d.,+\-−<>]|^\d+ [a-zA-Z]{4}|^[-.]{4}") & ~matching(first.text, STATUS)
    )
    if not valued or not words.any():
        return words & (filled == 1) & (len(columns) > 1)
    for index in np.flatnonzero((words & (filled == 1))[first.at]):  # stamps may begin with a month's name
        words[first.at[index]] = not is_value(first.text[index].as_py())
    # Beside readings, a word may be a status, and one with a digit may be a mistyped stamp or number.
    values, digits = sum(map(_holds_values, columns)), first.where(matching(first.text, r"\d"))
    alone = (filled == 1) & (len(columns) > 1)
    return words & (alone | (values == 0) | (~digits & (has_dates(first) | (2 * values < len(valued)))))


def _holds_values(cells: Cells) -> np.ndarray:
    return ~np.isnan(cells.numbers) | cells.where(matching(cells.text, r"^\W{0,2}\d|\d:\d\d"))


def _text_at(cells: Cells, row: int) -> pa.Array:
    return cells.text[slice(*np.searchsorted(cells.at, [row, row + 1]))]


def _summary_rows(labels: list[Cells], end: np.ndarray, notes: np.ndarray) -> np.ndarray:
    """From one `end` of the table inwards: notes, and rows with a label such as `Mean` that is used only there."""

    def evidence(row: int) -> float:
        cells = [(text, each) for each in labels if len(text := _text_at(each, row))]
        words = [
            text
            for text, each in cells
            if matching(text, f"{TOTALS}|{LIMITS}|{PERHAPS_SUMMARY}").any()
            and mask(pc.equal(each.text, text[0])).sum() == 1
        ]
        return max((0.5 if matching(text, PERHAPS_SUMMARY).any() else 1 for text in words), default=0)

    size, total, unknown = 0, 0.0, 0
    for place, row in enumerate(end[:-1]):
        total += (weight := evidence(row))
        unknown += not (weight or notes[row])
        if unknown > 1 or not (weight or notes[row] or matching(_text_at(labels[0], row), r"^\D+$").any()):
            break
        # A block of statistics may have one label that is not known, if the others leave no doubt.
        if (weight and total >= 1 + unknown / 2) or (notes[row] and size == place):
            size = place + 1
    return end[:size]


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
