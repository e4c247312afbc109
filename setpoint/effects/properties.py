"""Columns that a category fixes, such as a ligand's cone angle or a solvent's class: functional dependencies."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

_MAX_CHANCE = 1e-3  # that shuffled values would agree as well; small, because every pair of columns is tried


def category_properties(raw: np.ndarray, text_sources: np.ndarray) -> dict[int, int]:
    """Each property's column, and that of the finest category that fixes it. No column is on both sides."""
    categories = np.flatnonzero(text_sources).tolist()
    categories.sort(key=lambda column: -len(np.unique(raw[np.isfinite(raw[:, column]), column])))
    found: dict[int, int] = {}
    for category in categories:
        if category not in found:
            free = [c for c in range(raw.shape[1]) if c != category and c not in (*found, *found.values())]
            found |= {column: category for column in free if _fixes(raw[:, category], raw[:, column])}
    return found


def _fixes(codes: np.ndarray, values: np.ndarray) -> bool:
    known = np.isfinite(codes) & np.isfinite(values)
    codes, values = codes[known], values[known]
    _, first, level, rows = np.unique(codes, return_index=True, return_inverse=True, return_counts=True)
    if (values != values[first][level]).any():
        return False
    # By chance, a repeat of a level agrees with its first row as often as that value occurs at all.
    _, value, occurrences = np.unique(values, return_inverse=True, return_counts=True)
    return bool((rows - 1) @ np.log(occurrences[value[first]] / len(values)) < np.log(_MAX_CHANCE))


@dataclass(frozen=True)
class PropertyTable:
    """A category's levels with their properties."""

    columns: list[int]  # in a raw array: the category, and then its properties
    levels: np.ndarray  # (levels, columns), the commonest first; NaN where no row shows the property
    leading: list[int]  # the columns by which a row's level is chosen

    @classmethod
    def of(cls, raw: np.ndarray, category: int, properties: list[int], count: int) -> "PropertyTable":
        """The category has `count` levels, some of which may have no row."""
        rows = [raw[raw[:, category] == code][:, properties] for code in range(count)]
        levels = np.array([[code, *np.fmax.reduce(own, initial=np.nan)] for code, own in enumerate(rows)])
        return cls([category, *properties], levels[np.argsort([-len(own) for own in rows], kind="stable")], [category])

    def values(self, column: int) -> np.ndarray:
        return self.levels[:, self.columns.index(column)]

    def only(self, kept: np.ndarray) -> "PropertyTable":
        return replace(self, levels=self.levels[kept])

    def applied(self, raw: np.ndarray) -> np.ndarray:
        """Each row with the level that is nearest in the leading columns, and with all that level's properties."""
        distance = np.zeros((len(raw), len(self.levels)))
        for column in self.leading:
            values = self.values(column)
            distance += np.nan_to_num(np.abs(raw[:, [column]] - values)) / (np.ptp(values) or 1)
        raw = raw.copy()
        raw[:, self.columns] = self.levels[distance.argmin(axis=1)]
        return raw


def with_properties(raw: np.ndarray, tables: Iterable[PropertyTable]) -> np.ndarray:
    """The rows, with each category and its properties in agreement."""
    for table in tables:
        raw = table.applied(raw)
    return raw
