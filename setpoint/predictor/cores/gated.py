"""A trained gated recurrent network. Its states stand for what the plant stores and nobody measures."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from setpoint.common.arrays import clip, in_blocks, slices, with_ones
from setpoint.common.storage import stored
from setpoint.common.tracing import on_rows, until_done
from setpoint.predictor.cores.narx import run_starts
from setpoint.predictor.cores.recurrence import kernel
from setpoint.predictor.step import Step

_MOST_STEPS, _CHECK_EVERY, _STEADY = 320, 16, 1e-3
_LEAST_GATE, _MOST_GATE = 0.2, 0.8  # in the search for a steady state, which they speed up and do not move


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
        """Each run begins at the steady state of its first row."""
        return np.concatenate(list(self.blocks(x, run_starts(len(x), starts))))

    def blocks(self, x: np.ndarray, starts: np.ndarray) -> Iterator[np.ndarray]:
        state = np.zeros(len(self.loop))
        for rows in slices(len(x)):
            initial = self.steady_states(x[rows][starts[rows]])[0]
            yield self._read(x[rows], _run(self._drive(x[rows]), self.loop, starts[rows], initial, state))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.loop.shape + self.hidden.shape

    @staticmethod
    def stacked(cores: Sequence["Gated"]) -> "GatedStack":
        return GatedStack(cores)

    def steady(self, x: np.ndarray) -> np.ndarray:
        def block(rows: np.ndarray) -> np.ndarray:
            states, converged = self.steady_states(rows)
            return np.where(converged[:, None], self._read(rows, states), np.nan)

        return in_blocks(block, x, 512)

    def steady_states(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The steady states by fixed-point iteration, and whether it converged."""
        drive, loop = self._drive(x).astype(np.float32) * self.halved, self.loop.astype(np.float32) * self.halved

        def advance(states: np.ndarray, drive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            for _ in range(_CHECK_EVERY):
                move, gate = _move_and_gate(drive, loop, states)
                states = states + clip(gate, _LEAST_GATE, _MOST_GATE) * move
            return states, ~(np.abs(move).max(axis=1) > _STEADY)

        zeros = np.zeros((x.shape[0], len(loop)), np.float32, like=x)
        states, converged = until_done(_MOST_STEPS // _CHECK_EVERY, advance, zeros, drive)
        return states.astype(float), converged

    @cached_property
    def halved(self) -> np.ndarray:
        return np.repeat(np.array([1, 0.5], np.float32), len(self.loop))

    def _drive(self, x: np.ndarray) -> np.ndarray:
        return x @ self.entry[:-1] + self.entry[-1]

    def _read(self, x: np.ndarray, states: np.ndarray) -> np.ndarray:
        return _read(self, with_ones(x, states))


class GatedStack:
    """Several cores of one shape that take one step together."""

    def __init__(self, cores: Sequence[Gated]) -> None:
        self.cores, halved = cores, cores[0].halved
        self.entry, self.loop = np.array([c.entry * halved for c in cores]), np.array([c.loop * halved for c in cores])
        self.skip, self.hidden, self.readout = map(
            np.array, zip(*((c.skip, c.hidden, c.readout) for c in cores), strict=True)
        )
        self.blank, self.copies = np.zeros((1, self.loop[:, :, 0].size)), np.ones((len(cores), 1, 1))

    def step(self, x: np.ndarray, step: Step) -> np.ndarray:
        states = step.slot(self.blank)
        before = on_rows(step.start, self._steady_states, states.value, x).reshape(len(self.cores), 1, -1)
        inputs = np.concatenate([x * self.copies, self.copies], -1)
        move, gate = _move_and_gate(inputs @ self.entry, self.loop, before)
        states.value = before + gate * move
        return _read(self, np.concatenate([inputs, states.value], -1))

    def _steady_states(self, x: np.ndarray) -> np.ndarray:
        return np.hstack([core.steady_states(x)[0] for core in self.cores])


def _read(core: Gated | GatedStack, r: np.ndarray) -> np.ndarray:
    return r @ core.skip + np.maximum(r @ core.hidden, 0) @ core.readout


def _move_and_gate(drive: np.ndarray, loop: np.ndarray, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gates' columns come halved, so that one tanh serves both: sigmoid(g) = (1 + tanh(g / 2)) / 2."""
    units = np.tanh(drive + states @ loop)
    return units[..., : loop.shape[-2]] - states, 0.5 + 0.5 * units[..., loop.shape[-2] :]


@kernel
def _run(drive: np.ndarray, loop: np.ndarray, starts: np.ndarray, initial: np.ndarray, state: np.ndarray) -> np.ndarray:
    """The compiled twin of `GatedStack.step`: the states after each row. `state` carries them to the next block."""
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
