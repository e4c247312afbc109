"""The compiled loops of a NARX, where each row needs the one before."""

import math
from typing import NamedTuple

import numpy as np

from setpoint.common.compiling import compiled

SIGMOID, TANH, RELU = range(3)
CODES = {"sigmoid": SIGMOID, "tanh": TANH, "relu": RELU}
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


@kernel
def run(loop: Loop, drive: np.ndarray, restarts: np.ndarray, initial: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The units' values, and the state before each row. `drive` is what the inputs and biases add to each unit.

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
            units[row, target] = min(y, high[target]) if y > low[target] else low[target]  # NaN is clipped too
    return units, states


def slopes(activation: int, nodes: np.ndarray) -> np.ndarray:
    """The activation's slope, from its output."""
    if activation == RELU:
        return (nodes > 0).astype(float)
    return 1 - nodes * nodes if activation == TANH else nodes * (1 - nodes)
