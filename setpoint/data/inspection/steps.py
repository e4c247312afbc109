"""The order of the inspection. Each step sees what those before it have left."""

from setpoint.data.inspection.inputs import inspect_inputs
from setpoint.data.inspection.readings import blank_impossible, inspect_readings
from setpoint.data.inspection.record import Inspection
from setpoint.data.inspection.times import inspect_times, note_unused_stamps
from setpoint.data.periods import excluded, meets_keep
from setpoint.data.roles import Roles, derive
from setpoint.data.table import Table
from setpoint.study.data import Data


def inspect(table: Table, roles: Roles, data: Data) -> Inspection:
    found = Inspection(table, roles, data.ordered or roles.time is not None)
    if roles.time:
        inspect_times(found, roles.time)
    elif not data.ordered:
        note_unused_stamps(found, data.ignore)
    found.removed |= (periods := excluded(found.table, data))
    for reason in (reason for reason, rows in periods.items() if not rows.any()):
        found.note("period_empty", f"No row of {found.label} is {reason}. Check data.exclude.")
    blank_impossible(found)
    if data.keep:
        found.removed[f"does not meet keep: {data.keep}"] = ~meets_keep(found.table, data)
    if found.remaining.any():
        inspect_readings(found, found.union(periods.values()))
        _derive_inputs_again(found)
        inspect_inputs(found)
        _remove_empty_rows(found)
    return found


def _derive_inputs_again(found: Inspection) -> None:
    """What was worked out from a false reading is false too. Derived targets were judged as readings themselves."""
    formulas = {name: text for name, text in found.roles.derived.items() if name not in found.roles.targets}
    found.table = derive(found.table, formulas)


def _remove_empty_rows(found: Inspection) -> None:
    if not found.numeric(found.inputs):  # an empty category is a level of its own
        return
    empty = found.remaining
    for name in found.inputs:
        empty &= found.table.frame[name].isna().to_numpy()
        if not empty.any():
            return
    found.removed["every input is missing"] = empty
    if (lost := empty & found.measured).any():
        found.note("no_inputs", f"Every input is missing in {found.counted(lost)}; they are left out.", lost)
