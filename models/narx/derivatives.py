"""A NARX's weights as one vector, and the free run's derivatives by them: forward and backward through time.

A slow plant has feedback weights near 1 and input weights near 0, and a small change in either is a large change in
its gain. The trainers therefore move the weights of f in y(t) = y(t−1) + rate (f(r) − y(t−1)), with older outputs
entering the linear block as differences. These are all of about unit size, and at zero the model is a stable low-pass
filter, so that weight decay, random starts and step sizes mean the same for quick plants and for slow ones.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from setpoint.models.narx.windows import SequenceWindows
from setpoint.predictor.cores.narx import Narx
from setpoint.predictor.cores.recurrence import Loop, kernel, slopes

_MARGIN = 0.3  # of the training range, on each side
_NODE_FEEDBACK = 0.3  # strong feedback through the nodes makes steady states that the plant does not have
_BLOCK_CELLS = 1024
_CELLS_PER_WEIGHT, _CHEAP_CURVATURE = 12, 3e7


@dataclass(frozen=True)
class Coordinates:
    origin: Narx
    basis: sparse.csr_array  # weights = origin.weights + basis @ position
    rates: np.ndarray

    @classmethod
    def around(cls, blank: Narx, rates: np.ndarray) -> "Coordinates":
        """`rates`: the share of the way to its steady state that each target goes in one row."""
        targets, first = blank.targets, len(blank.taps) + 1
        rates = rates if blank.output_lags else np.ones(targets)
        origin, scale, index = (
            replace(blank, weights=fill(len(blank.weights))) for fill in (np.zeros, np.ones, np.arange)
        )
        scale.matrix[:, :targets] = scale.readout[:] = rates
        scale.matrix[first:, targets:] = _NODE_FEEDBACK
        if blank.output_lags:
            origin.matrix[first : first + targets, :targets] = np.diag(1 - rates)
            changes = np.minimum(rates / rates[:, None], 1)
            scale.matrix[first + targets :, :targets] = np.tile(changes, (blank.output_lags - 1, 1))
        older = index.matrix[first + targets :, :targets].ravel()
        newer = older - targets * index.matrix.shape[1]
        rows, columns = np.r_[index.weights, newer], np.r_[index.weights, older]
        basis = sparse.csr_array((np.r_[scale.weights, -scale.weights[older]], (rows, columns)))
        return cls(origin, basis, rates)

    @property
    def size(self) -> int:
        return len(self.origin.weights)

    def model(self, position: np.ndarray) -> Narx:
        return replace(self.origin, weights=self.origin.weights + self.basis @ position)

    def parts(self, position: np.ndarray) -> Narx:
        """`position` itself, so that its `matrix` and `readout` can be read and written."""
        return replace(self.origin, weights=position)

    def draw(self, rng: np.random.Generator, output_spread: float) -> np.ndarray:
        """A random position whose feedback is too weak to make it unstable."""
        drawn = self.parts(rng.normal(size=self.size))
        matrix, readout, targets, taps = drawn.matrix, drawn.readout, drawn.targets, len(drawn.taps)
        matrix[:taps] /= np.sqrt(max(taps, 1))
        matrix[taps] *= 0.5
        matrix[taps + 1 :] *= 0.5 / np.sqrt(max(len(matrix) - taps - 1, 1))
        matrix[:, :targets] *= output_spread
        matrix[taps + 1 :, :targets] = 0
        readout *= output_spread / np.sqrt(max(drawn.hidden, 1))
        return drawn.weights


def blank_model(taps: np.ndarray, output_lags: int, hidden: int, activation: str, y: np.ndarray) -> Narx:
    """All weights zero, with limits around the measured `y`."""
    targets = y.shape[1]
    low, high = np.fmin.reduce(y, initial=0.0), np.fmax.reduce(y, initial=0.0)
    margin = _MARGIN * np.where(high > low, high - low, 1.0)
    count = (len(taps) + 1 + output_lags * targets) * (targets + hidden) + hidden * targets
    return Narx(taps, output_lags, hidden, activation, np.zeros(count), low - margin, high + margin)


def normal_equations(model: Narx, windows: SequenceWindows) -> tuple[np.ndarray, np.ndarray]:
    """JᵀJ and Jᵀr. Successive rows of J are much alike, so where JᵀJ is dear, a sample of them stands for all.

    Jᵀr is always exact, so the sample changes only the way to the minimum.
    """
    loop, count, targets = model.loop, len(model.weights), model.targets
    units, states = windows.run(model)
    regressors, gains = _regressors(windows.tapped, states), _gains(loop, units)
    wanted = ~np.isnan(windows.fitted)
    stride = max(int(windows.cells / max(_CELLS_PER_WEIGHT * count, _CHEAP_CURVATURE / count**2)), 1)
    wanted &= np.cumsum(wanted, axis=0) % stride == 0
    curvature, recent = np.zeros((count, count)), np.zeros(((model.output_lags + 1) * targets, count))
    block, row = np.empty((max(_BLOCK_CELLS, targets), count)), 0
    while row < len(units):
        row, cells = _sensitivities(loop, regressors, units, gains, windows.restarts, wanted, row, recent, block)
        curvature += block[:cells].T @ block[:cells]
    return stride * curvature, _gradient(loop, windows, regressors, units, gains)


def error_gradient(model: Narx, windows: SequenceWindows) -> np.ndarray:
    """Jᵀr by back-propagation through time (Werbos 1990)."""
    loop, (units, states) = model.loop, windows.run(model)
    return _gradient(loop, windows, _regressors(windows.tapped, states), units, _gains(loop, units))


def _gradient(
    loop: Loop, windows: SequenceWindows, regressors: np.ndarray, units: np.ndarray, gains: np.ndarray
) -> np.ndarray:
    targets = len(loop.low)
    deltas = _back_propagate(loop, gains, units[:, :targets] - windows.fitted, windows.restarts)
    return np.concatenate([(regressors.T @ deltas).ravel(), (units[:, targets:].T @ deltas[:, :targets]).ravel()])


def _regressors(tapped: np.ndarray, states: np.ndarray) -> np.ndarray:
    return np.concatenate([tapped, np.ones((len(tapped), 1)), states], axis=1)


def _gains(loop: Loop, units: np.ndarray) -> np.ndarray:
    """Each unit's slope: for a target, 1 unless it is clipped."""
    y, nodes = units[:, : len(loop.low)], units[:, len(loop.low) :]
    return np.concatenate([(y > loop.low) & (y < loop.high), slopes(loop.activation, nodes)], axis=1)


@kernel
def _sensitivities(
    loop: Loop,
    regressors: np.ndarray,
    units: np.ndarray,
    gains: np.ndarray,
    restarts: np.ndarray,
    wanted: np.ndarray,
    row: int,
    recent: np.ndarray,
    block: np.ndarray,
) -> tuple[int, int]:
    """Fill `block` with the Jacobian's rows for the wanted cells from `row` on. Returns the next row and their count.

    `recent` is a ring of the latest outputs' derivatives, which runs backward so that it reads like the state.
    """
    feedback, readout = loop.feedback, loop.readout
    (size, width), (hidden, targets) = feedback.shape, readout.shape
    ring, count = recent.shape
    by_unit, cells = np.zeros(width), 0
    while row < len(units) and cells + targets <= len(block):
        newest = -row * targets % ring
        for target in range(targets):
            out, gain = recent[newest + target], gains[row, target]
            for unit in range(targets):
                by_unit[unit] = gain if unit == target else 0.0
            for node in range(hidden):
                by_unit[targets + node] = gain * readout[node, target] * gains[row, targets + node]
            for weight in range(count):
                out[weight] = 0.0
            for regressor in range(regressors.shape[1]):
                value = regressors[row, regressor]
                out[regressor * width + target] = gain * value
                for unit in range(targets, width):
                    out[regressor * width + unit] = by_unit[unit] * value
            for node in range(hidden):
                out[count - (hidden - node) * targets + target] = gain * units[row, targets + node]
            for slot in range(size):
                earlier = recent[(newest + targets + slot) % ring]
                if restarts[row]:
                    for weight in range(count):
                        earlier[weight] = 0.0
                    continue
                effect = gain * feedback[slot, target]
                for unit in range(targets, width):
                    effect += by_unit[unit] * feedback[slot, unit]
                for weight in range(count):
                    out[weight] += effect * earlier[weight]
            if wanted[row, target]:
                for weight in range(count):
                    block[cells, weight] = out[weight]
                cells += 1
        row += 1
    return row, cells


@kernel
def _back_propagate(loop: Loop, gains: np.ndarray, errors: np.ndarray, restarts: np.ndarray) -> np.ndarray:
    """(rows, units): the derivative of half the squared error by each unit's sum."""
    feedback, readout = loop.feedback, loop.readout
    (size, width), (hidden, targets) = feedback.shape, readout.shape
    deltas, by_state = np.zeros(gains.shape), np.zeros(size + targets)
    for row in range(len(gains) - 1, -1, -1):
        for target in range(targets):
            error = 0.0 if np.isnan(errors[row, target]) else errors[row, target]
            deltas[row, target] = (error + by_state[target]) * gains[row, target]
            for node in range(hidden):
                deltas[row, targets + node] += deltas[row, target] * readout[node, target] * gains[row, targets + node]
        for slot in range(size):
            total = by_state[slot + targets]
            for unit in range(width):
                total += feedback[slot, unit] * deltas[row, unit]
            by_state[slot] = 0.0 if restarts[row] else total
    return deltas
