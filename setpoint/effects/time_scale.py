"""Single rows tell most about a plant that the model can follow. For any other, the means of blocks are surer."""

import numpy as np

from setpoint.effects.evidence import Evidence
from setpoint.effects.identification import Identified, identify
from setpoint.effects.paths import usual_hold
from setpoint.effects.response import Move, Response

_BLOCKS_A_HOLD, _FEWEST_BLOCKS, _SHORTEST_BLOCK = 5, 120, 3
_SURER, FAR_SURER = 0.85, 0.33  # ratios of standard errors
_DIFFERENT = 2.0  # standard errors


def on_the_better_scale(evidence: Evidence, fit: Identified, moves: list[Move]) -> Identified:
    """Block means are more open to confounding, so if the fits differ (Hausman's test) they must be far surer."""
    hold = np.median([usual_hold(values) for values in evidence.u[evidence.decisions]])
    block = int(min(hold / _BLOCKS_A_HOLD, len(evidence.values) / _FEWEST_BLOCKS))
    if block < _SHORTEST_BLOCK or len((coarse := evidence.in_blocks(block)).values) < _FEWEST_BLOCKS / 2:
        return fit
    other = identify(coarse)
    (fine, fine_error), (slow, slow_error) = (Response.of(each, moves).effects(moves) for each in (fit, other))
    differ = np.mean(((fine - slow) / np.hypot(fine_error, slow_error)) ** 2) > _DIFFERENT**2
    return other if np.linalg.norm(slow_error) < (FAR_SURER if differ else _SURER) * np.linalg.norm(fine_error) else fit
