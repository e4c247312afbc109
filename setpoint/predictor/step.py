"""One row of a run through time, and the state that it inherits from the row before.

A `Step` takes the place of a `Timeline` where rows come one at a time. The export traces the same code.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from setpoint.common.timeline import GAP, STEPS_TO_JUDGE, Clock


@dataclass
class Slot:
    """A part of the state. The value that it holds last goes to the next row."""

    value: np.ndarray


class Step:
    """The state is one flat vector, all zeros before the first row. Each row must ask for the same slots, in order."""

    def __init__(self, state: np.ndarray, seconds: np.ndarray, clock: Clock | None, needs_stamps: bool) -> None:
        self.seconds, self.row = seconds, state[:1]  # (1,), like the flags below
        self._state, self._slots, self._size = state, [Slot(self.row + 1)], 1
        self.start = self._first = self.row == 0
        self.refused = np.isnan(seconds) & needs_stamps  # the row gets no prediction
        self._skipped = self.refused  # nor does it change the state
        if clock:
            self._check_stamp(clock)

    def slot(self, initial: Any) -> Slot:
        initial, first = np.atleast_1d(initial), self._size
        self._size += initial.size
        inherited = self._state[first : self._size].reshape(*initial.shape)
        self._slots.append(Slot(np.where(self._first, initial, inherited)))
        return self._slots[-1]

    def next_state(self) -> np.ndarray:
        state = np.concatenate([slot.value.reshape(-1) for slot in self._slots])
        return np.where(self._skipped, self._state[: self._size], state)

    def carry_forward(self, x: np.ndarray) -> np.ndarray:
        """As `Timeline.carry_forward`."""
        last = self.slot(np.zeros(x.shape))
        last.value = np.where(np.isnan(x) & ~self.start, last.value, x)
        return last.value

    def recent(self, z: np.ndarray, rows: int) -> np.ndarray:
        """(rows, features), the newest first. Before a start, each input counts as having stood still."""
        past = self.slot(np.zeros((rows, z.shape[1])))
        past.value = np.where(self.start, z, np.concatenate([z, past.value])[:rows])
        return past.value

    def _check_stamp(self, clock: Clock) -> None:
        """`Clock.read` sorts its rows and refuses another step. Here such rows get no number."""
        last, counts = self.slot(np.nan), self.slot(np.zeros(3))
        steps = (self.seconds - last.value) / clock.step
        self.start = self.start | (steps > GAP)
        self._skipped = self._skipped | (~np.isnan(last.value) & ~(steps >= 0))
        last.value = self.seconds
        counts.value = counts.value + np.hstack([steps > 0, (steps > 0) & (steps < 1 / GAP), steps > GAP])
        total, short, long = counts.value
        self.refused = self._skipped | ((total >= STEPS_TO_JUDGE) & ((2 * short >= total) | (2 * long > total)))
