"""The steps of Winograd's F(4x4, 3x3), as LLVM IR. docs/kernel.md says why they are exact.

A 6x6 square of features and a 3x3 filter each become 36 *points*. Their 36 products, summed over
the channels, become 4x4 outputs, which would otherwise take 144.
"""

import functools
import itertools
from collections.abc import Sequence

from llvmlite import ir
from numba.core import cgutils

from convsim.cores.conv.kernel.emit import (
    I16,
    I32,
    I64,
    Builder,
    Value,
    at,
    call,
    load,
    loop,
    native,
    splat,
    store,
)
from convsim.cores.conv.kernel.host import TILE
from convsim.cores.conv.kernel.scratch import DEPTH, FILTER_STRIDE, POINTS, PRODUCT_STRIDE, SPAN

FROM_FEATURES = (
    (4, 0, -5, 0, 1, 0),
    (0, -4, -4, 1, 1, 0),
    (0, 4, -4, -1, 1, 0),
    (0, -2, -1, 2, 1, 0),
    (0, 2, -1, -2, 1, 0),
    (0, 4, 0, -5, 0, 1),
)
FROM_WEIGHTS = ((1, 0, 0), (1, 1, 1), (1, -1, 1), (1, 2, 4), (1, -2, 4), (0, 0, 1))
TO_OUTPUTS = (  # 24 times too large, to keep to integers
    (6, -4, -4, 1, 1, 0),
    (0, -4, 4, 2, -2, 0),
    (0, -4, -4, 4, 4, 0),
    (0, -4, 4, 8, -8, 24),
)
EXCESS = 24 * 24

_HALF = SPAN // 2
_SHORTS, _INTEGERS = ir.VectorType(I16, SPAN), ir.VectorType(I32, SPAN)
_DOUBLES, _LONGS = ir.VectorType(ir.DoubleType(), _HALF), ir.VectorType(I64, _HALF)
_MAGIC = 1.5 * 2**52  # added to an integer below 2**51, it leaves that integer in the low bits
_MAGIC_BITS = 0x4338 << 48


def _transform(
    builder: Builder, matrix: Sequence[Sequence[int]], square: list[Value]
) -> list[Value]:
    """matrix @ square @ matrix.T, for a square of integer vectors that is listed by rows."""

    def combine(factors: Sequence[int], values: list[Value]) -> Value:
        terms = (builder.mul(v, v.type(f)) for f, v in zip(factors, values, strict=True) if f)
        return functools.reduce(builder.add, terms)

    side = len(matrix[0])
    rows = [[combine(factors, square[x::side]) for x in range(side)] for factors in matrix]
    return [combine(factors, row) for row in rows for factors in matrix]


def _make_points(
    builder: Builder,
    matrix: Sequence[Sequence[int]],
    points: Value,
    point_stride: Value,
    values: Value,
    stride: Value,
) -> None:
    places = (builder.mul(stride, I64(index)) for index in range(len(matrix[0]) ** 2))
    square = [
        builder.sext(load(builder, at(builder, values, p), _SHORTS), _INTEGERS) for p in places
    ]
    for point in _transform(builder, matrix, square):
        store(builder, points, builder.sitofp(point, ir.VectorType(ir.DoubleType(), SPAN)))
        points = at(builder, points, point_stride)


@native()
def transform_features(
    builder: Builder, points: Value, point_stride: Value, values: Value, stride: Value
) -> None:
    _make_points(builder, FROM_FEATURES, points, point_stride, values, stride)


@native()
def transform_weights(builder: Builder, points: Value, values: Value, stride: Value) -> None:
    _make_points(builder, FROM_WEIGHTS, points, I64(FILTER_STRIDE), values, stride)


@native()
def multiply_points(
    builder: Builder,
    products: Value,
    earlier: Value,
    features: Value,
    filters: Value,
    squares: Value,
    depth: Value,
) -> None:
    """products[square] = earlier[square] + features[square] @ filters, for a tile of squares."""
    for height in range(1, TILE.pixels + 1):
        with builder.if_then(builder.icmp_signed("==", squares, I64(height))):
            tile = {
                (row, half): cgutils.alloca_once_value(
                    builder, load(builder, at(builder, earlier, row * SPAN + half), _DOUBLES)
                )
                for row, half in itertools.product(range(height), (0, _HALF))
            }
            with loop(builder, depth) as index:
                step = at(builder, filters, builder.mul(index, I64(SPAN)))
                for (row, half), total in tile.items():
                    feature = builder.load(at(builder, features, index, row * DEPTH))
                    weights = load(builder, at(builder, step, half), _DOUBLES)
                    terms = splat(builder, feature, _HALF), weights, builder.load(total)
                    builder.store(
                        call(builder, f"llvm.fmuladd.v{_HALF}f64", _DOUBLES, *terms), total
                    )
            for (row, half), total in tile.items():
                store(builder, at(builder, products, row * SPAN + half), builder.load(total))


@native()
def transform_products(builder: Builder, sums: Value, row_stride: Value, products: Value) -> None:
    """The 4x4 exact sums of one square, each SPAN channels wide."""
    with loop(builder, I64(SPAN), _HALF) as half:
        square = []
        for point in range(POINTS):
            place = at(builder, products, half, point * PRODUCT_STRIDE)
            bits = builder.fadd(load(builder, place, _DOUBLES), _DOUBLES(_MAGIC))
            square.append(builder.sub(builder.bitcast(bits, _LONGS), _LONGS(_MAGIC_BITS)))
        for index, total in enumerate(_transform(builder, TO_OUTPUTS, square)):
            row, column = builder.mul(row_stride, I64(index // 4)), index % 4 * SPAN
            exact = builder.sdiv(total, _LONGS(EXCESS), flags=["exact"])
            store(builder, at(builder, sums, half, row, column), exact)
