"""From the table to the dataset, listing every row that is left out."""

import numpy as np

from setpoint.common.columns import Columns
from setpoint.common.errors import InputError
from setpoint.common.timeline import Clock, Timeline, usual_step
from setpoint.data.dataset import Cleaning, Dataset
from setpoint.data.quality.inspection import Inspection
from setpoint.data.quality.steps import inspect
from setpoint.data.roles import Roles
from setpoint.data.table import Table
from setpoint.study.data import Data


def clean(table: Table, roles: Roles, data: Data, found: Inspection | None = None) -> tuple[Dataset, Cleaning]:
    """`found` is the table's inspection, if that has been made already."""
    found = found or inspect(table, roles, data)
    if found.error:
        raise InputError(found.error)
    return dataset_of(found, roles), account_for(found)


def dataset_of(found: Inspection, roles: Roles) -> Dataset:
    table = found.table
    y = table.frame[list(roles.targets)].to_numpy(float, copy=True)[found.kept]
    frame = table.frame if found.kept.all() else table.frame[found.kept]
    columns = Columns.of(frame, found.inputs, roles.derived, roles.ranges)
    groups = frame.groupby(list(roles.group), dropna=False, sort=False).ngroup().to_numpy() if roles.group else None
    times = frame[roles.time].to_numpy() if roles.time else None
    timeline, clock = Timeline(np.diff(np.flatnonzero(found.kept), prepend=-2) > 1), None
    if roles.time and found.seconds is not None:
        seconds = found.seconds[found.kept]
        clock = Clock(roles.time, usual_step(seconds))
        timeline = Timeline(timeline.starts | clock.timeline(seconds).starts, seconds)
    return Dataset(columns, roles.targets, columns.raw(frame), y, found.ordered, timeline, groups, times, clock)


def account_for(found: Inspection) -> Cleaning:
    places = found.table.places if found.kept.all() else found.table.places[found.kept]
    findings = (*found.table.findings, *found.findings)
    return Cleaning(found.read, places, found.rejected(), findings, dict(found.dropped), found)
