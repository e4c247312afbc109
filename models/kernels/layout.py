"""How rows and weights are laid out for the kernels: float32, padded to whole vectors, on cache-line boundaries."""

from typing import NamedTuple

import numpy as np

from setpoint.models.kernels.activations import CODES
from setpoint.models.kernels.simd import LANES
from setpoint.predictor.cores.network import Network

BLOCK = 2 * LANES  # rows that pass through the network together
_CACHE_LINE = 64


class Workspace(NamedTuple):
    """A network's shape, and room for one block of rows. Not to be shared between threads."""

    activation: int
    sizes: np.ndarray  # units in each layer, from the inputs to the targets
    signal_starts: np.ndarray  # where each layer begins in `signals` and in `deltas`
    weight_starts: np.ndarray  # where the weights that leave each layer begin
    signals: np.ndarray  # BLOCK values for each unit; after each layer, BLOCK ones that stand for the bias
    deltas: np.ndarray  # the loss's derivative by each unit's weighted sum
    scratch: np.ndarray  # a block on its way to or from a transpose


def padded(count: int) -> int:
    return -(-count // LANES) * LANES


def aligned_zeros(count: int) -> np.ndarray:
    """A vector that straddles two cache lines costs two loads, and NumPy aligns only to 16 bytes."""
    spare = np.zeros(count + LANES, np.float32)
    start = -spare.ctypes.data % _CACHE_LINE // spare.itemsize
    return spare[start : start + count]


def make_workspace(network: Network) -> Workspace:
    sizes = network.sizes
    # A whole row of the table lands in the first layer, so the measured targets follow its ones.
    heights = [padded(sizes[0] + 1 + sizes[-1]), *(padded(size + 1) for size in sizes[1:])]
    signal_starts = BLOCK * np.cumsum([0, *heights])
    signals = aligned_zeros(signal_starts[-1])
    signals[:] = 1
    return Workspace(
        activation=CODES[network.activation],
        sizes=np.array(sizes, np.int64),
        signal_starts=signal_starts,
        weight_starts=np.cumsum([0, *((len(matrix) + 1) * padded(len(bias)) for matrix, bias in network.layers())]),
        signals=signals,
        deltas=aligned_zeros(len(signals)),
        scratch=aligned_zeros(BLOCK * max(heights)),
    )


def pack_rows(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Rows of [x, 1, y, padding], then one row with nothing measured, which fills up a partial block."""
    (rows, inputs), targets = x.shape, y.shape[1]
    table = aligned_zeros((rows + 1) * padded(inputs + 1 + targets)).reshape(rows + 1, -1)
    table[:rows, :inputs] = x
    table[:, inputs] = 1
    table[:rows, inputs + 1 : inputs + 1 + targets] = y
    table[rows, inputs + 1 :] = np.nan
    return table


def real_weights(network: Network) -> np.ndarray:
    """True where a packed weight is one of the network's, in the same order; the others are padding and stay zero."""
    rows = (np.tile(np.arange(padded(len(bias))) < len(bias), len(matrix) + 1) for matrix, bias in network.layers())
    return np.concatenate(list(rows))


def pack_weights(network: Network) -> np.ndarray:
    real = real_weights(network)
    packed = aligned_zeros(len(real))
    packed[real] = network.weights
    return packed
