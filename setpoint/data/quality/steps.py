"""The order of the checks, and what is done about each failure. A check sees the table as earlier steps left it."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np

from setpoint.common.names import matches
from setpoint.common.signals import has_few_levels, is_log, present, stretches
from setpoint.common.timeline import to_seconds
from setpoint.common.wording import count, duration, quoted
from setpoint.data.periods import excluded, meets_keep
from setpoint.data.quality import detectors
from setpoint.data.quality.checks import Evaluate, Faults, Rows, evaluate_directly, scope
from setpoint.data.quality.inspection import NO_TARGET, Inspection
from setpoint.data.roles import Roles, derive
from setpoint.data.table import Table
from setpoint.study.data import Data

# The only threshold that stops a run. It is this project's choice: with fewer measurements of a target, the rows
# cannot be divided for fitting, choosing and testing a model.
FEWEST_ROWS = 6


def inspect(table: Table, roles: Roles, data: Data, evaluate: Evaluate = evaluate_directly) -> Inspection:
    """Nothing is rejected, blanked or dropped but by the study's own filters, or by what `evaluate` returns."""
    found = Inspection(table, roles, data, evaluate)
    if roles.time:
        _check_stamps(found, roles.time)
    elif not data.ordered:
        _check_unused_stamps(found, data.ignore)
    found.removed |= (periods := excluded(found.table, data))
    for reason in (reason for reason, rows in periods.items() if not rows.any()):
        found.warn("period_empty", f"No row of {found.label} is {reason}. Check data.exclude.")
    _check_ranges(found)
    if data.keep:
        found.removed[f"does not meet keep: {data.keep}"] = ~meets_keep(found.table, data)
    if any_rows := found.remaining.any():
        _check_readings(found, scope(~(_check_shutdowns(found) | found.union(periods.values()))))
        _derive_inputs_again(found)
        _check_inputs(found, scope(found.remaining))
    without_target = found.check(detectors.expect_rows_to_have_a_value, column_list=found.targets)
    found.unmeasured[NO_TARGET] = found.union(without_target.values())
    if any_rows and found.numeric(found.inputs):  # an empty category is a level of its own
        _check_empty_rows(found)
    found.error = _why_unusable(found)
    return found


def _check_stamps(found: Inspection, time: str) -> None:
    if blank := found.check(detectors.expect_column_values_to_not_be_null, column=time):
        found.warn("blank_stamps", f"'{time}' is empty in {found.counted(blank)}; they are left out.")
        found.delete(blank, "no time stamp")
    if not found.table.frame[time].is_monotonic_increasing:
        found.take(np.argsort(to_seconds(found.table.frame[time]), kind="stable"))
    if copies := found.check(detectors.expect_rows_to_not_be_exported_twice, column=time):
        message = f"An earlier row is repeated exactly, stamp and all, in {found.counted(copies)}; they are left out."
        found.warn("duplicate_rows", message)
        found.delete(copies, "exact duplicate of an earlier row")
    found.seconds = to_seconds(found.table.frame[time])
    if repeats := found.check(detectors.expect_stamps_to_not_repeat, column=time):
        message = (
            f"'{time}' repeats a stamp with other readings in {found.counted(repeats)}; all are kept, "
            "and if the clocks went back, data.timezone puts them in order."
        )
        found.warn("repeated_stamps", message)
    if gaps := found.check(detectors.expect_stamps_to_have_no_gaps, column=time):
        after = np.flatnonzero(gaps[time])
        longest = duration((found.seconds[after] - found.seconds[after - 1]).max())
        message = (
            f"'{time}' has {count(len(after), 'gap')}, the longest of {longest} "
            f"(first: before {found.table.place(after[0])}); no lag reaches across a gap."
        )
        found.warn("gaps", message)


def _check_unused_stamps(found: Inspection, ignored: Collection[str]) -> None:
    names = [name for name in found.table.frame if not matches(name, [*ignored, *found.roles.group])]
    if stamps := list(found.check(detectors.expect_columns_to_not_hold_stamps, column_list=names)):
        advice = "Name it in data.time if the rows are a log, or in data.ignore."
        found.warn("unused_stamps", f"'{stamps[0]}' looks like time stamps. {advice}")


def _check_ranges(found: Inspection) -> None:
    ranges = found.roles.ranges
    names = list(found.numeric(dict.fromkeys([*found.sources, *found.targets, *ranges])))
    faults = found.check(detectors.expect_columns_to_be_finite, column_list=names)
    for name, (low, high) in ranges.items():
        if (low, high) != (None, None) and (
            outside := found.check(
                detectors.expect_column_values_to_be_between, column=name, min_value=low, max_value=high
            )
        ):
            faults[name] = outside[name] | faults.get(name, False)
    for fault, declared in (("outside the declared range", True), ("infinite", False)):
        chosen = {name: faults[name] for name in names if name in faults and (name in ranges) == declared}
        _warn_of_cells(found, "impossible_values", chosen, fault, "those cells count as missing")
        found.blank(chosen, fault, "impossible value of the target")


def _check_shutdowns(found: Inspection) -> np.ndarray:
    """Returns the rows of all shutdowns, those that the study's filters have removed included."""
    faults = found.check(
        detectors.expect_plant_to_be_running, inputs=found.sources, targets=found.targets, ordered=found.ordered
    )
    stopped = found.union(faults.values())
    if (new := stopped & found.remaining).any():
        message = (
            f"The plant stands still in {count(len(stretches(new)), 'period')}, with flows at zero and other tags "
            f"idle, for {found.counted({'shutdown': new})}; they are left out."
        )
        found.warn("shutdown", message)
        found.removed["shutdown"] = new
    return stopped


def _check_readings(found: Inspection, running: Rows) -> None:
    inputs, targets = found.sources, found.targets
    # In experiments the inputs are set, not sensed, and a series of runs may well give no yield at all.
    logged = found.ordered or is_log(found.numeric(inputs).values())
    not_frozen = detectors.expect_columns_to_not_be_frozen
    if logged:
        frozen = found.check(not_frozen, running, column_list=inputs, may_rest_at_ends=True)
    else:
        frozen = found.check(detectors.expect_columns_to_not_be_stuck_off_scale, running, column_list=inputs)
    frozen |= found.check(not_frozen, running, column_list=targets, may_rest_at_ends=not logged)
    _warn_of_cells(found, "frozen_sensor", frozen, "frozen at one reading", "those cells count as missing")
    found.blank(frozen, "frozen at one reading", "the target's sensor is frozen")

    # One result for each group, or straight lines across a grid of a few levels, are the table's design.
    is_grid = all(has_few_levels(values[running]) for values in found.numeric(inputs).values())
    if found.ordered or not (found.roles.group or is_grid):
        held = found.check(detectors.expect_columns_to_not_be_held, running, column_list=targets, inputs=inputs)
        _keep_real_samples(found, "held", held)
        not_interpolated = detectors.expect_columns_to_not_be_interpolated
        lines = found.check(not_interpolated, running, column_list=targets, inputs=inputs, time=found.roles.time)
        _keep_real_samples(found, "interpolated", lines)

    sensed = [*inputs, *targets] if logged else targets
    saturated = found.check(detectors.expect_columns_to_not_be_saturated, running, column_list=sensed)
    action = "they are kept, though the true value may lie beyond"
    _warn_of_cells(found, "saturated_sensor", saturated, "pinned at the highest or lowest reading", action)


def _keep_real_samples(found: Inspection, how: str, filled: Faults) -> None:
    if filled:
        found.blank(filled, f"{how} between samples", f"the target is {how}, not measured")
        samples = [len(present(values)) for values in found.numeric(filled).values()]
        real = f"{min(samples):,} to {max(samples):,}" if min(samples) < max(samples) else f"{samples[0]:,}"
        _warn_of_cells(found, f"{how}_target", filled, f"{how} between samples", f"only the {real} real samples count")


def _warn_of_cells(found: Inspection, code: str, faults: Faults, fault: str, action: str) -> None:
    """One finding for all the columns that have this fault."""
    if faults:
        subject = f"{quoted(faults)} {'is' if len(faults) == 1 else 'are'}"
        found.warn(code, f"{subject} {fault} in {found.counted(faults)}; {action}.")


def _derive_inputs_again(found: Inspection) -> None:
    """So that a blanked reading blanks what is derived from it. Derived targets were checked as readings themselves."""
    for name, text in found.roles.derived.items():
        if name not in found.roles.targets:
            again = derive(found.table, {name: text}).frame[name].mask(found.table.frame[name].isna())
            found.table = found.table.changing({name: again}, "derived from a blanked cell")


def _check_inputs(found: Inspection, rows: Rows) -> None:
    roles = found.roles
    dead = found.check(detectors.expect_columns_to_vary, rows, column_list=found.inputs)
    _drop_inputs(found, "dead_sensor", dead, roles.optimised)
    identifiers = found.check(detectors.expect_text_columns_to_be_categories, rows, column_list=found.inputs)
    _drop_inputs(found, "identifier", identifiers, roles.named)
    if not found.inputs:
        return
    screen: dict[str, Any] = {"column_list": found.inputs, "targets": found.targets, "ordered": found.ordered}
    leaks = found.check(detectors.expect_columns_to_not_leak_targets, rows, derived=list(roles.derived), **screen)
    dispensable = [name for name, leak in leaks.items() if not leak["needed"]]
    clocks = found.check(detectors.expect_columns_to_not_be_clocks, rows, leaks=dispensable, **screen)
    _drop_inputs(found, "leak", leaks, roles.named, ", so it may leak the answer")
    _drop_inputs(found, "clock", clocks, roles.named, ", which says when and not why")


def _drop_inputs(found: Inspection, code: str, faults: Faults, protected: frozenset[str], risk: str = "") -> None:
    """Unless they are protected or needed. Those with the same fault and the same action share one finding."""
    alike = defaultdict(list)
    for name, fault in faults.items():
        kind, needed = (fault, False) if isinstance(fault, str) else (fault["kind"], fault["needed"])
        if name in protected:
            action = "kept, because the study names it"
        elif needed:
            action = "kept, because the other inputs do not predict the target"
        else:
            action, found.dropped[name] = "left out of the inputs", kind
        alike[kind, action].append(name)
    for (kind, action), names in alike.items():
        found.warn(code, f"{'Each of ' * (len(names) > 1)}{quoted(names)} is {kind}{risk}; it is {action}.")


def _check_empty_rows(found: Inspection) -> None:
    if faults := found.check(detectors.expect_rows_to_have_a_value, scope(found.remaining), column_list=found.inputs):
        found.removed["every input is missing"] = empty = found.union(faults.values())
        if (lost := empty & found.measured).any():
            found.warn("no_inputs", f"Every input is missing in {found.counted({'lost': lost})}; they are left out.")


def _why_unusable(found: Inspection) -> str:
    """The critical expectations, on the rows that cleaning has left."""
    rows, targets = scope(found.kept), found.targets
    enough = detectors.expect_columns_to_have_enough_values
    if too_few := found.check(enough, rows, "critical", column_list=targets, min_count=FEWEST_ROWS):
        target, usable = next(iter(too_few.items()))
        reasons = ", ".join(f"{n:,} ({reason})" for reason, n in found.rejected()["reason"].value_counts().items())
        left_out = f" Left out: {reasons}." if reasons else ""
        return f"{found.label}: '{target}' has {usable}. A model needs at least {FEWEST_ROWS} rows.{left_out}"
    if constant := list(found.check(detectors.expect_columns_to_vary, rows, "critical", column_list=targets)):
        return f"{found.label}: '{constant[0]}' never changes in the usable rows, so there is nothing to learn."
    if not found.inputs:
        why = "; ".join(f"'{name}' is {reason}" for name, reason in list(found.dropped.items())[:8])
        return f"{found.label} has no column left to predict {quoted(targets)} from: {why}."
    return ""
