"""A model beside the plant: a row in, a prediction out, and lab results whenever they arrive.

`Stream(predictor)` starts one, and `Stream.opened` goes on from a file. Users get there by `setpoint.load().stream()`.
"""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from setpoint.common.arrays import RecentRows
from setpoint.common.columns import places_of
from setpoint.common.errors import InputError
from setpoint.common.names import find
from setpoint.common.timeline import MEMORY_ROWS, is_a_leap, is_other_step, usual_step
from setpoint.common.wording import number
from setpoint.predictor import stream_file
from setpoint.predictor.bias_update import IN_SAMPLE, VERDICT
from setpoint.predictor.corrector import Corrector
from setpoint.predictor.measurement_check import REJECTED
from setpoint.predictor.predictor import Predictor
from setpoint.predictor.quality import FAULTS
from setpoint.predictor.step import NO_STATE
from setpoint.predictor.stream_file import SavedStream
from setpoint.predictor.stream_rows import KeptRows, StreamRows

_FEW = 100  # rows, which take less time one by one than a batch with that much history


class Stream:
    """Many rows at once go through the batch code. The state for `step` is then derived when it is next needed."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self.extra: dict[str, Any] = {}  # what the caller saved with the state
        self.refusal = ""  # why the last row got no prediction
        self._rows = StreamRows(len(predictor.columns.sources), len(predictor.targets))
        self._state: np.ndarray | None = None
        self._correctors = [Corrector(update, self._rows.most) for update in predictor.bias_updates]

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
        results = self._advance(
            raw, measured, np.nan if time is None else self._moment(row[time], self._rows.last_seconds)
        )
        if self.refusal:
            raise InputError(self.refusal)
        return predictor.layout.mapping(results, row, measured[0])

    def run(self, frame: pd.DataFrame) -> pd.DataFrame:
        """`step` for each row. One that `step` would refuse gets no number, and `refusal` says why."""
        predictor = self.predictor
        raw, measured = predictor.columns.raw(frame, predictor.missing_codes), predictor.measurements(frame)
        stamps = predictor.clock.stamps(frame) if predictor.clock else None
        seconds, last = np.full(len(frame), np.nan), self._rows.last_seconds
        for place, stamp in enumerate(() if stamps is None else stamps):
            seconds[place] = last = self._moment(stamp, last)
        if len(frame) > (_FEW if self._state is None and self._rows.end else MEMORY_ROWS) and self._are_in_order(
            seconds
        ):
            return predictor.layout.table(self._advance_many(raw, measured, seconds), frame, measured)
        results, refusal = np.empty((len(frame), len(predictor.outputs) + 2)), ""
        for place in range(len(frame)):
            results[place] = self._advance(raw[place : place + 1], measured[place : place + 1], seconds[place])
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
        has_no_stamps = np.isnan(self._rows.last_seconds)
        if has_no_stamps and isinstance(time, int | np.integer):
            when = float(time)
        elif self.predictor.clock and not (self.rows and has_no_stamps) and not pd.isna(time):
            when = self._moment(time)
        else:
            raise InputError("measure: give the time of the sample, or its row's number if the rows have no stamps.")
        if self._leaps(when):
            raise InputError(f"measure: {time} lies in the future. Give the time at which the sample was taken.")
        results = zip(cells, measured.tolist(), strict=True)
        self._rows.ahead += [[when, name, value] for name, value in results if not np.isnan(value)]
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
        return self._rows.end + self._rows.before

    @property
    def kept(self) -> KeptRows:
        seconds, raw, faults, measured = self._rows.newest(self._rows.most)
        rejected = np.zeros(measured.shape, bool)
        for corrector in self._correctors:
            corrector.catch_up()
            verdicts = corrector.entries.since(self._rows.first)[:, VERDICT]
            rejected[len(rejected) - len(verdicts) :, corrector.update.target] = verdicts <= REJECTED
        return KeptRows(seconds, raw, measured, faults > 0, rejected)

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
        _, raw, faults, _ = (part[0] for part in self._rows.newest(1))
        outside = self.predictor.domain.beyond_range(raw[None])[0] > 0
        found = zip(names, faults.astype(int), outside & np.isfinite(raw), strict=True)
        return {name: "outside_data" if beyond and not fault else FAULTS[fault] for name, fault, beyond in found}

    def _advance(self, raw: np.ndarray, measured: np.ndarray, seconds: float) -> np.ndarray:
        predictor = self.predictor
        if self._leaps(seconds):
            self.refusal = "The row's stamp leaps into the future."
            return predictor.layout.refused
        self._state = self._derived_state() if self._state is None else self._state
        step = predictor.next_step(self._state, np.array([seconds]))
        if step.skipped[0]:
            self.refusal = "The row has no stamp." if np.isnan(seconds) else "The row is older than the one before."
            return predictor.layout.refused
        prediction = predictor.evaluate(raw, step, measured, correctors=[each.extend for each in self._correctors])
        self._state, self.refusal = step.next_state(), ""
        self._rows.append(step.seconds, raw, prediction.faults, measured)
        self._place_results()
        if step.refused[0] and predictor.clock:
            self.refusal = f"Most rows are not {number(predictor.clock.step)} s apart, as this dynamic model needs."
            return predictor.layout.refused
        return prediction.side_by_side()[0]

    def _advance_many(
        self, raw: np.ndarray, measured: np.ndarray, seconds: np.ndarray, in_sample: bool = False
    ) -> np.ndarray:
        earlier_seconds, earlier_raw, _, earlier_measured = self._rows.newest(MEMORY_ROWS)
        new = slice(len(earlier_raw), None)

        def extend(corrector: Corrector, entries: np.ndarray) -> np.ndarray:
            entries[:, IN_SAMPLE] += in_sample
            entries[new] = corrector.extend(entries[new])
            return entries

        prediction = self.predictor.evaluate(
            np.vstack([earlier_raw, raw]),
            self.predictor.timeline(np.append(earlier_seconds, seconds)),
            np.vstack([earlier_measured, measured]),
            correctors=[partial(extend, each) for each in self._correctors],
        )
        self._state, self.refusal = None, ""
        self._rows.append(seconds, raw, prediction.faults[new], measured)
        return prediction.side_by_side()[new]

    def _are_in_order(self, seconds: np.ndarray) -> bool:
        """Whether `step` would refuse none of these rows, and no result waits for one."""
        predictor, rows = self.predictor, self._rows
        if (
            predictor.clock
            and is_a_leap(np.append(rows.last_seconds, seconds[:-1]), seconds, predictor.clock.step).any()
        ):
            return False
        if rows.ahead or not (predictor.clock and predictor.needs_history):
            return not rows.ahead
        if np.isnan(seconds := np.append(rows.newest(1)[0], seconds)).all():
            return not predictor.blend.seasonal
        return bool((np.diff(seconds) >= 0).all() and not is_other_step(usual_step(seconds) / predictor.clock.step))

    def _leaps(self, seconds: float) -> bool:
        clock = self.predictor.clock
        return bool(clock and is_a_leap(self._rows.last_seconds, seconds, clock.step))

    def _derived_state(self) -> np.ndarray:
        """By steps through the newest rows. The correctors keep their own state, and are left out."""
        predictor, state = self.predictor, NO_STATE
        unchanged = [lambda entries: entries] * len(self._correctors)
        for seconds, raw, _, measured in zip(*(part[:, None] for part in self._rows.newest(MEMORY_ROWS)), strict=True):
            predictor.evaluate(raw, step := predictor.next_step(state, seconds), measured, correctors=unchanged)
            state = step.next_state()
        return state

    def _moment(self, stamp: Any, after: float = np.nan) -> float:
        if not (clock := self.predictor.clock):
            return np.nan
        return clock.moment(stamp, self.predictor.reading.get("timezone"), after)

    def _place_results(self) -> None:
        step = self.predictor.clock.step if self.predictor.clock else 0.0
        for row, target, value in self._rows.place_results(step, self.predictor.targets):
            for corrector in self._correctors:
                if corrector.update.target == target:
                    corrector.measure(row, value)

    def _saved(self) -> SavedStream:
        predictor, rows = self.predictor, self._rows
        arrays = {"rows": rows.table.since(rows.first)}
        arrays |= {} if self._state is None or not rows.end else {"state": self._state}
        for place, corrector in enumerate(self._correctors):
            arrays |= {f"{place}.{name}": part for name, part in corrector.saved().items()}
        columns = {name: list(predictor.columns.levels.get(name, ())) for name in predictor.columns.sources}
        counts = [rows.before, rows.first]
        return SavedStream(predictor.identity, columns, predictor.targets, counts, rows.ahead, self.extra, arrays)

    def _restore(self, saved: SavedStream) -> None:
        rows, arrays = self._rows, saved.arrays
        (rows.before, first), rows.ahead, self._state = saved.counts, saved.ahead, arrays.get("state")
        rows.table = RecentRows.of(arrays["rows"], first)
        for place, corrector in enumerate(self._correctors):
            corrector.restore({key.partition(".")[2]: arrays[key] for key in arrays if key.startswith(f"{place}.")})

    def _take_over(self, saved: SavedStream) -> None:
        """The new model has probably been fitted to these rows, so their errors narrow no interval."""
        predictor, (seconds, frame) = self.predictor, saved.table()
        frame = frame.reindex(columns=list(dict.fromkeys([*predictor.columns.sources, *predictor.targets])))
        if len(frame):
            self._advance_many(predictor.columns.raw(frame), predictor.measurements(frame), seconds, in_sample=True)
        self._rows.before = sum(saved.counts)
        self._rows.ahead = [result for result in saved.ahead if result[1] in predictor.targets]
