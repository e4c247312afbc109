"""Columns of cells that are not typed yet, from one file or several."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CellError

from setpoint.common.errors import Finding, InputError
from setpoint.common.names import matches
from setpoint.common.wording import quoted
from setpoint.data.reading.options import require_within_limits

TEXT = pa.large_string()


def mask(flags: pa.Array) -> np.ndarray:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def matching(text: pa.Array, pattern: str) -> np.ndarray:
    if not len(text):  # compiling the pattern is most of the work on a short column
        return np.zeros(0, bool)
    return mask(pc.match_substring_regex(text, pattern))


def floats(text: pa.Array) -> np.ndarray:
    return text.cast(pa.float64()).to_numpy(zero_copy_only=False)


def written(value: object) -> str:
    """As a spreadsheet shows it."""
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds(), 3), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    if isinstance(value, CellError):
        return value.value
    return f"{value:.15g}" if isinstance(value, int | float) else str(value)


@dataclass(frozen=True)
class Cells:
    numbers: np.ndarray  # one for each row; NaN where the cell is empty or text
    at: np.ndarray  # the rows that hold text, rising
    text: pa.Array  # their text, trimmed and never empty

    def __len__(self) -> int:
        return len(self.numbers)

    @classmethod
    def of_numbers(cls, numbers: np.ndarray) -> "Cells":
        return cls(numbers, np.empty(0, int), pa.array([], TEXT))

    @classmethod
    def of_text(cls, text: pa.Array) -> "Cells":
        text = pc.utf8_trim_whitespace(pc.utf8_trim(text.cast(TEXT), "\ufeff\u200b\u200e\u200f"))
        filled = mask(pc.binary_length(text).cast(pa.bool_()))
        return cls(np.full(len(text), np.nan), np.flatnonzero(filled), text.filter(filled))

    @classmethod
    def of_objects(cls, values: Sequence[object]) -> "Cells":
        numeric = {kind for kind in set(map(type, values)) if issubclass(kind, Real | Decimal | np.bool_)}
        is_number = [type(value) in numeric for value in values]
        words = [
            None if number or value is None or value is pd.NA or value is pd.NaT else written(value)
            for value, number in zip(values, is_number, strict=True)
        ]
        cells = cls.of_text(pa.array(words, TEXT))
        cells.numbers[np.array(is_number, bool)] = [v for v, number in zip(values, is_number, strict=True) if number]
        return cells

    def filled(self) -> np.ndarray:
        filled = ~np.isnan(self.numbers)
        filled[self.at] = True
        return filled

    def where(self, flags: np.ndarray) -> np.ndarray:
        """From a flag for each text to a flag for each row."""
        rows = np.zeros(len(self), bool)
        rows[self.at[flags]] = True
        return rows

    def without_text(self, flags: np.ndarray) -> "Cells":
        return Cells(self.numbers, self.at[~flags], self.text.filter(~flags)) if flags.any() else self

    def keeping(self, rows: np.ndarray) -> "Cells":
        kept = rows[self.at]
        at = self.at[kept]
        return Cells(self.numbers[rows], at - np.searchsorted(np.flatnonzero(~rows), at), self.text.filter(kept))

    def as_text(self) -> pa.Array:
        """Every row as text; null where it is empty."""
        if len(self.at) == len(self):
            return self.text
        numbers = pa.array(self.numbers, from_pandas=True).cast(TEXT)
        return pc.replace_with_mask(numbers, pa.array(self.where(np.ones(len(self.at), bool))), self.text)


class GrowingCells:
    """Collects a column's pieces without ever holding its numbers twice."""

    def __init__(self) -> None:
        self._numbers, self._at, self._text = bytearray(), [np.empty(0, int)], [pa.array([], TEXT)]

    def add(self, cells: Cells) -> None:
        if len(cells.at):
            self._at.append(cells.at + len(self._numbers) // 8)
            self._text.append(cells.text)
        self._numbers += np.ascontiguousarray(cells.numbers).data

    def done(self) -> Cells:
        return Cells(np.frombuffer(self._numbers), np.concatenate(self._at), pa.concat_arrays(self._text))


@dataclass
class Sheet:
    files: list[str]
    columns: dict[str, Cells]
    rows: np.ndarray  # as an editor numbers them
    units: dict[str, str] = field(default_factory=dict)
    rejected: list[tuple[str, int, str]] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    separator: str = ""  # a semicolon hints at decimal commas
    starts: tuple[int, ...] = (0,)  # where each table begins; a file may hold several
    descriptions: dict[str, str] = field(default_factory=dict)
    dialect: dict[str, str] = field(default_factory=dict)

    def place(self, position: int) -> str:
        return f"{self.files[np.searchsorted(self.starts, position, 'right') - 1]}, row {self.rows[position]}"

    def places(self) -> pd.DataFrame:
        files = pd.Categorical(self.files, list(dict.fromkeys(self.files)))
        return pd.DataFrame({"file": files.repeat(np.diff([*self.starts, len(self.rows)])), "row": self.rows})

    def note(self, code: str, message: str) -> None:
        self.findings.append(Finding(code, message))


def stacked(sheets: list[Sheet]) -> Sheet:
    """One below the other, with columns matched by name. The sheets are emptied on the way."""
    if len(sheets) == 1:
        return sheets[0]
    whole = Sheet([sheet.files[0] for sheet in sheets], {}, np.concatenate([sheet.rows for sheet in sheets]))
    whole.starts = tuple(np.cumsum([0, *(len(sheet.rows) for sheet in sheets[:-1])]))
    names: list[str] = []
    for sheet in sheets:
        _adopt_spelling(sheet, names)
        if names and sheet.columns and not set(names) & set(sheet.columns):
            raise InputError(
                f"{sheet.files[0]} shares no column with {whole.files[0]}: it has {quoted(sheet.columns)}."
            )
        names += [name for name in sheet.columns if name not in names]
        whole.rejected += sheet.rejected
        whole.findings += [finding for finding in sheet.findings if finding not in whole.findings]
        whole.descriptions = sheet.descriptions | whole.descriptions
        whole.separator = max(whole.separator, sheet.separator, key=["", ",", ";"].index)
        for name, unit in sheet.units.items():
            if len(matches(unit, [whole.units.setdefault(name, unit)])) == 0:
                raise InputError(
                    f"{sheet.files[0]} gives '{name}' in {unit}, and an earlier file in {whole.units[name]}."
                )
    require_within_limits(f"{whole.files[0]} with the other files", len(whole.rows), len(names))
    if lacking := [sheet for sheet in sheets if len(sheet.columns) < len(names)]:
        absent = [name for name in names if any(name not in sheet.columns for sheet in lacking)]
        files = quoted(dict.fromkeys(sheet.files[0] for sheet in lacking))
        whole.note("files_differ", f"Not every file has {quoted(absent)}; in {files} those cells count as missing.")
    for name in names:
        column = GrowingCells()
        for sheet in sheets:
            cells = sheet.columns.pop(name, None)
            column.add(cells or Cells.of_numbers(np.full(len(sheet.rows), np.nan)))
        whole.columns[name] = column.done()
    return whole


def _adopt_spelling(sheet: Sheet, names: list[str]) -> None:
    free = [name for name in names if name not in sheet.columns]
    for own in [name for name in sheet.columns if name not in names]:
        if found := matches(own, free):
            free.remove(found[0])
            sheet.columns[found[0]] = sheet.columns.pop(own)
            if own in sheet.units:
                sheet.units[found[0]] = sheet.units.pop(own)
