"""`descriptors`: numbers that place a category's levels, so that like levels are expected to behave alike."""

from pathlib import Path

import numpy as np
import pandas as pd

from setpoint.common.columns import Columns, level_name
from setpoint.common.errors import InputError
from setpoint.common.names import find, matches
from setpoint.common.wording import quoted
from setpoint.data.table import Table
from setpoint.experiments.side_tables import read_side_table
from setpoint.study.optimize import Optimize


def read_descriptors(section: Optimize, columns: Columns, folder: Path) -> dict[str, np.ndarray]:
    """For each category that has a file, its levels' coordinates: (levels, components)."""
    found = {}
    for typed, decision in section.decisions.items():
        if decision.descriptors:
            name, key = find(typed, columns.sources, "optimize.decisions"), f"optimize.decisions.{typed}.descriptors"
            if name not in columns.levels:
                raise InputError(f"{key}: '{name}' holds numbers. If they name categories, write them like L1 and L2.")
            table = read_side_table(decision.descriptors, folder, key)
            if sum(map(bool, columns.levels[name])) > 1:  # a lone level has nothing to be compared with
                found[name] = principal_coordinates(_of_levels(table, columns.levels[name], key))
    return found


def principal_coordinates(values: np.ndarray) -> np.ndarray:
    """Centred, with a total variance of 1. `values` is (levels, descriptors); a blank counts as the average."""
    z = np.nan_to_num((values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0))
    # Descriptors that say the same share one weight, so that twenty measures of size do not drown one of charge.
    z /= np.sqrt(np.einsum("ij,ij->j", z, z @ z.T @ z))
    left, sizes, _ = np.linalg.svd(z, full_matrices=False)
    kept = sizes > 1e-6 * sizes[0]
    return left[:, kept] * sizes[kept] * np.sqrt(len(z)) / np.linalg.norm(sizes)


def _of_levels(table: Table, levels: tuple[str, ...], key: str) -> np.ndarray:
    """The numbers that tell the levels apart, a row for each. The blank level has none."""
    frame, named = table.frame, [level for level in levels if level]
    spelt = {column: [level_name(cell) for cell in cells] for column, cells in frame.items()}
    # Text comes first, lest a column of counts be taken for levels such as 1, 2 and 2b.
    by_kind = sorted(frame, key=lambda column: pd.api.types.is_numeric_dtype(frame[column]))
    label, found = _key_column({column: spelt[column] for column in by_kind}, named)
    if lacking := [level for level in named if not found[level]]:
        hint = f"Add a row under '{label}'" if len(lacking) < len(named) else "One of its columns must name the levels"
        raise InputError(f"{key}: {table.label} has no row for {quoted(lacking)}. {hint}.")
    numbers = frame.drop(columns=label).select_dtypes("number")
    rows = {level: numbers[np.isin(spelt[label], found[level])].drop_duplicates() for level in named}
    if twice := [level for level in named if len(rows[level]) > 1]:
        raise InputError(f"{key}: {table.label} has rows that differ for {quoted(twice)}. Keep one for each.")
    values = np.array([rows[level].iloc[0] if level else np.full(numbers.shape[1], np.nan) for level in levels], float)
    values[~np.isfinite(values)] = np.nan
    varies = np.fmax.reduce(values) > np.fmin.reduce(values)
    if not varies.any():
        raise InputError(f"{key}: no column of numbers in {table.label} differs between {quoted(named)}.")
    return values[:, varies]


def _key_column(spelt: dict[str, list[str]], levels: list[str]) -> tuple[str, dict[str, list[str]]]:
    """The first column that names the most levels, and each level's spellings in it."""
    best: tuple[int, str, dict[str, list[str]]] = (-1, "", {})
    for column, cells in spelt.items():
        found = {level: matches(level, set(cells)) for level in levels}
        if (named := sum(map(bool, found.values()))) > best[0]:
            best = (named, column, found)
        if named == len(levels):
            break
    return best[1:]
