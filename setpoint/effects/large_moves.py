"""Settings change most when something else does too, such as the grade. So large moves must agree with small ones."""

from dataclasses import replace

import numpy as np
import scipy  # its parts load on first use

from setpoint.common.signals import share_moving
from setpoint.effects.evidence import Evidence, FittedRows
from setpoint.effects.identification import Identified, identify
from setpoint.effects.linear_fit import LinearFit
from setpoint.effects.paths import Link, Path, usual_hold
from setpoint.effects.response import Move, Response

_LARGEST, _FEWEST_MOVES, _APART = 0.25, 12, 5  # a share of the moves; their number; rows between two of them
_STANDARD_ERRORS, _DIFFERENT = 4.0, 0.3  # the second as a share of the gain
_FEWEST_READINGS = 60


def without_misleading_moves(evidence: Evidence, fit: Identified, moves: list[Move]) -> Identified:
    """Fitted to the record cut at a decision's largest moves, if its other moves tell a different story."""
    whole = _linear(evidence, fit.links).gains()[0]
    for move in moves:
        changes = np.diff(evidence.u[move.place], prepend=evidence.u[move.place, 0])
        if not (largest := _largest(np.abs(changes))).any():
            continue
        settling = min(usual_hold(evidence.u[move.place]), len(changes) / largest.sum() / 3)
        if len((cut := _cut_at(evidence, largest, int(settling))).values) < _FEWEST_READINGS:
            continue
        is_noisy = share_moving(evidence.u[move.place]) > 0.5
        gain, error = (each[move.place] for each in _afresh(cut, fit.links, move.place).gains())
        if _differs(gain, error, whole[move.place], is_noisy):  # a quick look, which the whole model must confirm
            other = identify(cut)
            if _differs(*Response.of(other, [move]).effect(move), Response.of(fit).effect(move)[0], is_noisy):
                return other
    return fit


def _linear(evidence: Evidence, links: list[Link]) -> LinearFit:
    return LinearFit.of(evidence, FittedRows.all_of(evidence), links)


def _afresh(evidence: Evidence, links: list[Link], place: int) -> LinearFit:
    """With new paths for one input, if this evidence shows any: misleading moves mislead about those too."""
    others = [link for link in links if link.signal % len(evidence.u) != place]
    found = _linear(evidence, [*others, Link(place, Path())]).revised(only=place)
    return found if any(link.signal == place and link.evidence for link in found.links) else _linear(evidence, links)


def _differs(gain: float, error: float, of_all_moves: float, is_noisy: bool) -> bool:
    """If it never rests, its small moves may be an instrument's, which show too little of any gain."""
    if is_noisy and (abs(gain) < _STANDARD_ERRORS * error or 0 < gain * of_all_moves > gain**2):
        return False
    return abs(gain - of_all_moves) > max(_STANDARD_ERRORS * error, _DIFFERENT * abs(of_all_moves))


def _largest(sizes: np.ndarray) -> np.ndarray:
    peaks = (sizes > 0) & (sizes == scipy.ndimage.maximum_filter1d(sizes, _APART))
    if peaks.sum() < _FEWEST_MOVES:
        return np.zeros(len(sizes), bool)
    return peaks & (sizes > np.quantile(sizes[peaks], 1 - _LARGEST))


def _cut_at(evidence: Evidence, moves: np.ndarray, settling: int) -> Evidence:
    """Each move begins a new batch, after so many rows in which the plant settles."""
    rows = np.arange(len(moves))
    since = rows - np.maximum.accumulate(np.where(moves, rows, -settling))
    batches = np.cumsum(moves | (np.diff(evidence.batches, prepend=0) != 0))
    return replace(evidence, y=np.where(since < settling, np.nan, evidence.y), batches=batches)
