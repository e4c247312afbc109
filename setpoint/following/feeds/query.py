"""An SQL query, read in pages by its time column."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from setpoint.common.errors import InputError
from setpoint.common.names import matches
from setpoint.data.source_errors import SourceConnectionError
from setpoint.data.sql import fetch, page_of
from setpoint.following.feeds.batch import Position, SourceBatch
from setpoint.following.reader import Reader

PAGE = 20_000  # rows
_SORTS_AS_TIME = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d[\d:.]*(?:Z|\+00:?(?:00)?)?")


@dataclass(frozen=True)
class QueryFeed:
    reader: Reader
    look_back: float  # seconds before the newest row, in which rows may yet be added or get a lab value

    def read(self, position: Position) -> SourceBatch | None:
        source, folder = self.reader.source, self.reader.folder
        if (time := position.get("time") or self._ordering_column()) is None:
            if (rows := fetch(source, folder, "data")).empty:
                return None
            return SourceBatch(self.reader.cells_of(rows), {"time": None}, from_start=True, repeats=bool(position))
        since, limit = _from_json(position.get("since")), position.get("limit", PAGE)
        if (rows := fetch(source, folder, "data", page_of(source.query or "", limit, time, since))).empty:
            return None
        cells = self.reader.cells_of(rows)
        stamps = self.reader.stamps(cells)
        newest, more = np.fmax.reduce(stamps), len(rows) == limit
        start = int(np.argmax(stamps >= newest - (0 if more else self.look_back)))
        # The next page takes in the last stamp again, since more rows may share it.
        following = {"time": time, "since": _as_json(rows[time].iloc[start]), "limit": PAGE + len(rows) - start}
        return SourceBatch(cells, following, more, unread_from=newest if more else np.inf, repeats=bool(position))

    def _ordering_column(self) -> str | None:
        """The time column, if the database can compare it. Otherwise the whole query is read each time."""
        source = self.reader.source
        if not source.time:
            return None
        try:
            sample = fetch(source, self.reader.folder, "data", page_of(source.query or "", 20))
        except SourceConnectionError:
            raise
        except InputError:  # not every query can stand inside another
            return None
        found = matches(source.time, list(sample))
        stamps = sample[found[0]].dropna().tolist() if len(found) == 1 else []
        return found[0] if stamps and all(map(_sorts_as_time, stamps)) else None


def _sorts_as_time(stamp: object) -> bool:
    return (
        bool(_SORTS_AS_TIME.fullmatch(stamp)) if isinstance(stamp, str) else isinstance(stamp, datetime | int | float)
    )


def _as_json(stamp: Any) -> Any:
    if isinstance(stamp, datetime):
        return {"datetime": stamp.isoformat()}
    return stamp.item() if isinstance(stamp, np.generic) else stamp


def _from_json(saved: Any) -> Any:
    return pd.Timestamp(saved["datetime"]).to_pydatetime() if isinstance(saved, dict) else saved
