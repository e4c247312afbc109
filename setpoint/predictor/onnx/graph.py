"""An ONNX graph under construction, and its values, which stand in for NumPy arrays: operators on them add nodes.

All arithmetic is in double precision, and nothing is changed in place.
"""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from setpoint.common.storage import fingerprint

Tensor: TypeAlias = Any  # a Symbol, which NumPy's annotations would not accept
BOOL, DOUBLE, FLOAT, INT = TensorProto.BOOL, TensorProto.DOUBLE, TensorProto.FLOAT, TensorProto.INT64
_END = np.iinfo(np.int64).max

_ARITHMETIC: dict[Any, str] = {
    np.add: "Add", np.subtract: "Sub", np.multiply: "Mul", np.divide: "Div", np.power: "Pow", np.matmul: "MatMul",
    np.negative: "Neg", np.positive: "Identity", np.abs: "Abs", np.maximum: "Max", np.minimum: "Min", np.exp: "Exp",
    np.log: "Log", np.sqrt: "Sqrt", np.tanh: "Tanh", np.sin: "Sin", np.cos: "Cos", np.floor: "Floor", np.rint: "Round",
}  # fmt: skip
_TESTS: dict[Any, str] = {
    np.less: "Less", np.less_equal: "LessOrEqual", np.greater: "Greater", np.greater_equal: "GreaterOrEqual",
    np.equal: "Equal", np.isnan: "IsNaN",
}  # fmt: skip
_LOGIC: dict[Any, str] = {
    np.bitwise_and: "And", np.logical_and: "And", np.bitwise_or: "Or", np.logical_or: "Or", np.invert: "Not",
}  # fmt: skip


def _mod(graph: "Graph", a: Tensor, b: Tensor) -> Tensor:
    rest = graph.op("Mod", graph.number(a), graph.number(b), fmod=1)
    return np.where(rest * b < 0, rest + b, rest)


_COMPOSED: dict[Any, Callable[..., Tensor]] = {
    np.not_equal: lambda g, a, b: ~np.equal(a, b),
    np.isfinite: lambda g, x: abs(x) < np.inf,
    np.log10: lambda g, x: np.log(x) / np.log(10),
    np.hypot: lambda g, a, b: np.sqrt(a * a + b * b),
    np.sinh: lambda g, x: (np.exp(x) - np.exp(-x)) / 2,
    np.arcsinh: lambda g, x: g.op("Sign", x) * np.log(abs(x) + np.sqrt(x * x + 1)),
    np.mod: _mod,
    np.clip: lambda g, x, low, high: np.minimum(np.maximum(x, low), high),
    np.where: lambda g, test, a, b: g.op("Where", g.truth(test), g.number(a), g.number(b)),
    np.nan_to_num: lambda g, x, nan=0.0: np.where(np.isnan(x), nan, x),
    np.concatenate: lambda g, parts, axis=0: g.op("Concat", *map(g.number, parts), axis=axis),
    np.hstack: lambda g, parts: np.concatenate(parts, axis=1),
    np.stack: lambda g, parts: np.concatenate([part[None] for part in parts]),
    np.tile: lambda g, x, repeats: g.op("Tile", g.number(x), repeats),
    np.zeros_like: lambda g, x: g.op("Expand", 0.0, g.op("Shape", x, kind=INT)),
    np.einsum: lambda g, equation, *parts: g.op("Einsum", *map(g.number, parts), equation=equation),
}


class Symbol(NDArrayOperatorsMixin):
    def __init__(self, graph: "Graph", name: str, kind: int) -> None:
        self.graph, self.name, self.kind = graph, name, kind

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **_: Any) -> Tensor:
        graph = self.graph
        if ufunc in _ARITHMETIC:
            return graph.op(_ARITHMETIC[ufunc], *map(graph.number, inputs))
        if ufunc in _TESTS:
            return graph.op(_TESTS[ufunc], *map(graph.number, inputs), kind=BOOL)
        if ufunc in _LOGIC:
            return graph.op(_LOGIC[ufunc], *map(graph.truth, inputs), kind=BOOL)
        return _COMPOSED[ufunc](graph, *inputs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Tensor:
        return _COMPOSED[function](self.graph, *args, **kwargs)

    def __bool__(self) -> bool:
        raise TypeError("A graph cannot branch in Python on a value that it has yet to compute.")

    def __getitem__(self, key: Any) -> Tensor:
        """Slices without a step, None, whole numbers, and one array of positions."""
        result, op = self, self.graph.op
        axis = 0
        for part in key if isinstance(key, tuple) else (key,):
            if part is None:
                result = op("Unsqueeze", result, [axis], kind=self.kind)
            elif not isinstance(part, slice):
                positions = part.cast(INT) if isinstance(part, Symbol) else part
                result = op("Gather", result, positions, axis=axis, kind=self.kind)
            elif part != slice(None):
                end = _END if part.stop is None else part.stop
                result = op("Slice", result, [part.start or 0], [end], [axis], kind=self.kind)
            axis += not isinstance(part, int)
        return result

    def cast(self, kind: int) -> Tensor:
        return self if kind == self.kind else self.graph.op("Cast", self, to=kind, kind=kind)

    def reshape(self, *shape: int) -> Tensor:
        return self.graph.op("Reshape", self, np.array(shape, int), kind=self.kind)

    def transpose(self, *axes: int) -> Tensor:
        return self.graph.op("Transpose", self, perm=axes, kind=self.kind)

    def sum(self, axis: int | None = None, keepdims: bool = False) -> Tensor:
        return self._reduce("ReduceSum", axis, keepdims)

    def min(self, axis: int | None = None, keepdims: bool = False) -> Tensor:
        return self._reduce("ReduceMin", axis, keepdims)

    def max(self, axis: int | None = None, keepdims: bool = False) -> Tensor:
        return self._reduce("ReduceMax", axis, keepdims)

    def any(self, axis: int | None = None, keepdims: bool = False) -> Tensor:
        return self.sum(axis, keepdims) > 0

    def all(self, axis: int | None = None, keepdims: bool = False) -> Tensor:
        return ~(~self).any(axis, keepdims)

    def _reduce(self, operator: str, axis: int | None, keepdims: bool) -> Tensor:
        axes = [] if axis is None else [[axis]]
        return self.graph.op(operator, self.cast(DOUBLE), *axes, keepdims=int(keepdims))


def declare(symbol: Symbol, shape: Sequence[int | str] | None = None) -> ValueInfoProto:
    return helper.make_tensor_value_info(symbol.name, symbol.kind, shape)


class Graph:
    def __init__(self, prefix: str) -> None:
        """The names of inner values begin with `prefix`."""
        self.nodes: list[NodeProto] = []
        self.constants: dict[tuple[str, bytes], TensorProto] = {}
        self._names = (f"{prefix}{number}" for number in count())

    def symbol(self, kind: int, name: str = "") -> Tensor:
        return Symbol(self, name or next(self._names), kind)

    def lift(self, value: Any) -> Tensor:
        """A symbol for an array. Equal arrays are stored once."""
        if isinstance(value, Symbol):
            return value
        array = np.asarray(value)
        array = array.astype({"b": bool, "f": float}.get(array.dtype.kind, np.int64))
        if (key := (array.dtype.kind, fingerprint(array))) not in self.constants:
            self.constants[key] = numpy_helper.from_array(array, next(self._names))
        return self.symbol(self.constants[key].data_type, self.constants[key].name)

    def number(self, value: Any) -> Tensor:
        return value.cast(DOUBLE) if isinstance(value, Symbol) else self.lift(np.asarray(value, float))

    def truth(self, value: Any) -> Tensor:
        return value if (value := self.lift(value)).kind == BOOL else value != 0

    def op(self, operator: str, *inputs: Any, kind: int = DOUBLE, name: str = "", **attributes: Any) -> Tensor:
        return self.several(operator, inputs, [self.symbol(kind, name)], **attributes)[0]

    def several(self, operator: str, inputs: Sequence[Any], outputs: list[Tensor], **attributes: Any) -> list[Tensor]:
        names = [self.lift(value).name for value in inputs]
        self.nodes.append(helper.make_node(operator, names, [output.name for output in outputs], **attributes))
        return outputs

    def loop(
        self,
        times: Any,
        body: Callable[..., Sequence[Tensor]],
        carried: Sequence[Any],
        going: Callable[..., Tensor] = lambda *_: True,
    ) -> list[Tensor]:
        """Repeat `carried = body(turn, *carried)`, at most `times`, while `going(*carried)`.

        Whatever else `body` returns is stacked along a new first axis.
        """
        turn, go, inner = self.symbol(INT), self.symbol(BOOL), [self.symbol(DOUBLE) for _ in carried]
        outer, self.nodes = self.nodes, []
        results = [self.number(result) for result in body(turn, *inner)]
        results = [self.lift(going(*results[: len(inner)])), *results]
        outputs = [declare(self.op("Identity", result, kind=result.kind)) for result in results]
        inputs = [declare(turn, []), declare(go, []), *map(declare, inner)]
        subgraph, self.nodes = helper.make_graph(self.nodes, turn.name, inputs, outputs), outer
        first = [self.number(value) for value in carried]
        return self.several(
            "Loop", [times, going(*first), *first], [self.symbol(DOUBLE) for _ in results[1:]], body=subgraph
        )

    def when(self, condition: Tensor, compute: Callable[[], Tensor], otherwise: Tensor) -> Tensor:
        """Unlike `np.where`, this spends no time on what it does not choose."""
        return self.loop(condition.any().cast(INT), lambda *_: [compute()], [otherwise])[0]
