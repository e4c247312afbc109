"""From the cells below the header to a sheet, without the rows that are not data."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from setpoint.data.reading.beside import without_side_blocks
from setpoint.data.reading.cells import TEXT, Cells, mask, matching
from setpoint.data.reading.heading import Heading
from setpoint.data.reading.naming import describe_columns, name_columns
from setpoint.data.reading.request import Request
from setpoint.data.reading.sheet import Sheet
from setpoint.data.reading.spelling import STATUS, is_value
from setpoint.data.reading.stamps import has_dates
from setpoint.errors import InputError

TOTALS = (
    r"(?i)^(?:(?:grand|sub|daily|monthly)[ -]?)?(?:totals?|totale|sum|summe|gesamt|average|avg|mean|median"
    r"|mittel(?:wert)?|durchschnitt|moyenne|min(?:imum)?|max(?:imum)?"
    r"|std|st(?:d|andard)?[. ]*dev(?:iation)?|count)\.? ?:?$"
)
LONGEST_FOOTER = 50


def to_sheet(label: str, heading: Heading, columns: list[Cells], ragged: dict[int, str], request: Request) -> Sheet:
    """`columns` have a cell for each row below the header, and are used up. `ragged` rows are empty in them."""
    size = len(columns[0]) if columns else 0
    heading, beside = without_side_blocks(label, heading, columns, request)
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
        heading.rows, [bool(cells.filled().any()) for cells in columns], label, request
    )
    wanted = request.worth_reading(list(names.values()))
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
    # Among categories, "Max" may be a level. There it counts only at the foot, and if the word is not used above.
    footer = np.zeros(len(keep), bool)
    for row in np.flatnonzero(keep)[: -LONGEST_FOOTER - 1 : -1]:
        labelled = [text for cells in columns[place : place + 3] if (text := _total_at(cells, row))]
        if not (labelled or notes[row] or comments[row]):
            break
        footer[row], totals[row] = True, bool(labelled)
    if not among_values:
        notes &= footer
        totals &= footer | first.where(matching(first.text, "(?i)^sub"))
    reasons = dict.fromkeys(np.flatnonzero(notes | comments | footer).tolist(), "a note, not data")
    return reasons | dict.fromkeys(np.flatnonzero(totals).tolist(), "a row of totals")


def _holds_values(cells: Cells) -> np.ndarray:
    return ~np.isnan(cells.numbers) | cells.where(matching(cells.text, r"^\W{0,2}\d|\d:\d\d"))


def _text_at(cells: Cells, row: int) -> pa.Array:
    return cells.text[slice(*np.searchsorted(cells.at, [row, row + 1]))]


def _total_at(cells: Cells, row: int) -> bool:
    text = _text_at(cells, row)
    return bool(matching(text, TOTALS).any()) and mask(pc.equal(cells.text, text[0])).sum() == 1
