"""One row of a run through time, and the state that it inherits from the row before."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from setpoint.common.timeline import GAP, Clock
from setpoint.predictor.history import History
from setpoint.predictor.onnx.graph import Tensor


@dataclass
class Slot:
    """A part of the state. The value that it holds last goes to the next row."""

    value: Tensor


class Stream:
    """The state is one flat vector, which is all zeros before the first row."""

    def __init__(self, state: Tensor, seconds: Tensor, clock: Clock | None, needs_stamps: bool) -> None:
        self.graph, self.seconds, self.size = state.graph, seconds, 1
        self._state, self.row = state, state[:1].reshape(1, 1)
        self._slots = [Slot(self.row + 1)]
        self.start = self._first = self.row == 0
        self._skipped = self.refused = np.isnan(seconds) & needs_stamps  # a refused row gets no prediction
        if clock:
            self._follow(clock)

    def slot(self, initial: Any) -> Slot:
        initial, first = np.atleast_2d(initial), self.size
        self.size += initial.size
        self._slots.append(Slot(np.where(self._first, initial, self._state[first : self.size].reshape(*initial.shape))))
        return self._slots[-1]

    def next_state(self) -> Tensor:
        state = np.concatenate([slot.value.reshape(-1) for slot in self._slots])
        return np.where(self._skipped.reshape(1), self._state, state)

    def carry_forward(self, x: Tensor, width: int) -> Tensor:
        last = self.slot(np.zeros(width))
        last.value = np.where(np.isnan(x) & ~self.start, last.value, x)
        return last.value

    def recent(self, z: Tensor, width: int, rows: int) -> Tensor:
        """(rows, width), the newest first. Before a start, each input counts as having stood still."""
        past = self.slot(np.zeros((rows, width)))
        past.value = np.where(self.start, z, np.concatenate([z, past.value])[:rows])
        return past.value

    def remember(self, history: History, z: Tensor, width: int) -> Tensor:
        lagged = self.recent(z, width, history.lags.max() + 1).reshape(1, -1)[:, history.lags * width + history.columns]
        smooth = self.slot(np.zeros(len(history.lags)))
        smooth.value = np.where(self.start, lagged, (1 - history.gains) * smooth.value + history.gains * lagged)
        return smooth.value

    def _follow(self, clock: Clock) -> None:
        """`predict` sorts its rows and refuses another step. A graph can do neither, so such rows get no number."""
        last, counts = self.slot(np.nan), self.slot(np.zeros(3))
        steps = (self.seconds - last.value) / clock.step
        self.start = self.start | (steps > GAP)
        self._skipped = self._skipped | (~np.isnan(last.value) & ~(steps >= 0))
        last.value = self.seconds
        counts.value = counts.value + np.hstack([steps > 0, (steps > 0) & (steps < 1 / GAP), steps > GAP])
        total, short, long = (counts.value[:, place : place + 1] for place in range(3))
        self.refused = self._skipped | ((total >= 10) & ((2 * short >= total) | (2 * long > total)))
