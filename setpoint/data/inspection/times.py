"""Put the rows in time order, without those that have no place in it."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from setpoint.data.detectors import stamps
from setpoint.data.inspection.record import Inspection
from setpoint.predictor.timeline import to_seconds
from setpoint.study.names import matches
from setpoint.wording import count, number


def inspect_times(found: Inspection, time: str) -> None:
    found.seconds = to_seconds(found.table.frame[time])
    if (blank := np.isnan(found.seconds)).any():
        found.note("blank_stamps", f"'{time}' is empty in {found.counted(blank)}; they are left out.", blank)
        _reject(found, blank, "no time stamp")
    if np.any(found.seconds[1:] < found.seconds[:-1]):
        _take(found, np.argsort(found.seconds, kind="stable"))
    if (copies := stamps.duplicated(found.seconds, found.table.frame)).any():
        message = f"An earlier row is repeated exactly, stamp and all, in {found.counted(copies)}; they are left out."
        found.note("duplicate_rows", message, copies)
        _reject(found, copies, "exact duplicate of an earlier row")
    if (again := stamps.repeated(found.seconds)).any():
        message = (
            f"'{time}' repeats a stamp with other readings in {found.counted(again)}; all are kept, "
            "and if the clocks went back, data.timezone puts them in order."
        )
        found.note("repeated_stamps", message, again)
    if (gaps := stamps.after_gap(found.seconds)).any():
        longest = _duration(np.diff(found.seconds)[gaps[1:]].max())
        message = (
            f"'{time}' has {count(int(gaps.sum()), 'gap')}, the longest of {longest} "
            f"(first: before {found.table.place(int(gaps.argmax()))}); no lag reaches across a gap."
        )
        found.note("gaps", message, gaps)


def note_unused_stamps(found: Inspection, ignored: Collection[str]) -> None:
    unused = [name for name in found.table.frame if not matches(name, [*ignored, *found.roles.group])]
    if names := [name for name in unused if stamps.looks_like_stamps(found.table.frame[name])]:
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
