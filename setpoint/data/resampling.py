"""Bringing rows to a regular step. A row stamped 08:10 holds what was read after 08:00, up to and including 08:10."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from setpoint.common.errors import InputError
from setpoint.common.names import matches
from setpoint.common.timeline import GAP, to_seconds, usual_step
from setpoint.common.wording import count, number, quoted
from setpoint.data.quality.sensors import impossible
from setpoint.data.table import Table
from setpoint.study.section import seconds

HELD_FOR = 3  # of a column's usual intervals; after that its last reading is too old to speak for the process


Ranges = Mapping[str, tuple[float | None, float | None]]


def resample(table: Table, time: str, step: str, targets: Collection[str], ranges: Ranges) -> Table:
    """Steps without any row make none, so a gap stays a gap and costs nothing."""
    table = _without_impossible(in_time_order(table, time), ranges)
    if is_coarser(table.frame[time], step):
        own_step = usual_step(to_seconds(table.frame[time]))
        raise InputError(
            f"data.resample: the rows of {table.label} are {number(own_step)} s apart, and resampling to {step} "
            "would have to invent readings. Choose a longer step."
        )
    ends = step_ends(table.frame[time], seconds(step))
    cells = table.frame.drop(columns=time)
    frame = pd.DataFrame({name: condense(cells[name], [ends], bool(matches(name, targets))) for name in cells})
    frame = frame.rename_axis(time).reset_index()[list(table.frame)]
    places = table.places[~ends.duplicated(keep="last")].reset_index(drop=True)
    message = (
        f"{count(len(ends), 'row')} of {table.label} became {len(frame):,}, one for each {step} that has readings."
    )
    return replace(table, frame=frame, places=places).noting("resampled", message)


def is_coarser(stamps: pd.Series, step: str) -> bool:
    return stamps.nunique() > 10 and usual_step(np.sort(to_seconds(stamps))) > GAP * seconds(step)


def _without_impossible(table: Table, ranges: Ranges) -> Table:
    """Once it is averaged with good readings, an impossible one can no longer be told from them."""
    masks = {
        own: mask
        for name, limits in ranges.items()
        for own in matches(name, list(table.frame.select_dtypes("number")))
        if (mask := impossible(table.frame[own].to_numpy(), *limits)).any()
    }
    if not masks:
        return table
    cells = count(sum(int(mask.sum()) for mask in masks.values()), "reading")
    table = table.blanking(masks, "outside the declared range")
    return table.noting("impossible_values", f"No step's mean includes {cells} of {quoted(masks)} outside the range.")


def condense(cells: pd.Series, by: list[pd.Series], is_target: bool = False) -> pd.Series:
    """The mean of numbers, and the last of anything else. The cells are in time order."""
    groups = cells.groupby(by)
    # The mean of a lab value that the historian holds, and the next one, would pass for a sample of its own.
    held = is_target and cells.dtype.kind == "f" and (cells.dropna().diff() == 0).mean() > 0.8
    return groups.mean() if cells.dtype.kind == "f" and not held else groups.last()


def step_ends(stamps: pd.Series, step: float) -> pd.Series:
    """The end of the step that each stamp falls in, by the clock on the wall."""
    wall = stamps.dt.tz_localize(None)
    ends = wall.dt.ceil(pd.Timedelta(seconds=step))
    if step <= 3600:  # the hour that repeats in autumn keeps its own steps
        return stamps + (ends - wall)
    return ends.dt.tz_localize(stamps.dt.tz, ambiguous=np.zeros(len(ends), bool), nonexistent="shift_forward")


def latest_known(known_at: np.ndarray, now: np.ndarray, longest: float) -> np.ndarray:
    """For each moment, the place of the newest reading known by then; -1 if there is none, or it is too old."""
    places = np.searchsorted(known_at, now + 1e-4, side="right") - 1
    return np.where(now - np.append(known_at, -np.inf)[places] <= longest, places, -1)


def in_time_order(table: Table, time: str) -> Table:
    table = table.rejecting(table.frame[time].isna().to_numpy(), "no time stamp")
    return table.taking(np.argsort(to_seconds(table.frame[time]), kind="stable"))
