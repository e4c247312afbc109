"""A recurrent network with an update gate (Collins, Sohl-Dickstein and Sussillo 2017), trained on its free run."""

import numpy as np

from setpoint.models.base import DivergedError, Learned, Samples
from setpoint.models.kernels.gated import Parts, Series, descend, scratch_for
from setpoint.models.kernels.simd import LANES
from setpoint.predictor.cores.gated import Gated

_WINDOWS, _WINDOW_ROWS, _NODES = 8, 96, 32
_RATE, _WARM_UP, _SETTLE_EVERY = 0.02, 20, 100
_QUICKEST, _SLOWEST = 0.3, 100.0  # the states' first time constants, in rows


def train(samples: Samples, states: int, steps: int, weight_decay: float, rng: np.random.Generator) -> Learned:
    """Each step unrolls a few random windows, from the states that the last visit left at their starts."""
    size, rows, starts = -(-states // LANES) * LANES, len(samples.x), np.ascontiguousarray(samples.starts)
    x = np.ascontiguousarray(np.column_stack([samples.x, np.ones(rows)]), np.float32)
    series = Series(x, np.ascontiguousarray(samples.y, np.float32), starts, np.zeros((rows, size), np.float32))
    adam, parts, gradients = first_weights(x.shape[1], size, samples.y.shape[1], rng)
    adam[4] = weight_decay
    adam[4, parts.entry[:-1].size : parts.entry.size] = 0  # these biases hold the time constants

    length, measured = min(_WINDOW_ROWS, rows), np.flatnonzero(np.isfinite(samples.y).any(axis=1))
    firsts = rng.choice(measured, (steps, _WINDOWS)) - rng.integers(length, size=(steps, _WINDOWS))
    firsts, taken = np.clip(firsts, 0, rows - length), np.arange(1, steps + 1)
    rates = _RATE * np.minimum(taken / _WARM_UP, 1) * np.cos(np.pi * taken / (2 * steps + 2)) ** 2
    rates *= np.sqrt(1 - 0.99**taken)  # Adam's mean square starts from zero
    losses, scratch, usual_norm = np.empty(steps), scratch_for(parts, length * _WINDOWS), 0.0
    for first in range(0, steps, _SETTLE_EVERY):
        own = slice(first, first + _SETTLE_EVERY)
        series.states[starts] = as_model(parts).steady_states(samples.x[starts])[0]
        usual_norm = descend(
            series, parts, gradients, scratch, adam, firsts[own], length, rates[own], losses[own], usual_norm
        )
        if not np.isfinite(adam[0]).all():
            raise DivergedError
    return Learned(as_model(parts), np.array([each.mean() for each in np.array_split(losses, min(steps, 50))]))


def as_model(parts: Parts) -> Gated:
    entry, loop, skip, hidden, readout = (part.astype(float) for part in parts)
    return Gated(entry, loop, skip.T.copy(), hidden, readout.T.copy())


def first_weights(inputs: int, size: int, targets: int, rng: np.random.Generator) -> tuple[np.ndarray, Parts, Parts]:
    """The rows that `descend` works on, and the views of the first two."""
    seen = inputs + size
    shapes = [(inputs, 2 * size), (size, 2 * size), (targets, seen), (seen, _NODES), (targets, _NODES)]
    ends = np.cumsum([rows * columns for rows, columns in shapes])
    adam = np.zeros((5, ends[-1]), np.float32)
    parts, gradients = (Parts(*map(np.reshape, np.split(flat, ends[:-1]), shapes)) for flat in adam[:2])
    spreads = 0.5 / np.sqrt(inputs), 0.5 / np.sqrt(size), 0.0, 1 / np.sqrt(seen), 0.1 / np.sqrt(_NODES)
    for part, spread in zip(parts, spreads, strict=True):
        part[:] = rng.normal(0, spread, part.shape)
    parts.entry[:, size:] *= 0.2
    parts.loop[:, size:] *= 0.2
    parts.entry[-1, size:] = -np.log(np.geomspace(_QUICKEST, _SLOWEST, size))
    return adam, parts, gradients
