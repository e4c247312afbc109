"""From a feed's batches to the table's finished rows.

A batch is assembled together with the rows before it, which settle how a date reads, hold a slow tag's last reading,
and begin a step that is not finished yet.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from setpoint.common.errors import Finding, InputError
from setpoint.common.names import fold, matches
from setpoint.common.timeline import to_seconds, usual_step
from setpoint.common.wording import count, quoted
from setpoint.data.for_prediction import table_positions
from setpoint.data.reading.frames import SEPARATOR
from setpoint.data.table import Table
from setpoint.following.feeds.batch import SKIPPED, SourceBatch
from setpoint.following.novelty import content_hashes, first_new_row, identities
from setpoint.following.reader import Reader
from setpoint.study.section import seconds

KEPT_ROWS, KEPT_STEPS, KEPT_OF_A_TAG = 200, 3, 12  # a slow tag's usual interval needs several of its readings
SECONDS, TAG, WAITING = "\0seconds", "\0tag", "\0waiting"
_NOTES = [SKIPPED, SECONDS, TAG, WAITING]  # columns beside the cells
_ROUNDING = 1e-4  # seconds
_SHARED_STAMPS = 0.4  # above this share of repeats, stamps are too coarse to tell rows apart
_WORTH_SAYING = ("unread_cells", "sentinels", "repeated_hour")


@dataclass(frozen=True)
class Finished:
    """What a batch has brought."""

    table: Table  # the new rows of the table; in time order, if the model needs that
    positions: np.ndarray  # for each new row of the source, its row in `table`, or -1
    earlier: np.ndarray  # for each, the stamp of its step if that was finished before; else NaN
    revised: pd.DataFrame  # earlier rows of the table that came again, perhaps with a measurement
    time: str | None  # the column of stamps in both
    is_condensed: bool
    is_long: bool
    findings: list[Finding]


@dataclass(frozen=True)
class Window:
    rows: pd.DataFrame = field(default_factory=pd.DataFrame)  # the last rows' cells, and the `_NOTES`
    whole_from: float = -np.inf  # `rows` holds every row that is stamped later
    finished_to: float = -np.inf  # the stamp of the table's last finished row
    first: pd.DataFrame = field(default_factory=pd.DataFrame)  # without stamps: the first row of the file,
    count: int = 0  # and how many it has
    units: dict[str, str] = field(default_factory=dict)
    separator: str = ""

    def advanced(self, batch: SourceBatch, reader: Reader) -> tuple["Window", Finished | None, int]:
        """The window after the batch, the rows that it finishes, and how many of its rows are new."""
        window = self._with_dialect_of(batch, reader)
        cells, known = batch.cells.reset_index(drop=True), list(self.rows)
        cells = cells.rename(columns={name: own for name in cells for own in matches(name, known)[:1]})
        cells = cells.assign(**{SKIPPED: cells.get(SKIPPED, 0), WAITING: True})
        if len(cells) and batch.repeats and len(self.rows) and reader.source.time:
            rows, touched, new = window._merged_by_stamp(cells, reader)
        elif len(cells) and not reader.source.time:
            window, rows, touched = window._merged_by_content(cells, batch, reader)
            new = int(rows[WAITING].sum())
        else:
            rows, new = _stacked(self.rows, cells), len(cells)
            touched = np.arange(len(rows)) >= len(self.rows)
        if rows.empty or not (touched.any() or rows[WAITING].any()):
            return window, None, new
        rows = rows.assign(**window._keys(rows, reader))
        for time in matches(reader.source.time or "", list(rows)):
            rows[time] = rows[time].mask(rows[SECONDS].isna())
        return (*window._finish(rows, touched, batch, reader), new)

    def _with_dialect_of(self, batch: SourceBatch, reader: Reader) -> "Window":
        for name, unit in batch.units.items():
            if fold(before := self.units.get(name, unit)) != fold(unit):
                raise InputError(f"{reader.label} now gives '{name}' in {unit}, and gave it in {before} before.")
        return replace(self, units=self.units | batch.units, separator=batch.cells.attrs.get(SEPARATOR, self.separator))

    def _cells(self, rows: pd.DataFrame) -> pd.DataFrame:
        cells = rows.drop(columns=_NOTES, errors="ignore")
        cells.attrs = {SEPARATOR: self.separator}
        return cells

    def _keys(self, rows: pd.DataFrame, reader: Reader) -> dict[str, Any]:
        keys, time = reader.stamps_and_tags(self._cells(rows)), reader.source.time
        if time and not matches(time, list(rows)):
            raise InputError(f"data.time: {reader.label} has no column '{time}'.")
        if time and keys["seconds"].isna().all():
            raise InputError(f"data.time: no stamp in '{time}' of {reader.label} is legible. Set data.time_format.")
        return {SECONDS: keys["seconds"].to_numpy(), TAG: keys["tag"].to_numpy()}

    def _merged_by_stamp(self, cells: pd.DataFrame, reader: Reader) -> tuple[pd.DataFrame, np.ndarray, int]:
        """The rows, each in its newest version; which of them the batch holds; and how many are new."""
        cells = cells.assign(**self._keys(cells, reader))
        labels = [part[TAG] for part in (self.rows, cells)]
        if not self.rows[TAG].any() and self.rows[SECONDS].duplicated().mean() > _SHARED_STAMPS:
            labels = [*map(pd.Series, self._hashes(reader, self.rows, cells))]
        ours, theirs = identities(self.rows[SECONDS], labels[0]), identities(cells[SECONDS], labels[1])
        is_new = ~theirs.isin(ours) & (cells[SECONDS] > self.whole_from)
        cells[WAITING] = is_new | theirs.isin(ours[self.rows[WAITING]])
        cells = cells[cells[SECONDS].notna()]  # such a row cannot be told from one that was given before
        rows = _stacked(others := self.rows[~ours.isin(theirs)], cells)
        return rows, np.arange(len(rows)) >= len(others), int(is_new.sum())

    def _merged_by_content(
        self, cells: pd.DataFrame, batch: SourceBatch, reader: Reader
    ) -> tuple["Window", pd.DataFrame, np.ndarray]:
        """For rows without stamps."""
        known = 0
        if batch.repeats and len(self.first):
            start, last, own = self._hashes(reader, self.first, self.rows, cells)
            known = first_new_row(own, last, start[0], self.count)
        if known > len(cells):  # the file is being written afresh
            return self, self.rows, np.zeros(len(self.rows), bool)
        rows = cells.assign(**{WAITING: np.arange(len(cells)) >= known}) if known else _stacked(self.rows, cells)
        first, count = (self._cells(cells[:1]), 0) if batch.from_start else (self.first, self.count)
        return replace(self, first=first, count=count + len(cells)), rows, np.arange(len(rows))[::-1] < len(cells)

    def _hashes(self, reader: Reader, *parts: pd.DataFrame) -> list[np.ndarray]:
        """Of the model's inputs alone, since a lab may fill a target in later."""
        shared = [name for name in self._cells(parts[0]) if all(name in part for part in parts)]
        names = [name for name in shared if matches(name, reader.data.inputs)] or shared
        return [content_hashes(part[names]) for part in parts]

    def _finish(
        self, rows: pd.DataFrame, touched: np.ndarray, batch: SourceBatch, reader: Reader
    ) -> tuple["Window", Finished | None]:
        assembly = reader.assemble(self._cells(rows))
        table, places, waiting = assembly.table, table_positions(assembly), rows[WAITING].to_numpy(bool)
        if missing := _missing_inputs(table, reader):
            if rows[TAG].iloc[-1] and (batch.more or rows[SECONDS].nunique() <= KEPT_STEPS):
                return replace(self, rows=rows), None  # a long export's other tags may be yet to come
            raise InputError(f"{reader.label} has no column {quoted(missing)}, which the model needs.")
        time = next(iter(matches(assembly.condensed_by or reader.source.time or "", list(table.frame))), None)
        has_stamps = time is not None and table.frame[time].dtype.kind == "M"
        ends = to_seconds(table.frame[time]) if has_stamps else np.full(len(table.frame), np.nan)
        own_end = np.append(ends, np.nan)[places]
        if assembly.condensed_by:
            whole_to = max(min(_whole_to(rows, reader), batch.unread_from - 2 * _ROUNDING), self.finished_to)
            leaving = waiting & ~(own_end > whole_to + _ROUNDING)
            fresh = np.unique(places[leaving & (own_end > self.finished_to + _ROUNDING)])
        else:
            leaving = waiting & ~(own_end > batch.unread_from)
            in_order = np.argsort(own_end[leaving], kind="stable") if reader.expected.needs_time else slice(None)
            fresh = places[leaving][in_order]
        positions = pd.Index(fresh).get_indexer(places[leaving])
        is_late = np.isin(np.arange(len(ends)), fresh, invert=True) | (ends < self.finished_to)
        revised = np.isin(np.arange(len(ends)), places[touched]) & is_late & ~(ends > self.finished_to)
        gaps = np.repeat(np.arange(len(positions)), rows[SKIPPED][leaving].to_numpy(int))
        finished = Finished(
            table.taking(fresh),
            np.insert(positions, gaps, -1),
            np.insert(np.where(positions < 0, own_end[leaving], np.nan), gaps, np.nan),
            table.frame[revised],
            time,
            bool(assembly.condensed_by),
            bool(rows[TAG].any()),
            _findings(table, len(gaps), int(np.isnan(own_end[leaving]).sum()) * has_stamps, reader),
        )
        finished_to = float(np.fmax.reduce(ends[fresh], initial=self.finished_to))
        step = seconds(reader.data.resample) if reader.data.resample else usual_step(np.sort(ends))
        window = replace(self, rows=rows.assign(**{WAITING: waiting & ~leaving}), finished_to=finished_to)
        return window._trimmed(_span(finished_to, step, reader), reader), finished

    def _trimmed(self, span: float, reader: Reader) -> "Window":
        rows = self.rows
        stamps = rows[SECONDS].to_numpy()
        if not np.isfinite(stamps).any():
            return replace(self, rows=rows[-KEPT_ROWS:].reset_index(drop=True))
        latest = np.sort(stamps[np.isfinite(stamps)])[-KEPT_ROWS - 1 :]
        start = min(latest[0], self.finished_to - span) if len(latest) > KEPT_ROWS else -np.inf
        needed = [tag for tag in rows[TAG].unique() if tag and matches(tag, reader.expected.named)]
        of_tags = rows[rows[TAG].isin(needed)].sort_values(SECONDS).groupby(TAG).tail(KEPT_OF_A_TAG).index
        rows = rows[(stamps > start) | rows[WAITING] | rows.index.isin(of_tags)].reset_index(drop=True)
        return replace(self, rows=rows, whole_from=max(self.whole_from, float(start)))

    @property
    def remembered(self) -> dict[str, Any]:
        """As JSON."""
        frames = {name: _as_lists(getattr(self, name)) for name in ("rows", "first")}
        return {name: value for name, value in (vars(self) | frames).items() if value != -np.inf}

    @classmethod
    def restored(cls, remembered: dict[str, Any]) -> "Window":
        return cls(**remembered | {name: _from_lists(remembered.get(name, {})) for name in ("rows", "first")})


def _stacked(above: pd.DataFrame, below: pd.DataFrame) -> pd.DataFrame:
    parts = [part for part in (above, below) if len(part)]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def _missing_inputs(table: Table, reader: Reader) -> list[str]:
    """With a second table, they may be there."""
    present = list(table.frame)
    return [] if reader.data.join else [name for name in reader.data.inputs if not matches(name, present)]


def _whole_to(rows: pd.DataFrame, reader: Reader) -> float:
    """The stamp up to which no reading is to come. A long export's newest stamp needs a reading of each input."""
    newest = rows[SECONDS].max()
    tags, of_newest = rows[TAG].unique().tolist(), rows[TAG][rows[SECONDS] == newest].tolist()
    awaited = any(matches(name, tags) and not matches(name, of_newest) for name in reader.data.inputs)
    return -np.inf if np.isnan(newest) else newest - 2 * _ROUNDING * awaited


def _span(now: float, step: float, reader: Reader) -> float:
    """How many seconds are kept. In the hour that repeats, only the clock's step back tells the second pass."""
    if reader.source.timezone and np.isfinite(now):
        before, after = (pd.Timestamp(at, unit="s", tz=reader.source.timezone) for at in (now - 7200, now))
        if before.utcoffset() != after.utcoffset():
            return max(KEPT_STEPS * step, 3 * 3600)
    return KEPT_STEPS * step


def _findings(table: Table, unusable: int, unstamped: int, reader: Reader) -> list[Finding]:
    findings = [Finding(f.code, reader.with_label(f.message)) for f in table.findings if f.code in _WORTH_SAYING]
    if unusable:
        findings.append(Finding("unusable_lines", f"{reader.label}: {count(unusable, 'line')} did not fit the table."))
    if unstamped:
        findings.append(Finding("no_stamp", f"{reader.label}: {count(unstamped, 'row')} had no legible time stamp."))
    return findings


def _as_lists(frame: pd.DataFrame) -> dict[str, list[Any]]:
    return {name: cells.astype(object).where(cells.notna(), None).tolist() for name, cells in frame.items()}


def _from_lists(columns: dict[str, list[Any]]) -> pd.DataFrame:
    frame = pd.DataFrame(columns)
    return frame.astype({SECONDS: float}) if SECONDS in frame else frame
