"""A vector type for Numba, so that hot loops say what runs in a register rather than hope for it.

A vector is two of the processor's registers wide. It takes + - * / with vectors and scalars.
Offsets count elements from the start of a contiguous array and are not checked.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from livesvm._jit import jit_brief

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
VECTOR_BYTES = 128 if "+avx512f" in _FEATURES else 64
LONG = 4  # vectors that go as one, so that a long chain of operations keeps the processor busy
TAG_LIMIT = 4096  # `tagged` can number this many elements
_INT32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any, copies: int = 1) -> None:
        self.dtype = dtype
        self.lanes = copies * 8 * VECTOR_BYTES // dtype.bitwidth
        self.floats = ir.VectorType(ir.FloatType() if dtype.bitwidth == 32 else ir.DoubleType(), self.lanes)
        self.bits = ir.VectorType(ir.IntType(dtype.bitwidth), self.lanes)
        super().__init__(f"Vector({dtype}, {self.lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.floats)


def _shuffle(builder: Any, value: Any, order: Sequence[int], more: Any = None) -> Any:
    places = ir.Constant(ir.VectorType(_INT32, len(order)), list(order))
    return builder.shuffle_vector(value, value if more is None else more, places)


def _repeat(builder: Any, scalar: Any, count: int) -> Any:
    single = builder.insert_element(ir.VectorType(scalar.type, 1)(ir.Undefined), scalar, _INT32(0))
    return _shuffle(builder, single, [0] * count)


def _as_vector(context: Any, builder: Any, value: Any, given: Any, vector: Any) -> Any:
    if isinstance(given, Vector):
        return value
    return _repeat(builder, context.cast(builder, value, given, vector.dtype), vector.lanes)


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, vector: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), vector.floats.as_pointer())


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _fused(name: str) -> Callable[..., Any]:
    return lambda builder, left, right: getattr(builder, name)(left, right, flags=("contract",))


def maximum(left: Any, right: Any) -> Any:
    """The larger in each lane; `right` where `left` is NaN. Compiled code only."""
    raise TypeError("maximum works on vectors, in compiled code")


def _define_binary(function: Callable[..., Any], emit: Callable[..., Any]) -> None:
    @type_callable(function)
    def _type(_: Any) -> Callable[..., Any]:
        return lambda left, right: next((side for side in (left, right) if isinstance(side, Vector)), None)

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Number)
    @lower_builtin(function, types.Number, Vector)
    def _lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sides = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *side, signature.return_type) for side in sides))


_define_binary(operator.add, _fused("fadd"))
_define_binary(operator.sub, _fused("fsub"))
_define_binary(operator.mul, _fused("fmul"))
_define_binary(operator.truediv, _fused("fdiv"))
_define_binary(maximum, _larger)


@intrinsic
def lanes(_: Any, like: Any) -> Any:
    """How many elements of `like`'s type make one vector."""
    return types.intp(like), lambda context, *_: context.get_constant(types.intp, Vector(like.dtype).lanes)


@intrinsic
def splat(_: Any, value: Any, like: Any) -> Any:
    """`value` in every lane, at the precision of `like`."""
    vector = like if isinstance(like, Vector) else Vector(like.dtype)
    return vector(value, like), lambda context, builder, _, args: _as_vector(context, builder, args[0], value, vector)


def _loading(array: Any, vector: Vector) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args[0], args[1], vector), align=1)

    return vector(array, types.intp), emit


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    return _loading(array, Vector(array.dtype))


@intrinsic
def load_long(_: Any, array: Any, offset: Any) -> Any:
    return _loading(array, Vector(array.dtype, LONG))


@intrinsic
def joined(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Four vectors as one long one."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        low, high = (_shuffle(builder, args[at], range(2 * a.lanes), args[at + 1]) for at in (0, 2))
        return _shuffle(builder, low, range(LONG * a.lanes), high)

    return Vector(a.dtype, LONG)(a, b, c, d), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args[0], args[1], vector), align=1)

    return types.void(array, types.intp, vector), emit


def _fold(builder: Any, value: Any, combine: Callable[..., Any]) -> Any:
    while (half := value.type.count // 2) > 0:
        low, high = (_shuffle(builder, value, range(start, start + half)) for start in (0, half))
        value = combine(builder, low, high)
    return builder.extract_element(value, _INT32(0))


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""
    return vector.dtype(vector), lambda _, builder, __, args: _fold(builder, args[0], _fused("fadd"))


@intrinsic
def square_root(_: Any, vector: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        name = f"llvm.sqrt.v{vector.lanes}f{vector.dtype.bitwidth}"
        function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(vector.floats, [vector.floats]), name)
        return builder.call(function, args)

    return vector(vector), emit


@intrinsic
def tagged(_: Any, vector: Any, offset: Any) -> Any:
    """Each lane with its index, offset + lane, in place of its lowest bits: `maximum` then finds an arg-max."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        start = context.cast(builder, args[1], types.intp, types.Integer.from_bitwidth(vector.dtype.bitwidth))
        indices = builder.add(_repeat(builder, start, vector.lanes), vector.bits(list(range(vector.lanes))))
        kept = builder.and_(builder.bitcast(args[0], vector.bits), vector.bits([-TAG_LIMIT] * vector.lanes))
        return builder.bitcast(builder.or_(kept, indices), vector.floats)

    return vector(vector, types.intp), emit


@intrinsic
def tag_of_largest(_: Any, vector: Any) -> Any:
    """The index that `tagged` gave to the largest lane."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        bits = builder.bitcast(_fold(builder, args[0], _larger), vector.bits.element)
        return builder.zext(builder.and_(bits, bits.type(TAG_LIMIT - 1)), cgutils.intp_t)

    return types.intp(vector), emit


@intrinsic
def add_to_exponent(_: Any, vector: Any, counts: Any) -> Any:
    """`vector` × 2ⁿ, where n is the integer in the lowest bits of `counts`."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        value, count = (builder.bitcast(arg, vector.bits) for arg in args)
        shifted = builder.shl(count, vector.bits([np.finfo(str(vector.dtype)).nmant] * vector.lanes))
        return builder.bitcast(builder.add(value, shifted), vector.floats)

    return vector(vector, vector), emit


@jit_brief
def aligned(size: int, like: np.ndarray) -> np.ndarray:
    """An unfilled array of `like`'s type that starts on a cache line: a load across two costs double."""
    spare = np.empty(size + 16, like.dtype)
    start = (64 - np.intp(spare.ctypes.data) % 64) % 64 // spare.itemsize
    return spare[start : start + size]
