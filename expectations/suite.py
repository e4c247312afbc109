"""The suite that a study implies. It holds only built-in expectations, so Great Expectations alone can load it."""

import great_expectations as gx
import great_expectations.expectations as gxe
import numpy as np
import pandas as pd

from setpoint.data.cleaning import FEWEST_ROWS
from setpoint.data.quality.inspection import Inspection
from setpoint.data.roles import Roles
from setpoint.data.table import Table

# Each detector's code, and what is expected of the table.
OF_STAMPS = {
    "blank_stamps": "Every row has a time stamp.",
    "duplicate_rows": "No row was exported twice.",
    "repeated_stamps": "No stamp is repeated.",
    "gaps": "The record has no gaps.",
}
OF_READINGS = {
    "impossible_values": "Every reading is finite, and within its declared range.",
    "shutdown": "The plant is running.",
    "frozen_sensor": "No sensor is frozen.",
    "held_target": "No target is held between samples.",
    "interpolated_target": "No target is interpolated between samples.",
    "saturated_sensor": "No sensor is saturated.",
    "dead_sensor": "Every input varies.",
    "identifier": "No input is an identifier.",
    "leak": "No input is computed from a target.",
    "clock": "No input is a clock in disguise.",
    "no_inputs": "Every measured row has an input.",
}


def flagged_frame(table: Table, found: Inspection) -> pd.DataFrame:
    """The columns that the suite reads: some of the table's, and for each detector the rows that it flags."""
    names = dict.fromkeys([*found.roles.targets, *found.roles.ranges])
    clear = np.zeros(len(table.frame), bool)
    flags = {_flag(code): found.flags.get(code, clear).view(np.uint8) for code in _detectors(found.roles)}
    return pd.DataFrame({name: table.frame[name] for name in names} | flags, copy=False)


def build_suite(name: str, found: Inspection) -> gx.ExpectationSuite:
    """A failed critical expectation stops the run. What fails as a warning is handled by cleaning, and counted."""
    expectations = [
        gxe.ExpectTableRowCountToBeBetween(
            min_value=FEWEST_ROWS, description=f"A model needs at least {FEWEST_ROWS} rows."
        )
    ]
    for target in found.roles.targets:
        expectations += [
            gxe.ExpectColumnUniqueValueCountToBeBetween(
                column=target, min_value=2, description=f"'{target}' never changes, so there is nothing to learn."
            ),
            gxe.ExpectColumnValuesToNotBeNull(column=target, severity="warning"),
        ]
    for column, (low, high) in found.roles.ranges.items():
        if (low, high) != (None, None):
            between = gxe.ExpectColumnValuesToBeBetween(
                column=column, min_value=low, max_value=high, severity="warning"
            )
            expectations.append(between)
    for code, expected in _detectors(found.roles).items():
        meta = {"code": code, "findings": [finding.message for finding in found.findings if finding.code == code]}
        expectations.append(
            gxe.ExpectColumnMaxToBeBetween(  # a sum would look at each cell in Python
                column=_flag(code), max_value=0, severity="warning", description=expected, meta=meta
            )
        )
    return gx.ExpectationSuite(name=name, expectations=expectations)


def _detectors(roles: Roles) -> dict[str, str]:
    return (OF_STAMPS if roles.time else {}) | OF_READINGS


def _flag(code: str) -> str:
    return f"setpoint:{code}"
