"""One column before it is typed, whatever it came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CellError

TEXT = pa.large_string()


def mask(flags: pa.Array) -> np.ndarray:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def matching(text: pa.Array, pattern: str) -> np.ndarray:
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
        is_number = [isinstance(value, float | Real | Decimal | np.bool_) for value in values]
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
