"""An ONNX graph under construction, and `Symbol`, the traced array: NumPy operations on it add nodes to the graph.

All arithmetic is in double precision.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, partialmethod
from itertools import count
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from setpoint.common.storage import fingerprint
from setpoint.common.tracing import Traced
from setpoint.predictor.onnx.functions import (
    BOOL,
    DOUBLE,
    FLOAT,
    FUNCTIONS,
    INT,
    OPERATORS,
    PREDICATES,
    ROWS,
    Shape,
    Tensor,
    shape_of,
)


class Graph:
    def __init__(self, prefix: str) -> None:
        """The names of inner values begin with `prefix`."""
        self.nodes: list[NodeProto] = []
        self.constants: dict[tuple[str, bytes], TensorProto] = {}
        self._names = (f"{prefix}{number}" for number in count())

    def symbol(self, kind: int, shape: Shape, name: str = "") -> Tensor:
        return Symbol(self, name or next(self._names), kind, tuple(shape))

    def constant(self, value: Any) -> Tensor:
        """A symbol for an array. Equal arrays are stored once."""
        if isinstance(value, Symbol):
            return value
        array = np.asarray(value)
        array = array if array.dtype.kind in "bf" else array.astype(np.int64)
        if (key := (array.dtype.str, fingerprint(array))) not in self.constants:
            self.constants[key] = numpy_helper.from_array(array, next(self._names))
        return self.symbol(self.constants[key].data_type, array.shape, self.constants[key].name)

    def number(self, value: Any) -> Tensor:
        return self.constant(value).cast(DOUBLE)

    def truth(self, value: Any) -> Tensor:
        return value if (value := self.constant(value)).kind == BOOL else value != 0

    def op(self, operator: str, *inputs: Any, kind: int = DOUBLE, shape: Shape | None = None, **options: Any) -> Tensor:
        """Without a shape, the inputs' shapes are broadcast."""
        inputs = tuple(map(self.constant, inputs))
        output = self.symbol(kind, shape_of(np.broadcast, *inputs) if shape is None else shape)
        return self.node(operator, inputs, [output], **options)[0]

    def node(self, operator: str, inputs: Sequence[Any], outputs: list[Tensor], **options: Any) -> list[Tensor]:
        names = [self.constant(value).name for value in inputs]
        self.nodes.append(helper.make_node(operator, names, [output.name for output in outputs], **options))
        return outputs

    def loop(
        self, times: Any, body: Callable[..., Sequence[Tensor]], state: Sequence[Any], going: Any = None
    ) -> list[Tensor]:
        """`state = body(turn, *state)`, at most `times`, while `going(*state)`. Further results are stacked."""
        state, going = [self.constant(part) for part in state], going or (lambda *_: True)
        turn, go, inner = self.symbol(INT, ()), self.symbol(BOOL, ()), [self.symbol(s.kind, s.shape) for s in state]
        inputs, outer, self.nodes = [declare(turn, []), declare(go, []), *map(declare, inner)], self.nodes, []
        results = [self.constant(result) for result in body(turn, *inner)]
        results[: len(state)] = [result.cast(part.kind) for result, part in zip(results, state, strict=False)]
        ends = [self.constant(going(*results[: len(state)])), *results]
        declared = [declare(self.op("Identity", end, kind=end.kind)) for end in ends]
        subgraph, self.nodes = helper.make_graph(needed(self.nodes, declared), turn.name, inputs, declared), outer
        outputs = [self.symbol(end.kind, (ROWS,) * (n >= len(state)) + end.shape) for n, end in enumerate(results)]
        return self.node("Loop", [times, going(*state), *state], outputs, body=subgraph)


def declare(symbol: Tensor, shape: Sequence[int | str] | None = None) -> ValueInfoProto:
    return helper.make_tensor_value_info(symbol.name, symbol.kind, shape)


def needed(nodes: list[NodeProto], outputs: list[ValueInfoProto]) -> list[NodeProto]:
    """Without the nodes that no output depends on."""
    wanted, kept = {output.name for output in outputs}, []
    for node in reversed(nodes):
        if not wanted.isdisjoint(node.output):
            kept.append(node)
            wanted |= names_read([node])
    return kept[::-1]


def names_read(nodes: Iterable[NodeProto]) -> set[str]:
    """Also within the bodies of loops."""
    return set().union(*(set(node.input).union(*(names_read(a.g.node) for a in node.attribute)) for node in nodes))


class Symbol(NDArrayOperatorsMixin, Traced):
    """Writing to one points it at a new node."""

    def __init__(self, graph: Graph, name: str, kind: int, shape: tuple[int, ...]) -> None:
        self.graph, self.name, self.kind, self.shape, self.ndim = graph, name, kind, shape, len(shape)
        self.is_view = False  # in NumPy, writing to it would change another array too
        self._written: Any = (
            None  # after writes along one axis: the axis, the pieces, and each position's place in them
        )

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, out: Any = None, **options: Any) -> Tensor:
        if method != "__call__" or ufunc not in OPERATORS or options:
            result = self.__array_function__(ufunc if method == "__call__" else (ufunc, method), (), inputs, options)
        else:
            read = self.graph.truth if OPERATORS[ufunc] in ("And", "Or", "Not") else self.graph.number
            result = self.graph.op(OPERATORS[ufunc], *map(read, inputs), kind=BOOL if ufunc in PREDICATES else DOUBLE)
        return out[0]._become(result) if out and isinstance(out[0], Symbol) else result

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Tensor:
        if function not in FUNCTIONS:
            raise NotImplementedError(
                f"NumPy's {getattr(function, '__name__', function)} has no translation in onnx/functions.py"
            )
        return FUNCTIONS[function](self, *args, **kwargs)

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise NotImplementedError("its code needs an array's values in Python; see setpoint/common/tracing.py")

    __bool__ = __float__ = __array__

    def __len__(self) -> int:
        if self.shape[0] == ROWS:
            raise NotImplementedError("its code counts the rows; write np.ones(x.shape[0], like=x), without len(x)")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[place] for place in range(len(self)))

    def __getitem__(self, key: Any) -> Tensor:
        """Slices, whole numbers and None, or slices and one array, or just two traced arrays."""
        parts, result, axis, op = self._parts(key), self.copy(), 0, partial(self.graph.op, kind=self.kind)
        picks = [part for part in parts if part is not None and not isinstance(part, slice)]
        if len(parts) == 2 and all(isinstance(part, Symbol) and part.ndim == 1 for part in parts):
            pairs = self.graph.constant(np.stack(parts, axis=1)).cast(INT)
            return op("GatherND", self, pairs, shape=(*parts[0].shape, *self.shape[2:]))
        if len(picks) > 1 and any(pick.ndim for pick in picks):
            raise NotImplementedError("its code indexes several axes with arrays")
        for part in parts:
            before, after = result.shape[:axis], result.shape[axis + 1 :]
            if part is None:
                result = op("Unsqueeze", result, [axis], shape=(*before, 1, *result.shape[axis:]))
            elif not isinstance(part, slice):
                result = op("Gather", result, part.cast(INT), axis=axis, shape=(*before, *part.shape, *after))
                axis += part.ndim - 1
            elif part != slice(None):
                taken = range(result.shape[axis])[part]
                if result.shape[axis] == ROWS:
                    raise NotImplementedError("its code takes a slice of the rows")
                stop = taken.stop if taken.stop >= 0 else np.iinfo(np.int64).min
                bounds = [taken.start], [stop], [axis], [taken.step]
                result = op("Slice", result, *bounds, shape=(*before, len(taken), *after))
            axis += 1
        result.is_view = not any(pick.ndim for pick in picks)
        return result

    def __setitem__(self, key: Any, value: Any) -> None:
        """A number for a traced mask of the same shape, or values for fixed positions along one axis."""
        if isinstance(key, Symbol) and key.kind == BOOL and key.shape == self.shape:
            self._become(np.where(key, value, self))
            return
        key = key if isinstance(key, tuple) else (key,)
        axis = self.ndim - 1 if key[0] is ... else len(key) - 1
        if self.shape[axis] == ROWS or any(part is not ... and part != slice(None) for part in key[:-1]):
            raise NotImplementedError("its code writes to chosen rows")
        size, value = self.shape[axis], np.full(self[key].shape, value, like=self)
        continued = self._written and self._written[0] == axis
        _, pieces, order = self._written if continued else (axis, [self.copy()], np.arange(size))
        places = np.arange(size)[key[-1]]
        order[places] = sum(piece.shape[axis] for piece in pieces) + np.arange(places.size).reshape(places.shape)
        pieces.append(value if places.ndim else np.expand_dims(value, axis))
        if np.array_equal(order - size, np.arange(size)):  # filled in order
            result: Tensor = np.concatenate(pieces[1:], axis=axis)
        else:
            result = np.take(np.concatenate(pieces, axis=axis), order, axis)
        self._become(result.cast(self.kind))._written = axis, pieces, order

    def _parts(self, key: Any) -> list[Any]:
        parts = list(key) if isinstance(key, tuple) else [key]
        unnamed = self.ndim - sum(part is not None and part is not ... for part in parts)
        expanded: list[Any] = []
        for part in parts:
            if part is None or part is ... or isinstance(part, slice):
                expanded += [slice(None)] * unnamed if part is ... else [part]
            elif (part := part if isinstance(part, Symbol) else np.asarray(part)).dtype == bool:
                expanded.append(self.graph.constant(np.flatnonzero(part)))
            else:
                expanded.append(self.graph.constant(part))
        return expanded

    def _become(self, other: Tensor) -> Tensor:
        if self.is_view:
            raise NotImplementedError("its code writes to a slice of an array")
        self.name, self.kind, self._written = other.name, other.kind, None
        return self

    @property
    def dtype(self) -> np.dtype:
        return helper.tensor_dtype_to_np_dtype(self.kind)

    def cast(self, kind: int) -> Tensor:
        return self if kind == self.kind else self.graph.op("Cast", self, to=kind, kind=kind)

    def astype(self, dtype: Any, copy: bool = True) -> Tensor:
        """Single precision only rounds."""
        result = self.copy().cast(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
        return result.cast(DOUBLE) if result.kind == FLOAT else result

    def copy(self) -> Tensor:
        return Symbol(self.graph, self.name, self.kind, self.shape)

    def reshape(self, *shape: int) -> Tensor:
        known = shape if ROWS in self.shape else np.empty(self.shape).reshape(shape).shape
        return self.graph.op("Reshape", self, np.array(known, int), kind=self.kind, shape=known, allowzero=1)

    def transpose(self, *axes: int) -> Tensor:
        axes = axes or tuple(reversed(range(self.ndim)))
        return self.graph.op("Transpose", self, perm=axes, kind=self.kind, shape=[self.shape[axis] for axis in axes])

    T = property(transpose)

    def length(self) -> Tensor:
        """The number of rows."""
        return self.graph.op("Shape", self, kind=INT, shape=[self.ndim])[self.shape.index(ROWS)]

    def _reduce(self, operator: str, axis: Any = None, keepdims: bool = False) -> Tensor:
        shape = shape_of(lambda blank: blank.sum(axis, keepdims=keepdims), self)
        axes = [] if axis is None else [np.atleast_1d(axis) % self.ndim]
        return self.graph.op(operator, self.cast(DOUBLE), *axes, keepdims=int(keepdims), shape=shape)

    sum, mean = partialmethod(_reduce, "ReduceSum"), partialmethod(_reduce, "ReduceMean")
    min, max = partialmethod(_reduce, "ReduceMin"), partialmethod(_reduce, "ReduceMax")
    prod = partialmethod(_reduce, "ReduceProd")

    def any(self, axis: Any = None, keepdims: bool = False) -> Tensor:
        return self.graph.truth(self).sum(axis, keepdims) > 0

    def all(self, axis: Any = None, keepdims: bool = False) -> Tensor:
        return ~(~self.graph.truth(self)).any(axis, keepdims)

    def argmin(self, axis: int) -> Tensor:
        shape = shape_of(lambda blank: blank.sum(axis), self)
        return self.graph.op("ArgMin", self.cast(DOUBLE), axis=axis, keepdims=0, kind=INT, shape=shape)
