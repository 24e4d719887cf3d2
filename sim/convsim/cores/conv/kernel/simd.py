"""The vector arithmetic of the kernel, as LLVM IR. docs/kernel.md says why it is exact.

A *step* multiplies one pair of a pixel's values by one pair of each channel's weights, and adds
both products to that channel's 32-bit sum.
"""

import itertools
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from convsim.cores.conv.kernel.emit import (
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
    splat,
    store,
    transpose,
)
from convsim.cores.conv.kernel.host import TILE, VECTOR
from convsim.cores.conv.kernel.memory import VALUES
from convsim.cores.conv.kernel.scratch import (
    CHUNK,
    PANEL_CHANNELS,
    PANEL_PLANE,
    PANEL_STRIDE,
    PATCH_PLANE,
    PATCH_STRIDE,
    SUMS_STRIDE,
)

_ENERGY_SHIFT = 8  # keeps a chunk's sum of squares within 32 bits
# By Cauchy-Schwarz, a sum fits 32 bits if the product of its operands' energies is below this.
ENERGY_LIMIT = 1 << 2 * (31 - _ENERGY_SHIFT)
_ESTIMATE_UNIT = 128 * 257

Cells = dict[tuple[int, int], Value]  # a variable for each pixel and vector of a tile
PAIRS = ir.VectorType(I32, TILE.channels)
_SUMS = ir.VectorType(I64, TILE.channels // 2)
_PRODUCTS = PAIRS if TILE.multiply_add else ir.VectorType(I32, VECTOR)


def products_of(builder: Builder, left: Value, right: Value) -> Value:
    if TILE.multiply_add:
        return call(builder, TILE.multiply_add, PAIRS, left, right)
    return builder.mul(builder.sext(left, _PRODUCTS), builder.sext(right, _PRODUCTS))


def add_pairs(builder: Builder, products: Value) -> Value:
    if TILE.multiply_add:
        return products
    return builder.add(*(pick(builder, range(first, VECTOR, 2), products) for first in (0, 1)))


def accumulate(builder: Builder, variable: Value, value: Value) -> None:
    builder.store(builder.add(builder.load(variable), value), variable)


def _widen(builder: Builder, sums: Value, scale: Value) -> list[Value]:
    """The even and the odd 32-bit sums, as 64 bits and scaled. x86 does each with one pmuldq."""
    factor = splat(builder, builder.sext(builder.trunc(scale, I32), I64), _SUMS.count)
    odd = builder.bitcast(sums, _SUMS)
    even = builder.shl(odd, _SUMS(32))
    return [builder.mul(builder.ashr(half, _SUMS(32)), factor) for half in (even, odd)]


def _step(builder: Builder, total: Value, *operands: Value) -> Value:
    return builder.add(total, products_of(builder, *(builder.bitcast(x, VALUES) for x in operands)))


def byte_step(builder: Builder, total: Value, unsigned: Value, signed: Value) -> Value:
    """Like a step, but on four bytes where that has a pair of values."""
    assert TILE.byte_multiply_add
    return call(builder, TILE.byte_multiply_add, PAIRS, total, unsigned, signed)


def _add_products(
    builder: Builder,
    tile: Cells,
    patch: Value,
    panel: Value,
    length: Value,
    step: Callable[..., Value],
) -> None:
    with loop(builder, length, 2) as index:
        row = at(builder, panel, builder.mul(index, I64(TILE.channels)))
        for (pixel, vector), variable in tile.items():
            weights = load(builder, at(builder, row, vector * PANEL_STRIDE), PAIRS)
            pair = load(builder, at(builder, patch, index, pixel * PATCH_STRIDE), I32)
            pairs = splat(builder, pair, TILE.channels)
            builder.store(step(builder, builder.load(variable), pairs, weights), variable)


def _add_to_sums(builder: Builder, tile: Cells, sums: Value, earlier: Value, scale: Value) -> None:
    for (pixel, vector), variable in tile.items():
        halves = _widen(builder, add_pairs(builder, builder.load(variable)), scale)
        for half, total in enumerate(halves):
            offset = vector * SUMS_STRIDE + pixel * TILE.channels + half * _SUMS.count
            before = load(builder, at(builder, earlier, offset), _SUMS)
            store(builder, at(builder, sums, offset), builder.add(before, total))


def _estimate(builder: Builder, tile: Cells, patch: Value, panel: Value, length: Value) -> None:
    """The sums of the rounded operands, in units of _ESTIMATE_UNIT."""
    patch, panel = at(builder, patch, PATCH_PLANE), at(builder, panel, PANEL_PLANE)
    half_length = builder.lshr(builder.add(length, I64(1)), I64(1))
    _add_products(builder, tile, patch, panel, half_length, byte_step)
    for (_, vector), variable in tile.items():
        offset = load(builder, at(builder, panel, PANEL_PLANE + vector * PANEL_STRIDE), PAIRS)
        builder.store(builder.sub(builder.shl(builder.load(variable), PAIRS(1)), offset), variable)


def _multiplier(pixels: int, vectors: int) -> Callable[..., Any]:
    @native()
    def multiply(
        builder: Builder,
        sums: Value,
        earlier: Value,
        patch: Value,
        panel: Value,
        length: Value,
        scale: Value,
        is_loud: Value,
    ) -> None:
        """For one tile, sums = earlier + scale * (the 32-bit sum of `length` products).

        With VNNI, the sum of a loud tile may pass 32 bits: only its distance from an estimate fits.
        """
        tile = {
            cell: cgutils.alloca_once_value(builder, _PRODUCTS(None))
            for cell in itertools.product(range(pixels), range(vectors))
        }
        if TILE.byte_multiply_add:
            with builder.if_then(is_loud):
                _estimate(builder, tile, patch, panel, length)
                _add_to_sums(builder, tile, sums, earlier, I64(_ESTIMATE_UNIT))
                for total in tile.values():
                    builder.store(builder.mul(builder.load(total), PAIRS(-_ESTIMATE_UNIT)), total)
            earlier = builder.select(is_loud, sums, earlier)
        _add_products(builder, tile, patch, panel, length, _step)
        _add_to_sums(builder, tile, sums, earlier, scale)

    return multiply


multiply_tile = _multiplier(TILE.pixels, TILE.vectors)
multiply_one_pixel = _multiplier(1, TILE.vectors)
multiply_one_vector = _multiplier(TILE.pixels, 1)
multiply_one_of_each = _multiplier(1, 1)


def _add_energy(builder: Builder, variable: Value, values: Value) -> None:
    # Unsigned, because two squares of -32768 make 2**31.
    squares = add_pairs(builder, products_of(builder, values, values))
    accumulate(builder, variable, builder.lshr(squares, PAIRS(_ENERGY_SHIFT)))


def _reduce(builder: Builder, variable: Value, operation: str) -> Value:
    name = f"llvm.vector.reduce.{operation}.v{TILE.channels}i32"
    return call(builder, name, I32, builder.load(variable))


def _energy_bound(builder: Builder, variable: Value, operation: str) -> Value:
    rounded_down = _reduce(builder, variable, operation)
    return builder.add(builder.zext(rounded_down, I64), I64(CHUNK // 2))  # each pair lost under 1


@native(types.int64)
def pixel_energy(builder: Builder, values: Value, length: Value) -> Value:
    """An upper bound on the scaled sum of squares of `length` values."""
    energy = cgutils.alloca_once_value(builder, PAIRS(None))
    with loop(builder, length, VECTOR) as index:
        _add_energy(builder, energy, load(builder, at(builder, values, index), VALUES))
    return _energy_bound(builder, energy, "add")


@native(types.int64)
def pack_weights(
    builder: Builder, panel: Value, weights: Value, stride: Value, length: Value
) -> Value:
    """Lay a vector of channels' weights side by side, reading up to a vector past `length`.

    Returns the largest of their energies, as pixel_energy measures it.
    """
    energy = cgutils.alloca_once_value(builder, PAIRS(None))
    next_panel = builder.mul(stride, I64(PANEL_CHANNELS))
    with loop(builder, length, VECTOR) as index:
        rows = []
        for position in range(TILE.channels):
            channel = position // 2 + position % 2 * _SUMS.count  # _widen restores the order
            source = at(builder, weights, index, builder.mul(stride, I64(channel)))
            rows.append(load(builder, source, PAIRS))
            ahead = builder.bitcast(at(builder, source, next_panel), cgutils.voidptr_t)
            call(builder, "llvm.prefetch.p0", ir.VoidType(), ahead, I32(0), I32(2), I32(1))
        target = at(builder, panel, builder.mul(index, I64(TILE.channels)))
        for step, pairs in enumerate(transpose(builder, rows)):
            store(builder, at(builder, target, step * VECTOR), pairs)
            _add_energy(builder, energy, builder.bitcast(pairs, VALUES))
    return _energy_bound(builder, energy, "umax")
