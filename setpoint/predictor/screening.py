"""How far a row's inputs and history can be trusted, and how much wider that makes its interval."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from setpoint.common.storage import stored
from setpoint.common.timeline import Timeline
from setpoint.predictor.quality import MISSING
from setpoint.predictor.step import Step


class InputHabits(NamedTuple):
    """Of one input, in training."""

    low: float = -1e100
    high: float = 1e100
    largest_step: float = np.inf
    freeze_after: float = np.inf  # equal readings; a setting never freezes
    usual_gap: float = 0.0  # rows for which it may be missing, as a lab value is
    mean: float = 0.0
    std: float = 0.0
    time_constant: float = 1.0  # rows
    fill_error: float = 0.0  # of what static members put in place of a missing value


class Screened(NamedTuple):
    raw: np.ndarray  # with the last trusted reading in place of a spike far outside the range
    faults: np.ndarray  # (rows, sources): places in `quality.FAULTS`
    doubt: np.ndarray  # (rows, targets): a half width, from the faults that the model still remembers
    age: np.ndarray  # (rows,) since the start of the run


@stored
@dataclass(frozen=True)
class Screening:
    habits: np.ndarray  # (sources, fields of `InputHabits`)
    gains: np.ndarray  # (sources, targets): the half width that one unit of doubt about an input calls for
    cold: np.ndarray  # (ages, targets): the half width that an unknown history calls for; it ends in zeros
    history: int  # rows until that is no longer noticed

    @classmethod
    def absent(cls, sources: int, targets: int, history: int) -> "Screening":
        """For a model that was saved without one. It notices only missing readings, and widens nothing."""
        return cls(np.tile(InputHabits(), (sources, 1)), np.zeros((sources, targets)), np.zeros((1, targets)), history)

    def __call__(self, raw: np.ndarray, time: Timeline | Step | None) -> Screened:
        if time is None:
            missing, fill_errors = np.isnan(raw), self.habits[:, -1:]
            doubt = np.sqrt(missing.astype(float) @ (fill_errors * self.gains) ** 2)
            return Screened(raw, missing * MISSING, doubt, np.full(raw.shape[0], np.inf, like=raw))
        from setpoint.predictor import sensor_faults  # it imports numba, which a table's model does without

        if isinstance(time, Timeline):
            memory = (part.copy() for part in self._blank_memory)
            found = sensor_faults.screen_rows(np.ascontiguousarray(raw), time.starts, *self._settings, *memory)
            return Screened(*found, time.age)  # type: ignore[call-arg]
        seen, peaks = map(time.slot, self._blank_memory)
        *found, seen.value, peaks.value = sensor_faults.screen_step(
            raw, time.start, self._settings, seen.value, peaks.value
        )
        return Screened(*found, time.age)  # type: ignore[call-arg]

    def doubt(self, screened: Screened) -> np.ndarray:
        """From the faults, and from the rows before the start."""
        if len(self.cold) == 1:
            return screened.doubt
        ages = np.minimum(screened.age, len(self.cold) - 1).astype(int)
        return np.hypot(screened.doubt, np.asarray(self.cold, like=ages)[ages])

    @cached_property
    def _blank_memory(self) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros((len(self.habits), 5)), np.zeros((self.gains.shape[1], 2))

    @cached_property
    def _settings(self) -> tuple:
        """A fault fades from the model as an unknown history does."""
        return self.habits, float(len(self.cold) > 1), self.gains, self.cold / np.maximum(self.cold[0], 1e-300)
