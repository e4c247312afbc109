"""The whole model: from the user's columns to predictions with intervals, in the user's units."""

import zipfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from setpoint.common import storage
from setpoint.common.arrays import blocks_in_threads, clip
from setpoint.common.columns import Columns
from setpoint.common.environment import cores
from setpoint.common.errors import InputError
from setpoint.common.timeline import LONGEST_WARM_UP, Clock, Timeline
from setpoint.common.tracing import possibly
from setpoint.predictor.blend import Blend
from setpoint.predictor.distance import NeighbourDistance
from setpoint.predictor.domain import ApplicabilityDomain, Sample
from setpoint.predictor.gains import DeclaredGain, FeedbackLoop, MonotoneLattice
from setpoint.predictor.intervals import Forecast, Intervals
from setpoint.predictor.layout import OutputColumns
from setpoint.predictor.quality import INPUT_FAULT, MEASUREMENT_REJECTED, NOTICEABLE, OUTSIDE_DATA, WARMING_UP
from setpoint.predictor.record import Record
from setpoint.predictor.screening import Screened, Screening
from setpoint.predictor.step import NO_STATE, Step

if TYPE_CHECKING:
    from setpoint.predictor.bias_update import BiasUpdate  # it imports numba, which a static model does without

_MANY_ROWS = 10_000  # from here on, `predict` uses several cores
_MOST_THREADS = 8  # about a tenth of the work holds the interpreter lock

Correcting = Callable[[np.ndarray], np.ndarray]  # fills in a bias update's entries, as `Corrector.extend` does


@dataclass(frozen=True)
class Estimate:
    """Each is (rows, targets)."""

    expected: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def within(cls, limits: np.ndarray, mean: np.ndarray, half_width: np.ndarray) -> "Estimate":
        mean = clip(mean, limits[0], limits[1])
        return cls(mean, np.maximum(mean - half_width, limits[0]), np.minimum(mean + half_width, limits[1]))

    @property
    def half_width(self) -> np.ndarray:
        return np.maximum(self.high - self.expected, self.expected - self.low)


@dataclass(frozen=True)
class Prediction:
    estimate: Estimate
    in_domain: np.ndarray
    quality: np.ndarray  # places in `quality.QUALITIES`
    faults: np.ndarray  # (rows, sources)

    def side_by_side(self) -> np.ndarray:
        """All expected values, all lows, all highs, `in_domain` and `quality`."""
        estimate, flags = self.estimate, [self.in_domain[:, None], self.quality[:, None]]
        return np.concatenate([estimate.expected, estimate.low, estimate.high, *flags], axis=1)


@storage.stored
@dataclass(frozen=True)
class Predictor:
    columns: Columns
    targets: tuple[str, ...]
    blend: Blend
    neighbour_distance: NeighbourDistance
    intervals: Intervals
    limits: np.ndarray  # (2, targets): no prediction or interval leaves them
    domain: ApplicabilityDomain
    sample: Sample
    rmse: np.ndarray  # on rows that were not fitted, for each target
    clock: Clock | None = None
    bias_updates: "tuple[BiasUpdate, ...]" = ()
    reading: dict[str, Any] = field(default_factory=dict)  # the study's `data` options, which new files are read with
    no_skill: dict[str, str] = field(default_factory=dict)  # for a target that may carry no recommendation, why
    gains: tuple[DeclaredGain, ...] = ()
    lattices: tuple[MonotoneLattice, ...] = ()  # they make the gains hold that the data do not contradict
    feedback_loops: tuple[FeedbackLoop, ...] = ()  # only in models without a record
    record: Record | None = None
    screening: Screening | None = None

    def predict(self, frame: pd.DataFrame | Mapping[str, Any]) -> pd.DataFrame:
        """For each row, in the same order: `<target>`, `<target>_low`, `<target>_high`, `in_domain` and `quality`.

        Then come the time and `<target>_measured`, where the frame has them. A mapping of names to values is one row.
        """
        frame = _one_row(frame) if isinstance(frame, Mapping) else frame
        raw, measured = self.columns.raw(frame, self.missing_codes), self.measurements(frame)
        order: slice | np.ndarray = slice(None)
        timeline = Timeline.unbroken(len(raw)) if self.needs_history else None
        if self.clock and self.needs_history:
            order, timeline = self.clock.read(frame, self.reading.get("timezone"))
        elif self.clock and len(raw) > 1:
            timeline = self.clock.runs(frame, self.reading.get("timezone"))
        results = np.empty((len(raw), len(self.outputs) + 2))
        with blocks_in_threads(min(cores(), _MOST_THREADS)) if len(raw) >= _MANY_ROWS else nullcontext():
            results[order] = self.evaluate(raw[order], timeline, measured[order]).side_by_side()
        return self.layout.table(results, frame, measured)

    def measurements(self, frame: pd.DataFrame) -> np.ndarray:
        """(rows, targets). In a target that corrects nothing, and is only shown, text counts as no reading."""
        labels = self.layout.labels(frame.columns)[1]
        if all(label is None for label in labels):
            return np.full((len(frame), len(self.targets)), np.nan)
        for label in (labels[place] for place in self._only_shown if labels[place] is not None):
            if getattr(frame[label], "dtype", np.dtype(float)).kind not in "fi":
                frame = frame.copy(deep=False)
                frame[label] = pd.to_numeric(frame[label], errors="coerce")
        return self.columns.measured(frame, self.targets, self.missing_codes)

    def measurements_in(self, cells: list[Any]) -> np.ndarray:
        """The same for one row, from a cell for each target."""
        for place in self._only_shown:
            cells[place] = (
                pd.to_numeric(cells[place], errors="coerce") if isinstance(cells[place], str) else cells[place]
            )
        return self.columns.row(cells, self.targets, self.missing_codes)

    def evaluate(
        self,
        raw: np.ndarray,
        time: Timeline | Step | None = None,
        measured: np.ndarray | None = None,
        rounding: float = 0.0,
        correctors: Sequence[Correcting] = (),
        screened: Screened | None = None,
    ) -> Prediction:
        """All of inference. The export traces this.

        `measured` is (rows, targets), and `rounding` the inputs' relative error. A stream brings its `correctors`.
        """
        screened = screened or self.screen(raw, time)
        forecast = self.forecast(screened.raw, time)
        mean, half_width = forecast.mean, self.intervals(forecast)
        doubt, is_rejecting = np.minimum(self.screen.doubt(screened), self._largest_doubt), False
        if self.bias_updates and time and measured is not None:
            free = Estimate.within(self.limits, mean, half_width)
            mean, half_width, doubt, is_rejecting = self._corrected(
                free, doubt, screened.raw, measured, time, correctors
            )

        is_inside = self.domain.excess(raw, forecast.distance, rounding) == 0
        is_faulty, is_warming = screened.faults.any(axis=1), screened.age < self.screen.history
        remembers = (screened.doubt > NOTICEABLE * half_width).any(axis=1)
        quality = np.where(is_inside, remembers * INPUT_FAULT, OUTSIDE_DATA)
        for flag, code in ((is_warming, WARMING_UP), (is_rejecting, MEASUREMENT_REJECTED), (is_faulty, INPUT_FAULT)):
            quality = np.where(flag, code, quality) if possibly(flag) else quality
        if self.screening:
            is_inside = is_inside & ~(is_faulty | is_warming | remembers)
        estimate = Estimate.within(self.limits, mean, np.hypot(half_width, doubt))
        return Prediction(estimate, is_inside, quality, screened.faults)

    def timeline(self, seconds: np.ndarray) -> Timeline:
        """That of the rows of a stream. Without stamps, they follow each other."""
        if not self.clock or np.isnan(seconds).all():
            return Timeline.unbroken(len(seconds))
        return self.clock.timeline(seconds) if self.needs_history else self.clock.loose_timeline(seconds)

    def next_step(self, state: np.ndarray, seconds: np.ndarray) -> Step:
        """`seconds` is (1,), and NaN without a stamp."""
        return Step(state, seconds, self.clock, self.needs_history, self.blend.seasonal)

    def step(
        self, state: np.ndarray, raw: np.ndarray, measured: np.ndarray, seconds: np.ndarray, rounding: float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """`evaluate` for the next row of a run, side by side, and the state after it, which is all that it needs."""
        results = self.evaluate(raw, step := self.next_step(state, seconds), measured, rounding).side_by_side()
        return np.where(step.refused, self.layout.refused, results), step.next_state()

    def initial_state(self) -> np.ndarray:
        """Zeros, as many as a step on a blank row turns out to use."""
        raw, measured = (np.zeros((1, len(names))) for names in (self.columns.sources, self.targets))
        return np.zeros_like(self.step(NO_STATE, raw, measured, np.zeros(1))[1])

    def estimate(self, raw: np.ndarray, timeline: Timeline | None = None) -> Estimate:
        """Without a timeline: the steady state under each row, or NaN where there is none."""
        return self.with_intervals(self.forecast(raw, timeline))

    def forecast(
        self, raw: np.ndarray, timeline: Timeline | Step | None = None, distance: np.ndarray | None = None
    ) -> Forecast:
        """`distance` saves measuring the rows' distance from the training rows again."""
        x = self.columns.to_inputs(raw)
        mean, spread = self.blend.predict(x, timeline)
        if self.lattices and raw.shape[0]:
            kept = self._monotone(raw, mean, timeline if self.blend.dynamic else None)
            mean, spread = kept, np.hypot(spread, kept - mean)  # where a gain bends the blend, it is less sure
        return Forecast(mean, spread, self.neighbour_distance(x) if distance is None else distance)

    def as_fitted(self, raw: np.ndarray) -> np.ndarray:
        """The blend's steady state, whatever gains are declared."""
        return self.blend.predict(self.columns.to_inputs(raw))[0]

    def _monotone(self, raw: np.ndarray, mean: np.ndarray, timeline: Timeline | Step | None) -> np.ndarray:
        """A run through time is shifted by as much as its steady state is, so that it converges to that."""
        raw = timeline.carry_forward(raw) if timeline else raw
        steady = self.as_fitted(raw) if timeline else mean
        kept = steady.copy()
        for lattice in self.lattices:
            kept[:, lattice.targets] = lattice(self.as_fitted, raw)
        return mean + np.nan_to_num(kept - steady) if timeline else np.where(np.isnan(mean), np.nan, kept)

    def with_intervals(self, forecast: Forecast) -> Estimate:
        return Estimate.within(self.limits, forecast.mean, self.intervals(forecast))

    def corrected(self, free: Estimate, raw: np.ndarray, measured: np.ndarray, timeline: Timeline) -> Estimate:
        """The free run of sound rows, corrected by each measurement from the moment that it is known."""
        if not self.bias_updates:
            return free
        mean, half_width, doubt, _ = self._corrected(free, np.zeros(measured.shape), raw, measured, timeline, ())
        return Estimate.within(self.limits, mean, np.hypot(half_width, doubt))

    def _corrected(
        self,
        free: Estimate,
        doubt: np.ndarray,
        raw: np.ndarray,
        measured: np.ndarray,
        time: Timeline | Step,
        correctors: Sequence[Correcting],
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, Any]:
        """The means, half widths and doubts, and whether each row's newest measurement was rejected."""
        from setpoint.predictor.correction import corrected  # it imports numba, which a static model does without

        given = np.stack([free.expected, free.half_width, doubt, measured], axis=2)
        return corrected(self.bias_updates, correctors, self.columns.to_inputs(raw), given, time)

    @cached_property
    def screen(self) -> Screening:
        history = LONGEST_WARM_UP * self.blend.dynamic
        return self.screening or Screening.absent(len(self.columns.sources), len(self.targets), history)

    @cached_property
    def identity(self) -> str:
        """Equal for models that would leave a stream in the same state."""
        return storage.fingerprint(
            [self.targets, self.columns.inputs, self.blend, self.bias_updates, self.screening]
        ).hex()

    @cached_property
    def _only_shown(self) -> set[int]:
        return set(range(len(self.targets))) - {update.target for update in self.bias_updates}

    @cached_property
    def _largest_doubt(self) -> np.ndarray:
        """From one end of the target's usual range to the other."""
        return 2 * self.intervals.prior_half_width

    @property
    def needs_history(self) -> bool:
        """Whether a row's prediction depends on the rows before it."""
        return self.blend.dynamic or bool(self.bias_updates)

    @property
    def history_needed(self) -> dict[str, float] | None:
        """For a dynamic model: how many `rows` must come before a prediction, and how many `seconds` they span."""
        if not self.needs_history:
            return None
        rows = max([self.screen.history, *(ceil(update.usual_age) - 1 for update in self.bias_updates)])
        return {"rows": rows} | ({"seconds": rows * self.clock.step} if self.clock else {})

    @cached_property
    def layout(self) -> OutputColumns:
        return OutputColumns(self.targets, self.clock.column if self.clock else None)

    @property
    def outputs(self) -> list[str]:
        return self.layout.numbers

    @cached_property
    def missing_codes(self) -> list[float]:
        """The numbers in the study's `data.missing`."""
        codes = pd.to_numeric(pd.Series(self.reading.get("missing", ()), dtype=object), errors="coerce")
        return codes.dropna().astype(float).tolist()

    def save(self, folder: Path) -> None:
        storage.save(self, folder)

    @staticmethod
    def load(folder: Path) -> "Predictor":
        """`folder` is a results folder, or the `model` folder inside one."""
        folder = folder / "model" if (folder / "model").is_dir() else folder
        if not (folder / "model.json").is_file():
            raise InputError(f"There is no model in {folder}. Give the results folder of `setpoint run`.")
        try:
            return storage.load(folder)
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"The model in {folder} cannot be read: {error}") from None


def _one_row(values: Mapping[str, Any]) -> pd.DataFrame:
    for name, value in values.items():
        if not pd.api.types.is_scalar(value):
            raise InputError(f"'{name}' must be one value. Give several rows as a DataFrame.")
    cells = np.array([list(values.values())], object)
    return pd.DataFrame(cells, columns=pd.Index(list(values), object), dtype=object)
