"""The rows that the study leaves out, by `data.keep` and `data.exclude`."""

import re
from datetime import timedelta, timezone
from pathlib import Path

import numpy as np
import pandas as pd

from setpoint.common.errors import InputError
from setpoint.common.formula import formula
from setpoint.common.names import find
from setpoint.common.timeline import to_seconds
from setpoint.data.reading import read_table
from setpoint.data.reading.options import ExpectedColumns
from setpoint.data.reading.stamps import OFFSET, SECONDS_IN
from setpoint.data.table import Table
from setpoint.study.data import Data, Source
from setpoint.study.section import seconds

_DAY = np.timedelta64(1, "D")
_ISO = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d")  # this reads one way, whatever the table's format
_LATEST_START = 1e8  # seconds; the reader takes larger numbers for time since 1970


def meets_keep(table: Table, data: Data) -> np.ndarray:
    if not data.keep:
        return np.ones(len(table.frame), bool)
    rule = formula(data.keep)
    columns = [table.frame[find(name, list(table.frame), f"data.keep, in {table.label}")] for name in rule.names]
    stamps = [cells for cells in columns if cells.dtype.kind == "M"]
    values = {str(cells.name): _plain(cells) for cells in columns}
    holds = rule(values, lambda written: moment_of(written, stamps[0], table, data, "data.keep"))
    return np.broadcast_to(holds > 0, len(table.frame))


def excluded(table: Table, data: Data) -> dict[str, np.ndarray]:
    """The rows of each period, under the reason for leaving them out. A period includes both of its ends."""
    masks = {}
    for start, end in data.exclude:
        stamps = table.frame[find(data.time or "", list(table.frame), "data.time")]
        first, last = (
            None if at is None else moment_of(at, stamps, table, data, "data.exclude") for at in (start, end)
        )
        if last is not None and isinstance(end, str) and ":" not in end:  # a date stands for its whole day
            last = last + _DAY - np.timedelta64(1, "us")
        if first is not None and last is not None and first > last:
            raise InputError(f"data.exclude: the period from {start} to {end} ends before it starts.")
        times = _plain(stamps)
        # A resampled row holds the readings of the step before its stamp.
        begins = times - np.timedelta64(round(seconds(data.resample) * 1e6) - 1 if data.resample else 0, "us")
        if data.resample:  # on the day that the clocks go forward, a step is shorter
            begins[1:] = np.maximum(begins[1:], times[:-1] + np.timedelta64(1, "us"))
        rows = ~np.isnat(times) & (first is None or times >= first) & (last is None or begins <= last)
        masks[f"excluded: {'the start' if start is None else start} to {'the end' if end is None else end}"] = rows
    return masks


def counting_unit(stamps: pd.Series, table: Table, data: Data) -> str | None:
    """The unit of a time column whose numbers count from a start of their own, and so are no dates."""
    if not np.fmin.reduce(to_seconds(stamps), initial=np.inf) < _LATEST_START or data.time_format == "excel":
        return None
    if data.time_format in SECONDS_IN:
        return data.time_format
    return "seconds" if any(finding.code == "numeric_time" for finding in table.findings) else None


def _plain(cells: pd.Series) -> np.ndarray:
    """Stamps with a zone become UTC."""
    return (cells.dt.tz_convert(None) if isinstance(cells.dtype, pd.DatetimeTZDtype) else cells).to_numpy()


def moment_of(written: str | float, stamps: pd.Series, table: Table, data: Data, key: str) -> np.datetime64:
    """A time in the study, read as a cell of the table would be."""
    unit = None if isinstance(written, str) else counting_unit(stamps, table, data)
    time_format = None if _ISO.match(str(written)) else unit or data.time_format
    source = Source(time="time", time_format=time_format, timezone=data.timezone)
    cell = pd.DataFrame({"time": [written]})
    try:
        read = read_table(source, Path(), cell, ExpectedColumns(dialect=table.dialect)).frame["time"]
    except InputError:
        read = pd.Series([pd.NaT])
    is_other_kind = (read.dt.year.max() < 1971) != (stamps.dt.year.max() < 1971) and stamps.notna().any()
    if read.isna().all() or (is_other_kind and not unit):
        shown = repr(written) if isinstance(written, str) else f"the number {written:g}"
        raise InputError(
            f"{key}: {shown} is no time like those in '{stamps.name}'. Write '2024-01-25 08:00', in quotes."
        )
    if read.dt.tz is None and stamps.dt.tz is not None and OFFSET in table.dialect:
        read = read.dt.tz_localize(timezone(timedelta(minutes=float(table.dialect[OFFSET]))))
    if (read.dt.tz is None) != (stamps.dt.tz is None):
        raise InputError(f"{key}: of {written!r} and '{stamps.name}', only one has an offset. Set data.timezone.")
    return _plain(read)[0]
