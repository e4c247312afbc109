"""Where a NARX comes to rest under constant inputs.

A slow plant takes thousands of rows to settle, so Newton's method goes first. Its answer stands if it is stable and
the same from a low, a middle and a high start. The other rows are simulated.
"""

import numpy as np

from setpoint.predictor.cores.recurrence import Loop, run, slopes

_STARTS = np.array([0.5, 0.25, 0.75])  # as shares of the way from the lower limit to the upper
_NEWTON_STEPS, _LONGEST_STEP = 30, 0.25
_SQUARINGS = 16  # a disturbance must have shrunk after 2¹⁶ rows
_STAGES, _STAGE_ROWS = 16, 256
_FOUND, _AT_REST, _SAME = 1e-5, 1e-6, 1e-4  # as shares of the distance between the limits


def settle(loop: Loop, drive: np.ndarray) -> np.ndarray:
    """(rows, targets), NaN where it oscillates, rests on a limit, or ends somewhere else from another start."""
    span = loop.high - loop.low
    starts = loop.low + _STARTS[:, None] * span
    ends = _newton(loop, np.tile(drive, (len(starts), 1)), np.repeat(starts, len(drive), axis=0))
    ends = ends.reshape(len(starts), len(drive), len(span))
    rest = ends[0]
    trusted = (np.abs(ends - rest) <= _SAME * span).all(axis=(0, 2))
    trusted[trusted] = _is_stable(loop, drive[trusted], rest[trusted])
    for row in np.flatnonzero(~trusted):
        rest[row] = _simulate(loop, drive[row], starts)
    rest[~_is_inside(loop, rest)] = np.nan
    return rest


def held_still(loop: Loop, y: np.ndarray) -> np.ndarray:
    """The states of outputs that have been `y` all along."""
    return y.take(np.arange(len(loop.feedback)) % len(loop.low), axis=1)


def _is_inside(loop: Loop, y: np.ndarray) -> np.ndarray:
    return np.asarray(((y > loop.low) & (y < loop.high)).all(axis=-1))


def _linearise(loop: Loop, feedback: np.ndarray, drive: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The outputs that follow `y`, and their derivatives (rows, targets, slots) by each row of `feedback`."""
    hidden, targets = loop.readout.shape
    units, _ = run(loop, drive, np.ones(len(y), bool), held_still(loop, y))
    paths = loop.readout[:, :, None] * feedback.T[targets:, None, :]
    through_nodes = slopes(loop.activation, units[:, targets:]) @ paths.reshape(hidden, targets * len(feedback))
    return units[:, :targets], feedback.T[:targets] + through_nodes.reshape(len(y), targets, len(feedback))


def _newton(loop: Loop, drive: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A point that the unclipped loop maps to itself, or NaN."""
    targets, span = len(loop.low), loop.high - loop.low
    unclipped = loop._replace(low=np.full(targets, -1e100), high=np.full(targets, 1e100))
    every_lag = loop.feedback.reshape(-1, targets, loop.feedback.shape[1]).sum(axis=0)
    roots, rows = np.full(y.shape, np.nan), np.arange(len(y))
    for _ in range(_NEWTON_STEPS):
        following, derivative = _linearise(unclipped, every_lag, drive[rows], y)
        try:
            step = np.linalg.solve(np.eye(targets) - derivative, (following - y)[:, :, None])[:, :, 0]
        except np.linalg.LinAlgError:  # an exact integrator
            break
        length = np.abs(step / span).max(axis=1)
        y = y + step / np.maximum(length / _LONGEST_STEP, 1)[:, None]
        found = length < _FOUND  # each step squares the error
        roots[rows[found]] = y[found]
        rows, y = rows[~found], y[~found]
        if not len(rows):
            break
    return roots


def _is_stable(loop: Loop, drive: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Whether a power of the linearised loop shrinks every disturbance, which is quicker to tell than eigenvalues."""
    size, targets = len(loop.feedback), len(loop.low)
    if not size:
        return np.ones(len(y), bool)
    power = np.tile(np.eye(size, k=-targets), (len(y), 1, 1))
    power[:, :targets] = _linearise(loop, loop.feedback, drive, y)[1]
    stable, rows = np.zeros(len(y), bool), np.arange(len(y))
    with np.errstate(over="ignore", invalid="ignore"):
        for _ in range(_SQUARINGS // 2):
            power = np.linalg.matrix_power(power, 4)
            shrinks = np.einsum("rij,rij->r", power, power) < 0.5
            stable[rows[shrinks]] = True
            rows, power = rows[~shrinks], power[~shrinks]
            if not len(rows):
                break
    return stable


def _simulate(loop: Loop, drive: np.ndarray, starts: np.ndarray) -> np.ndarray:
    targets, span = len(loop.low), loop.high - loop.low
    drive, restarts = np.tile(drive, (_STAGE_ROWS, 1)), np.arange(_STAGE_ROWS) == 0
    ends, nowhere = [], np.full(targets, np.nan)
    for start in starts:
        state = held_still(loop, start[None])
        for _ in range(_STAGES):
            units, states = run(loop, drive, restarts, state)
            state, recent = states[-1:], units[_STAGE_ROWS // 2 :, :targets]
            if (np.abs(recent - recent[-1]) <= _AT_REST * span).all():
                break
        else:
            return nowhere
        ends.append(recent[-1])
        if not _is_inside(loop, ends[-1]) or (np.abs(ends[-1] - ends[0]) > _SAME * span).any():
            return nowhere
    return ends[0]
