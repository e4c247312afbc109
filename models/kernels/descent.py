"""Whole epochs of mini-batch gradient descent. Rows lie along the SIMD lanes, so a narrow layer wastes none.

Adam: Kingma and Ba (2015), algorithm 1, in the reordered form at the end of their section 2.
Nadam: Dozat (2016), with constant momentum.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from setpoint.models.kernels.activations import activate, scale_by_slope
from setpoint.models.kernels.layout import BLOCK, Workspace
from setpoint.models.kernels.matmul import matmul
from setpoint.models.kernels.simd import (
    LANES,
    absolute,
    at,
    broadcast,
    fma,
    kernel,
    load,
    sqrt,
    store,
    subroutine,
    total,
    transpose_tile,
    where_less,
)
from setpoint.models.trainers.base import ADAM_BETA_2, ADAM_EPSILON

ADAM, NADAM, MOMENTUM = range(3)
RULES = {"adam": ADAM, "nadam": NADAM, "momentum": MOMENTUM}
_NEGLIGIBLE = 1e-15  # even its square is far from the denormal numbers, on which many processors crawl


@subroutine
def _transpose(source: Any, out: Any, shape: tuple[int, int]) -> None:
    rows, columns = shape
    for row in range(0, rows, LANES):
        for column in range(0, columns, LANES):
            transpose_tile(source, row * columns + column, columns, out, column * rows + row, rows)


@subroutine
def _padded(count: int) -> int:
    return (count + LANES - 1) // LANES * LANES


@subroutine
def load_block(space: Workspace, table: np.ndarray, rows: Any, count: int) -> None:
    """Put the first `count` (at most BLOCK) of the table's rows that `rows` points to into the first layer."""
    blank, width = table.shape[0] - 1, table.shape[1]
    for lane in range(BLOCK):
        source = at(table, (rows[lane] if lane < count else blank) * width)
        for column in range(0, width, LANES):
            store(at(space.scratch, lane * width), column, load(source, column))
    _transpose(at(space.scratch, 0), at(space.signals, 0), (BLOCK, width))


@subroutine
def forward(space: Workspace, weights: np.ndarray) -> float:
    """Predict the loaded block, leave its errors as the last layer's deltas, and return the sum of their squares."""
    last = len(space.sizes) - 1
    for layer in range(last):
        inputs, units = space.sizes[layer] + 1, space.sizes[layer + 1]
        below, above = at(space.signals, space.signal_starts[layer]), at(space.signals, space.signal_starts[layer + 1])
        matrix = at(weights, space.weight_starts[layer])
        matmul(matrix, (1, _padded(units)), below, above, (units, inputs, BLOCK), np.bool_(False))
        if layer + 1 < last:
            activate(space.activation, above, units * BLOCK)

    targets = at(space.signals, (space.sizes[0] + 1) * BLOCK)
    predictions, errors = at(space.signals, space.signal_starts[last]), at(space.deltas, space.signal_starts[last])
    squares = broadcast(0.0)
    for offset in range(0, space.sizes[last] * BLOCK, LANES):
        target = load(targets, offset)
        error = where_less(-1.0, absolute(target), load(predictions, offset) - target, 0.0)  # none where NaN
        store(errors, offset, error)
        squares = fma(error, error, squares)
    return total(squares)


@subroutine
def backward(space: Workspace, weights: np.ndarray, gradient: np.ndarray, count: int, add: bool) -> None:
    """After `forward`: the gradient of half the squared error of `count` rows, on top of `gradient` if `add`."""
    by_row = at(space.scratch, 0)
    for layer in range(len(space.sizes) - 2, -1, -1):
        inputs, units = space.sizes[layer], space.sizes[layer + 1]
        width, start = _padded(units), space.weight_starts[layer]
        signals = at(space.signals, space.signal_starts[layer])
        above = at(space.deltas, space.signal_starts[layer + 1])
        # The gradient sums over rows, so for this product the units take the lanes instead.
        _transpose(above, by_row, (width, BLOCK))
        matmul(signals, (BLOCK, 1), by_row, at(gradient, start), (inputs + 1, count, width), add)
        if layer > 0:
            below = at(space.deltas, space.signal_starts[layer])
            matmul(at(weights, start), (width, 1), above, below, (inputs, units, BLOCK), np.bool_(False))
            scale_by_slope(space.activation, signals, below, inputs * BLOCK)


@kernel
def squared_error(space: Workspace, weights: np.ndarray, table: np.ndarray, rows: np.ndarray) -> float:
    """The sum of squared errors over some rows of a packed table. Other kernels may call it too."""
    error = 0.0
    for start in range(0, len(rows), BLOCK):
        load_block(space, table, at(rows, start), min(BLOCK, len(rows) - start))
        error += forward(space, weights)
    return error


class Optimiser(NamedTuple):
    rule: int
    batch_size: int
    momentum: float  # for Adam and Nadam, β1
    decay: float  # times a weight, added to its gradient
    weights: np.ndarray  # this and the next three are packed alike
    gradient: np.ndarray
    mean: np.ndarray  # running mean of the gradient; for plain momentum, its decaying sum
    mean_square: np.ndarray
    beta_powers: np.ndarray  # float64: β1 and β2 to the power of the steps taken
    random_state: np.ndarray  # one uint64


@subroutine
def _shuffle(rows: np.ndarray, random_state: np.ndarray) -> None:
    """Fisher-Yates on the high half of Knuth's 64-bit congruential generator; NumPy's would outlast a small epoch."""
    state, half = random_state[0], np.uint64(32)
    for last in range(len(rows) - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((state >> half) * np.uint64(last + 1)) >> half
        rows[last], rows[other] = rows[other], rows[last]
    random_state[0] = state


@subroutine
def _flush(values: Any) -> Any:
    return where_less(absolute(values), _NEGLIGIBLE, 0.0, values)


@subroutine
def _update(optimiser: Optimiser, rate: float, scale: float) -> None:
    """One step against `scale` times the gradient."""
    momentum, powers = optimiser.momentum, optimiser.beta_powers
    powers[0] = powers[0] * momentum if powers[0] > _NEGLIGIBLE else 0.0
    powers[1] = powers[1] * ADAM_BETA_2 if powers[1] > _NEGLIGIBLE else 0.0
    adaptive_rate = rate * math.sqrt(1 - powers[1])
    if optimiser.rule == NADAM:
        of_mean = adaptive_rate * momentum / (1 - powers[0] * momentum)
        of_gradient = adaptive_rate * (1 - momentum) / (1 - powers[0])
    else:
        of_mean, of_gradient = adaptive_rate / (1 - powers[0]), 0.0

    weights, gradients = at(optimiser.weights, 0), at(optimiser.gradient, 0)
    means, mean_squares = at(optimiser.mean, 0), at(optimiser.mean_square, 0)
    for offset in range(0, len(optimiser.weights), LANES):
        weight = load(weights, offset)
        gradient = _flush(fma(load(gradients, offset), scale, weight * optimiser.decay))
        if optimiser.rule == MOMENTUM:
            mean = fma(load(means, offset), momentum, gradient)
            step = mean * rate
        else:
            mean = fma(load(means, offset), momentum, gradient * (1 - momentum))
            square = fma(gradient, gradient, _NEGLIGIBLE**2)
            mean_square = fma(load(mean_squares, offset), ADAM_BETA_2, square * (1 - ADAM_BETA_2))
            store(mean_squares, offset, mean_square)
            step = fma(mean, of_mean, gradient * of_gradient) / (sqrt(mean_square) + ADAM_EPSILON)
        store(means, offset, _flush(mean))
        store(weights, offset, _flush(weight - step))


@kernel
def descend(
    space: Workspace,
    optimiser: Optimiser,
    table: np.ndarray,
    fitted: np.ndarray,
    validation: np.ndarray,
    rates: np.ndarray,
    errors: np.ndarray,
    best: np.ndarray,
) -> None:
    """Run an epoch at each of `rates`, shuffling the row numbers in `fitted` before each.

    `errors` (epochs, 2) receives the summed squared errors of the fitted rows, as each was met, and of the validation
    rows afterwards. `best` receives the weights that did best on those; of equals, such as with none, the last.
    """
    weights, targets = optimiser.weights, space.sizes[-1]
    least = math.inf
    for epoch in range(len(rates)):
        _shuffle(fitted, optimiser.random_state)
        error = 0.0
        for batch in range(0, len(fitted), optimiser.batch_size):
            end = min(batch + optimiser.batch_size, len(fitted))
            for start in range(batch, end, BLOCK):
                count = min(BLOCK, end - start)
                load_block(space, table, at(fitted, start), count)
                error += forward(space, weights)
                backward(space, weights, optimiser.gradient, count, start > batch)
            _update(optimiser, rates[epoch], 1 / ((end - batch) * targets))
        errors[epoch, 0] = error
        errors[epoch, 1] = squared_error(space, weights, table, validation)
        if errors[epoch, 1] <= least:
            least = errors[epoch, 1]
            for offset in range(0, len(weights), LANES):
                store(at(best, 0), offset, load(at(weights, 0), offset))
