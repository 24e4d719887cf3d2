"""The sums of a 3x3 layer by Winograd's method, for data too loud for one pass of the tiles.

Importing this compiles it, so it loads only when a layer needs it.
"""

from numba import types

from convsim.cores.conv.finishing import Int64Array
from convsim.cores.conv.kernel.blocks import BLOCK_ARGUMENTS, block_at, read_plan, read_rules
from convsim.cores.conv.kernel.emit import Pointer
from convsim.cores.conv.kernel.host import TILE
from convsim.cores.conv.kernel.memory import address, as_float64, as_int64, copy_transposed
from convsim.cores.conv.kernel.plan import Block, Plan
from convsim.cores.conv.kernel.scratch import (
    DEPTH,
    FEATURE_POINTS,
    FILTER_POINTS,
    FILTER_STRIDE,
    POINTS,
    PRODUCT_POINTS,
    PRODUCT_STRIDE,
    SKEW,
    SPAN,
    SUMS,
    ZEROS,
)
from convsim.cores.conv.kernel.simd_winograd import (
    multiply_points,
    transform_features,
    transform_products,
    transform_weights,
)
from convsim.cores.conv.kernel.transfer import Output, gather_patch, write_outputs
from convsim.cores.conv.layout import Int16Array
from convsim.support.jit import inlined, jit_for

_TAPS, _TILE_SQUARES = 9, TILE.pixels
_TAP_STRIDE = (DEPTH + 2) * SPAN


@inlined
def _transform_squares(squares: Plan, block: Block, scratch: Pointer, image: Pointer) -> None:
    """Write the features' points as [chunk of channels][point][square][channel]."""
    points, stride = as_float64(address(scratch, FEATURE_POINTS)), block.pixels * DEPTH + SKEW
    for square in range(block.pixels):
        one = Block(block.pixel + square, 1, 0, 0)
        gather_patch(squares, one, scratch, 0, image, 0, POINTS * squares.channels)
        for channel in range(0, squares.channels, SPAN):
            place = channel // DEPTH * POINTS * stride + square * DEPTH + channel % DEPTH
            values = address(scratch, channel)
            transform_features(address(points, place), stride, values, squares.channels)


@inlined
def _multiply_squares(plan: Plan, count: int, scratch: Pointer, weights: Pointer) -> None:
    """Sum each point's products over the input channels, for SPAN filters."""
    features = as_float64(address(scratch, FEATURE_POINTS))
    filters = as_float64(address(scratch, FILTER_POINTS))
    products = as_float64(address(scratch, PRODUCT_POINTS))
    zeros = as_float64(address(scratch, ZEROS))
    for start in range(0, plan.channels, DEPTH):
        depth = min(DEPTH, plan.channels - start)
        for tap in range(_TAPS):
            source = address(weights, tap * plan.channels + start)
            target = address(scratch, tap * _TAP_STRIDE)
            copy_transposed(target, SPAN, source, plan.window, depth, SPAN)
        for offset in range(0, depth * SPAN, SPAN):
            transform_weights(address(filters, offset), address(scratch, offset), _TAP_STRIDE)
        for point in range(POINTS):
            factors = address(filters, point * FILTER_STRIDE)
            for square in range(0, count, _TILE_SQUARES):
                sums = address(products, point * PRODUCT_STRIDE + square * SPAN)
                values, height = (
                    address(features, square * DEPTH),
                    min(_TILE_SQUARES, count - square),
                )
                multiply_points(sums, sums if start else zeros, values, factors, height, depth)
            features = address(features, count * DEPTH + SKEW)


@inlined
def _write_squares(
    plan: Plan, across: int, block: Block, skipped: int, scratch: Pointer, output: Output
) -> None:
    """Finish the squares a row at a time, less the first `skipped` of their channels."""
    products = as_float64(address(scratch, PRODUCT_POINTS))
    sums, done = as_int64(address(scratch, SUMS)), 0
    while done < block.pixels:
        top, left = 4 * ((block.pixel + done) // across), (block.pixel + done) % across
        count = min(block.pixels - done, across - left)
        row_stride, width = 4 * count * SPAN, min(4 * count, plan.wout - 4 * left)
        for square in range(count):
            source = address(products, (done + square) * SPAN)
            transform_products(address(sums, 4 * square * SPAN), row_stride, source)
        for row in range(min(4, plan.pixels // plan.wout - top)):
            part = Block((top + row) * plan.wout + 4 * left, width, block.channel, SPAN - skipped)
            totals = address(sums, row * row_stride + skipped)
            write_outputs(plan, part, scratch, totals, SPAN, output)
        done += count


@jit_for(types.int64[::1], *BLOCK_ARGUMENTS)
def compute_squares(
    square_fields: Int64Array,
    plan_fields: Int64Array,
    rules: Int64Array,
    finishes: bool,
    zeroes: bool,
    out: Int16Array,
    image: Int16Array,
    weights: Int16Array,
    scratch: Int16Array,
    first: int,
    stop: int,
) -> None:
    """Like `compute_blocks`, but the blocks are those of `square_fields`."""
    squares, plan, space = read_plan(square_fields), read_plan(plan_fields), address(scratch, 0)
    output = Output(address(out, 0), finishes, zeroes, read_rules(rules))
    for index in range(first, stop):
        block = block_at(squares, index)
        _transform_squares(squares, block, space, address(image, 0))
        for channel in range(block.channel, block.channel + block.channels, SPAN):
            skipped = max(channel + SPAN - plan.chout, 0)  # step back rather than read past the end
            filters = address(weights, (channel - skipped) * plan.window)
            _multiply_squares(plan, block.pixels, space, filters)
            part = Block(block.pixel, block.pixels, channel, SPAN)
            _write_squares(plan, squares.wout, part, skipped, space, output)
