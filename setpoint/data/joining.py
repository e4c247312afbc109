"""Lab results beside historian rows: a target where it was sampled, an input only once it has arrived."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from setpoint.common.errors import InputError
from setpoint.common.names import find, matches
from setpoint.common.timeline import to_seconds, usual_step
from setpoint.common.wording import count, number, quoted
from setpoint.data.resampling import HELD_FOR, condense, in_time_order, latest_known
from setpoint.data.table import Table
from setpoint.study.data import Data, Join
from setpoint.study.section import seconds

CLASH = " (joined)"  # after the name of a joined column that the first table has too


def join(table: Table, lab: Table, data: Data, named: Collection[str], must_match: bool) -> Table:
    """`named` holds the columns that the study names. The first table keeps its rows and their order."""
    assert data.join and data.time
    label, time = lab.label, find(data.time, list(table.frame), "data.time")
    arrived = find(data.join.arrived, list(lab.frame), "data.join.arrived") if data.join.arrived else None
    sampled = _sampling_column(lab, data.join, time, arrived)
    _require_same_clock(table.frame[time], lab.frame[sampled])
    lab = in_time_order(replace(lab, time=sampled), sampled)
    now, taken = to_seconds(table.frame[time]), to_seconds(lab.frame[sampled])
    step = seconds(data.resample) if data.resample else usual_step(np.sort(now))

    results = [name for name, cells in lab.frame.items() if cells.dtype.kind != "M"]
    targets = [name for name in results if matches(name, data.targets)]
    new_names = {
        name: name + CLASH if matches(name, list(table.frame)) or matches(name + CLASH, named) else name
        for name in results
        if name not in targets
    }
    known_at = _arrival(lab, data, sampled, arrived)
    inputs = [name for name, new in new_names.items() if matches(new, named) or not (known_at is None or data.inputs)]
    if known_at is None:
        known_at = taken
        table = _noting_unknown_delay(table, label, data, new_names, inputs)
    if renamed := [new_names[name] for name in inputs if new_names[name] != name]:
        table = table.noting("joined_names", f"Both tables use a name, so {label} gives {quoted(renamed)}.")
    if twice := [own for name in targets for own in matches(name, list(table.frame))]:
        table = replace(table, changes=tuple(change for change in table.changes if change.column not in twice))
        table = table.without_columns(twice)
        table = table.noting("joined_names", f"Both tables have {quoted(twice)}. Only that of {label} is used.")

    columns, used = {}, np.zeros(len(taken), bool)
    nearest = _nearest_rows(now, taken, step)
    for name in targets:
        lands = (nearest >= 0) & lab.frame[name].notna().to_numpy()
        rows = pd.Series(nearest)[lands]
        columns[name] = condense(lab.frame[name][lands], [rows]).reindex(range(len(now)))
        used |= lands
        if shared := int(rows.duplicated().sum()):
            message = f"'{name}' has {count(shared, 'sample')} on the same row as another; such samples are averaged."
            table = table.noting("samples_averaged", message)
            averaged = lab.frame[name].mask(lands, columns[name].reindex(nearest).to_numpy())
            lab = lab.changing({name: averaged}, "averaged with another sample on the same row")
    for name in inputs:
        rows = _rows_in_force(lab.frame[name].notna().to_numpy(), taken, known_at, now, step)
        columns[new_names[name]] = lab.frame[name].reindex(rows).reset_index(drop=True)
        used[rows[rows >= 0]] = True

    if must_match and columns and not used.any():
        raise InputError(
            f"data.join: no result in {label} ({_span(lab.frame[sampled])}) matches a row of {table.label} "
            f"({_span(table.frame[time])}). Check both tables' dates and zones."
        )
    units = {new_names.get(name, name): unit for name, unit in lab.units.items() if name in (*targets, *inputs)}
    if columns and not used.all():
        lab = lab.rejecting(~used & (nearest < 0), f"no row to join within {number(step)} s")
        lab = lab.rejecting(~used[used | (nearest >= 0)], "no result that a row could use")
        message = f"{label}: {(~used).sum():,} of {count(len(used), 'row')} could not be joined; see rejected.csv."
        lab = lab.noting("unmatched_rows", message)
    changes = [replace(change, column=new_names.get(change.column, change.column)) for change in lab.changes]
    return replace(
        table.with_columns(columns),
        findings=(*table.findings, *lab.findings),
        rejected=pd.concat([table.rejected, lab.rejected], ignore_index=True),
        units=table.units | units,
        descriptions=table.descriptions | {new_names.get(name, name): text for name, text in lab.descriptions.items()},
        changes=(*table.changes, *changes),
    )


def _sampling_column(lab: Table, options: Join, time: str, arrived: str | None) -> str:
    if options.time:
        return find(options.time, list(lab.frame), "data.join.time")
    stamps = [name for name, cells in lab.frame.items() if cells.dtype.kind == "M" and name != arrived]
    if len(found := matches(time, stamps) or stamps) != 1:
        choices = quoted(found or lab.frame)
        raise InputError(f"data.join.time: name the column of {lab.label} that holds the sampling time: {choices}.")
    return found[0]


def _require_same_clock(stamps: pd.Series, lab_stamps: pd.Series) -> None:
    if (stamps.dt.tz is None) != (lab_stamps.dt.tz is None):
        key = "data.timezone" if stamps.dt.tz is None else "data.join.timezone"
        raise InputError(f"data.join: only one table's stamps have a zone, so they cannot be compared. Set {key}.")


def _arrival(lab: Table, data: Data, sampled: str, arrived: str | None) -> np.ndarray | None:
    """When each result was known, in seconds; None if the study does not say."""
    assert data.join
    taken = lab.frame[sampled]
    if arrived is None:
        waits = data.target_delay.values() if isinstance(data.target_delay, dict) else [data.target_delay]
        delays = [data.join.delay] if data.join.delay else [wait for wait in waits if isinstance(wait, str)]
        return to_seconds(taken) + max(map(seconds, delays)) if delays else None
    stamps = lab.frame[arrived]
    if stamps.dtype.kind != "M" or (stamps.dt.tz and not taken.dt.tz):
        raise InputError(f"data.join.arrived: '{arrived}' in {lab.label} must hold stamps, written like '{sampled}'.")
    if taken.dt.tz and not stamps.dt.tz:  # in the hour that repeats, the later reading is the safe one
        zone = data.join.timezone or data.timezone or taken.dt.tz
        stamps = stamps.dt.tz_localize(zone, ambiguous=np.zeros(len(stamps), bool), nonexistent="shift_forward")
    if (early := to_seconds(stamps) < to_seconds(taken)).any():
        raise InputError(f"data.join.arrived: at {lab.place(int(early.argmax()))}, a result precedes its sample.")
    return to_seconds(stamps)


def _noting_unknown_delay(table: Table, label: str, data: Data, names: dict[str, str], inputs: list[str]) -> Table:
    advice = "Set data.join.delay or data.join.arrived."
    if early := [names[name] for name in inputs if not matches(names[name], (*data.ignore, *data.group))]:
        message = f"{quoted(early)} counts as known from its stamp in {label}. If results come later, scores flatter."
        table = table.noting("join_delay_unknown", f"{message} {advice}")
    if not data.inputs and (unused := [name for name in names if name not in inputs]):
        message = f"The inputs leave out {quoted(unused)} of {label}: the study does not say when results are known."
        table = table.noting("joined_columns_unused", f"{message} {advice}")
    return table


def _nearest_rows(now: np.ndarray, taken: np.ndarray, step: float) -> np.ndarray:
    """For each sample, the nearest row within a step, or -1."""
    rows = pd.DataFrame({"at": now, "row": np.arange(len(now))}).dropna().sort_values("at", kind="stable")
    found = pd.merge_asof(pd.DataFrame({"at": taken}), rows, on="at", direction="nearest", tolerance=step)
    return found["row"].fillna(-1).to_numpy(int)


def _rows_in_force(
    present: np.ndarray, taken: np.ndarray, known_at: np.ndarray, now: np.ndarray, step: float
) -> np.ndarray:
    """For each moment, the lab row of the newest sample whose result has arrived, or -1."""
    rows = np.flatnonzero(present & np.isfinite(known_at))
    longest = HELD_FOR * max(usual_step(taken[rows]), step)
    rows = rows[np.argsort(known_at[rows], kind="stable")]
    rows = rows[rows == np.maximum.accumulate(rows)]  # a late result does not displace that of a newer sample
    return np.append(rows, -1)[latest_known(known_at[rows], now, longest)]


def _span(stamps: pd.Series) -> str:
    return f"{stamps.min()} to {stamps.max()}"
