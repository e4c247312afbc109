"""A trained multilayer perceptron, in plain NumPy so that predicting compiles nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from setpoint.common.arrays import in_blocks
from setpoint.common.storage import stored
from setpoint.common.tracing import Traced

ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "sigmoid": lambda z: 1 / (1 + np.exp(np.minimum(-z, 700))),  # the limit keeps it from overflowing
    "tanh": np.tanh,
    "relu": lambda z: np.maximum(z, 0.0),
}
_BLOCK_ROWS = 512  # keeps the hidden layers' values in the processor's cache
_MANY_ROWS = 64


def count_weights(sizes: tuple[int, ...]) -> int:
    return sum((inputs + 1) * units for inputs, units in pairwise(sizes))


@stored
@dataclass(frozen=True)
class Network:
    sizes: tuple[int, ...]  # inputs, each hidden layer, targets
    activation: str  # of the hidden layers; the output is linear
    weights: np.ndarray  # flat float64; for each layer W (inputs, units) row by row, then b (units,)

    def layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each layer's (W, b), as views of `weights`."""
        layers, start = [], 0
        for inputs, units in pairwise(self.sizes):
            end = start + inputs * units
            layers.append((self.weights[start:end].reshape(inputs, units), self.weights[end : end + units]))
            start = end + units
        return layers

    def signals(self, x: np.ndarray) -> list[np.ndarray]:
        """The values at every layer, from the inputs to the targets."""
        return _signals(self._layers, self.activation, x)

    def predict(self, x: np.ndarray) -> np.ndarray:
        """(rows, inputs) to (rows, targets)."""
        if isinstance(x, Traced) or len(x) < _MANY_ROWS:
            return self.signals(x)[-1]
        return in_blocks(self._by_units, x, _BLOCK_ROWS)

    def _by_units(self, x: np.ndarray) -> np.ndarray:
        """With the rows along the last axis, NumPy's loops are long however narrow a layer is."""
        *hidden, (output_matrix, output_bias) = self._layers
        signal = x.T
        for matrix, bias in hidden:
            signal = matrix.T @ signal
            signal += bias[:, None]
            _activate_in_place(self.activation, signal)
        return (output_matrix.T @ signal + output_bias[:, None]).T

    @cached_property
    def _layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return self.layers()


class Stack:
    """Networks of one shape as one core, which gives (networks, rows, targets) with the calls that one would take."""

    def __init__(self, networks: Sequence[Network]) -> None:
        self.networks = networks
        self.layers = [
            (np.array([matrix for matrix, _ in alike]), np.array([bias[None] for _, bias in alike]))
            for alike in zip(*(network.layers() for network in networks), strict=True)
        ]

    def predict(self, x: np.ndarray) -> np.ndarray:
        if x.shape[0] >= _MANY_ROWS:
            return np.array([network.predict(x).T for network in self.networks]).transpose(0, 2, 1)
        return _signals(self.layers, self.networks[0].activation, x)[-1]


def _activate_in_place(activation: str, z: np.ndarray) -> None:
    """tanh(z) = 2 sigmoid(2z) - 1, because on most processors NumPy's exp takes a third as long as its tanh."""
    if activation == "relu":
        np.maximum(z, 0.0, out=z)
        return
    scale = 2.0 if activation == "tanh" else 1.0
    z *= -scale
    with np.errstate(over="ignore"):
        np.exp(z, out=z)
    z += 1
    np.divide(scale, z, out=z)
    z -= scale - 1


def _signals(layers: list[tuple[np.ndarray, np.ndarray]], activation: str, x: np.ndarray) -> list[np.ndarray]:
    *hidden, (output_matrix, output_bias) = layers
    signals = [x]
    for matrix, bias in hidden:
        signals.append(ACTIVATIONS[activation](signals[-1] @ matrix + bias))
    return [*signals, signals[-1] @ output_matrix + output_bias]
