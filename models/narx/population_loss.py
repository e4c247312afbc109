"""The free-run errors of a whole population at once, with one candidate in each lane of a vector."""

import numpy as np

from setpoint.models.kernels.activations import CODES, activate
from setpoint.models.kernels.layout import aligned_zeros
from setpoint.models.kernels.simd import LANES, at, broadcast, fma, kernel, load, store, where_less
from setpoint.models.narx.windows import SequenceWindows
from setpoint.predictor.cores.narx import Narx

_CHECK_ROWS = 64  # between looks at the ceilings; also keeps the sums in single precision short


class SimdPopulationLoss:
    def __init__(self, blank: Narx, windows: SequenceWindows) -> None:
        self.blank, self.cells, self.restarts = blank, windows.cells, windows.restarts
        inputs = np.column_stack([windows.tapped, np.ones(len(windows.tapped))])
        parts = (inputs, windows.fitted, windows.initial[windows.restarts], np.stack([blank.low, blank.high]))
        self.tables = tuple(np.ascontiguousarray(part, np.float32) for part in parts)

    def losses(self, weights: np.ndarray, ceilings: np.ndarray | None = None) -> np.ndarray:
        """The mean squared error of each row of `weights`; infinite where it is above its ceiling."""
        blank, count = self.blank, weights.shape[1]
        ceilings = np.broadcast_to(np.inf if ceilings is None else ceilings, len(weights))
        losses = np.empty(len(weights))
        packed = aligned_zeros(count * LANES)
        regressors, units = (aligned_zeros(size * LANES) for size in blank.matrix.shape)
        for first in range(0, len(weights), LANES):
            group = slice(first, first + LANES)
            size = len(weights[group])
            packed.reshape(count, LANES)[:, :size] = weights[group].T
            sums, limits = np.zeros(size), ceilings[group] * self.cells
            scratch = (regressors, units, aligned_zeros(LANES))
            _run_lanes(packed, CODES[blank.activation], *self.tables, self.restarts, *scratch, limits, sums)
            losses[group] = np.where(sums <= limits, sums / self.cells, np.inf)
        return losses


@kernel
def _run_lanes(
    packed: np.ndarray,
    activation: int,
    inputs: np.ndarray,
    fitted: np.ndarray,
    initial: np.ndarray,
    clip: np.ndarray,
    restarts: np.ndarray,
    regressor_space: np.ndarray,
    unit_space: np.ndarray,
    partial: np.ndarray,
    limits: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add each lane's squared errors to `sums`, until the rows end or every lane is past its limit."""
    (rows, known), targets = inputs.shape, fitted.shape[1]
    size, width = len(regressor_space) // LANES, len(unit_space) // LANES
    weights, regressors, units = at(packed, 0), at(regressor_space, 0), at(unit_space, 0)
    squares, used = broadcast(0.0), 0
    for row in range(rows):
        for slot in range(known):
            store(regressors, slot * LANES, broadcast(inputs[row, slot]))
        for slot in range(size - 1, known - 1, -1):
            if restarts[row]:
                store(regressors, slot * LANES, broadcast(initial[used, slot - known]))
            elif slot < known + targets:
                store(regressors, slot * LANES, load(units, (slot - known) * LANES))
            else:
                store(regressors, slot * LANES, load(regressors, (slot - targets) * LANES))
        used += restarts[row]
        for unit in range(width):
            z = broadcast(0.0)
            for slot in range(size):
                z = fma(load(regressors, slot * LANES), load(weights, (slot * width + unit) * LANES), z)
            store(units, unit * LANES, z)
        activate(activation, at(unit_space, targets * LANES), (width - targets) * LANES)
        for target in range(targets):
            y, low, high = load(units, target * LANES), clip[0, target], clip[1, target]
            for node in range(width - targets):
                readout = load(weights, (size * width + node * targets + target) * LANES)
                y = fma(load(units, (targets + node) * LANES), readout, y)
            y = where_less(low, y, where_less(y, high, y, high), low)
            store(units, target * LANES, y)
            if not np.isnan(fitted[row, target]):
                error = y - fitted[row, target]
                squares = fma(error, error, squares)
        if (row + 1) % _CHECK_ROWS == 0 or row + 1 == rows:
            store(at(partial, 0), 0, squares)
            squares, alive = broadcast(0.0), False
            for lane in range(len(sums)):
                sums[lane] += partial[lane]
                alive |= sums[lane] <= limits[lane]
            if not alive:
                return
