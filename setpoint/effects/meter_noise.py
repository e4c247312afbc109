"""A setting that steps may be logged only by a noisy meter. Its noise moves nothing, and makes the gain look small."""

from dataclasses import replace

import numpy as np
import scipy  # its parts load on first use

from setpoint.effects.evidence import Evidence
from setpoint.effects.identification import Identified, identify
from setpoint.effects.response import Move

_WHITE = -0.3  # the correlation of successive changes, which is -0.5 for white noise alone
_SPIKE = 4.0  # standard deviations


def with_true_steps(evidence: Evidence, fit: Identified, moves: list[Move]) -> Identified:
    """Fitted to the steps beneath such scatter, if that foretells the target better: real moves would do worse."""
    u = evidence.u.copy()
    for place in (move.place for move in moves):
        changes = np.diff(u[place])
        if changes[1:] @ changes[:-1] < _WHITE * changes @ changes:
            u[place] = steps_beneath(u[place])
    if np.array_equal(u, evidence.u):
        return fit
    return min(fit, identify(replace(evidence, u=u)), key=lambda each: each.variance)


def steps_beneath(values: np.ndarray) -> np.ndarray:
    """The means of the stretches between change points, which are found by binary segmentation."""
    noise, median = (
        scipy.stats.median_abs_deviation(np.diff(values), scale="normal") / 2**0.5,
        scipy.ndimage.median_filter(values, 5),
    )
    values = np.where(np.abs(values - median) > _SPIKE * noise, median, values)
    levels, stretches = values.copy(), [(0, len(values))] * bool(noise)
    while stretches:
        start, end = stretches.pop()
        levels[start:end] = (own := values[start:end]).mean()
        before = np.arange(1, len(own))
        gains = np.cumsum(own - own.mean())[:-1] ** 2 * len(own) / (before * (len(own) - before))
        if len(own) > 1 and gains.max() > 2 * np.log(len(values)) * noise**2:  # Schwarz's criterion
            split = start + int(gains.argmax()) + 1
            stretches += [(start, split), (split, end)]
    return levels
