"""Exact dot products, as LLVM IR. docs/kernel.md says why they are exact."""

from collections.abc import Callable

from llvmlite import ir
from numba import types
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
    pick,
    store,
)
from convsim.cores.conv.kernel.host import TILE, VECTOR
from convsim.cores.conv.kernel.simd import accumulate, add_pairs, products_of

SHORT_WINDOW = 64  # up to this, a vector is better shared among a few pixels
PIECE = 8  # each pixel's share of it


def _joined(builder: Builder, parts: list[Value]) -> Value:
    while len(parts) > 1:
        both = range(2 * parts[0].type.count)
        parts = [pick(builder, both, *parts[i : i + 2]) for i in range(0, len(parts), 2)]
    return parts[0]


def _dots(
    builder: Builder,
    rows: Callable[[Value], list[Value]],
    piece: int,
    weights: Value,
    length: Value,
) -> Value:
    """A vector of exact sums, one for each of the pointers that `rows(index)` gives.

    The wrapped sum gives the low 32 bits, and the sum of the pairs' top halves gives the rest.
    """
    kind, sharers = ir.VectorType(I16, piece), VECTOR // piece
    pixels = len(rows(I64(0)))
    every_pair = ir.VectorType(I32, pixels * piece // 2)
    wrapped, coarse = (cgutils.alloca_once_value(builder, every_pair(None)) for _ in range(2))
    with loop(builder, length, piece) as index:
        factors = load(builder, at(builder, weights, index), kind)
        repeated = pick(builder, [*range(piece)] * sharers, factors)
        pieces = [load(builder, row, kind) for row in rows(index)]
        vectors = (_joined(builder, pieces[i : i + sharers]) for i in range(0, pixels, sharers))
        products = [add_pairs(builder, products_of(builder, each, repeated)) for each in vectors]
        pairs = _joined(builder, products)
        accumulate(builder, wrapped, pairs)
        # Less one, since the one pair that overflows is exactly 2**31.
        accumulate(builder, coarse, builder.ashr(builder.sub(pairs, every_pair(1)), every_pair(16)))

    def totals(variable: Value) -> Value:
        sums = builder.load(variable)
        while (count := sums.type.count) > pixels:
            step = count // pixels // 2
            places = [place for place in range(count) if not place & step]
            halves = (pick(builder, (p + more for p in places), sums) for more in (0, step))
            sums = builder.add(*halves)
        return sums

    wide, low, high = ir.VectorType(I64, pixels), totals(wrapped), totals(coarse)
    rest = builder.sub(low, builder.shl(high, high.type(16)))
    return builder.add(builder.shl(builder.sext(high, wide), wide(16)), builder.zext(rest, wide))


@native(types.int64)
def dot(builder: Builder, row: Value, weights: Value, length: Value) -> Value:
    """The exact sum of products over whole vectors, for a `length` below 65,536."""
    sums = _dots(builder, lambda index: [at(builder, row, index)], VECTOR, weights, length)
    return builder.extract_element(sums, I32(0))


@native()
def short_dots(
    builder: Builder,
    sums: Value,
    windows: Value,
    stride: Value,
    lanes: Value,
    plane: Value,
    pixels: Value,
    weights: Value,
    length: Value,
) -> None:
    """The sum of each pixel, a batch of pixels at a time. Zeros must follow the weights.

    Pixels are `stride` apart. A window is in groups of `lanes`, which are `plane` groups apart.
    So as not to read past the last pixel, the last batch steps back, or repeats that pixel.
    """

    def least(*pair: Value) -> Value:
        return call(builder, "llvm.smin.i64", I64, *pair)

    batch, last = TILE.channels, builder.sub(pixels, I64(1))
    offsets = [builder.mul(least(I64(pixel), last), stride) for pixel in range(batch)]
    last_batch = builder.sub(pixels, least(pixels, I64(batch)))
    with loop(builder, pixels, batch) as planned:
        first = least(planned, last_batch)

        def rows(index: Value) -> list[Value]:
            group = builder.and_(index, builder.neg(lanes))
            place = builder.mul(first, stride), builder.mul(group, plane), builder.sub(index, group)
            start = at(builder, windows, *place)
            return [at(builder, start, offset) for offset in offsets]

        store(builder, at(builder, sums, first), _dots(builder, rows, PIECE, weights, length))
