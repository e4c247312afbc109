"""The study's source, read as the model's training table was. All parsing is that of `predict`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from setpoint.common.errors import InputError
from setpoint.common.names import matches
from setpoint.common.timeline import is_a_leap, to_seconds, usual_step
from setpoint.data.assembly import DIALECT, QUERY, SERVER, Assembly, put_together
from setpoint.data.for_prediction import expected_columns
from setpoint.data.long import long_layout
from setpoint.data.reading import read_table
from setpoint.data.reading.frames import from_frame, to_frame
from setpoint.data.reading.options import ExpectedColumns, ReadOptions
from setpoint.predictor.predictor import Predictor
from setpoint.study.data import Data, Source
from setpoint.study.loading import checked
from setpoint.study.schema import Study

_TELLING_INPUTS = 10  # enough to show that a table is no long export, and its decimal mark


@dataclass(frozen=True)
class Reader:
    source: Source
    folder: Path
    expected: ExpectedColumns

    @classmethod
    def of(cls, study: Study, predictor: Predictor) -> "Reader":
        """The study says where the rows are and how they are written. The model says what is made of them."""
        assert study.data
        settings: dict[str, Any] = {"targets": predictor.targets, "inputs": predictor.columns.sources}
        settings |= predictor.reading | _where_and_how(study.data)
        settings.pop(DIALECT, None)
        if "join" in settings:
            settings["join"] = study.data.join and settings["join"] | _where_and_how(study.data.join)
        if study.data.is_opc_ua:  # its rows are not written like the export that was trained on
            settings |= {"path": (), "time": settings.get("time", "time"), "time_format": None, "long": None}
        expected = expected_columns(predictor, joins=bool(settings.get("join")))
        return cls(checked(Data, settings, "The study"), study.folder, replace(expected, lenient=True))

    @property
    def data(self) -> Data:
        assert isinstance(self.source, Data)
        return self.source

    @property
    def label(self) -> str:
        """The source, as a message names it."""
        return SERVER if self.source.is_opc_ua else QUERY if self.source.query else ", ".join(self.source.path)

    def cells_of(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A database's or a server's rows, as numbers and text like a file's."""
        return to_frame(from_frame(rows, self.label, ReadOptions(self.source, self.expected.in_full())))

    def stamps(self, cells: pd.DataFrame) -> np.ndarray:
        """In seconds; NaN for a row without one."""
        if cells.empty or not matches(self.source.time or "", list(cells)):
            return np.full(len(cells), np.nan)
        only_time = replace(self.expected, numeric=(), text=(), only=())
        with self.named():
            return _seconds(read_table(self.source, self.folder, cells, only_time).frame, self.source.time)

    def stamps_and_tags(self, cells: pd.DataFrame) -> pd.DataFrame:
        """`seconds` for each row, and its `tag`, which is empty unless this is a long export."""
        if not self.source.long:
            inputs = [name for name in self.expected.numeric if name in cells and name != self.source.time]
            cells = cells.drop(columns=inputs[_TELLING_INPUTS:])
        text = [*self.expected.text, *([self.source.long.tag] if self.source.long else [])]
        with self.named():
            frame = read_table(self.source, self.folder, cells, replace(self.expected, only=None, text=text)).frame
        given = self.source.long if self.source.long and matches(self.source.long.tag, list(frame)) else None
        time = self.source.time if matches(self.source.time or "", list(frame)) else None
        source = self.source.model_copy(update={"long": given, "time": time})
        layout = long_layout(frame, source, self.expected.named, "data")
        tags = frame[layout.tag].fillna("").astype(str) if layout else ""
        return pd.DataFrame({"seconds": _seconds(frame, layout.time if layout else time), "tag": tags})

    def assemble(self, cells: pd.DataFrame) -> Assembly:
        """Typed, widened and resampled, but not joined."""
        with self.named():
            return put_together(self.data.model_copy(update={"join": None}), self.folder, cells, self.expected)

    def with_label(self, message: str) -> str:
        """The reader numbers the rows that it is handed, which are only a part of the source."""
        return re.sub(r"DataFrame(, row \d+)?", lambda _: self.label, message)

    @contextmanager
    def named(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(self.with_label(str(error))) from None


def _where_and_how(source: Source) -> dict[str, Any]:
    return source.model_dump(include=set(Source.model_fields), exclude_defaults=True)


def _seconds(frame: pd.DataFrame, time: str | None) -> np.ndarray:
    found = [name for name in matches(time or "", list(frame)) if frame[name].dtype.kind == "M"]
    return _without_leaps(to_seconds(frame[found[0]])) if found else np.full(len(frame), np.nan)


def _without_leaps(stamps: np.ndarray) -> np.ndarray:
    known = np.unique(stamps[np.isfinite(stamps)])
    leaps = is_a_leap(known[:-1], known[1:], usual_step(known))
    return np.where(stamps >= known[1:][leaps][0], np.nan, stamps) if leaps.any() else stamps
