"""From the table to the dataset, listing every row that is left out."""

import numpy as np
import pandas as pd

from setpoint.common.columns import Columns
from setpoint.common.errors import InputError
from setpoint.common.timeline import Clock, Timeline, usual_step
from setpoint.common.wording import count, quoted
from setpoint.data.dataset import Cleaning, Dataset
from setpoint.data.quality.inspection import Inspection
from setpoint.data.quality.steps import inspect
from setpoint.data.roles import Roles
from setpoint.data.table import Table
from setpoint.study.data import Data

FEWEST_ROWS = 6


def clean(table: Table, roles: Roles, data: Data, found: Inspection | None = None) -> tuple[Dataset, Cleaning]:
    """`found` is the table's inspection, if that has been made already."""
    found = found or inspect(table, roles, data)
    table, cleaning = found.table, account_for(found)
    y = table.frame[list(roles.targets)].to_numpy(float, copy=True)[found.kept]
    _require_enough(found, y)
    frame = table.frame if found.kept.all() else table.frame[found.kept]
    columns = Columns.of(frame, found.inputs, roles.derived, roles.ranges)
    groups = frame.groupby(list(roles.group), dropna=False, sort=False).ngroup().to_numpy() if roles.group else None
    times = frame[roles.time].to_numpy() if roles.time else None
    timeline, clock = Timeline(np.diff(np.flatnonzero(found.kept), prepend=-2) > 1), None
    if roles.time and found.seconds is not None:
        seconds = found.seconds[found.kept]
        clock = Clock(roles.time, usual_step(seconds))
        timeline = Timeline(timeline.starts | clock.timeline(seconds).starts, seconds)
    return Dataset(
        columns, roles.targets, columns.raw(frame), y, found.ordered, timeline, groups, times, clock
    ), cleaning


def account_for(found: Inspection) -> Cleaning:
    """Every row that was read is either used, or rejected for one reason."""
    table, unmeasured = found.table, ~found.measured
    masks = found.removed | {reason: rows & unmeasured for reason, rows in found.unmeasured.items()}
    masks["no measured target"] = unmeasured
    unused = found.union(masks.values())
    first = np.argmax([rows[unused] for rows in masks.values()], axis=0)
    listed = table.places[unused].assign(reason=np.array(list(masks), object)[first])
    rejected = pd.concat([table.rejected, listed], ignore_index=True)
    places = table.places if found.kept.all() else table.places[found.kept]
    return Cleaning(found.read, places, rejected, (*table.findings, *found.findings), dict(found.dropped))


def _require_enough(found: Inspection, y: np.ndarray) -> None:
    for target, values in zip(found.roles.targets, y.T, strict=True):
        if (rows := np.isfinite(values).sum()) < FEWEST_ROWS:
            reasons = account_for(found).rejected["reason"].value_counts()
            why = (
                f" Left out: {', '.join(f'{n:,} ({reason})' for reason, n in reasons.items())}." if len(reasons) else ""
            )
            raise InputError(
                f"{found.label}: '{target}' has {count(rows, 'usable row')}; {FEWEST_ROWS} are the least.{why}"
            )
        if np.nanmin(values) == np.nanmax(values):
            raise InputError(
                f"{found.label}: '{target}' never changes in the usable rows, so there is nothing to learn."
            )
    if not found.inputs:
        why = "; ".join(f"'{name}' is {reason}" for name, reason in list(found.dropped.items())[:8])
        raise InputError(f"{found.label} has no column left to predict {quoted(found.roles.targets)} from: {why}.")
