"""From the user's named columns to the arrays that models take."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from setpoint.common.errors import InputError
from setpoint.common.formula import formula
from setpoint.common.names import find, fold, matches
from setpoint.common.storage import stored
from setpoint.common.tracing import Traced

UNSEEN = -1.0
SINGLE_PRECISION = 2.0**-24
_FEW_ROWS = 16  # up to here, asking pandas for a column takes longer than reading its cells one by one


def level_name(value: Any) -> str:
    """A category as text. An empty cell is a level of its own, and 2.0 is the level '2'."""
    if pd.isna(value):
        return ""
    return f"{value:.15g}" if isinstance(value, float) else str(value).strip()


def sources_of(names: Iterable[str], derived: Mapping[str, str], known: Sequence[str]) -> list[str]:
    """The table's own columns behind these names, in first use."""
    found: list[str] = []
    for name in names:
        if name in derived:
            parts = [find(part, known, f"data.derived.{name}") for part in formula(derived[name]).names]
            found += sources_of(parts, derived, known)
        else:
            found.append(name)
    return list(dict.fromkeys(found))


@stored
@dataclass(frozen=True)
class Columns:
    """A *raw* array has one column for each source, with categories as codes; an *input* array, one for each input."""

    sources: tuple[str, ...]
    levels: dict[str, tuple[str, ...]]
    inputs: tuple[str, ...]
    derived: dict[str, str]
    ranges: dict[str, tuple[float | None, float | None]]

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        inputs: Sequence[str] | None = None,
        derived: Mapping[str, str] | None = None,
        ranges: Mapping[str, tuple[float | None, float | None]] | None = None,
    ) -> "Columns":
        inputs, derived = list(frame) if inputs is None else inputs, dict(derived or {})
        sources = sources_of(inputs, derived, list(frame))
        levels = {
            name: tuple(sorted({level_name(value) for value in frame[name].unique()}))
            for name in sources
            if not pd.api.types.is_numeric_dtype(frame[name])
        }
        return cls(tuple(sources), levels, tuple(inputs), derived, dict(ranges or {}))

    @cached_property
    def categorical(self) -> np.ndarray:
        return np.array([name in self.levels for name in self.inputs])

    @cached_property
    def text_sources(self) -> np.ndarray:
        return np.array([name in self.levels for name in self.sources])

    def raw(self, frame: pd.DataFrame, missing: Sequence[float] = ()) -> np.ndarray:
        """`missing`: the numbers that stand for no reading."""
        return self._read(frame, self.sources, self._source_limits, missing)

    def measured(self, frame: pd.DataFrame, targets: Sequence[str], missing: Sequence[float] = ()) -> np.ndarray:
        """(rows, targets); NaN throughout for a target that the frame does not have."""
        labels = [str(label) for label in frame.columns.tolist()]
        y = np.full((len(frame), len(targets)), np.nan)
        if given := tuple(name for name in targets if matches(name, labels)):
            y[:, [name in given for name in targets]] = self._read(frame, given, self.limits_of(given), missing)
        return y

    def row(self, cells: Sequence[Any], names: tuple[str, ...], missing: Sequence[float] = ()) -> np.ndarray:
        """`raw` or `measured` for one row, from its cells under these names."""
        values = np.empty((1, len(names)))
        for place, (name, cell) in enumerate(zip(names, cells, strict=True)):
            if type(cell) is not float and not pd.api.types.is_scalar(cell):
                raise InputError(f"'{name}' must be one value. Give several rows as a DataFrame.")
            try:
                values[0, place] = self.codes(name, [cell])[0] if name in self.levels else cell
            except (ValueError, TypeError) as error:
                if not pd.isna(cell):
                    raise InputError(f"Column '{name}' must hold numbers: {error}.") from None
                values[0, place] = np.nan
        self.blank_missing_codes(values, names, missing)
        blank_out_of_range(values, self._source_limits if names is self.sources else self.limits_of(names))
        return values

    def codes(self, name: str, cells: Any) -> np.ndarray:
        few, known = len(cells) <= _FEW_ROWS, self._codes[name]
        places, distinct = (slice(None), cells) if few else pd.factorize(pd.Series(cells), use_na_sentinel=False)
        texts = map(level_name, distinct)
        return np.array([known.get(text, known.get(fold(text), UNSEEN)) for text in texts], dtype=float)[places]

    def named(self, raw: np.ndarray) -> dict[str, np.ndarray]:
        """Each source under its name, with categories as text."""
        return {
            name: np.asarray([*self.levels[name], "?"], object, like=column)[column.astype(int)]
            if name in self.levels
            else column
            for name, column in zip(self.sources, raw.T, strict=True)
        }

    def with_derived(
        self, values: dict[str, np.ndarray], rows: int, like: Any = None, in_range: bool = False
    ) -> dict[str, np.ndarray]:
        """The values, and every derived column that can be worked out from them. `in_range`: NaN outside its range."""
        values, traced = dict(values), isinstance(like, Traced)
        for name, text in self.derived.items():
            if name not in values and set(map(fold, formula(text).names)) <= set(map(fold, values)):
                value = formula(text)(values)  # a scalar if it names no column
                values[name] = np.full(rows, value, like=like) if traced else np.broadcast_to(value, rows)
                if in_range and name in self.ranges:
                    (low, high), own = self.limits(name), values[name]
                    values[name] = np.where((own >= low) & (own <= high), own, np.nan)
        return values

    def to_inputs(self, raw: np.ndarray) -> np.ndarray:
        if self.inputs == self.sources:
            return raw
        values = self.with_derived(self.named(raw), raw.shape[0], raw, in_range=True)
        values |= dict(zip(self.sources, raw.T, strict=True))
        x = np.column_stack([values[name] for name in self.inputs])
        return np.where(np.isfinite(x), x, np.nan)

    def limits(self, name: str) -> tuple[float, float]:
        low, high = self.ranges.get(name, (None, None))
        return -np.inf if low is None else low, np.inf if high is None else high

    def limits_of(self, names: Sequence[str]) -> np.ndarray:
        """(2, names). A category has none."""
        return np.array([(-np.inf, np.inf) if name in self.levels else self.limits(name) for name in names]).T

    @cached_property
    def _source_limits(self) -> np.ndarray:
        return self.limits_of(self.sources)

    @cached_property
    def _codes(self) -> dict[str, dict[str, int]]:
        return {
            name: {spell(level): code for spell in (fold, str) for code, level in enumerate(levels)}
            for name, levels in self.levels.items()
        }

    def _read(
        self, frame: pd.DataFrame, names: Sequence[str], limits: np.ndarray, missing: Sequence[float]
    ) -> np.ndarray:
        places = places_of(tuple(names), tuple(map(str, frame.columns.tolist())))
        values = np.empty((len(frame), len(names)))
        for place, (name, cells) in enumerate(zip(names, _cells(frame, places), strict=True)):
            if name in self.levels:
                values[:, place] = self.codes(name, cells)
                continue
            try:
                values[:, place] = cells if type(cells) is np.ndarray else cells.to_numpy(float, na_value=np.nan)
            except (ValueError, TypeError) as error:
                raise InputError(f"Column '{name}' must hold numbers: {error}.") from None
        self.blank_missing_codes(values, names, missing)
        blank_out_of_range(values, limits)
        return values

    def blank_missing_codes(self, values: np.ndarray, names: Sequence[str], missing: Sequence[float]) -> None:
        for code in missing:  # a historian's single precision makes 999.90002 of 999.9
            numeric = np.array([name not in self.levels for name in names])
            values[(np.abs(values - code) <= SINGLE_PRECISION * abs(code)) & numeric] = np.nan


def blank_out_of_range(values: np.ndarray, limits: np.ndarray) -> None:
    values[~(np.isfinite(values) & (values >= limits[0]) & (values <= limits[1]))] = np.nan


@lru_cache(16)
def places_of(names: tuple[str, ...], labels: tuple[str, ...]) -> np.ndarray:
    found = [find(name, labels, "The model's inputs") for name in names]
    if twice := [label for label in found if labels.count(label) > 1]:
        raise InputError(f"There is more than one column '{twice[0]}'.")
    return np.array([labels.index(label) for label in found], int)


def _cells(frame: pd.DataFrame, places: np.ndarray) -> Iterable[Any]:
    if len(frame) > _FEW_ROWS:
        return (frame.iloc[:, place] for place in places)
    cells = frame.to_numpy(object).T[places]
    cells[pd.isna(cells)] = np.nan
    return cells
