"""Preparing operands whose sums may pass 32 bits, as LLVM IR. docs/kernel.md has the reasoning."""

from llvmlite import ir
from numba.core import cgutils

from convsim.cores.conv.kernel.emit import I64, Builder, Value, at, load, loop, native, pick, store
from convsim.cores.conv.kernel.host import TILE, VECTOR
from convsim.cores.conv.kernel.memory import VALUES
from convsim.cores.conv.kernel.scratch import PANEL_PLANE, PANEL_STRIDE, PATCH_PLANE, PATCH_STRIDE
from convsim.cores.conv.kernel.simd import PAIRS, byte_step

_BYTES = ir.VectorType(ir.IntType(8), VECTOR)


@native()
def split_bytes(
    builder: Builder, values: Value, stride: Value, rows: Value, length: Value, plane: Value
) -> None:
    """Write each row's unsigned low bytes one `plane` further on, and its signed high bytes two."""
    with loop(builder, rows) as row, loop(builder, length, VECTOR) as index:
        source = at(builder, values, builder.mul(row, stride), index)
        whole = load(builder, source, VALUES)
        store(builder, at(builder, source, plane), builder.and_(whole, VALUES(0xFF)))
        store(builder, at(builder, source, plane, plane), builder.ashr(whole, VALUES(8)))


@native()
def round_patch(builder: Builder, patch: Value, pixels: Value, length: Value) -> None:
    """Write each value's high byte plus 128, one plane further on."""
    with loop(builder, pixels) as pixel, loop(builder, length, VECTOR) as index:
        row = at(builder, patch, builder.mul(pixel, I64(PATCH_STRIDE)))
        high = builder.ashr(load(builder, at(builder, row, index), VALUES), VALUES(8))
        target = at(builder, row, PATCH_PLANE, builder.lshr(index, I64(1)))
        store(builder, target, builder.trunc(builder.add(high, VALUES(128)), _BYTES))


@native()
def round_panel(builder: Builder, panel: Value, length: Value) -> None:
    """Write each weight over 257 as a byte, one plane further on, and 255 times their sums two."""

    def rounded(step: Value) -> Value:
        whole = load(builder, step, VALUES)
        high, low = builder.ashr(whole, VALUES(8)), builder.and_(whole, VALUES(0xFF))
        rounds_up = builder.icmp_signed(">", builder.sub(low, high), VALUES(128))
        return builder.trunc(builder.add(high, builder.zext(rounds_up, VALUES)), _BYTES)

    # Two steps' pairs become one step of four bytes for each channel.
    order = [pair + place for pair in range(0, VECTOR, 2) for place in (0, 1, VECTOR, VECTOR + 1)]
    for vector in range(TILE.vectors):
        start = at(builder, panel, vector * PANEL_STRIDE)
        total = cgutils.alloca_once_value(builder, PAIRS(None))
        with loop(builder, length, 4) as index:
            steps = at(builder, start, builder.mul(index, I64(TILE.channels)))
            fours = pick(builder, order, rounded(steps), rounded(at(builder, steps, VECTOR)))
            fours = builder.bitcast(fours, PAIRS)
            place = builder.mul(index, I64(TILE.channels // 2))
            store(builder, at(builder, start, PANEL_PLANE, place), fours)
            builder.store(byte_step(builder, builder.load(total), PAIRS(-1), fours), total)
        store(builder, at(builder, start, 2 * PANEL_PLANE), builder.load(total))
