"""Long exports, with one row for each tag and time, turned into one column for each tag."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from setpoint.common.columns import level_name
from setpoint.common.errors import InputError
from setpoint.common.names import find, fold, matches, words_of
from setpoint.common.signals import SAMPLE
from setpoint.common.timeline import to_seconds, usual_step
from setpoint.common.wording import count, number, quoted
from setpoint.data.changed_cells import ChangedCells
from setpoint.data.labels import case_may_matter, one_spelling
from setpoint.data.quality_flags import MOST_MARKS, is_flag_name, without_bad_readings
from setpoint.data.reading.options import MOST_COLUMNS
from setpoint.data.resampling import HELD_FOR, condense, in_time_order, latest_known, step_ends
from setpoint.data.table import Table
from setpoint.study.data import Source

ROUND_STEPS = np.array([1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1200, 1800, 3600, 7200, 14400, 28800, 86400])
_REPEATED = "merged with another reading of its tag and time"
_TAG = re.compile(r"tag|point|variable|signal|sensor|channel|parameter|item|analyte|metric|name$")
_VALUE = re.compile(r"(value|val|reading|result|wert|valeur|valor)$")
_UNIT = re.compile(r"unit|^uom$|^eu$|einheit")


@dataclass(frozen=True)
class Layout:
    time: str
    tag: str
    value: str
    flags: tuple[str, ...]
    unit: str | None


def long_layout(frame: pd.DataFrame, source: Source, named: Collection[str], key: str) -> Layout | None:
    """The export's columns, or None for an ordinary table. `named` is what the study expects to find as columns."""
    stamps = [name for name, cells in frame.items() if cells.dtype.kind == "M"]
    time = find(source.time, list(frame), f"{key}.time") if source.time else next(iter(stamps), None)
    others = [name for name in frame if name not in stamps]
    flags = [name for name in others if is_flag_name(name) and frame[name].nunique() < MOST_MARKS]
    unit = next((name for name in others if _UNIT.search(fold(name))), None)
    if source.long:
        if not time:
            raise InputError(f"{key}.long: a long export needs stamps. Set {key}.time.")
        tag, value = (find(name, others, f"{key}.long") for name in (source.long.tag, source.long.value))
        marks = tuple(name for name in flags if name not in (tag, value))
        return Layout(time, tag, value, marks, None if unit in (tag, value) else unit)
    others = [name for name in others if name not in (*flags, unit)]
    if len(others) < 2 or any(matches(name, [*others, *flags]) for name in named):
        return None
    texts = [name for name in others if frame[name].dtype.kind != "f"]
    tags = {name: [level_name(each) for each in frame[name].unique()[:MOST_COLUMNS]] for name in texts}
    holder = next((tag for tag in texts if any(matches(name, tags[tag]) for name in named)), None)
    # Many exports repeat the stamp as a number, and number their rows.
    numbers = [name for name in others if time and name not in texts and not _counts(frame[name], frame[time])]
    values = [name for name in others if _VALUE.search(fold(name)) and frame[name].notna().any()]
    values = matches("value", values) or [name for name in values if name in numbers] or values or numbers
    if holder and not (time and len(values) == 1):
        raise InputError(
            f"{key}: '{holder}' holds the study's names, as in a long export. Say where the readings and their stamps "
            f"are, with {key}.long: {{tag: {holder!r}, value: COLUMN}} and {key}.time. There are {quoted(frame, 12)}."
        )
    if not time or len(values) != 1:
        return None
    # If the study names none of the tags, the shape must speak for itself.
    for tag in [holder] if holder else texts if set(numbers) <= set(values) else ():
        shared_stamps = frame[time].duplicated().mean() > 0.4 and frame.duplicated([time, tag]).mean() < 0.05
        if tag != values[0] and (
            holder or shared_stamps or (_TAG.search(fold(tag)) and _VALUE.search(fold(values[0])))
        ):
            return Layout(time, tag, values[0], tuple(flags), unit)
    return None


def stacked_pairs(table: Table, source: Source) -> tuple[Table, Layout] | None:
    """As a long export, if each tag stands beside stamps of its own, and those differ."""
    frame, names = table.frame, list(table.frame)
    stamps = [name for name in names if frame[name].dtype.kind == "M"]
    pairs = {tag: own for own, tag in pairwise(names) if own in stamps and tag not in stamps}
    alike = {frozenset(filter(str.isalpha, words_of(own))) - set(words_of(tag)) for tag, own in pairs.items()}
    if len(pairs) < max(2, len(names) - len(stamps)) or len(alike) > 1:
        return None
    if all(frame[own].equals(frame[stamps[0]]) for own in stamps):
        return None
    time = next(iter(matches(source.time or "", stamps)), stamps[0])
    parts = [pd.DataFrame({time: frame[own], " tag": tag, " value": frame[tag]}) for tag, own in pairs.items()]
    rows = pd.concat(parts, ignore_index=True)
    changes = tuple(
        replace(change, cells=change.cells.assign(time=frame[pairs.get(change.column, time)]))
        for change in table.changes
    )
    places = pd.concat([table.places] * len(parts), ignore_index=True)
    table = replace(table, frame=rows, places=places, time=time, changes=changes)
    filled = rows[[time, " value"]].notna().any(axis=1)  # the tags' columns end at different rows
    return table.taking(np.flatnonzero(filled)), Layout(time, " tag", " value", (), None)


def _counts(cells: pd.Series, stamps: pd.Series) -> bool:
    """Whether the numbers only rise, with the rows or with the stamps."""
    cells = cells[:SAMPLE].dropna()
    by_time = cells.groupby(stamps[cells.index]).mean()
    follows = len(cells) > len(by_time) > 2 and by_time.is_monotonic_increasing and cells.nunique() == len(by_time)
    return follows or (len(cells) > 2 and bool((cells.diff()[1:] == 1).all()))


def widen(table: Table, layout: Layout, targets: Collection[str], align: bool) -> Table:
    """With `align`, tags that were stamped at different instants are brought onto a common step."""
    changes = _under_tags(table, layout)
    table, tags = readings_in_order(replace(table, changes=()), layout)
    for flag in layout.flags:
        table = without_bad_readings(table, layout.value, flag, tags)
    changes += _under_tags(table, layout)
    stamps, values = table.frame[layout.time], table.frame[layout.value]
    rows_of = dict(sorted(tags.groupby(tags).indices.items()))
    if len(rows_of) > MOST_COLUMNS:
        raise InputError(f"{table.label}: '{layout.tag}' holds {len(rows_of):,} tags; the limit is {MOST_COLUMNS:,}.")
    if layout.time in rows_of:
        raise InputError(f"{table.label}: a tag has the name of the time column, '{layout.time}'.")
    message = f"{table.label} is a long export: {count(len(tags), 'reading')} of {count(len(rows_of), 'tag')}."
    table = table.noting("long_export", f"{message} Each tag is now a column.")
    if repeats := int(pd.DataFrame({"tag": tags, "time": stamps}).duplicated().sum()):
        merged = values.groupby([tags, stamps]).transform("mean" if values.dtype.kind == "f" else "last")
        changes += _under_tags(replace(table, changes=()).changing({layout.value: merged}, _REPEATED), layout)
        table = table.noting("repeated_stamps", f"{count(repeats, 'reading')} repeat a tag and time, and are averaged.")

    seconds = to_seconds(stamps)
    own_steps = {tag: usual_step(seconds[rows]) for tag, rows in rows_of.items() if len(rows) > 1}
    sampled = {tag for tag in rows_of if matches(tag, targets)}
    paces = [step for tag, step in own_steps.items() if tag not in sampled]
    ends, instants = stamps, stamps.nunique()
    if align and paces and all(len(np.unique(seconds[rows])) < instants for rows in rows_of.values()):
        step = _round_step(float(np.quantile(paces, 0.5, method="lower")))
        if np.diff(np.unique(seconds)).min() < 0.99 * step:
            ends = step_ends(stamps, step)
            message = f"The tags are stamped at different instants. Each row holds the {number(step)} s up to its time."
            table = table.noting("tags_aligned", message)
    last = ~ends.duplicated(keep="last")
    times = ends[last].reset_index(drop=True)
    columns, held = {layout.time: times}, []
    for tag, rows in rows_of.items():
        readings = condense(values.iloc[rows], [ends.iloc[rows]], tag in sampled)
        # A slow tag stands until its next reading. A target never does: that would invent measurements.
        longest = HELD_FOR * own_steps.get(tag, 0) if align and tag not in sampled else 0
        places = latest_known(to_seconds(readings.index.to_series()), to_seconds(times), longest)
        columns[tag] = readings.reset_index(drop=True).reindex(places).reset_index(drop=True)
        held += [tag] if (places >= 0).sum() > len(readings) else []
    if held:
        message = f"Where {quoted(held)} has no reading, its last one stands, for up to {HELD_FOR} of its intervals."
        table = table.noting("tags_held", message)
    units = table.frame[layout.unit].groupby(tags).first().dropna().map(level_name).to_dict() if layout.unit else {}
    places = table.places[last].reset_index(drop=True)
    return replace(table, frame=pd.DataFrame(columns), places=places, units=units, changes=tuple(changes))


def readings_in_order(table: Table, layout: Layout) -> tuple[Table, pd.Series]:
    """The rows that have a tag and a stamp, in time order; and their tags."""
    table = in_time_order(table.rejecting(table.frame[layout.tag].isna().to_numpy(), "no tag"), layout.time)
    return table, _tag_names(table.frame[layout.tag])


def _under_tags(table: Table, layout: Layout) -> list[ChangedCells]:
    """The table's changes, with those of the readings under their tags' names. No row may have moved since."""
    of_readings = [change for change in table.changes if change.column == layout.value]
    others = [change for change in table.changes if change.column != layout.value]
    tags = _tag_names(table.frame[layout.tag].dropna()) if of_readings else pd.Series()
    return others + [part for change in of_readings for part in change.by_tag(tags)]


def at_own_readings(change: ChangedCells, readings: Table, tags: pd.Series) -> ChangedCells:
    """A change that was made after widening, placed at the readings that its cells came from."""
    own = np.flatnonzero(tags == change.column)
    stamps = to_seconds(readings.frame[readings.time].iloc[own])
    at, first = np.unique(own[latest_known(stamps, to_seconds(change.cells["time"]), np.inf)], return_index=True)
    was, became = (change.cells[name].array[first] for name in ("was", "became"))
    return readings.record(change.column, change.reason, at, was, became)


def _round_step(step: float) -> float:
    """Scans jitter, so 59.8 s means a minute."""
    nearest = ROUND_STEPS[np.abs(np.log(ROUND_STEPS / step)).argmin()]
    return float(nearest) if abs(nearest / step - 1) < 0.2 else float(f"{step:.2g}")


def _tag_names(cells: pd.Series) -> pd.Series:
    tags = cells.map({tag: level_name(tag) for tag in cells.unique()})
    alike = {chosen: labels for chosen, labels in one_spelling(tags).items() if not case_may_matter(labels)}
    return tags.replace({label: chosen for chosen, labels in alike.items() for label in labels})
