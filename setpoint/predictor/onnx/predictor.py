"""From raw rows to predictions, intervals and `in_domain`."""

import numpy as np

from setpoint.common.arrays import squared_distances
from setpoint.predictor.distance import _FARTHEST, NeighbourDistance
from setpoint.predictor.domain import ApplicabilityDomain
from setpoint.predictor.intervals import Intervals
from setpoint.predictor.onnx import blend
from setpoint.predictor.onnx.columns import to_inputs
from setpoint.predictor.onnx.encoding import encode
from setpoint.predictor.onnx.feedback import correct
from setpoint.predictor.onnx.gains import interpolate
from setpoint.predictor.onnx.graph import Tensor
from setpoint.predictor.onnx.stream import Stream
from setpoint.predictor.predictor import Estimate, Predictor


def predict(predictor: Predictor, raw: Tensor, measured: Tensor, stream: Stream | None, rounding: float) -> Tensor:
    """Side by side: expected, low, high and in_domain. `rounding` is the inputs' relative error.

    `measured` has a column for each of the predictor's feedbacks.
    """
    x = to_inputs(predictor.columns, raw)
    carried = stream.carry_forward(x, len(predictor.columns.inputs)) if stream else x
    mean, spread = blend.predict(predictor.blend, x, stream, carried)
    if predictor.lattices:
        kept = _keeping_gains(predictor, raw, mean, stream if predictor.blend.dynamic else None)
        mean, spread = kept, np.hypot(spread, kept - mean)
    distance = _distance(predictor.neighbour_distance, x)
    estimate = Estimate.within(predictor.limits, mean, _half_width(predictor.intervals, mean, spread, distance))
    if stream and predictor.bias_updates:
        mean, half = estimate.expected, estimate.half_width
        for place, feedback in enumerate(predictor.bias_updates):
            own, is_own = [feedback.target], np.arange(len(predictor.targets)) == feedback.target
            new_mean, new_half = correct(feedback, carried, mean[:, own], half[:, own], measured[:, [place]], stream)
            mean, half = np.where(is_own, new_mean, mean), np.where(is_own, new_half, half)
        estimate = Estimate.within(predictor.limits, mean, half)
    inside = _is_inside(predictor.domain, raw, distance, rounding)
    table = np.hstack([estimate.expected, estimate.low, estimate.high, inside])
    return np.where(stream.refused, np.nan, table) if stream else table


def _keeping_gains(predictor: Predictor, raw: Tensor, mean: Tensor, stream: Stream | None) -> Tensor:
    def as_fitted(rows: Tensor) -> Tensor:
        return blend.predict(predictor.blend, to_inputs(predictor.columns, rows))[0]

    sources = len(predictor.columns.sources)
    raw = stream.carry_forward(raw, sources) if stream else raw
    steady = as_fitted(raw) if stream else mean
    columns = [steady[:, [target]] for target in range(len(predictor.targets))]
    for lattice in predictor.lattices:
        values = interpolate(lattice, as_fitted, raw, sources)
        for place, target in enumerate(lattice.targets):
            columns[target] = values[:, [place]]
    kept = np.hstack(columns)
    return mean + np.nan_to_num(kept - steady) if stream else np.where(np.isnan(mean), np.nan, kept)


def _distance(neighbour_distance: NeighbourDistance, x: Tensor) -> Tensor:
    z: Tensor = np.clip(encode(neighbour_distance.encoder, x), -_FARTHEST, _FARTHEST)
    square = squared_distances(z, neighbour_distance.points.astype(float)).min(axis=1, keepdims=True)
    if len(numeric := neighbour_distance.encoder.numeric):
        square = square + np.isnan(x[:, numeric]).sum(axis=1, keepdims=True)
    return np.sqrt(square)


def _half_width(intervals: Intervals, mean: Tensor, spread: Tensor, distance: Tensor) -> Tensor:
    low, high = intervals.levels
    level = np.clip((2 * mean - low - high) / (high - low + 1e-300), -1, 1)
    signs = [
        np.log(np.minimum(spread / intervals.usual_spread, 100) + 0.5),
        np.log(np.minimum(distance, 3 * intervals.far) / intervals.usual_distance + 1),
        level,
        level**2,
    ]
    terms = zip(signs, intervals.usual_signs, intervals.weights, strict=True)
    calibrated = intervals.half_width * np.exp(sum((sign - usual) * weight for sign, usual, weight in terms))
    beyond = 1 - np.exp(-np.maximum(distance / intervals.far - 1, 0) / 2)
    return np.hypot(calibrated, beyond * intervals.ignorance)


def _is_inside(domain: ApplicabilityDomain, raw: Tensor, distance: Tensor, rounding: float) -> Tensor:
    """Rounding alone must not take a row off a constant's value, or off a recipe's exact sum."""
    relations, corners, slack = domain.relations, domain.corners, rounding * abs(raw)
    tests = [distance <= domain.reach, raw + slack >= domain.box[0], raw - slack <= domain.box[1]]
    if len(relations.low):
        sums, play = raw[:, relations.columns] @ relations.axes, slack[:, relations.columns] @ abs(relations.axes)
        tests += [sums + play >= relations.low, sums - play <= relations.high]
    if corners.columns.size:
        tests.append(~(raw[:, corners.columns] * corners.signs - slack[:, corners.columns] > corners.edges).all(axis=1))
    return np.hstack(tests).all(axis=1, keepdims=True)
