"""A vector of 16 float32 for numba, with `+ - * /` and the few operations below.

It is a plain LLVM vector: one register with AVX-512, two with AVX2, four with NEON or SSE.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, models, overload, register_model

from setpoint.common.compiling import compiled

LANES = 16
ONE_REGISTER = "+avx512f" in codegen.get_host_cpu_features()  # numba keeps a cache for each kind of processor

# Kernels allocate nothing, so `_nrt=False` can drop the atomic reference counting around every array they pass on.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
kernel = compiled(**_OPTIONS)  # called from Python
subroutine = njit(no_cpython_wrapper=True, **_OPTIONS)  # called only by kernels, and cached inside them

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(32)


class Vector(types.Type):
    def __init__(self) -> None:
        super().__init__(name="float32x16")


@register_model(Vector)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Vector) -> None:
        super().__init__(manager, numba_type, _VECTOR)


vector = Vector()


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INDEX, LANES), lanes))


def _as_vector(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    if numba_type == vector:
        return value
    number = context.cast(builder, value, numba_type, types.float32)
    first_lane = builder.insert_element(ir.Constant(_VECTOR, None), number, _INDEX(0))
    return _shuffle(builder, first_lane, first_lane, [0] * LANES)


def _lanewise(emit: Callable[..., Any], *operands: Any, result: Any = vector) -> Any:
    """An intrinsic's signature and code, where any operand may be a number that stands for 16 copies of itself."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, value, numba_type) for value, numba_type in pairs))

    return result(*operands), generate


def _call(builder: Any, name: str, *operands: Any) -> Any:
    function_type = ir.FunctionType(_VECTOR, [_VECTOR] * len(operands))
    function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, operands)


def _vector_address(builder: Any, pointer: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [offset]), _VECTOR.as_pointer())


@intrinsic
def at(_: Any, array: Any, offset: Any) -> Any:
    """A bare pointer to an element of a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])

    return types.CPointer(array.dtype)(array, types.intp), generate


@intrinsic
def load(_: Any, pointer: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_vector_address(builder, *values), align=4)

    return vector(types.CPointer(types.float32), types.intp), generate


@intrinsic
def store(_: Any, pointer: Any, offset: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _vector_address(builder, *values[:2]), align=4)

    return types.void(types.CPointer(types.float32), types.intp, vector), generate


@intrinsic
def transpose_tile(_: Any, source: Any, source_at: Any, source_step: Any, out: Any, out_at: Any, out_step: Any) -> Any:
    """Transpose 16 x 16 values. Each side is a pointer, the tile's offset, and the step between its rows."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def addresses(pointer: Any, offset: Any, step: Any) -> list[Any]:
            offsets = (builder.add(offset, builder.mul(step, step.type(row))) for row in range(LANES))
            return [_vector_address(builder, pointer, row_offset) for row_offset in offsets]

        half = LANES // 2
        weaves = [[start + lane + side for lane in range(half) for side in (0, LANES)] for start in (0, half)]
        rows = [builder.load(address, align=4) for address in addresses(*values[:3])]
        for _round in range(half.bit_length()):  # each perfect shuffle moves one bit from row index to lane index
            rows = [_shuffle(builder, rows[row], rows[row + half], weave) for row in range(half) for weave in weaves]
        for row, address in zip(rows, addresses(*values[3:]), strict=True):
            builder.store(row, address, align=4)

    side = (types.CPointer(types.float32), types.intp, types.intp)
    return types.void(*side, *side), generate


@intrinsic
def broadcast(_: Any, number: Any) -> Any:
    return _lanewise(lambda builder, copies: copies, number)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, in one instruction where the processor has one."""
    return _lanewise(lambda builder, *operands: _call(builder, "fmuladd", *operands), a, b, c)


@intrinsic
def sqrt(_: Any, a: Any) -> Any:
    return _lanewise(lambda builder, a: _call(builder, "sqrt", a), a)


@intrinsic
def absolute(_: Any, a: Any) -> Any:
    return _lanewise(lambda builder, a: _call(builder, "fabs", a), a)


@intrinsic
def where_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` where a < b, and `otherwise` in the other lanes, including those where a or b is NaN."""

    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)

    return _lanewise(emit, a, b, then, otherwise)


@intrinsic
def total(_: Any, a: Any) -> Any:
    """The sum of the lanes."""

    def emit(builder: Any, sums: Any) -> Any:
        for distance in (8, 4, 2, 1):
            sums = builder.fadd(sums, _shuffle(builder, sums, sums, [lane ^ distance for lane in range(LANES)]))
        return builder.extract_element(sums, _INDEX(0))

    return _lanewise(emit, a, result=types.float32)


def _define_operator(symbol: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b), a, b)

    @overload(symbol)
    def choose(a, b):  # type: ignore[no-untyped-def]  # numba wants this signature to equal the lambda's
        return (lambda a, b: apply(a, b)) if vector in (a, b) else None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
