"""SIMD vectors of sixteen float32 numbers, which kernels treat as one value.

Numba vectorises a simple loop by itself, but it does not keep a tile of sums in registers, and its
`exp` is scalar. A value made by `load` or `fill` is an LLVM vector, which becomes one AVX-512
register, two AVX2 registers or four NEON registers. It supports `+ - * /` with another vector or
with a number. Arrays are addressed by flat position, must be C-ordered, and are not bounds-checked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from ringwise.kernels.jit import helper, intrinsic

LANES = 16

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)


def padded(size: int) -> int:
    """Round up to a multiple of `LANES`."""
    return -(-size // LANES) * LANES


def aligned(shape: tuple[int, ...], value: float = 0.0) -> np.ndarray:
    """Make a float32 array that starts on a cache line, so that no `load` straddles two."""
    size = int(np.prod(shape))
    spare = np.full(size + LANES, value, dtype=np.float32)
    start = -spare.ctypes.data // 4 % LANES
    return spare[start : start + size].reshape(shape)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(_INTEGERS, order))


def _broadcast(builder: Any, number: Any) -> Any:
    first = builder.insert_element(ir.Constant(_FLOATS, None), number, ir.IntType(32)(0))
    return _shuffle(builder, first, [0] * LANES)


def _lanewise(emit: Callable[..., Any], arity: int, result: Any = _LANES) -> Any:
    """Make an operation from `emit(builder, *vectors)`. A plain number fills all lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = [
            v
            if kind == _LANES
            else _broadcast(builder, context.cast(builder, v, kind, types.float32))
            for v, kind in zip(values, signature.args, strict=True)
        ]
        return emit(builder, *vectors)

    typers = (
        lambda _, a: (result(a), generate),
        lambda _, a, b: (result(a, b), generate),
        lambda _, a, b, c: (result(a, b, c), generate),
    )
    return intrinsic(typers[arity - 1])


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *vectors: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(vectors))
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
        return builder.call(function, vectors)

    return emit


def _pick(relation: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(relation, a, b), a, b)


def _bits(relation: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        mask = builder.bitcast(builder.fcmp_ordered(relation, a, b), ir.IntType(LANES))
        return builder.zext(mask, ir.IntType(64))

    return emit


def _keep(relation: str) -> Callable[..., Any]:
    zero = ir.Constant(_FLOATS, None)
    return lambda builder, a, b, c: builder.select(builder.fcmp_ordered(relation, a, b), c, zero)


def _fold(emit: Callable[..., Any]) -> Callable[..., Any]:
    def fold(builder: Any, vector: Any) -> Any:
        for half in (8, 4, 2, 1):
            other = _shuffle(builder, vector, [lane ^ half for lane in range(LANES)])
            vector = emit(builder, vector, other)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return fold


def _emit_power_of_two(builder: Any, exponents: Any) -> Any:
    biased = builder.add(builder.fptosi(exponents, _INTEGERS), ir.Constant(_INTEGERS, 127))
    return builder.bitcast(builder.shl(biased, ir.Constant(_INTEGERS, 23)), _FLOATS)


fill = _lanewise(lambda builder, a: a, 1)
sqrt = _lanewise(_llvm("sqrt"), 1)
minimum = _lanewise(_pick("<"), 2)
maximum = _lanewise(_pick(">"), 2)
#: `fma(a, b, c)` is `a * b + c`.
fma = _lanewise(_llvm("fmuladd"), 3)
#: `if_equal(a, b, c)` is `c` in the lanes where `a == b`, and 0 in the others.
if_equal = _lanewise(_keep("=="), 3)
if_less = _lanewise(_keep("<"), 3)
#: `bits_equal(a, b)` is an integer whose bit i says whether lane i of `a` equals that of `b`.
bits_equal = _lanewise(_bits("=="), 2, types.int64)
bits_at_most = _lanewise(_bits("<="), 2, types.int64)
#: These reduce the lanes to one number, always in the same order.
total = _lanewise(_fold(ir.IRBuilder.fadd), 1, types.float32)
largest = _lanewise(_fold(_pick(">")), 1, types.float32)
_round = _lanewise(_llvm("rint"), 1)
_power_of_two = _lanewise(_emit_power_of_two, 1)


def _define_operator(emit: Callable[..., Any], *symbols: Any) -> None:
    operation = _lanewise(emit, 2)
    for symbol in symbols:
        overload(symbol)(
            lambda a, b: (lambda a, b: operation(a, b)) if _LANES in (a, b) else None,
        )


_define_operator(ir.IRBuilder.fadd, operator.add, operator.iadd)
_define_operator(ir.IRBuilder.fsub, operator.sub, operator.isub)
_define_operator(ir.IRBuilder.fmul, operator.mul, operator.imul)
_define_operator(ir.IRBuilder.fdiv, operator.truediv)


def _address(context: Any, builder: Any, signature: Any, values: Any, first: int = 0) -> Any:
    array = context.make_array(signature.args[first])(context, builder, values[first])
    return builder.gep(array.data, [values[first + 1]], inbounds=True)


def _holds(array: Any, *dtypes: Any) -> bool:
    return isinstance(array, types.Array) and array.layout == "C" and array.dtype in dtypes


@intrinsic
def load(_: Any, array: Any, position: Any) -> Any:
    """Read sixteen float32 or int16 numbers from `position` on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.VectorType(context.get_data_type(array.dtype), LANES)
        pointer = builder.bitcast(_address(context, builder, signature, values), kind.as_pointer())
        vector = builder.load(pointer, align=2)
        return vector if kind == _FLOATS else builder.sitofp(vector, _FLOATS)

    if _holds(array, types.float32, types.int16):
        return _LANES(array, types.intp), generate
    return None


@intrinsic
def load_one(_: Any, array: Any, position: Any) -> Any:
    """Read the number at `position` into every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _broadcast(builder, builder.load(_address(context, builder, signature, values)))

    return (_LANES(array, types.intp), generate) if _holds(array, types.float32) else None


@intrinsic
def store(_: Any, array: Any, position: Any, value: Any) -> Any:
    """Write the lanes from `position` on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _address(context, builder, signature, values)
        builder.store(values[2], builder.bitcast(pointer, _FLOATS.as_pointer()), align=4)
        return context.get_dummy_value()

    if _holds(array, types.float32):
        return types.none(array, types.intp, _LANES), generate
    return None


@intrinsic
def add_four(_: Any, target: Any, position: Any, source: Any, start: Any) -> Any:
    """Add four float32 numbers, from `start` on, to those from `position` on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        four = ir.VectorType(ir.FloatType(), 4).as_pointer()
        to, of = (
            builder.bitcast(_address(context, builder, signature, values, i), four) for i in (0, 2)
        )
        builder.store(builder.fadd(builder.load(to, align=4), builder.load(of, align=4)), to, 4)
        return context.get_dummy_value()

    if _holds(target, types.float32) and _holds(source, types.float32):
        return types.none(target, types.intp, source, types.intp), generate
    return None


@intrinsic
def prefetch(_: Any, array: Any, position: Any) -> Any:
    """Ask the processor to fetch the item at `position` into its cache, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        byte, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [byte, word, word, word])
        pointer = builder.bitcast(_address(context, builder, signature, values), byte)
        for_reading, keep_close, is_data = word(0), word(3), word(1)
        function = builder.module.declare_intrinsic("llvm.prefetch", [byte], kind)
        builder.call(function, [pointer, for_reading, keep_close, is_data])
        return context.get_dummy_value()

    return (types.none(array, types.intp), generate) if _holds(array, types.float32) else None


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """Return the position of the lowest bit that is set."""
    return types.int64(types.int64), lambda c, b, s, v: b.cttz(v[0], ir.IntType(1)(0))


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    """Return the number of bits that are set."""
    return types.int64(types.int64), lambda c, b, s, v: b.ctpop(v[0])


@helper
def exp(x: Any) -> Any:
    """Return e^x for x <= 80, with a relative error below 3e-7. x is clipped below at -60.

    The clipping keeps later products clear of subnormal numbers, which are a hundred times slower.
    """
    x = maximum(x, -60.0)
    doublings = _round(x * 1.4426950408889634)
    rest = fma(doublings, 2.1219444e-4, fma(doublings, -0.693359375, x))  # log 2, in two parts
    series = fma(fma(fma(rest, 1 / 720, 1 / 120), rest, 1 / 24), rest, 1 / 6)
    series = fma(fma(fma(series, rest, 0.5), rest, 1.0), rest, 1.0)
    return series * _power_of_two(doublings)


@helper
def tanh(x: Any) -> Any:
    """Return tanh(x) within 1e-4, from its continued fraction cut at the seventh power."""
    x = minimum(maximum(x, -4.97), 4.97)
    square = x * x
    above = fma(fma(square + 378.0, square, 17325.0), square, 135135.0)
    below = fma(fma(fma(square, 28.0, 3150.0), square, 62370.0), square, 135135.0)
    return x * above / below
