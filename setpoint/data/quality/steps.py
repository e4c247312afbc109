"""The order of the inspection. Each step sees what those before it have left."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from setpoint.common.names import matches
from setpoint.common.signals import has_few_levels, is_log, stretches
from setpoint.common.timeline import to_seconds
from setpoint.common.wording import count, number
from setpoint.data.periods import excluded, meets_keep
from setpoint.data.quality import lab_values, sensors, times
from setpoint.data.quality.inputs import inspect_inputs
from setpoint.data.quality.inspection import Inspection, subject
from setpoint.data.quality.shutdowns import shutdowns
from setpoint.data.roles import Roles, derive
from setpoint.data.table import Table
from setpoint.study.data import Data

Masks = dict[str, np.ndarray]


def inspect_times(found: Inspection, time: str) -> None:
    found.seconds = to_seconds(found.table.frame[time])
    if (blank := np.isnan(found.seconds)).any():
        found.note("blank_stamps", f"'{time}' is empty in {found.counted(blank)}; they are left out.", blank)
        _reject(found, blank, "no time stamp")
    if np.any(found.seconds[1:] < found.seconds[:-1]):
        _take(found, np.argsort(found.seconds, kind="stable"))
    if (copies := times.duplicated(found.seconds, found.table.frame)).any():
        message = f"An earlier row is repeated exactly, stamp and all, in {found.counted(copies)}; they are left out."
        found.note("duplicate_rows", message, copies)
        _reject(found, copies, "exact duplicate of an earlier row")
    if (again := times.repeated(found.seconds)).any():
        message = (
            f"'{time}' repeats a stamp with other readings in {found.counted(again)}; all are kept, "
            "and if the clocks went back, data.timezone puts them in order."
        )
        found.note("repeated_stamps", message, again)
    if (gaps := times.after_gap(found.seconds)).any():
        longest = _duration(np.diff(found.seconds)[gaps[1:]].max())
        message = (
            f"'{time}' has {count(int(gaps.sum()), 'gap')}, the longest of {longest} "
            f"(first: before {found.table.place(int(gaps.argmax()))}); no lag reaches across a gap."
        )
        found.note("gaps", message, gaps)


def note_unused_stamps(found: Inspection, ignored: Collection[str]) -> None:
    unused = [name for name in found.table.frame if not matches(name, [*ignored, *found.roles.group])]
    if names := [name for name in unused if times.looks_like_stamps(found.table.frame[name])]:
        message = f"'{names[0]}' looks like time stamps. Name it in data.time if the rows are a log, or in data.ignore."
        found.note("unused_stamps", message)


def _reject(found: Inspection, rows: np.ndarray, reason: str) -> None:
    """These rows leave no hole in time, so they go before the timeline is drawn."""
    rejected = pd.concat([found.table.rejected, found.table.places[rows].assign(reason=reason)], ignore_index=True)
    found.table = replace(found.table, rejected=rejected)
    _take(found, np.flatnonzero(~rows))


def _take(found: Inspection, positions: np.ndarray) -> None:
    assert found.seconds is not None
    found.table = found.table.taking(positions)
    found.origin, found.seconds = found.origin[positions], found.seconds[positions]


def _duration(seconds: float) -> str:
    units = (("days", 86400), ("h", 3600), ("min", 60))
    unit, size = next(((unit, size) for unit, size in units if seconds >= 2 * size), ("s", 1))
    return f"{number(round(seconds / size, 1))} {unit}"


def blank_impossible(found: Inspection) -> None:
    ranges = found.roles.ranges
    columns = found.numeric(dict.fromkeys([*found.sources, *found.roles.targets, *ranges]))
    masks = {
        name: mask
        for name, values in columns.items()
        if (mask := sensors.impossible(values, *ranges.get(name, (None, None)))).any()
    }
    for seen, declared in (("outside the declared range", True), ("infinite", False)):
        chosen = {name: mask for name, mask in masks.items() if (name in ranges) == declared}
        found.note_cells("impossible_values", chosen, seen, "those cells count as missing")
    found.blank(masks, "impossible value of the target")


def inspect_readings(found: Inspection, excluded: np.ndarray) -> None:
    running = ~(_remove_shutdowns(found) | excluded)
    targets = found.roles.targets

    def while_running(names: list[str] | tuple[str, ...], detect: Callable[[np.ndarray], np.ndarray | bool]) -> Masks:
        masks = {}
        for name, values in found.numeric(names).items():
            if np.any(flagged := detect(values[rows])):
                masks[name] = np.zeros(len(running), bool)
                masks[name][rows] = flagged
        return masks

    rows = slice(None) if running.all() else running
    # Among experiments the inputs are set, not sensed, and a series of runs may well give no yield at all.
    logged = found.ordered or is_log(found.numeric(found.sources).values())
    frozen = while_running(found.sources, sensors.frozen if logged else sensors.stuck_off_scale)
    frozen |= while_running(targets, lambda values: sensors.frozen(values, may_rest_at_ends=not logged))
    found.note_cells("frozen_sensor", frozen, "frozen at one reading", "those cells count as missing")
    found.blank(frozen, "the target's sensor is frozen")

    # One result for each group, or straight lines across a grid of a few levels, are the table's design.
    inputs = [values[rows] for values in found.numeric(found.sources).values()]
    if found.ordered or (not found.roles.group and not all(map(has_few_levels, inputs))):
        seconds = None if found.seconds is None else found.seconds[rows]
        _blank_filling(found, "held", while_running(targets, lambda values: lab_values.held(values, inputs)))
        lines = while_running(targets, lambda values: lab_values.interpolated(values, inputs, seconds))
        _blank_filling(found, "interpolated", lines)

    saturated = while_running([*found.sources, *targets] if logged else targets, sensors.saturated)
    done = "they are kept, though the true value may lie beyond"
    found.note_cells("saturated_sensor", saturated, "pinned at the highest or lowest reading", done)


def _remove_shutdowns(found: Inspection) -> np.ndarray:
    inputs, targets = (list(found.numeric(names).values()) for names in (found.sources, found.roles.targets))
    stopped = shutdowns(inputs, targets, found.ordered)
    if (new := stopped & found.remaining).any():
        message = (
            f"The plant stands still in {count(len(stretches(new)), 'period')}, with flows at zero and other tags "
            f"idle, for {found.counted(new)}; they are left out."
        )
        found.note("shutdown", message, new)
        found.removed["shutdown"] = new
    return stopped


def _blank_filling(found: Inspection, how: str, masks: Masks) -> None:
    if not masks:
        return
    found.blank(masks, f"the target is {how}, not measured")
    samples = [int(np.isfinite(values).sum()) for values in found.numeric(masks).values()]
    real = f"{min(samples):,} to {max(samples):,}" if min(samples) < max(samples) else f"{samples[0]:,}"
    rows = found.union(masks.values())
    message = (
        f"{subject(list(masks))} {how} between samples in {found.counted(rows)}; only the {real} real samples count."
    )
    found.note(f"{how}_target", message, rows)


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
