"""Pointers and copies for compiled code."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from convsim.cores.conv.geometry import VALUE_BYTES
from convsim.cores.conv.kernel.emit import (
    I16,
    I64,
    Builder,
    Value,
    at,
    load,
    loop,
    native,
    store,
    transpose,
)
from convsim.cores.conv.kernel.host import VECTOR

SQUARE = 8  # the side of the squares in which copy_transposed works
VALUES = ir.VectorType(I16, VECTOR)


@intrinsic  # type: ignore[untyped-decorator]
def address(context: Any, base: Any, offset: Any) -> Any:
    """A pointer `offset` elements into a contiguous array, or past another pointer."""

    def generate(context: Any, builder: Builder, signature: Any, values: Any) -> Value:
        start = values[0]
        if isinstance(base, types.Array):
            start = context.make_array(base)(context, builder, start).data
        return at(builder, start, values[1])

    return types.CPointer(base.dtype)(base, types.int64), generate


def tuple_reader(named_tuple: Any) -> Callable[[Any], Any]:
    """A function for compiled code that makes this tuple from an int64 array of its fields."""
    kind = types.NamedUniTuple(types.int64, len(named_tuple._fields), named_tuple)

    def read_tuple(context: Any, array: Any) -> Any:
        def generate(context: Any, builder: Builder, signature: Any, values: Any) -> Value:
            fields = context.make_array(array)(context, builder, values[0]).data
            return load(builder, fields, context.get_value_type(kind))

        return kind(array), generate

    return cast(Callable[[Any], Any], intrinsic(read_tuple))


def _caster(kind: Any, element: Any) -> Callable[..., Any]:
    @native(types.CPointer(kind))
    def cast_pointer(builder: Builder, pointer: Value) -> Value:
        return builder.bitcast(pointer, element.as_pointer())

    return cast_pointer


as_int16, as_int64 = _caster(types.int16, I16), _caster(types.int64, I64)
as_float64 = _caster(types.float64, ir.DoubleType())


@native()
def copy_vectors(builder: Builder, target: Value, source: Value, count: Value) -> None:
    """Copy `count` values, and up to a vector more."""
    with loop(builder, count, VECTOR) as index:
        store(
            builder, at(builder, target, index), load(builder, at(builder, source, index), VALUES)
        )


@native()
def clear(builder: Builder, target: Value, count: Value) -> None:
    cgutils.memset(builder, target, builder.mul(count, I64(VALUE_BYTES)), 0)


@native()
def clear_vectors(builder: Builder, target: Value, count: Value) -> None:
    """Zero `count` values, and up to a vector more."""
    with loop(builder, count, VECTOR) as index:
        store(builder, at(builder, target, index), VALUES(None))


@native()
def copy_rows(
    builder: Builder,
    target: Value,
    target_stride: Value,
    source: Value,
    source_stride: Value,
    rows: Value,
    width: Value,
) -> None:
    """Copy exactly `width` values from each row, as columns of the widest pieces that fit."""
    piece = VECTOR
    while piece:
        covered = builder.and_(width, I64(-piece if piece == VECTOR else piece))
        with loop(builder, covered, piece) as column, loop(builder, rows) as row:
            origin = at(builder, source, column, builder.mul(row, source_stride))
            values = load(builder, origin, ir.VectorType(I16, piece))
            store(builder, at(builder, target, column, builder.mul(row, target_stride)), values)
        target, source = at(builder, target, covered), at(builder, source, covered)
        piece //= 2


@native()
def copy_transposed(
    builder: Builder,
    target: Value,
    target_stride: Value,
    source: Value,
    source_stride: Value,
    rows: Value,
    width: Value,
) -> None:
    """Fill `rows` by `width` values from the source's columns. Both are multiples of SQUARE."""

    def line(start: Value, stride: Value, first: Value, index: int, along: Value) -> Value:
        return at(builder, start, builder.mul(builder.add(first, I64(index)), stride), along)

    with loop(builder, width, SQUARE) as column, loop(builder, rows, SQUARE) as row:
        sources = (line(source, source_stride, column, index, row) for index in range(SQUARE))
        square = [load(builder, each, ir.VectorType(I16, SQUARE)) for each in sources]
        for index, values in enumerate(transpose(builder, square)):
            store(builder, line(target, target_stride, row, index, column), values)
