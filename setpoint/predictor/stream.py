"""A model beside the plant: a row in, a prediction out, and lab results whenever they arrive.

`Stream(predictor)` starts one, and `Stream.opened` goes on from a file. Users get there by `setpoint.load().stream()`.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from setpoint.common.arrays import RecentRows
from setpoint.common.columns import places_of
from setpoint.common.errors import InputError
from setpoint.common.names import find
from setpoint.common.wording import number
from setpoint.predictor import stream_file
from setpoint.predictor.bias_update import IN_SAMPLE, VERDICT
from setpoint.predictor.corrector import Corrector
from setpoint.predictor.measurement_check import REJECTED
from setpoint.predictor.predictor import Predictor
from setpoint.predictor.quality import FAULTS
from setpoint.predictor.record import most_rows
from setpoint.predictor.step import NO_STATE


class KeptRows(NamedTuple):
    """The newest rows, oldest first."""

    seconds: np.ndarray  # NaN without stamps
    raw: np.ndarray
    measured: np.ndarray
    faulty: np.ndarray  # a mask like `raw`
    rejected: np.ndarray  # a mask like `measured`


class Stream:
    def __init__(self, predictor: Predictor) -> None:
        sources, targets = len(predictor.columns.sources), len(predictor.targets)
        self.predictor, self._most = predictor, most_rows(sources)
        self.extra: dict[str, Any] = {}  # what the caller saved with the state
        self.refusal = ""  # why the last row got no prediction
        self._state: np.ndarray = NO_STATE
        self._correctors = [Corrector(update, self._most) for update in predictor.bias_updates]
        self._rows = RecentRows(1 + 2 * sources + targets)  # the seconds, `raw`, the faults and `measured`
        self._ahead: list[list] = []  # results whose rows have yet to come: the time, the target and the value

    @classmethod
    def opened(cls, predictor: Predictor, path: str | Path | None, any_model: bool = False) -> Self:
        """With `any_model`, the state of another model is taken over, as by `handed_to`."""
        stream = cls(predictor)
        if path is None:
            return stream
        saved = stream_file.read(Path(path))
        stream.extra = saved.extra
        if saved.model == predictor.identity:
            stream._restore(saved)
        elif any_model:
            stream._take_over(saved)
        else:
            raise InputError(f"{path} holds the state of another model. Pass any_model=True to take its rows over.")
        return stream

    def step(self, row: Mapping[Any, Any]) -> dict[str, Any]:
        """The columns of `predict` for the next row. A target in the row counts once its `target_delay` is over."""
        predictor, row = self.predictor, row if isinstance(row, Mapping) else dict(row)
        columns, codes, cells = predictor.columns, predictor.missing_codes, list(row.values())
        places = places_of(columns.sources, tuple(map(str, row)))
        raw = columns.row([cells[place] for place in places], columns.sources, codes)
        time, targets = predictor.layout.labels(row)
        measured = predictor.measurements_in([None if label is None else row[label] for label in targets])
        results = self._advance(raw, measured, np.nan if time is None else self._moment(row[time], self._last))
        if self.refusal:
            raise InputError(self.refusal)
        return predictor.layout.mapping(results, row, measured[0])

    def run(self, frame: pd.DataFrame) -> pd.DataFrame:
        """`step` for each row. One that `step` would refuse gets no number, and `refusal` says why."""
        predictor = self.predictor
        raw, measured = predictor.columns.raw(frame, predictor.missing_codes), predictor.measurements(frame)
        stamps = predictor.clock.stamps(frame) if predictor.clock else None
        results, refusal = np.empty((len(frame), len(predictor.outputs) + 2)), ""
        for place, stamp in enumerate([None] * len(frame) if stamps is None else stamps):
            own = slice(place, place + 1)
            results[place] = self._advance(raw[own], measured[own], self._moment(stamp, self._last))
            refusal = self.refusal or refusal
        self.refusal = refusal
        return predictor.layout.table(results, frame, measured)

    def measure(self, time: Any, values: Mapping[str, Any]) -> None:
        """Results for the sample taken at `time`, which count from the next row on, and replace earlier ones.

        Where rows have no stamps, `time` is the row's number, from 0.
        """
        targets, cells = self.predictor.targets, dict[str, Any]()
        for name, value in values.items():
            cells[find(name, targets, "measure", "target")] = value
        measured = self.predictor.columns.row(list(cells.values()), tuple(cells), self.predictor.missing_codes)[0]
        if self._counts_rows(time):
            when = float(time)
        elif self.predictor.clock and not (self.rows and np.isnan(self._last)) and not pd.isna(time):
            when = self._moment(time)
        else:
            raise InputError("measure: give the time of the sample, or its row's number if the rows have no stamps.")
        self._ahead += [
            [when, name, value] for name, value in zip(cells, measured.tolist(), strict=True) if value == value
        ]
        self._place_results()

    def save(self, path: str | Path, extra: Mapping[str, Any] | None = None) -> None:
        """One file, which is replaced at once or not at all. `extra` is any JSON, and comes back as `self.extra`."""
        self.extra = self.extra if extra is None else dict(extra)
        stream_file.write(self._saved(), Path(path))

    def handed_to(self, predictor: Predictor) -> Self:
        """A stream of that model, which has gone through the rows that this one keeps, and so needs no warming up."""
        stream = type(self)(predictor)
        stream.extra = self.extra
        stream._take_over(self._saved())
        return stream

    @property
    def rows(self) -> int:
        return self._rows.end + self._rows_before

    @property
    def kept(self) -> KeptRows:
        first, sources = max(self._rows.end - self._most, self._rows.first), len(self.predictor.columns.sources)
        seconds, raw, faults, measured = np.split(self._rows.since(first).copy(), [1, 1 + sources, 1 + 2 * sources], 1)
        rejected = np.zeros(measured.shape, bool)
        for corrector in self._correctors:
            corrector.catch_up()
            verdicts = corrector.entries.since(first)[:, VERDICT]
            rejected[len(rejected) - len(verdicts) :, corrector.update.target] = verdicts == REJECTED
        return KeptRows(seconds[:, 0], raw, measured, faults > 0, rejected)

    def recent(self) -> pd.DataFrame:
        """The kept rows' time, inputs and measurements, late ones included."""
        predictor, kept = self.predictor, self.kept
        frame = pd.DataFrame(
            predictor.columns.named(kept.raw) | dict(zip(predictor.targets, kept.measured.T, strict=True))
        )
        if predictor.clock and np.isfinite(kept.seconds).any():
            stamps, zone = pd.to_datetime(kept.seconds, unit="s").round("us"), predictor.reading.get("timezone")
            frame.insert(0, predictor.clock.column, stamps.tz_localize("UTC").tz_convert(zone) if zone else stamps)
        return frame

    @property
    def health(self) -> dict[str, str]:
        """Of each input in the last row: `ok`, `missing`, `frozen`, `spike` or `outside_data`."""
        names = self.predictor.columns.sources
        if not self._rows.end:
            return dict.fromkeys(names, "missing")
        raw, faults = self._rows.since(self._rows.end - 1)[0, 1 : 1 + 2 * len(names)].reshape(2, -1)
        outside = self.predictor.domain.beyond_range(raw[None])[0] > 0
        found = zip(names, faults.astype(int), outside & np.isfinite(raw), strict=True)
        return {name: "outside_data" if beyond and not fault else FAULTS[fault] for name, fault, beyond in found}

    _rows_before = 0  # that another model's stream had let go

    def _advance(self, raw: np.ndarray, measured: np.ndarray, seconds: float) -> np.ndarray:
        predictor = self.predictor
        step = predictor.next_step(self._state, stamp := np.array([seconds]))
        if step.skipped[0]:
            self.refusal = "The row has no stamp." if np.isnan(seconds) else "The row is older than the one before."
            return predictor.layout.refused
        prediction = predictor.evaluate(raw, step, measured, correctors=self._correctors)
        self._state, self.refusal = step.next_state(), ""
        row = np.concatenate([stamp[None], raw, prediction.faults, measured], axis=1)
        self._rows.append(row, keep_from=self._rows.end - self._most)
        if self._ahead:
            self._place_results()
        if step.refused[0] and predictor.clock:
            self.refusal = f"Most rows are not {number(predictor.clock.step)} s apart, as this dynamic model needs."
            return predictor.layout.refused
        return prediction.side_by_side()[0]

    @property
    def _last(self) -> float:
        return self._rows.since(self._rows.end - 1)[0, 0] if self._rows.end else np.nan

    def _moment(self, stamp: Any, after: float = np.nan) -> float:
        if not (clock := self.predictor.clock):
            return np.nan
        return clock.moment(stamp, self.predictor.reading.get("timezone"), -np.inf if np.isnan(after) else after)

    def _counts_rows(self, time: Any) -> bool:
        return bool(isinstance(time, int | np.integer) and time >= 0 and np.isnan(self._last))

    def _place_results(self) -> None:
        """As in training, a result belongs to the nearest row within a step."""
        rows, clock = self._rows, self.predictor.clock
        if not rows.end:
            return
        kept, by_time = rows.since(rows.first), clock and np.isfinite(self._last)
        times = kept[:, 0] if by_time else np.arange(rows.first, rows.end) + self._rows_before
        step = clock.step if clock and by_time else 0.0
        arrived = [result for result in self._ahead if result[0] <= times[-1] + step / 2]
        self._ahead = [result for result in self._ahead if result[0] > times[-1] + step / 2]
        for when, name, value in arrived:
            if abs(times[place := int(np.nanargmin(np.abs(times - when)))] - when) <= step:
                target = self.predictor.targets.index(name)
                kept[place, target - len(self.predictor.targets)] = value
                for corrector in self._correctors:
                    if corrector.update.target == target:
                        corrector.measure(rows.first + place, value)

    def _saved(self) -> stream_file.SavedStream:
        predictor, first = self.predictor, max(self._rows.end - self._most, self._rows.first)
        arrays = {"state": self._state if self._rows.end else np.empty(0), "rows": self._rows.since(first)}
        for place, corrector in enumerate(self._correctors):
            arrays |= {f"{place}.{name}": part for name, part in corrector.saved().items()}
        columns = {name: list(predictor.columns.levels.get(name, ())) for name in predictor.columns.sources}
        counts = [self._rows_before, first]
        return stream_file.SavedStream(
            predictor.identity, columns, predictor.targets, counts, self._ahead, self.extra, arrays
        )

    def _restore(self, saved: stream_file.SavedStream) -> None:
        (self._rows_before, first), self._ahead, arrays = saved.counts, saved.ahead, saved.arrays
        self._rows = RecentRows.of(arrays["rows"], first)
        self._state = arrays["state"] if self._rows.end else NO_STATE
        for place, corrector in enumerate(self._correctors):
            corrector.restore({key.partition(".")[2]: arrays[key] for key in arrays if key.startswith(f"{place}.")})

    def _take_over(self, saved: stream_file.SavedStream) -> None:
        """The new model has probably been fitted to these rows, so their errors narrow no interval."""
        predictor, (seconds, frame) = self.predictor, saved.table()
        frame = frame.reindex(columns=list(dict.fromkeys([*predictor.columns.sources, *predictor.targets])))
        raw, measured = predictor.columns.raw(frame), predictor.measurements(frame)
        for place in range(len(frame)):
            self._advance(raw[place : place + 1], measured[place : place + 1], seconds[place])
            for corrector in self._correctors:
                corrector.entries.since(self._rows.end - 1)[:, IN_SAMPLE] = 1
        self._rows_before, self.refusal = sum(saved.counts) + len(frame) - self._rows.end, ""
        self._ahead = [result for result in saved.ahead if result[1] in predictor.targets]
