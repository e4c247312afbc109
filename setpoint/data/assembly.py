"""The study's one table, from all its sources: read, widened if long, resampled, and joined."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from setpoint.common.errors import InputError
from setpoint.common.formula import formula
from setpoint.common.names import find, matches
from setpoint.data.joining import CLASH, join
from setpoint.data.labels import merge_spellings
from setpoint.data.long import Layout, at_own_readings, long_layout, readings_in_order, stacked_pairs, widen
from setpoint.data.quality_flags import apply_flags
from setpoint.data.reading import read_table
from setpoint.data.reading.columns import typed_table
from setpoint.data.reading.frames import from_frame
from setpoint.data.reading.options import ExpectedColumns, ReadOptions
from setpoint.data.reading.spelling import is_below_limit
from setpoint.data.resampling import is_coarser, resample
from setpoint.data.table import Table
from setpoint.study.data import Data, Join, Source

QUERY, SERVER = "the query", "the server"  # each stands where a file's name would
ORIGIN = {"path", "url", "query", "tags", "password_env"}  # where a table is, and not what it holds
DIALECT = "habits"  # its key among a saved model's reading options
_OF_TRAINING = {"inputs", "ignore", "group", "derived", "keep", "exclude", "match_case", "expectations"}


@dataclass(frozen=True)
class Assembly:
    table: Table
    as_read: Table  # the first source, row for row
    condensed_by: str | None  # the time column, if several rows that were read may have become one


def assemble(data: Data, folder: Path, frame: pd.DataFrame | None = None) -> Table:
    """`frame` stands in for the first table."""
    formulas = [*data.derived.values(), *([data.keep] if data.keep else [])]
    in_formulas = [name for text in formulas for name in formula(text).names]
    named = [*data.targets, *data.inputs, *data.group, *data.ignore, *data.ranges, *in_formulas]
    table = put_together(data, folder, frame, ExpectedColumns(data.targets, named, numeric=data.targets)).table
    return merge_spellings(table, data, named)


def put_together(data: Data, folder: Path, frame: pd.DataFrame | None, expected: ExpectedColumns) -> Assembly:
    if data.join and expected.only is not None:
        expected = replace(expected, only=[*expected.only, *(name.removesuffix(CLASH) for name in expected.only)])
    first = _load(data, folder, frame, expected, "data")
    table, time = first.table, first.condensed_by
    if table.frame.empty:
        return first
    if data.resample and data.time and (expected.needs_time or _can_resample(table, data.time, data.resample)):
        time = find(data.time, list(table.frame), "data.time")
        table = resample(table, time, data.resample, data.targets, data.ranges)
    if data.join:
        lab = read_second_table(data, folder, None, expected)
        table = join(table, lab, data, expected.named, must_match=expected.only is None)
        table = replace(table, dialect=table.dialect | lab.dialect)
    return Assembly(table, first.as_read, time)


def second_source(data: Data) -> Join:
    """With the settings that it inherits."""
    assert data.join
    limits = data.detection_limit | data.join.detection_limit
    return data.join.model_copy(update={"timezone": data.join.timezone or data.timezone, "detection_limit": limits})


def read_second_table(data: Data, folder: Path, frame: pd.DataFrame | None, expected: ExpectedColumns) -> Table:
    return _load(second_source(data), folder, frame, expected.in_full(), "data.join").table


def _can_resample(table: Table, time: str, step: str) -> bool:
    """If not, a static model takes each row as it is."""
    found = _stamp_columns(table, time)
    return bool(found) and not is_coarser(table.frame[found[0]], step)


def _stamp_columns(table: Table, name: str) -> list[str]:
    return matches(name, list(table.frame.select_dtypes(["datetime", "datetimetz"])))


def read_source(source: Source, folder: Path, expected: ExpectedColumns) -> Table:
    """One source, neither resampled nor joined."""
    return _load(source, folder, None, expected, "data").table


def _load(source: Source, folder: Path, frame: pd.DataFrame | None, expected: ExpectedColumns, key: str) -> Assembly:
    rows = _rows(source, folder, frame, key)
    if source.long:
        expected = replace(expected, only=None, text=[*expected.text, source.long.tag])
    table = _read(source, folder, rows, expected)
    if expected.only is not None and not any(matches(name, list(table.frame)) for name in expected.named):
        table = _read(source, folder, rows, expected.in_full())  # they may be tags, in a column passed over
    if expected.to_predict:  # the new file may have no stamps, or be wide where the training file was long
        time = source.time if _stamp_columns(table, source.time or "") else None
        long = source.long if source.long and matches(source.long.tag, list(table.frame)) else None
        source = source.model_copy(update={"time": time, "long": long})
    layout = None if table.frame.empty else long_layout(table.frame, source, expected.named, key)
    if layout is None:
        table = apply_flags(table, expected.named, expected.dialect)
        if not (pairs := stacked_pairs(table, source)):
            return Assembly(table, table, None)
        wide = widen(*pairs, expected.targets, align=key == "data")
        return Assembly(replace(wide, frame=wide.frame.infer_objects(), units=table.units), table, pairs[1].time)
    wide = widen(table, layout, expected.targets, align=key == "data")
    # Words mean something only for their own tag: a grade, or a result below that tag's detection limit.
    unread = [name for name, cells in wide.frame.items() if cells.isna().all() or cells.dtype.kind not in "fM"]
    if unread or any(finding.code in ("below_limit", "status_words") for finding in table.findings):
        as_text = _read(source, folder, rows, replace(expected, only=None, text=[layout.tag, layout.value]))
        texts = widen(as_text, layout, expected.targets, align=key == "data")
        low = [tag for tag, cells in texts.frame.select_dtypes("str").items() if _has_low_results(cells)]
        wide = _typed_by_tag(wide, as_text, texts, list(dict.fromkeys(unread + low)), layout, source, expected)
    return Assembly(wide, table, layout.time)


def _has_low_results(cells: pd.Series) -> bool:
    return any(map(is_below_limit, cells[~cells.str.contains(r"\d")].dropna().unique()))


def _typed_by_tag(
    wide: Table,
    as_text: Table,
    texts: Table,
    tags: list[str],
    layout: Layout,
    source: Source,
    expected: ExpectedColumns,
) -> Table:
    """`as_text` is the long export with its readings as text, and `texts` the same once widened."""
    spelling = source.model_copy(update={"time": None, "time_format": None})
    options = ReadOptions(spelling, expected.in_full())
    sheet = from_frame(texts.frame[[layout.time, *tags]], texts.label, options)
    sheet.rows = texts.places["row"].to_numpy()
    typed = typed_table(sheet, options)
    findings = [finding for finding in wide.findings if finding.code != "below_limit"]
    findings += [finding for finding in typed.findings if finding.code == "below_limit"]
    changes = [change for change in wide.changes if change.column not in tags]
    changes += [change for change in texts.changes if change.column in tags]
    if typed.changes:
        readings = readings_in_order(as_text.rejecting(as_text.frame[layout.value].isna(), "empty"), layout)
        changes += [at_own_readings(change, *readings) for change in typed.changes]
    wide = replace(wide, findings=tuple(findings), dialect=wide.dialect | typed.dialect, changes=tuple(changes))
    return wide.with_columns({tag: typed.frame[tag] for tag in tags if tag in typed.frame})


def _rows(source: Source, folder: Path, frame: pd.DataFrame | None, key: str) -> pd.DataFrame | None:
    """The rows that do not come from files."""
    if source.is_opc_ua and not source.path and frame is None:
        from setpoint.data.opc_history import history_rows  # asyncua is an extra

        return history_rows(source, key)
    if not source.query:
        if frame is None and not source.path:
            raise InputError(f"{key}.path: this is required.")
        return frame
    from setpoint.data import sql  # SQLAlchemy is slow to import

    sql.checked_url(source, key)  # even if a frame stands in for it, the URL is saved with the results
    return sql.query_rows(source, folder, key) if frame is None else frame


def _read(source: Source, folder: Path, rows: pd.DataFrame | None, expected: ExpectedColumns) -> Table:
    table = read_table(source, folder, rows, expected)
    if source.path or not source.url:
        return table
    label = SERVER if source.is_opc_ua else QUERY
    changes = tuple(replace(change, cells=change.cells.assign(file=label)) for change in table.changes)
    places, rejected = table.places.assign(file=label), table.rejected.assign(file=label)
    return replace(table, places=places, rejected=rejected, changes=changes)


def reading_options(data: Data, table: Table | None = None) -> dict[str, Any]:
    """What a model keeps of the study's `data` section: how to read a table, but not where one is.

    With them goes the dialect of the training `table`, for a new file that is too short to show its own.
    """
    exclude: dict[str, Any] = dict.fromkeys(ORIGIN | _OF_TRAINING, True) | {"join": ORIGIN}
    options = data.model_dump(mode="json", exclude_defaults=True, exclude=exclude)
    return options | ({DIALECT: table.dialect} if table and table.dialect else {})
