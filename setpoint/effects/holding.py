"""Where a decision has stayed, as opposed to where it has passed."""

import numpy as np

from setpoint.common.signals import stretches
from setpoint.effects.paths import Path

_NEAR = 0.1  # of its usual range: how close the lagged value must have come for a row to count as settled
_BULK, _FENCE, _FEWEST_VISITS = 0.02, 0.15, 3
_ROWS_A_STRAY = 1000


def held_range(values: np.ndarray, time_constant: float) -> tuple[float, float]:
    """The lowest and the highest value at which the plant settled, and not on one rare excursion alone."""
    values = values[np.isfinite(values)]
    if not len(values):
        return -np.inf, np.inf
    low, high = np.quantile(values, [_BULK, 1 - _BULK])
    felt, width = Path(0, time_constant)(values), high - low
    settled = np.abs(values - felt) <= _NEAR * (width or np.ptp(values))
    for outside in (values < low - _FENCE * width, values > high + _FENCE * width):
        if len(stretches(outside & settled, shortest=2)) < _FEWEST_VISITS:
            settled &= ~outside
    stays = np.sort(values[settled] if settled.any() else felt)
    strays = min(len(values) // _ROWS_A_STRAY, (len(stays) - 1) // 2)
    return float(stays[strays]), float(stays[-1 - strays])
