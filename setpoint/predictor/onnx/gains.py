"""Declared gains: the blend on a grid of the declared inputs, made monotone and interpolated."""

from collections.abc import Callable
from itertools import accumulate

import numpy as np

from setpoint.predictor.gains import MonotoneLattice
from setpoint.predictor.onnx.graph import Tensor


def interpolate(lattice: MonotoneLattice, steady: Callable[[Tensor], Tensor], raw: Tensor, width: int) -> Tensor:
    """(rows, own targets)."""
    sizes, columns = [len(knots) for knots in lattice.knots], list(lattice.columns)
    grid = np.zeros((np.prod(sizes), width))
    grid[:, columns] = np.stack(np.meshgrid(*lattice.knots, indexing="ij"), axis=-1).reshape(-1, len(columns))
    points = np.where(np.isin(np.arange(width), columns), grid, raw[:, None]).reshape(-1, width)
    values = steady(points)[:, lattice.targets].reshape(-1, *sizes, len(lattice.targets))
    for axis, (centre, signs, size) in enumerate(zip(lattice.centres, lattice.signs, sizes, strict=True), 1):
        values = signs * _rising(signs * values, axis, centre, size)
    for done, (column, knots, centre) in enumerate(zip(columns, lattice.knots, lattice.centres, strict=True)):
        weights = _shares(np.nan_to_num(raw[:, column : column + 1], nan=knots[centre]), knots)
        weights = weights.reshape(-1, len(knots), *[1] * (len(columns) - done))
        values = np.where(weights > 0, weights * values, 0).sum(axis=1)  # a distant knot may be NaN
    return values


def _rising(values: Tensor, axis: int, centre: int, size: int) -> Tensor:
    layers = [values[(*[slice(None)] * axis, slice(knot, knot + 1))] for knot in range(size)]
    below, above = list(accumulate(layers[centre::-1], np.minimum)), accumulate(layers[centre:], np.maximum)
    return np.concatenate([*below[:0:-1], *above], axis=axis)


def _shares(value: Tensor, knots: np.ndarray) -> Tensor:
    """(rows, knots): each knot's weight in a linear interpolation."""
    if len(knots) == 1:
        return np.zeros_like(value) + 1
    place = np.clip((value - knots[:-1]) / np.diff(knots), 0, 1).sum(axis=1, keepdims=True)
    return np.maximum(1 - abs(place - np.arange(len(knots))), 0)
