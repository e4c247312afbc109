"""What the control-room page says, taken from the stream, the log and the advice at one poll."""

import time
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
import pandas as pd

from setpoint.common.captions import Captions
from setpoint.common.credentials import masked
from setpoint.common.timeline import GAP, usual_step
from setpoint.common.wording import duration
from setpoint.following.advice_now import AdviceNow
from setpoint.following.page_charts import CONTROL_LIMIT, LiveChart, Trace, control_chart, trend_chart
from setpoint.predictor.stream import Stream

_FEWEST_ROWS, _FEWEST_MEASUREMENTS = 200, 25  # that the charts show, as far as the log reaches
_MISSED_POLLS, _LONGEST_POLL = 2, 60  # after so many, and so many seconds more, `live` is taken to be stuck


@dataclass(frozen=True, kw_only=True)
class LiveView:
    stream: Stream
    log: pd.DataFrame  # its newest rows, with the columns of `predict`
    advice: AdviceNow | None = None
    model: str = ""
    source_error: str = ""
    last_row_at: float | datetime | None = None  # when the last new row came; a number is seconds since 1970
    every: float = 60.0  # seconds from poll to poll
    stale: bool = False
    captions: Captions = field(default_factory=Captions)


@dataclass(frozen=True)
class TargetPanel:
    name: str
    expected: float
    low: float
    high: float
    measured: tuple[float, str] | None  # the newest accepted measurement, and its row's label
    measurements: int  # accepted ones, in the rows that are shown
    inside: int  # of those, within the interval
    out_of_control: int
    rejected: int
    trend: LiveChart
    control: LiveChart
    x_labels: tuple[str, str]

    @classmethod
    def of(cls, name: str, trace: Trace, labels: list[str]) -> "TargetPanel":
        rows = np.flatnonzero(np.isfinite(trace.errors) & ~trace.rejected)
        return cls(
            name,
            trace.expected[-1],
            trace.low[-1],
            trace.high[-1],
            (trace.measured[rows[-1]], labels[rows[-1]]) if len(rows) else None,
            len(rows),
            int(((trace.low <= trace.measured) & (trace.measured <= trace.high))[rows].sum()),
            int((np.abs(trace.errors[rows]) > CONTROL_LIMIT).sum()),
            int(trace.rejected.sum()),
            trend_chart(trace),
            control_chart(trace),
            (labels[0], labels[-1]),
        )


@dataclass(frozen=True)
class LiveContent:
    targets: list[TargetPanel]  # none until a row has come
    inputs: list[tuple[str, object, str]]  # the name, newest value and health of each; those with a fault first
    advice: AdviceNow | None
    model: str
    newest_row: str
    quality: str  # of that row
    source_error: str
    last_row_at: float | None
    every: float
    stale: bool
    taken_at: float
    captions: Captions

    @classmethod
    def of(cls, view: LiveView) -> "LiveContent":
        stream, log, came = view.stream, view.log, view.last_row_at
        stamps = _stamps(log, stream)
        first = stream.rows - len(log) + 1
        labels = [f"row {first + row:,}" for row in range(len(log))] if stamps is None else _labels(log, stream)
        targets = [_panel(view, place, stamps, labels) for place in range(len(stream.predictor.targets)) if len(log)]
        return cls(
            targets,
            _inputs(stream),
            view.advice,
            view.model,
            labels[-1] if labels else "",
            str(log[stream.predictor.layout.quality].iloc[-1]) if len(log) else "",
            masked(view.source_error or ""),
            came.timestamp() if isinstance(came, datetime) else came,
            view.every,
            view.stale,
            time.time(),
            view.captions,
        )

    def why_stale(self, now: float) -> str:
        """Empty while the data are fresh."""
        if (silence := now - self.taken_at) > _MISSED_POLLS * self.every + _LONGEST_POLL:
            return f"setpoint live has not finished a poll for {duration(round(silence))}."
        if self.stale and self.last_row_at is not None:
            return f"The last new row came {duration(round(max(now - self.last_row_at, 0)))} ago."
        return "No new row has come." * self.stale


def _stamps(log: pd.DataFrame, stream: Stream) -> np.ndarray | None:
    """In seconds, as the stream counts them. None unless every row has a stamp."""
    if not (clock := stream.predictor.clock) or clock.column not in log:
        return None
    seconds, zone = [-np.inf], stream.predictor.reading.get("timezone")
    for stamp in log[clock.column]:
        seconds.append(clock.moment(stamp, zone, seconds[-1]))
    return np.array(seconds[1:]) if np.isfinite(seconds[1:]).all() else None


def _labels(log: pd.DataFrame, stream: Stream) -> list[str]:
    """The stamps as the plant's clock shows them, without their zone, and without seconds if none has any."""
    assert stream.predictor.clock
    labels = [str(stamp).replace("T", " ")[:19] for stamp in log[stream.predictor.clock.column]]
    return [label[:16] for label in labels] if all(label[16:] in ("", ":00") for label in labels) else labels


def _panel(view: LiveView, place: int, stamps: np.ndarray | None, labels: list[str]) -> TargetPanel:
    name, log = view.stream.predictor.targets[place], view.log
    measured, rejected = _measurements(view, place, stamps)
    known = np.flatnonzero(np.isfinite(measured))[-_FEWEST_MEASUREMENTS:]
    rows = slice(max(min([len(log) - _FEWEST_ROWS, *known[:1]]), 0), None)
    x = (np.arange(len(log), dtype=float) if stamps is None else stamps)[rows]
    starts = np.diff(x, prepend=x[0]) > GAP * usual_step(x)
    x = (x - x.min()) / np.ptp(x) if np.ptp(x) else np.ones(len(x))
    expected, low, high = (
        log[name + suffix].to_numpy(float, na_value=np.nan)[rows] for suffix in ("", "_low", "_high")
    )
    return TargetPanel.of(name, Trace(x, starts, expected, low, high, measured[rows], rejected[rows]), labels[rows])


def _measurements(view: LiveView, place: int, stamps: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """For each row of the log, with a mask of the rejected ones. Only the stream has results that came late."""
    stream, log, kept = view.stream, view.log, view.stream.kept
    column, quality = stream.predictor.layout.measured[place], log[stream.predictor.layout.quality]
    measured = log[column].to_numpy(float, copy=True, na_value=np.nan) if column in log else np.full(len(log), np.nan)
    rejected = np.isfinite(measured) & (quality == "measurement_rejected").to_numpy()
    if stamps is not None and np.isfinite(kept.seconds).all():
        _, logged, seen = np.intersect1d(stamps.round(3), kept.seconds.round(3), return_indices=True)
    else:  # both end at the newest row
        logged = seen = np.arange(-min(len(log), len(kept.measured)), 0)
    measured[logged], rejected[logged] = kept.measured[seen, place], kept.rejected[seen, place]
    return measured, rejected


def _inputs(stream: Stream) -> list[tuple[str, object, str]]:
    columns, raw = stream.predictor.columns, stream.kept.raw[-1:]
    if not len(raw):
        return []
    values, health = columns.named(raw), stream.health
    inputs = [(name, values[name].tolist()[0], health[name]) for name in columns.sources]
    return sorted(inputs, key=lambda each: each[2] == "ok")
