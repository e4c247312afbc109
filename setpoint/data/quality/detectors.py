"""The expectation types that setpoint uses. A detector finds faults and changes nothing.

Most take a list of columns: one expectation for each column would cost seconds on a wide table.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from setpoint.common.signals import present
from setpoint.common.timeline import to_seconds
from setpoint.common.wording import count
from setpoint.data.quality import column_profile, frozen, lab_values, sensors, times
from setpoint.data.quality.checks import WHOLE_ROWS, Faults, Rows, detector, numeric_columns
from setpoint.data.quality.column_profile import ColumnProfile
from setpoint.data.quality.inputs import InputScreen
from setpoint.data.quality.shutdowns import shutdowns

Profiles = dict[str, dict[str, Any]]  # by column, some fields of its `ColumnProfile`


def _failing(name: str, mask: np.ndarray) -> Faults:
    return {name: mask} if mask.any() else {}


def _in_each(frame: pd.DataFrame, rows: Rows, names: list[str], detect: Callable[[np.ndarray], np.ndarray]) -> Faults:
    faults = {}
    for name, values in numeric_columns(frame, names).items():
        if (flagged := detect(values[rows])).any():
            faults[name] = np.zeros(len(frame), bool)
            faults[name][rows] = flagged
    return faults


def _readings(frame: pd.DataFrame, rows: Rows, names: list[str]) -> list[np.ndarray]:
    return [values[rows] for values in numeric_columns(frame, names).values()]


# Great Expectations has these two types itself, and uses its own.


@detector
def expect_column_values_to_not_be_null(frame: pd.DataFrame, rows: Rows, column: str) -> Faults:
    return _failing(column, frame[column].isna().to_numpy())


@detector
def expect_column_values_to_be_between(
    frame: pd.DataFrame, rows: Rows, column: str, min_value: float | None, max_value: float | None
) -> Faults:
    return _failing(column, sensors.outside(frame[column].to_numpy(float), min_value, max_value))


# Time stamps. The rows are sorted by them.


@detector
def expect_rows_to_not_be_exported_twice(frame: pd.DataFrame, rows: Rows, column: str) -> Faults:
    """No row repeats an earlier one in every cell, stamp included."""
    return _failing(WHOLE_ROWS, times.duplicated(to_seconds(frame[column]), frame))


@detector
def expect_stamps_to_not_repeat(frame: pd.DataFrame, rows: Rows, column: str) -> Faults:
    """No time stamp is repeated."""
    return _failing(column, times.repeated(to_seconds(frame[column])))


@detector
def expect_stamps_to_have_no_gaps(frame: pd.DataFrame, rows: Rows, column: str) -> Faults:
    """The time stamps have no gaps."""
    return _failing(column, times.after_gap(to_seconds(frame[column])))


@detector
def expect_columns_to_not_hold_stamps(frame: pd.DataFrame, rows: Rows, column_list: list[str]) -> Faults:
    """No column holds time stamps that the study overlooks."""
    return {name: "time stamps" for name in column_list if times.looks_like_stamps(frame[name])}


# Readings


@detector
def expect_columns_to_be_finite(frame: pd.DataFrame, rows: Rows, column_list: list[str]) -> Faults:
    """No reading is infinite."""
    return _in_each(frame, rows, column_list, np.isinf)


@detector
def expect_plant_to_be_running(
    frame: pd.DataFrame, rows: Rows, inputs: list[str], targets: list[str], ordered: bool
) -> Faults:
    """The plant is not shut down."""
    stopped = np.zeros(len(frame), bool)
    stopped[rows] = shutdowns(_readings(frame, rows, inputs), _readings(frame, rows, targets), ordered)
    return _failing(WHOLE_ROWS, stopped)


@detector
def expect_columns_to_not_be_frozen(
    frame: pd.DataFrame, rows: Rows, column_list: list[str], may_rest_at_ends: bool
) -> Faults:
    """No sensor is frozen at one reading."""
    return _in_each(frame, rows, column_list, lambda values: frozen.frozen_rows(values, may_rest_at_ends))


@detector
def expect_columns_to_not_be_stuck_off_scale(frame: pd.DataFrame, rows: Rows, column_list: list[str]) -> Faults:
    """No factor is stuck far from its other values."""
    return _in_each(frame, rows, column_list, frozen.stuck_off_scale)


@detector
def expect_columns_to_not_be_held(frame: pd.DataFrame, rows: Rows, column_list: list[str], inputs: list[str]) -> Faults:
    """No target is held between samples."""
    readings = _readings(frame, rows, inputs)
    return _in_each(frame, rows, column_list, lambda values: lab_values.held(values, readings))


@detector
def expect_columns_to_not_be_interpolated(
    frame: pd.DataFrame, rows: Rows, column_list: list[str], inputs: list[str], time: str | None
) -> Faults:
    """No target is interpolated between samples."""
    readings, seconds = _readings(frame, rows, inputs), to_seconds(frame[time])[rows] if time else None
    return _in_each(frame, rows, column_list, lambda values: lab_values.interpolated(values, readings, seconds))


@detector
def expect_columns_to_not_be_saturated(frame: pd.DataFrame, rows: Rows, column_list: list[str]) -> Faults:
    """No sensor is pinned at an end of its range."""
    return _in_each(frame, rows, column_list, sensors.saturated)


@detector
def expect_rows_to_have_a_value(frame: pd.DataFrame, rows: Rows, column_list: list[str]) -> Faults:
    """Every row has a value in at least one of these columns."""
    empty = np.zeros(len(frame), bool)
    empty[rows] = True
    for name in column_list:
        empty &= frame[name].isna().to_numpy()
        if not empty.any():
            return {}
    return {WHOLE_ROWS: empty}


# Whole columns


@detector
def expect_columns_to_have_enough_values(
    frame: pd.DataFrame, rows: Rows, column_list: list[str], min_count: int
) -> Faults:
    """Each target has enough usable rows for a model."""
    counts = {name: len(present(values[rows])) for name, values in numeric_columns(frame, column_list).items()}
    return {name: count(found, "usable row") for name, found in counts.items() if found < min_count}


@detector
def expect_columns_to_vary(frame: pd.DataFrame, rows: Rows, column_list: list[str]) -> Faults:
    """No column is constant or empty."""
    numeric = numeric_columns(frame, column_list)
    return {
        name: "constant or empty"
        for name in column_list
        if (sensors.is_dead(numeric[name][rows]) if name in numeric else frame[name][rows].nunique(dropna=False) < 2)
    }


@detector
def expect_text_columns_to_be_categories(frame: pd.DataFrame, rows: Rows, column_list: list[str]) -> Faults:
    """Text columns hold categories, and not identifiers."""
    texts = {name: frame[name][rows] for name in column_list if not pd.api.types.is_numeric_dtype(frame[name])}
    return {
        name: "text with too many different values for a category, like an identifier"
        for name, cells in texts.items()
        if sensors.is_identifier(cells.nunique(dropna=False), len(cells))
    }


@detector
def expect_columns_to_not_leak_targets(
    frame: pd.DataFrame, rows: Rows, column_list: list[str], targets: list[str], ordered: bool, derived: list[str]
) -> Faults:
    """No input is computed from a target."""
    return InputScreen(frame, rows, column_list, targets, ordered).leaks(derived)


@detector
def expect_columns_to_not_be_clocks(
    frame: pd.DataFrame, rows: Rows, column_list: list[str], targets: list[str], ordered: bool, leaks: list[str]
) -> Faults:
    """No input is a row number, a date or a running counter."""
    return InputScreen(frame, rows, column_list, targets, ordered).clocks(leaks)


# New rows, against a model's training data


def _against(
    frame: pd.DataFrame, rows: Rows, profiles: Profiles, detect: Callable[[str, np.ndarray, ColumnProfile], str]
) -> Faults:
    columns = numeric_columns(frame, profiles).items()
    said = {name: detect(name, present(values[rows]), ColumnProfile(**profiles[name])) for name, values in columns}
    return {name: words for name, words in said.items() if words}


@detector
def expect_columns_to_keep_moving(frame: pd.DataFrame, rows: Rows, profiles: Profiles, targets: list[str]) -> Faults:
    """No sensor has frozen since training."""
    return _against(
        frame, rows, profiles, lambda name, values, then: frozen.still_frozen(values, then, name in targets)
    )


@detector
def expect_columns_to_keep_their_units(frame: pd.DataFrame, rows: Rows, profiles: Profiles) -> Faults:
    """No column has changed its unit since training."""
    return _against(frame, rows, profiles, lambda _, values, then: column_profile.unit_change(values, then))


@detector
def expect_target_to_be_in_predicted_units(
    frame: pd.DataFrame, rows: Rows, column: str, predicted: str, rmse: float
) -> Faults:
    """The target is in the unit that the champion predicts."""
    values, expected = (frame[name].to_numpy(float)[rows] for name in (column, predicted))
    both = np.isfinite(values + expected)
    words = column_profile.unit_change_by_residuals(values[both], expected[both], rmse)
    return {column: words} if words else {}
