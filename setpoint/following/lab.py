"""The study's second table, whose results come late and in any order. It is read again whenever it changes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from setpoint.common.errors import InputError
from setpoint.common.names import matches
from setpoint.common.timeline import to_seconds
from setpoint.common.wording import quoted
from setpoint.data.assembly import read_second_table, second_source
from setpoint.data.joining import join
from setpoint.data.sql import fetch
from setpoint.data.table import Table
from setpoint.following.feeds.batch import SKIPPED, Position
from setpoint.following.feeds.files import FileFeed
from setpoint.following.reader import Reader

_LEADING = 20  # earlier rows, which show the step and take the samples that are nearer to them


class LabTable:
    def __init__(self, reader: Reader, step: float) -> None:
        self._data, self._step = reader.data, step
        self._reader = Reader(second_source(reader.data), reader.folder, reader.expected.in_full())
        self._position: Position = {}
        self._table: Table | None = None
        self.is_read = False

    def refresh(self) -> None:
        """If this fails, the table stays as it was."""
        reader, position = self._reader, self._position
        if reader.source.query:
            cells = fetch(reader.source, reader.folder, "data.join")
        elif position and not FileFeed(reader).has_changed(position):
            return
        else:
            cells, position = _all_cells(FileFeed(reader))
        if len(cells):  # a file is empty for a moment while it is saved
            with reader.named():
                table = read_second_table(self._data, reader.folder, cells, reader.expected)
            self._table = replace(table, places=table.places.assign(file=reader.label))
        self._position, self.is_read = position, True

    def joined(self, rows: pd.DataFrame, earlier: np.ndarray) -> pd.DataFrame:
        """New rows, with the lab's columns. `earlier` are the seconds of the rows before them."""
        if self._table is None:
            return rows.assign(**{name: np.nan for name in self._data.inputs if not matches(name, list(rows))})
        if not (time := next(iter(matches(self._data.time or "", list(rows))), None)):
            raise InputError(f"data.join: the rows have no column '{self._data.time}' to join by.")
        joined = self._join(rows, time, earlier[-_LEADING:], rows[time].dt.tz)[-len(rows) :]
        if missing := [name for name in self._data.inputs if not matches(name, list(joined))]:
            raise InputError(f"Neither table has a column {quoted(missing)}, which the model needs.")
        return joined.reset_index(drop=True)

    def targets_among(self, rows: pd.DataFrame) -> list[str]:
        """A target that both tables have is taken from this one only."""
        own = [] if self._table is None else list(self._table.frame)
        return [name for name in rows if matches(name, self._data.targets) and matches(name, own)]

    def results(self, seconds: np.ndarray) -> pd.DataFrame:
        """The lab's results for the rows with these stamps."""
        if self._table is None or not np.isfinite(seconds).any():
            return pd.DataFrame(index=range(len(seconds)))
        zone = "UTC" if len(self._table.frame.select_dtypes("datetimetz").columns) else None
        return self._join(pd.DataFrame(), self._data.time or "", seconds, zone)

    def _join(self, rows: pd.DataFrame, time: str, earlier: np.ndarray, zone: object) -> pd.DataFrame:
        """One more row stands in for the next to come, so that a sample which is nearer to that one waits for it."""
        assert self._table
        last = np.fmax.reduce(np.append(earlier, to_seconds(rows[time]) if len(rows) else []), initial=0)
        before, after = (pd.DataFrame({time: as_stamps(each, zone)}) for each in (earlier, [last + self._step]))
        frame = pd.concat([part for part in (before, rows, after) if len(part)], ignore_index=True)
        table = Table(frame, pd.DataFrame({"file": "the source", "row": frame.index}))
        return join(table, self._table, self._data, self._reader.expected.named, must_match=False).frame[:-1]


def as_stamps(seconds: np.ndarray | list[float], zone: object) -> pd.DatetimeIndex:
    stamps = pd.to_datetime(np.asarray(seconds, float), unit="s").round("us").as_unit("us")
    return stamps.tz_localize("UTC").tz_convert(zone) if zone else stamps


def _all_cells(feed: FileFeed) -> tuple[pd.DataFrame, Position]:
    batches = [feed.read({})]
    while batches[-1] and batches[-1].more:
        batches.append(feed.read(batches[-1].position))
    filled = [batch for batch in batches if batch]
    parts = [batch.cells.drop(columns=SKIPPED, errors="ignore") for batch in filled if len(batch.cells)]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(), filled[-1].position if filled else {}
