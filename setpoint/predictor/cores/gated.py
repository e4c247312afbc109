"""A trained recurrent network. Its states stand for what the plant stores and nobody measures."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from setpoint.common.arrays import clip, in_blocks, slices
from setpoint.common.storage import stored
from setpoint.predictor.cores.narx import run_starts
from setpoint.predictor.cores.recurrence import kernel

_SETTLING_STEPS, _CHECK_EVERY, _AT_REST = 320, 16, 1e-3
_LEAST_GATE, _MOST_GATE = 0.2, 0.8  # while settling. They shorten the way there, and move no resting point


@stored
@dataclass(frozen=True)
class Gated:
    """With [c, g] = [x, 1] @ entry + h @ loop, each row moves the states by h += sigmoid(g) (tanh(c) − h).

    Then, with r = [x, 1, h]: y = r @ skip + relu(r @ hidden) @ readout.
    """

    entry: np.ndarray
    loop: np.ndarray
    skip: np.ndarray
    hidden: np.ndarray
    readout: np.ndarray

    def predict(self, x: np.ndarray, starts: np.ndarray | None = None) -> np.ndarray:
        """Each run begins where the states come to rest under its first row."""
        return np.concatenate(list(self.blocks(x, run_starts(len(x), starts))))

    def blocks(self, x: np.ndarray, starts: np.ndarray) -> Iterator[np.ndarray]:
        state = np.zeros(len(self.loop))
        for rows in slices(len(x)):
            initial = self.settle(x[rows][starts[rows]])[0]
            yield self._read(x[rows], _run(self._drive(x[rows]), self.loop, starts[rows], initial, state))

    def steady(self, x: np.ndarray) -> np.ndarray:
        """Where it settles under each row held constant, or NaN."""

        def block(rows: np.ndarray) -> np.ndarray:
            states, at_rest = self.settle(rows)
            return np.where(at_rest[:, None], self._read(rows, states), np.nan)

        return in_blocks(block, x, 512)

    def settle(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The states, and whether they are at rest."""
        size, drive = len(self.loop), self._drive(x).astype(np.float32)
        states, moving = np.zeros((len(x), size), np.float32), np.arange(len(x))
        halved = np.repeat(np.array([1, 0.5], np.float32), size)  # sigmoid(g) = (1 + tanh(g / 2)) / 2
        drive, loop = drive * halved, self.loop.astype(np.float32) * halved
        for _ in range(_SETTLING_STEPS // _CHECK_EVERY):
            own, own_drive = states[moving], drive[moving]
            for _ in range(_CHECK_EVERY):
                units = np.tanh(own_drive + own @ loop)
                move = units[:, :size] - own
                own += clip(0.5 + 0.5 * units[:, size:], _LEAST_GATE, _MOST_GATE) * move
            states[moving] = own
            if not len(moving := moving[np.abs(move).max(axis=1, initial=0) > _AT_REST]):
                break
        return states.astype(float), np.bincount(moving, minlength=len(x)) == 0

    def _drive(self, x: np.ndarray) -> np.ndarray:
        return x @ self.entry[:-1] + self.entry[-1]

    def _read(self, x: np.ndarray, states: np.ndarray) -> np.ndarray:
        r = np.column_stack([x, np.ones(len(x)), states])
        return r @ self.skip + np.maximum(r @ self.hidden, 0) @ self.readout


@kernel
def _run(drive: np.ndarray, loop: np.ndarray, starts: np.ndarray, initial: np.ndarray, state: np.ndarray) -> np.ndarray:
    """The states after each row. `state` carries them from one block of rows to the next."""
    size, used = len(state), 0
    states = np.empty((len(drive), size))
    for row in range(len(drive)):
        if starts[row]:
            state[:] = initial[used]
            used += 1
        sums = drive[row]
        for source in range(size):
            for unit in range(2 * size):
                sums[unit] += state[source] * loop[source, unit]
        for unit in range(size):
            state[unit] += (1 - 2 / (1 + math.exp(2 * sums[unit])) - state[unit]) / (1 + math.exp(-sums[size + unit]))
            states[row, unit] = state[unit]
    return states
