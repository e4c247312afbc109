"""A NARX's recurrence: `step` defines one row, and `run` is its compiled twin for a whole record."""

import math
from typing import NamedTuple

import numpy as np

from setpoint.common.compiling import compiled
from setpoint.common.tracing import Traced
from setpoint.predictor.cores.network import ACTIVATIONS

SIGMOID, TANH, RELU = range(3)
CODES = {"sigmoid": SIGMOID, "tanh": TANH, "relu": RELU}
_ACTIVATIONS = [ACTIVATIONS[name] for name in CODES]
kernel = compiled(error_model="numpy", fastmath={"contract"})


class Loop(NamedTuple):
    """The part of a NARX that its own outputs pass through. Its units are the targets, then the hidden nodes."""

    feedback: np.ndarray  # (state, units); the state is every target one row ago, then two rows ago, and so on
    readout: np.ndarray  # (hidden, targets)
    activation: int
    low: np.ndarray
    high: np.ndarray


@kernel
def read_taps(x: np.ndarray, taps: np.ndarray, first_rows: np.ndarray) -> np.ndarray:
    """(rows, taps). Before the first row of its run, an input is taken to have stood still."""
    values = np.empty((len(x), len(taps)))
    for row in range(len(x)):
        for tap in range(len(taps)):
            column, age, width = taps[tap, 0], taps[tap, 1], taps[tap, 2]
            total = 0.0
            for back in range(age, age + width):
                total += x[max(row - back, first_rows[row]), column]
            values[row, tap] = total / width
    return values


def step(loop: Loop, drive: np.ndarray, state: np.ndarray) -> np.ndarray:
    """The units' values, for each row from its own state. `drive` is what the inputs and biases add to each unit."""
    targets, z = loop.low.shape[-1], drive + state @ loop.feedback
    nodes = _ACTIVATIONS[loop.activation](z[..., targets:])
    y = z[..., :targets] + nodes @ loop.readout
    return np.concatenate([np.where(y > loop.low, np.minimum(y, loop.high), loop.low), nodes], -1)  # NaN is clipped too


def next_state(loop: Loop, units: np.ndarray, state: np.ndarray) -> np.ndarray:
    return np.concatenate([units[..., : loop.low.shape[-1]], state], -1)[..., : loop.feedback.shape[-2]]


def step_each(loop: Loop, drive: np.ndarray, state: np.ndarray) -> np.ndarray:
    """`step`, by the kernel unless it is being traced."""
    if isinstance(drive, Traced):
        return step(loop, drive, state)
    return run(loop, drive, np.ones(len(drive), bool), state)[0]


def run_constant(loop: Loop, drive: np.ndarray, state: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's outputs (steps, rows, targets) under its constant drive, and its state before the last step."""
    targets = len(loop.low)
    if isinstance(drive, Traced):

        def advance(_turn: np.ndarray, _before: np.ndarray, state: np.ndarray) -> list[np.ndarray]:
            units = step(loop, drive, state)
            return [state, next_state(loop, units, state), units[:, :targets]]

        before, _, outputs = drive.graph.loop(steps, advance, [state, state])
        return outputs.reshape(steps, drive.shape[0], targets), before
    restarts = np.arange(len(drive) * steps) % steps == 0
    units, states = run(loop, np.repeat(drive, steps, axis=0), restarts, np.ascontiguousarray(state))
    return units[:, :targets].reshape(-1, steps, targets).swapaxes(0, 1), states[steps - 1 :: steps]


@kernel
def run(loop: Loop, drive: np.ndarray, restarts: np.ndarray, initial: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`step` and `next_state` over successive rows: the units' values, and the state before each row.

    Each row marked in `restarts`, as the first must be, takes the next state from `initial`.
    """
    feedback, readout, activation, low, high = loop
    (size, width), (hidden, targets) = feedback.shape, readout.shape
    units, states, used = np.empty((len(drive), width)), np.empty((len(drive), size)), 0
    for row in range(len(drive)):
        for slot in range(size):
            if restarts[row]:
                states[row, slot] = initial[used, slot]
            else:
                states[row, slot] = units[row - 1, slot] if slot < targets else states[row - 1, slot - targets]
        used += restarts[row]
        for unit in range(width):
            z = drive[row, unit]
            for slot in range(size):
                z += states[row, slot] * feedback[slot, unit]
            if unit < targets:
                units[row, unit] = z
            elif activation == TANH:
                units[row, unit] = 1 - 2 / (1 + math.exp(2 * z))  # twice as quick as the library's tanh
            elif activation == SIGMOID:
                units[row, unit] = 1 / (1 + math.exp(-z))
            else:
                units[row, unit] = max(z, 0.0)
        for target in range(targets):
            y = units[row, target]
            for node in range(hidden):
                y += units[row, targets + node] * readout[node, target]
            units[row, target] = min(y, high[target]) if y > low[target] else low[target]
    return units, states


def slopes(activation: int, nodes: np.ndarray) -> np.ndarray:
    """The activation's slope, from its output."""
    if activation == RELU:
        return (nodes > 0).astype(float)
    return 1 - nodes * nodes if activation == TANH else nodes * (1 - nodes)
