"""Gradient descent for the gated recurrent network, on a batch of windows at once, in float32.

Arrays are (steps, windows, ·) in float32. `units` holds each state's candidate, then each state's gate.
"""

from typing import NamedTuple

import numpy as np

from setpoint.common.compiling import compiled
from setpoint.models.kernels.activations import SIGMOID, TANH, activate
from setpoint.models.kernels.matmul import matmul
from setpoint.models.kernels.simd import LANES, at, fma, load, store, subroutine

_kernel = compiled(fastmath={"contract", "reassoc", "nsz", "arcp"}, error_model="numpy")


@subroutine
def unroll(units: np.ndarray, loop: np.ndarray, restarts: np.ndarray, before: np.ndarray, after: np.ndarray) -> None:
    """`units` comes with the inputs' share of each sum, and `before` with the states at which windows (re)start."""
    steps, windows, size = before.shape
    for step in range(steps):
        first = step * windows
        for window in range(windows):
            if step and not restarts[step, window]:
                for lane in range(0, size, LANES):
                    state = load(at(after, (first - windows + window) * size), lane)
                    store(at(before, (first + window) * size), lane, state)
        sums = at(units, 2 * first * size)
        matmul(at(before, first * size), (size, 1), at(loop, 0), sums, (windows, size, 2 * size), True)
        for row in range(first, first + windows):
            candidates, gates = at(units, 2 * row * size), at(units, (2 * row + 1) * size)
            activate(TANH, candidates, size)
            activate(SIGMOID, gates, size)
            for lane in range(0, size, LANES):
                state = load(at(before, row * size), lane)
                store(at(after, row * size), lane, fma(load(gates, lane), load(candidates, lane) - state, state))


@subroutine
def back_propagate(
    units: np.ndarray, transposed_loop: np.ndarray, restarts: np.ndarray, before: np.ndarray, by_state: np.ndarray
) -> None:
    """From the loss's direct derivatives by each state, turn `units` into its derivatives by their sums."""
    steps, windows, size = before.shape
    for step in range(steps - 1, -1, -1):
        first = step * windows
        for row in range(first, first + windows):
            candidates, gates, own = (
                at(units, 2 * row * size),
                at(units, (2 * row + 1) * size),
                at(by_state, row * size),
            )
            for lane in range(0, size, LANES):
                candidate, gate, slope = load(candidates, lane), load(gates, lane), load(own, lane)
                move = candidate - load(at(before, row * size), lane)
                store(candidates, lane, slope * gate * (1.0 - candidate * candidate))
                store(gates, lane, slope * move * gate * (1.0 - gate))
                store(own, lane, slope * (1.0 - gate))
        passed = at(by_state, first * size)
        matmul(
            at(units, 2 * first * size), (2 * size, 1), at(transposed_loop, 0), passed, (windows, 2 * size, size), True
        )
        for window in range(windows):
            if step and not restarts[step, window]:
                earlier = at(by_state, (first - windows + window) * size)
                for lane in range(0, size, LANES):
                    store(earlier, lane, load(earlier, lane) + load(passed, window * size + lane))


class Parts(NamedTuple):
    """Views of one flat array. `skip` and `readout` have a row for each target, so that their loops are long."""

    entry: np.ndarray
    loop: np.ndarray
    skip: np.ndarray
    hidden: np.ndarray
    readout: np.ndarray


class Scratch(NamedTuple):
    """Room for one step. Each of the first four has a row for every row of every window."""

    units: np.ndarray
    nodes: np.ndarray
    states: np.ndarray
    by_state: np.ndarray
    transposed: np.ndarray  # flat, for a transposed matrix


def scratch_for(parts: Parts, rows: int) -> Scratch:
    size, width = len(parts.loop), parts.hidden.shape[1]
    shapes = [(rows, 2 * size), (rows, width), (rows, size), (rows, size), (size * max(2 * size, width),)]
    return Scratch(*(np.empty(shape, np.float32) for shape in shapes))


class Series(NamedTuple):
    """All rows, in order."""

    x: np.ndarray  # ends in a column of 1s
    y: np.ndarray
    starts: np.ndarray
    states: np.ndarray  # before each row, as the last window over it left them


@_kernel
def descend(
    series: Series,
    parts: Parts,
    gradients: Parts,
    scratch: Scratch,
    adam: np.ndarray,
    firsts: np.ndarray,
    length: int,
    rates: np.ndarray,
    losses: np.ndarray,
    usual_norm: float,
) -> float:
    """One step of AdamW for each row of `firsts`, which holds the first rows of its windows.

    `adam` has five rows: the weights, their gradient (viewed by `parts`, `gradients`), its two running means, and each
    weight's decay. `usual_norm` is the gradient's running size, which is returned up to date.
    """
    windows, (weights, gradient, mean, square, decay) = firsts.shape[1], (adam[0], adam[1], adam[2], adam[3], adam[4])
    x = np.empty((length * windows, series.x.shape[1]), np.float32)
    y = np.empty((length * windows, series.y.shape[1]), np.float32)
    before, restarts = np.empty((length, windows, len(parts.loop)), np.float32), np.empty((length, windows), np.bool_)
    for step in range(len(firsts)):
        for offset in range(length):
            for window in range(windows):
                source, row = firsts[step, window] + offset, offset * windows + window
                restarts[offset, window] = series.starts[source]
                for column in range(x.shape[1]):
                    x[row, column] = series.x[source, column]
                for column in range(y.shape[1]):
                    y[row, column] = series.y[source, column]
                for column in range(before.shape[2] if restarts[offset, window] or not offset else 0):
                    before[offset, window, column] = series.states[source, column]
        losses[step] = loss_and_gradient(parts, gradients, scratch, x, y, restarts, before)
        for offset in range(length):
            for window in range(windows):
                for column in range(before.shape[2]):
                    series.states[firsts[step, window] + offset, column] = before[offset, window, column]
        size = 1e-30
        for place in range(len(gradient)):
            size += gradient[place] ** 2
        size = np.sqrt(size)
        usual_norm = usual_norm or size
        cut = min(1.0, 2 * usual_norm / size)  # gradient clipping: a recurrence has rare, huge gradients
        usual_norm += 0.05 * (cut * size - usual_norm)
        for place in range(len(weights)):
            slope = cut * gradient[place]
            mean[place] = _flushed(mean[place] + 0.1 * (slope - mean[place]))
            square[place] += 0.01 * (slope * slope + 1e-30 - square[place])
            move = mean[place] / (np.sqrt(square[place]) + 1e-8) + decay[place] * weights[place]
            weights[place] = _flushed(weights[place] - rates[step] * move)
    return usual_norm


@_kernel
def loss_and_gradient(
    parts: Parts,
    gradients: Parts,
    scratch: Scratch,
    x: np.ndarray,
    y: np.ndarray,
    restarts: np.ndarray,
    before: np.ndarray,
) -> float:
    """The mean squared error. `gradients` receives the gradient of its half.

    `before` comes with the states at which windows (re)start, and leaves with the state before every row.
    """
    (rows, inputs), size, width = x.shape, len(parts.loop), parts.hidden.shape[1]
    units, nodes, states, by_state, transposed = scratch
    matmul(at(x, 0), (inputs, 1), at(parts.entry, 0), at(units, 0), (rows, inputs, 2 * size), False)
    unroll(units, parts.loop, restarts, before, states)
    matmul(at(x, 0), (inputs, 1), at(parts.hidden, 0), at(nodes, 0), (rows, inputs, width), False)
    matmul(at(states, 0), (size, 1), at(parts.hidden, inputs * width), at(nodes, 0), (rows, size, width), True)
    loss = _read_out(parts, gradients, x, y, states, nodes, by_state)
    _transpose_from(parts.hidden, inputs, transposed)
    matmul(at(nodes, 0), (width, 1), at(transposed, 0), at(by_state, 0), (rows, width, size), True)
    matmul(at(x, 0), (1, inputs), at(nodes, 0), at(gradients.hidden, 0), (inputs, rows, width), False)
    matmul(at(states, 0), (1, size), at(nodes, 0), at(gradients.hidden, inputs * width), (size, rows, width), False)
    _transpose_from(parts.loop, 0, transposed)
    back_propagate(units, transposed, restarts, before, by_state)
    matmul(at(x, 0), (1, inputs), at(units, 0), at(gradients.entry, 0), (inputs, rows, 2 * size), False)
    matmul(at(before, 0), (1, size), at(units, 0), at(gradients.loop, 0), (size, rows, 2 * size), False)
    return loss


@_kernel
def _read_out(
    parts: Parts,
    gradients: Parts,
    x: np.ndarray,
    y: np.ndarray,
    states: np.ndarray,
    nodes: np.ndarray,
    by_state: np.ndarray,
) -> float:
    """The output layer, forward and back. `nodes` comes as sums, and leaves as the derivatives by them."""
    (rows, inputs), size, width, zero = x.shape, states.shape[1], nodes.shape[1], np.float32(0)
    skip, readout, by_skip, by_readout = parts.skip, parts.readout, gradients.skip, gradients.readout
    by_skip.fill(0)
    by_readout.fill(0)
    by_state.fill(0)
    cells, loss, by_node = 0, 0.0, np.zeros(width, np.float32)
    for value in y.flat:
        cells += not np.isnan(value)
    for row in range(rows):
        for target in range(y.shape[1]):
            if np.isnan(y[row, target]):
                continue
            error = -y[row, target]
            for i in range(inputs):
                error += x[row, i] * skip[target, i]
            for i in range(size):
                error += states[row, i] * skip[target, np.uintp(inputs + i)]
            for i in range(width):
                error += max(nodes[row, i], zero) * readout[target, i]
            loss += error * error / cells
            error /= np.float32(cells)
            for i in range(inputs):
                by_skip[target, i] += error * x[row, i]
            for i in range(size):
                by_skip[target, np.uintp(inputs + i)] += error * states[row, i]
                by_state[row, i] += error * skip[target, np.uintp(inputs + i)]
            for i in range(width):
                by_readout[target, i] += error * max(nodes[row, i], zero)
                by_node[i] += error * readout[target, i]
        for i in range(width):
            nodes[row, i] = by_node[i] if nodes[row, i] > 0 else zero
            by_node[i] = zero
    return loss


@_kernel
def _transpose_from(matrix: np.ndarray, first: int, transposed: np.ndarray) -> None:
    """Transposes the rows from `first` on."""
    for row in range(first, len(matrix)):
        for column in range(matrix.shape[1]):
            transposed[column * (len(matrix) - first) + row - first] = matrix[row, column]


@_kernel
def _flushed(value: float) -> float:
    """Idle weights would decay into the denormal numbers, on which many processors crawl."""
    return 0.0 if abs(value) < 1e-12 else value
