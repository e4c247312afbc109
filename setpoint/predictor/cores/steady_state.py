"""The steady state of a NARX under constant inputs.

A slow plant takes thousands of rows to reach it, so Newton's method goes first. Its answer stands if it is stable and
the same from a low, a middle and a high start. The other rows are simulated.
"""

from functools import partial

import numpy as np

from setpoint.common.arrays import in_blocks
from setpoint.common.tracing import on_rows, until_done
from setpoint.predictor.cores.recurrence import Loop, run_constant, slopes, step_each

_STARTS = np.array([0.5, 0.25, 0.75])  # as shares of the way from the lower limit to the upper
_NEWTON_STEPS, _LONGEST_STEP = 30, 0.25
_SQUARINGS = 16  # a disturbance must have shrunk after 2¹⁶ rows
_STAGES, _STAGE_ROWS, _SIMULATED_AT_ONCE = 16, 256, 8
_CONVERGED, _STEADY, _SAME = 1e-5, 1e-6, 1e-4  # as shares of the distance between the limits


def steady_state(loop: Loop, drive: np.ndarray) -> np.ndarray:
    """(rows, targets), NaN where it oscillates, ends on a limit, or ends somewhere else from another start."""
    span = loop.high - loop.low
    starts = loop.low + _STARTS[:, None] * span
    guesses = np.full((len(starts), drive.shape[0], len(span)), starts[:, None], like=drive)
    ends = _newton(loop, np.concatenate([drive] * len(starts)), guesses.reshape(-1, len(span))).reshape(*guesses.shape)
    agreed = (np.abs(ends - ends[0]) <= _SAME * span).all(axis=(0, 2))
    stable = on_rows(agreed, partial(_is_stable, loop), agreed, drive, ends[0])
    simulate = partial(in_blocks, partial(_simulate, loop, starts), rows=_SIMULATED_AT_ONCE)
    return _within_limits(loop, on_rows(~stable, simulate, ends[0], drive))


def constant_state(loop: Loop, y: np.ndarray) -> np.ndarray:
    """The states of outputs that have been `y` all along."""
    return np.take(y, np.arange(len(loop.feedback)) % len(loop.low), axis=1)


def _within_limits(loop: Loop, y: np.ndarray) -> np.ndarray:
    return np.where(((y > loop.low) & (y < loop.high)).all(axis=1, keepdims=True), y, np.nan)


def _linearise(loop: Loop, feedback: np.ndarray, drive: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The outputs that follow `y`, and their derivatives (rows, targets, slots) by each row of `feedback`."""
    hidden, targets = loop.readout.shape
    units = step_each(loop, drive, constant_state(loop, y))
    paths = loop.readout[:, :, None] * feedback.T[targets:, None, :]
    through_nodes = slopes(loop.activation, units[:, targets:]) @ paths.reshape(hidden, targets * len(feedback))
    return units[:, :targets], feedback.T[:targets] + through_nodes.reshape(-1, targets, len(feedback))


def _newton(loop: Loop, drive: np.ndarray, guesses: np.ndarray) -> np.ndarray:
    """A fixed point of the unclipped loop, or NaN."""
    targets, span = len(loop.low), loop.high - loop.low
    unclipped = loop._replace(low=np.full(targets, -1e100), high=np.full(targets, 1e100))
    every_lag, identity = loop.feedback.reshape(-1, targets, loop.feedback.shape[1]).sum(axis=0), np.eye(targets)

    def improve(y: np.ndarray, drive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        following, derivative = _linearise(unclipped, every_lag, drive, y)
        try:
            step = np.linalg.solve(identity - derivative, (following - y)[:, :, None])[:, :, 0]
        except np.linalg.LinAlgError:  # an exact integrator
            return y * np.nan, np.ones(len(y), bool)
        length = np.abs(step / span).max(axis=1)
        return y + step / np.maximum(length / _LONGEST_STEP, 1)[:, None], length < _CONVERGED

    y, converged = until_done(_NEWTON_STEPS, improve, guesses, drive)
    return np.where(converged[:, None], y, np.nan)


def _is_stable(loop: Loop, drive: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Whether a power of the linearised loop shrinks every disturbance, which is quicker to tell than eigenvalues."""
    size, targets = len(loop.feedback), len(loop.low)
    if not size:
        return np.ones(y.shape[0], bool, like=y)

    def fourth_power(power: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        square = power @ power
        power = square @ square
        return power, np.einsum("rij,rij->r", power, power) < 0.5

    companion = np.full((y.shape[0], size, size), np.eye(size, k=-targets), like=y)
    companion[:, :targets] = _linearise(loop, loop.feedback, drive, y)[1]
    with np.errstate(over="ignore", invalid="ignore"):
        return until_done(_SQUARINGS // 2, fourth_power, companion)[1]


def _simulate(loop: Loop, starts: np.ndarray, drive: np.ndarray) -> np.ndarray:
    """Where the free run ends from every start, or NaN."""
    targets, span = len(loop.low), loop.high - loop.low

    def stage(state: np.ndarray, drive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`state` is the last outputs, and the state that they came from."""
        outputs, before = run_constant(loop, drive, state[:, targets:], _STAGE_ROWS)
        y, recent = outputs[-1], outputs[_STAGE_ROWS // 2 :]
        return np.hstack([y, before]), (np.abs(recent - y) <= _STEADY * span).all(axis=(0, 2))

    def end(start: np.ndarray, drive: np.ndarray) -> np.ndarray:
        y = np.full((drive.shape[0], targets), start, like=drive)
        state, steady = until_done(_STAGES, stage, np.hstack([y, constant_state(loop, y)]), drive)
        return _within_limits(loop, np.where(steady[:, None], state[:, :targets], np.nan))

    first = end(starts[0], drive)
    for start in starts[1:]:
        other = on_rows(np.isfinite(first[:, 0]), partial(end, start), first, drive)
        first = np.where((np.abs(other - first) <= _SAME * span).all(axis=1, keepdims=True), first, np.nan)
    return first
