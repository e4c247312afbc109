"""One row of a run through time, and the state that it inherits from the row before.

A `Step` takes the place of a `Timeline` where rows come one at a time. The export traces the same code.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from setpoint.common.timeline import GAP, STEPS_TO_JUDGE, Clock, is_other_step
from setpoint.common.tracing import possibly

NO_STATE = np.broadcast_to(0.0, 2**31 - 1)  # before the first row: as many zeros as it may ask for


@dataclass
class Slot:
    """A part of the state. The value that it holds last goes to the next row."""

    value: np.ndarray


class Step:
    """The state is one flat vector, all zeros before the first row. Each row must ask for the same slots, in order."""

    def __init__(
        self, state: np.ndarray, seconds: np.ndarray, clock: Clock | None, needs_order: bool, needs_stamps: bool = False
    ) -> None:
        self.seconds, self.row = seconds, state[:1]  # (1,), like the flags below
        self._state, self._slots, self._size = state, [Slot(self.row + 1)], 1
        self.start = self._first = self.row == 0
        self._may_be_first = possibly(self._first)
        self.refused = np.isnan(seconds) & needs_stamps  # the row gets no prediction
        self.skipped = self.refused  # nor does it change the state
        if clock:
            self._check_stamp(clock, needs_order)
        self._may_start, age = possibly(self.start), self.slot(0.0)
        self.age = age.value = self.restarting(0.0, age.value + 1)

    def slot(self, initial: Any) -> Slot:
        initial, first = initial if type(initial) is np.ndarray else np.array([initial]), self._size
        self._size += initial.size
        inherited = self._state[first : self._size].reshape(*initial.shape)
        self._slots.append(slot := Slot(np.where(self._first, initial, inherited) if self._may_be_first else inherited))
        return slot

    def next_state(self) -> np.ndarray:
        state = np.concatenate([slot.value.reshape(-1) for slot in self._slots])
        return np.where(self.skipped, self._state[: self._size], state) if possibly(self.skipped) else state

    def carry_forward(self, x: np.ndarray) -> np.ndarray:
        """As `Timeline.carry_forward`."""
        last = self.slot(np.zeros(x.shape))
        last.value = np.where(missing & ~self.start, last.value, x) if possibly(missing := np.isnan(x)) else x
        return last.value

    def recent(self, z: np.ndarray, rows: int) -> np.ndarray:
        """(rows, features), the newest first. Before a start, each input counts as having stood still."""
        past = self.slot(np.zeros((rows, z.shape[1])))
        past.value = self.restarting(z, np.concatenate([z, past.value[:-1]]))
        return past.value

    def restarting(self, afresh: Any, going_on: np.ndarray) -> np.ndarray:
        return np.where(self.start, afresh, going_on) if self._may_start else going_on

    def _check_stamp(self, clock: Clock, needs_order: bool) -> None:
        """`Clock.read` sorts its rows and refuses another step. Here such rows get no number."""
        last = self.slot(np.nan)
        steps, is_first, last.value = (self.seconds - last.value) / clock.step, np.isnan(last.value), self.seconds
        if not needs_order:
            self.start = self.start | is_other_step(steps)
            return
        counts = self.slot(np.zeros(3))
        self.start = self.start | (steps > GAP)
        self.skipped = self.skipped | ~(is_first | (steps >= 0))
        counts.value = counts.value + np.concatenate([steps > 0, (steps > 0) & (steps < 1 / GAP), steps > GAP])
        total, short, long = counts.value
        self.refused = self.skipped | ((total >= STEPS_TO_JUDGE) & ((2 * short >= total) | (2 * long > total)))
