"""All of a model's bias updates, each by the way that suits the rows: a record, a stream or a graph."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from setpoint.common.timeline import Timeline
from setpoint.predictor.bias_step import bias_step
from setpoint.predictor.bias_update import CORRECTED, DOUBT, IS_REJECTING, ISSUED, BiasUpdate
from setpoint.predictor.corrector import Corrector
from setpoint.predictor.step import Step


def corrected(
    updates: Sequence[BiasUpdate],
    correctors: Sequence[Callable[[np.ndarray], np.ndarray]],
    x: np.ndarray,
    given: np.ndarray,
    time: Timeline | Step,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, Any]:
    """`given` is (rows, targets, 4), as for `BiasUpdate.entries`."""
    mean, half_width, doubt = (given[:, :, part].copy() for part in range(3))
    rejecting: Any = 0.0
    for place, update in enumerate(updates):
        entries = update.entries(x, given[:, update.target], time)
        if isinstance(time, Step) and not correctors:
            entries = bias_step(update, entries, time)
        else:
            entries = (correctors[place] if correctors else Corrector(update).extend)(entries)
        own = np.s_[:, update.target]
        mean[own], half_width[own], doubt[own] = entries[:, CORRECTED], entries[:, ISSUED], entries[:, DOUBT]
        rejecting = rejecting + entries[:, IS_REJECTING]
    return mean, half_width, doubt, rejecting > 0
