"""One poll of `live`: take over a new champion, catch up with the source, advise, and commit."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from setpoint.common.credentials import masked
from setpoint.common.errors import InputError
from setpoint.common.names import matches
from setpoint.common.timeline import GAP, to_seconds
from setpoint.common.wording import count
from setpoint.data.for_prediction import at_positions, captions_with_model
from setpoint.following.advice import Adviser
from setpoint.following.advice_now import AdviceNow
from setpoint.following.champion import Champions, ServingModel
from setpoint.following.control_room import LiveView
from setpoint.following.feeds.batch import Position, SourceBatch
from setpoint.following.feeds.choice import feed_for, origin_of, pause_for
from setpoint.following.folder import LiveFolder, Say, saved_stream
from setpoint.following.lab import LabTable, as_stamps
from setpoint.following.late_results import hand_in, nearest_rows
from setpoint.following.reader import Reader
from setpoint.following.trend import Trend
from setpoint.following.window import Finished, Window
from setpoint.results.replacing import ClashError
from setpoint.study.schema import Study

STALE_AFTER = 3  # steps or polls without a new row, whichever are longer
_LONG_AGO = 86_400  # seconds. A file's time is trusted no closer: clocks differ, and Windows updates it late
SOURCE, LAB, STORE = "source", "lab", "store"
_NAMES = {SOURCE: "source", LAB: "second table", STORE: "model store"}


@dataclass
class LiveProgress:
    """What is saved of `live` itself."""

    origin: str = ""
    position: Position = field(default_factory=dict)
    model: str = ""  # the run of the one that made the last row
    rows: int = 0  # that were logged
    last_row_at: float | None = None  # by the wall clock
    faults: dict[str, str] = field(default_factory=dict)  # what is wrong with the source, the lab table or the store
    said: list[str] = field(default_factory=list)  # the codes of the last batch's findings, which are told once
    was_down: bool = False  # whether the source, or `live` itself, was down since the last row


class Follower:
    def __init__(self, study: Study, champion: Champions, path: Path, every: float, say: Say) -> None:
        self.study, self.every, self._champion = study, every, champion
        model = champion(None)
        self.stream = saved_stream(path, model.predictor)
        saved = self.stream.extra
        self.folder = LiveFolder(path, saved.get("journals", {}), say)
        self.progress = LiveProgress(**saved.get("progress", {}))
        self.window = Window.restored(saved.get("window", {}))
        self.adviser = Adviser(study, saved.get("adviser"))
        self.advice: AdviceNow | None = None
        self.is_behind = False  # more rows are known to be waiting
        self._serve(model, Reader.of(study, model.predictor))
        self.progress.was_down |= self.is_stale
        if (origin := origin_of(self.reader)) != self.progress.origin:
            # A position that is not empty makes a feed expect rows that are in the log already.
            self.progress.origin, self.progress.position = origin, {"moved": True} if self.progress.rows else {}

    def _serve(self, model: ServingModel, reader: Reader) -> None:
        self.model, self.reader = model, reader
        self.step = model.predictor.clock.step if model.predictor.clock else None
        self.pause = pause_for(reader, model.predictor, self.every)
        self.feed = feed_for(reader, model.predictor, self.pause)
        self.lab = LabTable(self.reader, self.step or self.every) if self.reader.data.join else None
        self._time = model.predictor.layout.time or self.reader.source.time
        self.trend = Trend(self.folder.log, self.stream, self._time, self.reader.source.timezone)
        if self.progress.model not in ("", model.run_id):
            self.folder.tell("takeover", f"The champion is now {model.label}, from row {self.progress.rows + 1:,} on.")
        self.progress.model = model.run_id

    def poll(self) -> Exception | None:
        """One batch, and the advice if that catches up. It returns the source's error, which it has told."""
        if not self.is_behind:
            self._attempt(STORE, self._take_over)
        error = self._attempt(LAB, self._read_lab) if self.lab and not self.is_behind else None
        if not self.lab or self.lab.is_read:  # rows would otherwise be logged without their lab inputs
            self.is_behind = False
            error = self._attempt(SOURCE, self._read_source) or error
        if not self.is_behind and self.progress.rows:
            self._advise()
        self.commit()
        return error

    def commit(self) -> None:
        remembered = {"progress": asdict(self.progress), "window": self.window.remembered}
        self.folder.commit(self.stream, remembered | {"adviser": self.adviser.remembered})

    @property
    def is_stale(self) -> bool:
        came, longest = self.progress.last_row_at, STALE_AFTER * max(self.every, self.step or 0)
        return self.is_behind or SOURCE in self.progress.faults or came is None or time.time() - came > longest

    def view(self) -> LiveView:
        return LiveView(
            stream=self.stream,
            log=self.trend.with_late_results(self.stream),
            advice=None if self.is_behind else self.advice,
            model=self.model.label,
            source_error=" ".join(self.progress.faults.get(part, "") for part in (SOURCE, LAB)).strip(),
            last_row_at=self.progress.last_row_at,
            every=self.pause,
            stale=self.is_stale,
            captions=captions_with_model(self.study, self.stream.predictor),
        )

    def _attempt(self, part: str, action: Callable[[], None]) -> Exception | None:
        """A fault is told when it begins and when it ends."""
        faults = self.progress.faults
        try:
            action()
        except ClashError:
            raise
        except (InputError, OSError) as error:
            if faults.get(part) != (message := masked(str(error))):
                self.folder.tell(f"{part}_error", message)
            faults[part] = message
            self.progress.was_down |= part == SOURCE
            return error
        if faults.pop(part, None):
            self.folder.tell(f"{part}_back", f"The {_NAMES[part]} can be read again.")
        return None

    def _take_over(self) -> None:
        if (model := self._champion(self.model)) is not self.model:
            reader = Reader.of(self.study, model.predictor)
            self.stream = self.stream.handed_to(model.predictor)
            self._serve(model, reader)

    def _read_lab(self) -> None:
        assert self.lab
        self.lab.refresh()
        seconds = self.stream.kept.seconds
        hand_in(self.stream, self.lab.results(seconds), np.arange(len(seconds)))

    def _read_source(self) -> None:
        """Nothing changes until the batch has been read and predicted."""
        if (batch := self.feed.read(self.progress.position)) is None:
            return
        window, finished, new = self.window.advanced(batch, self.reader)
        if finished:
            self._log(finished, batch)
        self.window, self.is_behind = window, batch.more
        self.progress.position = batch.position if new else batch.position_if_known or batch.position

    def _log(self, finished: Finished, batch: SourceBatch) -> None:
        stream, rows = self.stream, finished.table.frame
        if self.lab and len(rows):
            rows = self.lab.joined(rows, stream.kept.seconds)
        # Only a part of an earlier step may have come again, and the mean of that corrects nothing.
        for late, may_correct in ((finished.revised, not finished.is_condensed), (batch.results, True)):
            if late is not None and len(late):
                late = late.drop(columns=self.lab.targets_among(late)) if self.lab else late
                hand_in(stream, late, nearest_rows(stream, late, finished.time), may_correct)
        if not len(finished.positions):
            return
        predictions = self._predict(rows, finished.is_long)
        # The late readings of a step get the prediction that it had.
        before = self.trend.at(finished.earlier)
        known = pd.concat([predictions, self.trend.rows], ignore_index=True) if (before >= 0).any() else predictions
        logged = at_positions(known, np.where(before >= 0, before + len(predictions), finished.positions))
        self.folder.add(self.folder.log, logged)
        self.trend.add(predictions)
        self._tell_of(finished, predictions)
        self.progress.rows += len(logged)
        if predictions[stream.predictor.outputs].notna().any(axis=None):
            self.progress.last_row_at, self.progress.was_down = _arrival(batch), False

    def _predict(self, rows: pd.DataFrame, is_long: bool) -> pd.DataFrame:
        predictor = self.stream.predictor
        if own := matches(self.reader.source.time or "", list(rows)):
            rows = rows.rename(columns={own[0]: self._time})
        if self.lab or is_long:  # the first result may be yet to come
            rows = rows.assign(**{name: np.nan for name in predictor.targets if not matches(name, list(rows))})
        predictions = self.stream.run(rows)
        return predictions.assign(**{self._time: rows[self._time]}) if self._time and own else predictions

    def _tell_of(self, finished: Finished, predictions: pd.DataFrame) -> None:
        findings = {finding.code: finding.message for finding in finished.findings}
        if len(predictions) and self.stream.refusal:
            findings["no_prediction"] = f"A row got no prediction. {self.stream.refusal}"
        for code in sorted(findings.keys() - self.progress.said):
            self.folder.tell(code, findings[code])
        self.progress.said = sorted(findings)
        if self._time in predictions and predictions[self._time].dtype.kind == "M":
            stamps = predictions[self._time]
            seconds = np.unique(np.append(to_seconds(stamps), self.window.finished_to))
            seconds = seconds[np.isfinite(seconds) & (seconds >= self.window.finished_to)]
            is_gap = np.diff(seconds) > GAP * (self.step or np.inf)
            is_gap[:1] |= self.progress.was_down and self.reader.source.is_opc_ua  # a server is not read back
            if len(gaps := np.flatnonzero(is_gap)):
                start, end = as_stamps(seconds[gaps[-1] : gaps[-1] + 2], stamps.dt.tz)
                others = f" Before it, there {'is' if len(gaps) == 2 else 'are'} {count(len(gaps) - 1, 'other gap')}."
                self.folder.tell("gap", f"There is no row between {start} and {end}." + others * (len(gaps) > 1))

    def _advise(self) -> None:
        self.advice = self.adviser.update(self.stream, self.is_stale)
        if self.advice and self.advice.changed:
            self.folder.add(self.folder.advice, pd.DataFrame([self.advice.row]))
            self.folder.tell("advice", self.advice.note)


def _arrival(batch: SourceBatch) -> float:
    """Rows arrive when they are read, unless their file has long been at rest."""
    now = time.time()
    return batch.written if batch.written and now - batch.written > _LONG_AGO else now
