"""The whole model: from the user's columns to predictions with intervals, in the user's units."""

import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from setpoint.common import storage
from setpoint.common.arrays import clip
from setpoint.common.columns import Columns
from setpoint.common.errors import InputError
from setpoint.common.timeline import Clock, Timeline
from setpoint.predictor.blend import Blend
from setpoint.predictor.distance import NeighbourDistance
from setpoint.predictor.domain import ApplicabilityDomain, Sample
from setpoint.predictor.gains import DeclaredGain, FeedbackLoop, MonotoneLattice
from setpoint.predictor.intervals import Forecast, Intervals
from setpoint.predictor.record import Record
from setpoint.predictor.step import Step

if TYPE_CHECKING:
    from setpoint.predictor.bias_update import BiasUpdate  # it imports numba, which a static model does without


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

    def predict(self, frame: pd.DataFrame | Mapping[str, Any]) -> pd.DataFrame:
        """For each row, in the same order: `<target>`, `<target>_low`, `<target>_high` and `in_domain`.

        A mapping of names to values is one row.
        """
        frame = _one_row(frame) if isinstance(frame, Mapping) else frame
        raw = self.columns.raw(frame, self.missing_codes)
        order: slice | np.ndarray = slice(None)
        timeline = Timeline.unbroken(len(raw))
        if self.clock and self.needs_history:
            order, timeline = self.clock.read(frame, self.reading.get("timezone"))
        measured = self.columns.measured(frame, self.targets, self.missing_codes)[order] if self.bias_updates else None
        inside = np.empty((1, len(raw)), bool)
        estimate, inside[0, order] = self.evaluate(raw := raw[order], timeline, measured)
        values = np.empty((len(self.outputs), len(raw)))
        for first, part in enumerate((estimate.expected, estimate.low, estimate.high)):
            values[first::3, order] = part.T
        blocks = [(values, np.arange(len(values))), (inside, np.array([len(values)]))]
        return create_dataframe_from_blocks(blocks, frame.index.view(), self._header.view())

    def evaluate(
        self,
        raw: np.ndarray,
        time: Timeline | Step | None = None,
        measured: np.ndarray | None = None,
        rounding: float = 0.0,
    ) -> tuple[Estimate, np.ndarray]:
        """All of inference: the estimate, and whether each row is in the domain. The export traces this.

        `measured` is (rows, targets), and `rounding` the inputs' relative error.
        """
        forecast = self.forecast(raw, time)
        estimate = self.with_intervals(forecast)
        if time and measured is not None:
            estimate = self.corrected(estimate, raw, measured, time)
        return estimate, self.domain.excess(raw, forecast.distance, rounding) == 0

    def step(
        self, state: np.ndarray, raw: np.ndarray, measured: np.ndarray, seconds: np.ndarray, rounding: float = 0.0
    ) -> tuple[Estimate, np.ndarray, np.ndarray]:
        """`evaluate` for the next row of a run, and the state after it. `seconds` is (1,), NaN without a stamp."""
        step = Step(state, seconds, self.clock if self.needs_history else None, self.blend.seasonal)
        estimate, inside = self.evaluate(raw, step, measured, rounding)
        given = (np.where(step.refused, np.nan, part) for part in (estimate.expected, estimate.low, estimate.high))
        return Estimate(*given), inside & ~step.refused, step.next_state()

    def initial_state(self) -> np.ndarray:
        """Zeros, as many as a step on a blank row turns out to use."""
        raw, measured = (np.zeros((1, len(names))) for names in (self.columns.sources, self.targets))
        return np.zeros_like(self.step(np.broadcast_to(0.0, 2**31 - 1), raw, measured, np.zeros(1))[2])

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

    def corrected(self, free: Estimate, raw: np.ndarray, measured: np.ndarray, time: Timeline | Step) -> Estimate:
        """The free run, corrected by each measurement from the moment that it is known."""
        if not self.bias_updates:
            return free
        x, mean, half = self.columns.to_inputs(raw), free.expected.copy(), free.half_width.copy()
        for update in self.bias_updates:
            own = np.s_[:, update.target]
            given = x, mean[own], half[own], measured[own]
            mean[own], half[own] = update.step(*given, time) if isinstance(time, Step) else update.correct(*given, time)
        return Estimate.within(self.limits, mean, half)

    @property
    def needs_history(self) -> bool:
        """Whether a row's prediction depends on the rows before it."""
        return self.blend.dynamic or bool(self.bias_updates)

    @cached_property
    def outputs(self) -> list[str]:
        return [target + suffix for target in self.targets for suffix in ("", "_low", "_high")]

    @cached_property
    def missing_codes(self) -> list[float]:
        """The numbers in the study's `data.missing`."""
        codes = pd.to_numeric(pd.Series(self.reading.get("missing", ()), dtype=object), errors="coerce")
        return codes.dropna().astype(float).tolist()

    @cached_property
    def _header(self) -> pd.Index:
        return pd.Index([*self.outputs, "in_domain"])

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
