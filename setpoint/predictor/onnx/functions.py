"""NumPy's functions in ONNX operators. To support another, add a line to one of the tables at the end."""

import re
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import accumulate
from operator import getitem
from typing import Any, TypeAlias

import numpy as np
from onnx import TensorProto

from setpoint.common.tracing import Traced
from setpoint.predictor.onnx.text import TextTable

Tensor: TypeAlias = Any  # a traced array (`graph.Symbol`), which NumPy's annotations would not accept
Shape = Sequence[int]
BOOL, DOUBLE, FLOAT, INT = TensorProto.BOOL, TensorProto.DOUBLE, TensorProto.FLOAT, TensorProto.INT64
ROWS = -1  # in a shape: a length that is only known when the graph runs


def shape_of(function: Callable[..., Any], *arrays: Tensor) -> Shape:
    """NumPy works it out on blank arrays. A length that changes with the number of rows is `ROWS`."""
    blanks = ([np.zeros([rows if n == ROWS else n for n in array.shape]) for array in arrays] for rows in (2, 3))
    return [a if a == b else ROWS for a, b in zip(*(function(*each).shape for each in blanks), strict=True)]


def _full(like: Tensor, shape: Any, value: Any, dtype: Any = None, **_: Any) -> Tensor:
    graph, shape = like.graph, tuple(np.atleast_1d(shape).tolist())
    if (value := graph.truth(value) if dtype is bool else graph.number(value)).shape == shape:
        return value.copy()
    lengths = np.where(np.equal(shape, ROWS), like.length(), shape).cast(INT) if ROWS in shape else np.array(shape, int)
    return graph.op("Expand", value, lengths, kind=value.kind, shape=shape)


def _combined(operator: str, function: Callable[..., Any], like: Tensor, parts: Any, **options: Any) -> Tensor:
    parts = [like.graph.number(part) for part in parts]
    return like.graph.op(operator, *parts, shape=shape_of(function, *parts), **options)


def _concatenate(like: Tensor, parts: Any, axis: int = 0) -> Tensor:
    if len(parts) == 1:
        return like.graph.number(parts[0]).copy()
    return _combined("Concat", lambda *blanks: np.concatenate(blanks, axis), like, parts, axis=axis)


def _einsum(like: Tensor, rule: str, *parts: Tensor) -> Tensor:
    """As a product and a sum where no axis must move, which onnxruntime runs faster than its Einsum."""
    *inputs, output = re.split(",|->", rule)
    axes = max(inputs, key=len)
    in_order = all(own == "".join(a for a in dict.fromkeys(axes) if a in own) for own in (*inputs, output))
    summed = tuple(place for place, axis in enumerate(axes) if axis not in output)
    if not ("->" in rule and in_order and summed):
        return _combined("Einsum", partial(np.einsum, rule), like, parts, equation=rule)
    keys = [tuple(slice(None) if axis in own else None for axis in axes) for own in inputs]
    return reduce(np.multiply, map(getitem, parts, keys)).sum(summed)


def _asarray(like: Tensor, values: Any, dtype: Any = None) -> Tensor:
    if isinstance(values, Traced):
        return values
    values = np.asarray(values, dtype)
    return TextTable(values) if values.dtype == object else like.graph.constant(values)


def _move_axis(_: Tensor, x: Tensor, source: int, destination: int) -> Tensor:
    axes = list(range(x.ndim))
    axes.insert(destination % x.ndim, axes.pop(source))
    return x.transpose(*axes)


def _mod(like: Tensor, a: Tensor, b: Tensor) -> Tensor:
    remainder = like.graph.op("Mod", like.graph.number(a), like.graph.number(b), fmod=1)
    return np.where(remainder * b < 0, remainder + b, remainder)


def _interp(_: Tensor, x: Tensor, knots: np.ndarray, values: np.ndarray) -> Tensor:
    return values[0] + (np.clip((x[..., None] - knots[:-1]) / np.diff(knots), 0, 1) * np.diff(values)).sum(axis=-1)


def _solve(_: Tensor, matrix: Tensor, right: Tensor) -> Tensor:
    """Gauss–Jordan elimination on each row's system, without pivoting: enough for a step of Newton's method."""
    system, size = np.concatenate([matrix, right], axis=2), matrix.shape[1]
    for place in range(size):
        own = slice(place, place + 1)
        pivot = system[:, own] / system[:, own, own]
        system = np.where(np.arange(size)[:, None] == place, pivot, system - system[:, :, own] * pivot)
    return system[:, :, size:]


PREDICATES: dict[Any, str] = {
    np.less: "Less", np.less_equal: "LessOrEqual", np.greater: "Greater", np.greater_equal: "GreaterOrEqual",
    np.equal: "Equal", np.isnan: "IsNaN", np.bitwise_and: "And", np.logical_and: "And", np.bitwise_or: "Or",
    np.logical_or: "Or", np.invert: "Not", np.logical_not: "Not",
}  # fmt: skip
OPERATORS: dict[Any, str] = PREDICATES | {
    np.add: "Add", np.subtract: "Sub", np.multiply: "Mul", np.divide: "Div", np.power: "Pow", np.negative: "Neg",
    np.positive: "Identity", np.abs: "Abs", np.sign: "Sign", np.maximum: "Max", np.minimum: "Min", np.exp: "Exp",
    np.log: "Log", np.sqrt: "Sqrt", np.tanh: "Tanh", np.sin: "Sin", np.cos: "Cos", np.floor: "Floor", np.rint: "Round",
}  # fmt: skip
# Each takes the traced array on which NumPy dispatched, then the function's own arguments.
FUNCTIONS: dict[Any, Callable[..., Tensor]] = {
    np.not_equal: lambda _, a, b: ~np.equal(a, b),
    np.isfinite: lambda _, x: abs(x) < np.inf,
    np.ceil: lambda _, x: -np.floor(-x),
    np.square: lambda _, x: x * x,
    np.log10: lambda _, x: np.log(x) / np.log(10),
    np.log1p: lambda _, x: np.log(1 + x),
    np.hypot: lambda _, a, b: np.sqrt(a * a + b * b),
    np.sinh: lambda _, x: (np.exp(x) - np.exp(-x)) / 2,
    np.arcsinh: lambda _, x: np.sign(x) * np.log(abs(x) + np.sqrt(x * x + 1)),
    np.mod: _mod,
    np.interp: _interp,
    np.clip: lambda _, x, low, high: np.minimum(np.maximum(x, low), high),
    np.where: lambda s, test, a, b: s.graph.op("Where", s.graph.truth(test), s.graph.number(a), s.graph.number(b)),
    np.nan_to_num: lambda _, x, nan=0.0: np.where(np.isnan(x), nan, x),
    np.matmul: lambda s, *parts: _combined("MatMul", np.matmul, s, parts),
    np.einsum: _einsum,
    np.linalg.norm: lambda _, x, axis, keepdims=False: np.sqrt((x * x).sum(axis, keepdims)),
    np.linalg.solve: _solve,
    **{
        getattr(np, name): lambda _, x, *args, name=name, **options: getattr(x, name)(*args, **options)
        for name in ("sum", "prod", "mean", "min", "max", "any", "all", "argmin")
    },
    (np.fmax, "reduce"): lambda _, x, axis, initial: np.max(np.where(x > initial, x, initial), axis),
    (np.minimum, "accumulate"): lambda _, x: np.stack(list(accumulate(x, np.minimum))),
    (np.maximum, "accumulate"): lambda _, x: np.stack(list(accumulate(x, np.maximum))),
    np.concatenate: _concatenate,
    np.hstack: lambda _, parts: np.concatenate(parts, axis=int(parts[0].ndim > 1)),
    np.column_stack: lambda _, parts: np.hstack([part[:, None] if part.ndim == 1 else part for part in parts]),
    np.stack: lambda _, parts, axis=0: np.concatenate([np.expand_dims(part, axis) for part in parts], axis=axis),
    np.expand_dims: lambda _, x, axis: x[(*[slice(None)] * (axis % (x.ndim + 1)), None)],
    np.take: lambda _, x, places, axis: x[(*[slice(None)] * (axis % x.ndim), places)],
    np.moveaxis: _move_axis,
    np.asarray: _asarray,
    np.full: _full,
    np.empty: lambda s, shape, dtype=None: _full(s, shape, np.nan),
    np.zeros: lambda s, shape, dtype=None: _full(s, shape, 0.0, dtype),
    np.ones: lambda s, shape, dtype=None, **_: _full(s, shape, 1.0, dtype),
    np.zeros_like: lambda _, x: _full(x, x.shape, 0.0),
    np.ones_like: lambda _, x: _full(x, x.shape, 1.0),
    np.arange: lambda s, n: s.graph.op("Range", 0, s.length() if n == ROWS else n, 1, kind=INT, shape=[n]),
}
