"""The type of each column: stamps, numbers or text. Cells from every source come this way."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from setpoint.common.columns import SINGLE_PRECISION
from setpoint.common.errors import InputError
from setpoint.common.names import fold, matches
from setpoint.common.signals import is_smooth
from setpoint.common.wording import count, quoted
from setpoint.data.quality_flags import MOST_MARKS, is_flag_name, may_be_flag
from setpoint.data.reading.choice import require_one_record
from setpoint.data.reading.numbers import FEWEST_LEVELS, Readings, read_numbers, sentinels
from setpoint.data.reading.options import ReadOptions
from setpoint.data.reading.sheet import TEXT, Cells, Sheet, mask, matching
from setpoint.data.reading.spelling import NOTHING, STATUS, is_below_limit
from setpoint.data.reading.stamps import stamp_columns
from setpoint.data.table import REJECTED_COLUMNS, Table

SMALL = 2_000_000  # cells; pandas works faster on one block, but making it takes a copy
_OUTCOMES = {
    "status_words": "status words stand in place of a number ({}); they count as missing",
    "unread_cells": "the text is not a number ({}); they count as missing",
    "sentinels": "a code stands for no reading ({}); they count as missing",
    "detection_limit": "a detection limit stands in place of a reading ({}); the limit itself is used",
    "below_limit": "a result is below the detection limit ({}); the limit is used, or else the lowest reading",
}
_REASONS = {  # of one cell
    "status_words": "a status word",
    "unread_cells": "not a number",
    "sentinels": "a code for no reading",
    "detection_limit": "a detection limit",
    "below_limit": "below the detection limit",
    "declared": "listed under missing",
    "nothing": "a word for an empty cell",
}


@dataclass
class _Changes:
    """Collects the arguments of `Table.record` until there is a table."""

    found: list[tuple[str, str, np.ndarray, ArrayLike, ArrayLike]] = field(default_factory=list)

    def of_text(self, code: str, name: str, cells: Cells, flags: np.ndarray, became: ArrayLike = np.nan) -> None:
        if flags.any():
            self.found.append(
                (name, _REASONS[code], cells.at[flags], cells.text.filter(flags).to_pandas().array, became)
            )

    def blank_text(self, code: str, name: str, cells: Cells, flags: np.ndarray) -> Cells:
        self.of_text(code, name, cells, flags)
        return cells.without_text(flags)

    def blank_numbers(self, code: str, name: str, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if not rows.any():
            return values
        self.found.append((name, _REASONS[code], np.flatnonzero(rows), values[rows], np.nan))
        return np.where(rows, np.nan, values)


def typed_table(sheet: Sheet, options: ReadOptions) -> Table:
    declared = [str(value).strip() for value in options.source.missing]
    changes = _Changes()
    for name, cells in sheet.columns.items() if declared else ():
        words = pc.is_in(pc.utf8_lower(cells.text), pa.array([word.lower() for word in declared], TEXT))
        sheet.columns[name] = changes.blank_text("declared", name, cells, mask(words))
    typed: dict[str, pd.Series | np.ndarray] = {**stamp_columns(sheet, options)}
    names, readings = list(sheet.columns), {}
    for name in [name for name in names if name not in typed]:
        cells = sheet.columns[name] = _truths_as_numbers(sheet.columns[name], fold(name) in options.text)
        if fold(name) not in options.text and _is_numeric(
            cells, found := read_numbers(cells.text, cells.numbers), name, options
        ):
            readings[name] = found
        else:
            cells = changes.blank_text("nothing", name, cells, matching(cells.text, NOTHING))
            typed[name] = cells.as_text().to_pandas().astype("str")
    codes = read_numbers(pa.array(declared, TEXT)).values(".")
    is_log = getattr(options.source, "ordered", False) or any(cells.dtype.kind == "M" for cells in typed.values())
    proven = set().union(*(found.marks for found in readings.values()))
    numbers = _Numbers(sheet, options, proven, codes, is_log, changes)
    for name in list(readings):
        typed[name] = numbers.column(name, sheet.columns.pop(name), readings.pop(name))
    numbers.report()
    if len(marks := {options.source.decimal} if options.source.decimal else numbers.marks) == 1:
        sheet.dialect[numbers.dialect_key] = min(marks)
    small = len(sheet.rows) * len(names) < SMALL
    frame = pd.DataFrame({name: typed[name] for name in names}, pd.RangeIndex(len(sheet.rows)), copy=small)
    require_one_record(frame, sheet, options)
    rejected = pd.DataFrame(sheet.rejected, columns=REJECTED_COLUMNS)
    units = {name: unit for name, unit in sheet.units.items() if name in typed}
    table = Table(frame, sheet.places(), tuple(sheet.findings), rejected, units, sheet.descriptions, sheet.dialect)
    table = replace(table, time=_time_column(frame, options))
    return replace(table, changes=tuple(table.record(*change) for change in changes.found))


def _time_column(frame: pd.DataFrame, options: ReadOptions) -> str | None:
    """The study's, or else the first with stamps that the study has no other use for."""
    stamps = [name for name, kind in frame.dtypes.items() if kind.kind == "M"]
    others = [name for name in stamps if fold(name) not in options.stamps]
    return next(iter(matches(options.source.time or "", stamps) or others), None)


def _truths_as_numbers(cells: Cells, stays_text: bool) -> Cells:
    truth = "(?i)^(?:true|false)$"
    if stays_text or not matching(cells.text[:1], truth).any() or not matching(cells.text, truth).all():
        return cells
    numbers = cells.numbers.copy()
    numbers[cells.at] = matching(cells.text, "(?i)^t")
    return Cells.of_numbers(numbers)


def _is_numeric(cells: Cells, readings: Readings, name: str, options: ReadOptions) -> bool:
    if fold(name) in options.numeric or (legible := readings.legible).all():
        return True
    words = ~legible & ~matching(cells.text, STATUS)
    values = np.concatenate([cells.numbers[~np.isnan(cells.numbers)], readings.values(".")[legible]])
    levels = np.unique(values)
    if len(levels) < MOST_MARKS and (is_flag_name(name) or (may_be_flag(name) and not len(levels))):
        return False  # there, Bad is a mark and no missing number
    are_codes = len(levels) <= min(FEWEST_LEVELS, len(values) / 2) and np.all(levels == np.round(levels))  # 1, 2, 2b
    others = (words & ~_below_limit(cells, words)).sum() if len(values) else words.sum()
    return not others or (len(values) > others and not are_codes)


def _below_limit(cells: Cells, among: np.ndarray) -> np.ndarray:
    words = [word for word in cells.text.filter(among).unique()[:1000].to_pylist() if is_below_limit(word)]
    return among & mask(pc.is_in(cells.text, pa.array(words, TEXT)))


@dataclass
class _Numbers:
    sheet: Sheet
    options: ReadOptions
    marks: set[str]  # the decimal marks that the whole table proves
    declared: np.ndarray
    is_log: bool
    changes: _Changes
    seen: dict[str, dict[str, tuple[int, Counter[str]]]] = field(default_factory=dict)  # by finding and column

    @property
    def dialect_key(self) -> str:
        """A file with semicolons says nothing about the decimal mark of one without."""
        return f"{self.options.section}: decimal mark{' among semicolons' * (self.sheet.separator == ';')}"

    def column(self, name: str, cells: Cells, readings: Readings) -> np.ndarray:
        values = cells.numbers
        if len(cells.at):
            values = values if values.flags.writeable else values.copy()
            values[cells.at] = readings.values(self._mark(name, cells, readings))
        failed = np.isnan(values[cells.at])
        if readings.unit:
            self.sheet.units.setdefault(name, readings.unit)
        for code in self.declared:  # a historian's single precision makes 999.90002 of 999.9
            listed = np.abs(values - code) <= SINGLE_PRECISION * abs(code)
            values = self.changes.blank_numbers("declared", name, values, listed)
        if len(codes := sentinels(values)):
            coded = np.isin(values, codes)
            found = Counter({f"{code:g}": int((values == code).sum()) for code in codes[:20]})
            self.seen.setdefault("sentinels", {})[name] = int(coded.argmax()), found
            values = self.changes.blank_numbers("sentinels", name, values, coded)
        self._count("detection_limit", name, cells, readings.limits, values)
        if failed.any():
            below = _below_limit(cells, failed)
            values[cells.at[below]] = self._limits(name, cells, below, values, readings)
            self._count("below_limit", name, cells, below := below & ~np.isnan(values[cells.at]), values)
            self._account_for_words(name, cells, failed & ~below, values)
        return values

    def _limits(self, name: str, cells: Cells, below: np.ndarray, values: np.ndarray, readings: Readings) -> np.ndarray:
        """What stands for each result that is `below` a limit which its cell does not state."""
        limits, entry = self.options.source.detection_limit, f"detection limit of {name}"
        if declared := matches(name, limits):
            return np.full(below.sum(), limits[declared[0]])
        stated = np.unique(values[cells.at[readings.limits & matching(cells.text, "^[^>≥]")]])
        unsure = below & matching(cells.text, STATUS)  # n.d. is "not detected" to some, "not determined" to others
        if self._is_result(name) and (asked := unsure if len(stated) == 1 else below).any():
            key = f"{self._key('detection_limit')}: {{{name!r}: NUMBER}}"
            problem = f"seems to be below a detection limit. Set {key}; or list it in {self._key('missing')}"
            raise self._error(name, cells, asked, problem)
        if self.options.to_predict:  # a short file's lowest reading may be far above the limit
            limit = float(self.options.dialect.get(entry, "nan"))
        else:
            limit = np.fmin.reduce(values, initial=np.nan)
        limit = stated[0] if len(stated) == 1 else limit
        if (below & ~unsure).any():
            self.sheet.dialect[entry] = str(limit)
        return np.where(unsure[below], np.nan, limit)

    def _account_for_words(self, name: str, cells: Cells, failed: np.ndarray, values: np.ndarray) -> None:
        known = matching(cells.text, STATUS) | _below_limit(cells, failed)
        words = failed & ~known & ~matching(cells.text, r"\d")
        # Plants have status words of their own. In a lab, a word in place of a result may be the result.
        are_status = words.sum() < np.isfinite(values).sum()
        are_status &= self.is_log or not self._is_result(name) or is_smooth(values)
        unread = failed & ~known & (~words if are_status else True)
        if unread.any() and fold(name) in self.options.needed and not self.options.lenient:
            raise self._error(name, cells, unread, f"is not a number. Correct it, or list it in {self._key('missing')}")
        self._count("unread_cells", name, cells, unread, values)
        self._count("status_words", name, cells, failed & ~unread & ~matching(cells.text, "(?i)^nan$"), values)

    def _is_result(self, name: str) -> bool:
        """A target of a table to learn from."""
        return not self.options.to_predict and fold(name) in self.options.numeric

    def report(self) -> None:
        for code, columns in self.seen.items():
            words = sum((found for _, found in columns.values()), Counter())
            listed = ", ".join(f"'{word}' {times:,}" for word, times in words.most_common(5))
            first = self.sheet.place(min(row for row, _ in columns.values()))
            where = f"In {count(words.total(), 'cell')} of {quoted(columns)} (first: {first})"
            self.sheet.note(code, f"{where} {_OUTCOMES[code].format(listed)}.")

    def _mark(self, name: str, cells: Cells, readings: Readings) -> str:
        given = self.options.source.decimal
        if self.options.to_predict and (self.marks or self.sheet.separator == ","):
            given = None
        if given:
            if (other := readings.legible & np.isnan(readings.by_mark[given])).any() and readings.ambiguous.any():
                raise self._error(name, cells, other, f"does not fit {self._key('decimal')}")
            return given
        if not (ambiguous := readings.ambiguous).any():
            return "."
        if len(marks := readings.marks or self.marks) == 1:
            return min(marks)
        if not marks and self.sheet.separator != ";" and not matching(cells.text.filter(ambiguous), ",").any():
            return "."
        if not marks and (usual := self.options.dialect.get(self.dialect_key)):
            self.sheet.note("decimal_mark", f"'{name}' reads both ways; '{usual}' is the decimal mark, as in training.")
            return usual
        problem = f"may have a decimal mark or a thousands mark. Set {self._key('decimal')} to '.' or ','"
        raise self._error(name, cells, ambiguous, problem)

    def _count(self, code: str, name: str, cells: Cells, flags: np.ndarray, values: np.ndarray) -> None:
        if flags.any():
            self.changes.of_text(code, name, cells, flags, values[cells.at[flags]])
            found = Counter(cells.text.filter(flags).to_pylist())
            self.seen.setdefault(code, {})[name] = int(cells.at[flags.argmax()]), found

    def _key(self, key: str) -> str:
        return f"{self.options.section}.{key}"

    def _error(self, name: str, cells: Cells, flags: np.ndarray, problem: str) -> InputError:
        first = int(flags.argmax())
        return InputError(f"{self.sheet.place(cells.at[first])}: '{cells.text[first]}' in '{name}' {problem}.")
