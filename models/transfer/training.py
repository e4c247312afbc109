"""Finding each input's response in each target, and then the curve that joins the responses (a Wiener model)."""

from dataclasses import astuple, dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from setpoint.common.arrays import evenly, evenly_measured
from setpoint.common.statistics import correlation_times
from setpoint.common.timeline import Timeline
from setpoint.models.base import Samples
from setpoint.models.gaussian_process import regress
from setpoint.models.narx.windows import shortened
from setpoint.models.transfer.averaging import average_weights
from setpoint.models.transfer.shapes import Shapes
from setpoint.predictor.cores.gaussian_process import GaussianProcessMean
from setpoint.predictor.cores.polynomial import Polynomial
from setpoint.predictor.cores.responses import Responses
from setpoint.predictor.encoding import Scale
from setpoint.predictor.history import History

_MOST_ROWS, _FEWEST_READINGS, _MOST_CELLS = 8000, 250, 1_000_000
_MOST_CURVE_ROWS, _MOST_TRANSIENTS = 700, 6
_BORROWED = 0.2  # of the strongest input's weights


@dataclass(frozen=True)
class _Identified:
    """For one target."""

    weights: np.ndarray  # (inputs, shapes)
    intercept: float
    transient: np.ndarray | float = 0.0  # (rows,) what is left of the state in which each run began

    def for_curve(self) -> np.ndarray:
        """An input with no straight effect may have a bent one. It borrows the shape that weighs most in the others."""
        weights, sizes = self.weights.copy(), np.abs(self.weights)
        signs = np.where(weights.sum(axis=1) < 0, -1, 1)
        weights[:, sizes.sum(axis=0).argmax()] += signs * (_BORROWED * sizes.sum(axis=1).max() + 1e-9)
        return weights


def train(samples: Samples, curved: bool, rng: np.random.Generator) -> Responses:
    samples = shortened(samples, _MOST_ROWS)
    timeline, stood = Timeline(samples.starts), correlation_times(samples.x)
    shapes = Shapes.within(int(2 * np.median(timeline.age)) + 1)
    found = [_identify(samples.x, y, stood, timeline, shapes, rng) for y in samples.y.T]
    sums = np.column_stack([(each.weights @ shapes.weights.T).ravel() for each in found])
    intercept = np.array([each.intercept for each in found])
    if not curved:
        unchanged = Polynomial(np.arange(len(found))[:, None], np.eye(len(found)), intercept)
        return Responses(*_in_use(shapes.filters(stood), sums), unchanged)
    each_input = [block_diag(*(each.for_curve() @ shapes.weights.T)).T for each in found]
    mixing = np.hstack([np.column_stack(pair) for pair in zip(sums.T, each_input, strict=True)])
    filters, mixing = _in_use(shapes.filters(stood), mixing)
    responses = np.concatenate([block @ mixing for _, block in filters.blocks(samples.x, timeline)])
    settled = np.column_stack([y - each.transient for y, each in zip(samples.y.T, found, strict=True)])
    curve = _curve(replace(samples, x=responses, y=settled, times=np.arange(len(responses))), intercept, rng)
    return Responses(filters, mixing, curve)


def _identify(
    x: np.ndarray, y: np.ndarray, stood: np.ndarray, timeline: Timeline, shapes: Shapes, rng: np.random.Generator
) -> _Identified:
    inputs, rows = x.shape[1], np.flatnonzero(np.isfinite(y))
    if len(rows) < 5:
        return _Identified(np.zeros((inputs, len(shapes.log_prior))), float(y[rows].sum() / max(len(rows), 1)))
    rows = rows[evenly(len(rows), max(_MOST_CELLS // (inputs * len(shapes.log_prior)), _FEWEST_READINGS))]
    # The plant need not have been at rest when a run began. That passes like the response to an input that stops.
    starts = np.flatnonzero(timeline.starts)
    stopped = np.zeros((len(x), min(len(starts), _MOST_TRANSIENTS)))
    stopped[starts, np.arange(len(starts)) % stopped.shape[1]] = 3.0
    x, stood = np.hstack([x, stopped]), np.append(stood, np.full(stopped.shape[1], np.inf))
    filtered = (shapes.filters(stood[[place]]).whole(x[:, [place]], timeline)[rows] for place in range(len(stood)))
    candidates = np.stack([each @ shapes.weights for each in filtered], axis=1)
    # A slow lag evens out a quick input. Its gain may then be larger, though not so large as to undo that.
    scales = np.maximum(candidates.std(axis=0), 0.01) ** 0.25
    weights, intercept = average_weights(candidates / scales, shapes.log_prior, y[rows], rows, rng)
    weights /= scales
    transient = shapes.filters(stood[inputs:]).whole(stopped, timeline) @ (weights[inputs:] @ shapes.weights.T).ravel()
    return _Identified(weights[:inputs], intercept, transient)


def _in_use(filters: History, mixing: np.ndarray) -> tuple[History, np.ndarray]:
    used = mixing.any(axis=1) | (np.arange(len(mixing)) == 0)
    return History(*(each[used] for each in astuple(filters))), mixing[used]


def _curve(samples: Samples, intercept: np.ndarray, rng: np.random.Generator) -> GaussianProcessMean:
    """A Gaussian process for what the straight model leaves. For each target, x holds its sum and then its parts."""
    kept, targets = samples[evenly_measured(np.isfinite(samples.y), _MOST_CURVE_ROWS)], len(intercept)
    scale = Scale.standard(samples.x)
    means, spreads = np.split(scale.centre, targets), np.split(scale.spread, targets)
    each = []
    for x, y, mean, spread, level in zip(np.hsplit(kept.x, targets), kept.y.T, means, spreads, intercept, strict=True):
        scales, weights, slopes, offset = regress(kept, (x - mean) / spread, y - x[:, 0] - level, rng)
        straight = np.eye(len(slopes))[0]
        each.append((scales / spread, weights, straight + slopes / spread, level + offset - slopes @ (mean / spread)))
    scales, weights, slopes, offsets = zip(*each, strict=True)
    return GaussianProcessMean(kept.x, block_diag(*scales), np.array(weights), block_diag(*slopes).T, np.array(offsets))
