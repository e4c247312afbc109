"""The errors of a whole population of networks of one shape.

Unlike `passes.py`, this keeps nothing for a backward pass, and takes the weights as `Network` holds them.
"""

import math
from typing import Any

import numpy as np

from setpoint.models.kernels.activations import CODES, activate
from setpoint.models.kernels.layout import aligned_zeros
from setpoint.models.kernels.matmul import matmul
from setpoint.models.kernels.simd import (
    LANES,
    absolute,
    at,
    broadcast,
    fma,
    kernel,
    load,
    subroutine,
    total,
    where_less,
)
from setpoint.predictor.cores.network import Network

_ROWS = 4 * LANES  # in a block; `_output_error` keeps a sum for each of the four vectors


class PopulationLoss:
    """(population, ceilings) -> mean squared errors, with inf for each that passes its ceiling. For one thread."""

    def __init__(self, like: Network, x: np.ndarray, y: np.ndarray) -> None:
        self._activation, self._sizes, self._weights = CODES[like.activation], np.array(like.sizes), len(like.weights)
        self._blocks = _transposed_blocks(x, y)
        self._cells = max(np.count_nonzero(~np.isnan(y)), 1)
        # Each hidden layer is followed by a row of ones, which stands for the bias.
        self._hidden = aligned_zeros(_ROWS * sum(units + 1 for units in like.sizes[1:-1]))
        self._hidden[:] = 1

    def __call__(self, population: np.ndarray, ceilings: np.ndarray) -> np.ndarray:
        if population.shape != (len(ceilings), self._weights):
            raise ValueError(f"Expected {len(ceilings)} rows of {self._weights} weights, not {population.shape}.")
        losses, weights = np.array(ceilings, dtype=float), np.ascontiguousarray(population, dtype=np.float32)
        _score(self._activation, self._sizes, self._blocks, self._cells, self._hidden, weights, losses)
        return losses

    def of(self, weights: np.ndarray) -> float:
        return float(self(weights[None], np.array([np.inf]))[0])


def _transposed_blocks(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """(blocks, columns, _ROWS) of [x, 1, y], filled up with rows where nothing is measured."""
    (rows, inputs), count = x.shape, -(-len(x) // _ROWS)
    table = np.zeros((count * _ROWS, inputs + 1 + y.shape[1]), np.float32)
    table[:, inputs], table[rows:, inputs + 1 :] = 1, np.nan
    table[:rows, :inputs], table[:rows, inputs + 1 :] = x, y
    blocks = aligned_zeros(table.size).reshape(count, table.shape[1], _ROWS)
    blocks[:] = table.reshape(count, _ROWS, table.shape[1]).transpose(0, 2, 1)
    return blocks


@subroutine
def _add_square(squares: Any, predicted: Any, target: Any) -> Any:
    error = where_less(-1.0, absolute(target), predicted - target, 0.0)  # none where NaN
    return fma(error, error, squares)


@subroutine
def _output_error(matrix: Any, inputs: int, units: int, below: Any, targets: Any) -> float:
    """The output layer's summed squared error. `matmul` works four units at once, and most networks end in one."""
    squares = broadcast(0.0)
    for unit in range(units):
        sum0 = sum1 = sum2 = sum3 = broadcast(0.0)
        for k in range(inputs):
            weight, start = matrix[k * units + unit], k * _ROWS
            sum0 = fma(weight, load(below, start), sum0)
            sum1 = fma(weight, load(below, start + LANES), sum1)
            sum2 = fma(weight, load(below, start + 2 * LANES), sum2)
            sum3 = fma(weight, load(below, start + 3 * LANES), sum3)
        start = unit * _ROWS
        squares = _add_square(squares, sum0, load(targets, start))
        squares = _add_square(squares, sum1, load(targets, start + LANES))
        squares = _add_square(squares, sum2, load(targets, start + 2 * LANES))
        squares = _add_square(squares, sum3, load(targets, start + 3 * LANES))
    return total(squares)


@kernel
def _score(
    activation: int,
    sizes: np.ndarray,
    blocks: np.ndarray,
    cells: int,
    hidden: np.ndarray,
    population: np.ndarray,
    losses: np.ndarray,
) -> None:
    """`losses` holds the ceilings on entry."""
    for member in range(len(population)):
        error = 0.0
        for block in range(0, blocks.size, blocks.shape[1] * _ROWS):
            below, weight, filled = at(blocks, block), member * population.shape[1], 0
            for layer in range(len(sizes) - 2):
                inputs, units, above = sizes[layer] + 1, sizes[layer + 1], at(hidden, filled)
                matmul(at(population, weight), (1, units), below, above, (units, inputs, _ROWS), np.bool_(False))
                activate(activation, above, units * _ROWS)
                below, weight, filled = above, weight + inputs * units, filled + (units + 1) * _ROWS
            targets = at(blocks, block + (sizes[0] + 1) * _ROWS)
            error += _output_error(at(population, weight), sizes[-2] + 1, sizes[-1], below, targets)
            if not error / cells <= losses[member]:  # true of NaN too
                error = math.inf
                break
        losses[member] = error / cells
