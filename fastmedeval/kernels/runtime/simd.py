"""Fixed-width vectors for kernels.

Numba vectorises simple loops, but keeps no vector in registers from one iteration to the
next. These values are LLVM's portable vectors: they compile to AVX-512, AVX2 or NEON.
Operators work lane by lane, and a scalar on the right is converted to the vector's type.
"""

import operator
from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic
from numba.extending import models, overload, register_model

_INT32 = ir.IntType(32)


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's decorator, with constant arguments visible to the definition."""
    defined: Callable[..., Any] = _intrinsic(prefer_literal=True)(definition)
    return defined


class Vector(types.Type):  # type: ignore[misc]
    """The Numba type of `width` values of `dtype`."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.width))


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: Vector) -> Any:
    """Point at `vector.width` items of a contiguous array, from a flat index."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    start = context.cast(builder, args[1], signature.args[1], types.intp)
    if context.enable_boundscheck:
        for index in (start, builder.add(start, start.type(vector.width - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    pointer = builder.gep(array.data, [start])
    return builder.bitcast(pointer, context.get_value_type(vector).as_pointer())


def _broadcast(context: Any, builder: Any, value: Any, source: Any, vector: Vector) -> Any:
    if isinstance(source, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    lane = context.cast(builder, value, source, vector.dtype)
    first = builder.insert_element(empty, lane, _INT32(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_INT32, vector.width)(None))


@intrinsic
def load(_: Any, array: Any, start: Any, width: Any) -> Any:
    """`array.flat[start : start + width]`, for a constant width. Booleans load as bytes."""
    if not isinstance(width, types.IntegerLiteral) or array.layout != "C":
        return None
    lane = types.uint8 if array.dtype == types.boolean else array.dtype
    vector = Vector(lane, width.literal_value)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, vector), align=1)

    return vector(array, start, width), build


@intrinsic
def store(_: Any, array: Any, start: Any, values: Any) -> Any:
    """`array.flat[start : start + width] = values`, converted to the array's type."""
    if array.layout != "C":
        return None
    vector = Vector(array.dtype, values.width)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        converted = _convert(context, builder, args[2], values, vector)
        builder.store(converted, _address(context, builder, signature, args, vector), align=1)

    return types.none(array, start, values), build


@intrinsic
def prefetch(_: Any, array: Any, start: Any) -> Any:
    """Ask for the cache line of `array.flat[start]` ahead of its use."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, Vector(array.dtype, 1))
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        read, keep, data = _INT32(0), _INT32(3), _INT32(1)
        builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), read, keep, data])

    return types.none(array, start), build


@intrinsic
def full(_: Any, value: Any, width: Any) -> Any:
    """`value` in every lane, for a constant width."""
    if not isinstance(width, types.IntegerLiteral):
        return None
    vector = Vector(types.unliteral(value), width.literal_value)

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _broadcast(context, builder, args[0], value, vector)

    return vector(value, width), build


def _convert(context: Any, builder: Any, values: Any, source: Vector, target: Vector) -> Any:
    if source == target:
        return values
    kind = context.get_value_type(target)
    if isinstance(source.dtype, types.Float):
        widens = isinstance(target.dtype, types.Float)
        return builder.fpext(values, kind) if widens else builder.fptoui(values, kind)
    if isinstance(target.dtype, types.Float):
        return builder.uitofp(values, kind)
    if values.type.element.width > kind.element.width:
        return builder.trunc(values, kind)
    return builder.zext(values, kind)


@intrinsic
def convert(_: Any, values: Any, dtype: Any) -> Any:
    """Booleans or non-negative numbers as another type. Floats may only widen or turn whole."""
    vector = Vector(dtype.instance_type, values.width)

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _convert(context, builder, args[0], values, vector)

    return vector(values, dtype), build


def _as_word(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), ir.IntType(64))


@intrinsic
def count(_: Any, mask: Any) -> Any:
    """The number of true lanes."""
    return types.uint64(mask), lambda _, builder, __, args: builder.ctpop(_as_word(builder, *args))


@intrinsic
def count_bits(_: Any, words: Any) -> Any:
    """The set bits of a word, or of each lane."""

    def build(_: Any, builder: Any, __: Any, args: Any) -> Any:
        kind = args[0].type
        name = f"v{kind.count}{kind.element}" if isinstance(words, Vector) else kind
        signature = ir.FunctionType(kind, [kind])
        function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.ctpop.{name}")
        return builder.call(function, args)

    return words(words), build


@intrinsic
def as_word(_: Any, mask: Any) -> Any:
    """The lanes as the bits of an integer, the first lane lowest."""
    return types.uint64(mask), lambda _, builder, __, args: _as_word(builder, *args)


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The place of a non-zero word's lowest set bit."""

    def build(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.uint64(types.uint64), build


@intrinsic
def bit_length(_: Any, word: Any) -> Any:
    """The bits that an unsigned word needs."""

    def build(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.sub(args[0].type(64), builder.ctlz(args[0], cgutils.false_bit))

    return types.int64(types.uint64), build


@intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """`chosen` in the true lanes and `other` in the rest."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.select(
            args[0], args[1], _broadcast(context, builder, args[2], other, chosen)
        )

    return chosen(mask, chosen, other), build


def _leading_bits(integer: Any) -> Callable[..., Any]:
    """A float's bits without its sign, which never fall as the magnitude grows.

    They are cut to fit the integer type, and a float that is narrower widens first.
    """

    def leading_bits(_: Any, value: Any) -> Any:
        if not isinstance(value, types.Float):
            return None
        source = value if value.bitwidth >= integer.bitwidth else types.float64
        word, kept = ir.IntType(source.bitwidth), ir.IntType(integer.bitwidth)

        def build(_: Any, builder: Any, __: Any, args: Any) -> Any:
            leading = builder.lshr(builder.bitcast(args[0], word), word(word.width - kept.width))
            return builder.and_(builder.trunc(leading, kept), kept(integer.maxval))

        return integer(source), build

    return intrinsic(leading_bits)


float_bits, double_bits = _leading_bits(types.int32), _leading_bits(types.int64)


def _extreme(beats: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    """`min` or `max` of two numbers. Numba's own are compiled anew for every pair of types."""

    def extreme(typing: Any, first: Any, second: Any) -> Any:
        common = typing.unify_types(first, second)

        def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
            compare = context.get_function(beats, types.boolean(common, common))
            return builder.select(compare(builder, args[::-1]), *args[::-1])

        return common(common, common), build

    return cast(Callable[..., Any], _intrinsic(extreme))


smaller, larger = _extreme(operator.lt), _extreme(operator.gt)


def _define(name: str, on_unsigned: str, on_float: str, *comparison: str) -> None:
    """Give vectors the operator `name`, as the named LLVM instructions."""

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
            instruction = on_float if isinstance(left.dtype, types.Float) else on_unsigned
            operands = args[0], _broadcast(context, builder, args[1], right, left)
            return getattr(builder, instruction)(*comparison, *operands)

        result = Vector(types.boolean, left.width) if comparison else left
        return result(left, right), build

    def select(left: Any, right: Any) -> Any:
        if isinstance(left, Vector) and (right == left or isinstance(right, types.Number)):
            return lambda left, right: apply(left, right)
        return None

    for spelling in (name,) if comparison else (name, "i" + name.rstrip("_")):
        overload(getattr(operator, spelling), strict=False, jit_options={"forceinline": True})(
            select
        )


_define("add", "add", "fadd")
_define("sub", "sub", "fsub")
_define("mul", "mul", "fmul")
_define("truediv", "udiv", "fdiv")
_define("and_", "and_", "and_")
_define("xor", "xor", "xor")
_define("rshift", "lshr", "lshr")
_define("lt", "icmp_unsigned", "fcmp_ordered", "<")
_define("gt", "icmp_unsigned", "fcmp_ordered", ">")
_define("ge", "icmp_unsigned", "fcmp_ordered", ">=")
_define("eq", "icmp_unsigned", "fcmp_ordered", "==")
_define("lshift", "shl", "shl")


@intrinsic
def signed_above(_: Any, values: Any, limit: Any) -> Any:
    """`values > limit` for signed integers: one instruction on AVX2, where `>` takes three."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        limits = _broadcast(context, builder, args[1], limit, values)
        return builder.icmp_signed(">", args[0], limits)

    return Vector(types.boolean, values.width)(values, limit), build
