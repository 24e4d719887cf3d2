"""A layer as a matrix product, pixels by window by channels, cut into blocks."""

from typing import NamedTuple

from convsim.cores.conv.geometry import group_count
from convsim.cores.conv.kernel.host import TILE, VECTOR
from convsim.cores.conv.kernel.memory import SQUARE
from convsim.cores.conv.kernel.scratch import (
    BLOCK_CHANNELS,
    BLOCK_COLUMNS,
    BLOCK_PIXELS,
    BLOCK_SQUARES,
    CHUNK,
    DEPTH,
    DOT_CHUNK,
    PANEL_CHANNELS,
    PATCH_PLANE,
    SPAN,
)
from convsim.cores.conv.kernel.simd_dots import PIECE, SHORT_WINDOW
from convsim.cores.conv.layer import Layer

_EFFICIENT_SIDE = 64  # smaller blocks spend much of their time on gathering and packing
_LOUD_PASSES = 1.6 if TILE.byte_multiply_add else 2  # the time of tiles whose sums may pass 32 bits
_WINOGRAD_CHANNELS = 1024  # the most for which its sums are exact


class Plan(NamedTuple):
    lanes: int
    channels: int  # the input lanes that take part in the sums
    in_pixels: int
    # The image is the input as [row][column][channel], less the columns that a kx of 1 skips.
    # It is read in lines of evenly spaced pixels: one for each row, or one for all.
    line_pixels: int
    line_stride: int
    pixel_stride: int
    skips_columns: int  # those between windows stay unfilled
    # The convolution of the image.
    height: int
    ky: int
    sy: int
    pad_y: int
    width: int
    kx: int
    sx: int
    pad_x: int
    wout: int
    # The matrix product.
    pixels: int
    window: int
    chout: int
    is_pointwise: int  # each pixel of the image is one window
    uses_dots: int
    has_no_image: int  # short dots read the input where it lies
    chunk: int  # how much of the window is multiplied at a time
    # A block of outputs is the unit of work.
    block_pixels: int
    block_channels: int
    blocks: int


class _Axis(NamedTuple):
    size: int
    kernel: int
    stride: int
    padding: int
    outputs: int


def _plain_axis(size: int) -> _Axis:
    return _Axis(size, 1, 1, 0, size)


def _even_share(total: int, parts: int, multiple: int) -> int:
    return group_count(total, parts * multiple) * multiple


def _dots_are_faster(pixels: int, window: int, chout: int, is_short: bool) -> bool:
    """Compare rough cycle counts. Tiles pay to pack weights, and for whole vectors of channels."""
    vectors = group_count(window, VECTOR)
    dots = chout * (pixels * (0.1 * window + 2) + 80 if is_short else pixels * (1.3 * vectors + 8))
    tiles = _even_share(chout, 1, TILE.channels) * (4 * vectors + pixels * (0.8 * vectors + 2))
    return dots < tiles


def _blocks(pixels: int, most_pixels: int, chout: int, lanes: int, threads: int) -> dict[str, int]:
    """The largest blocks that fit the scratch space and keep every thread busy."""
    down, across = group_count(pixels, most_pixels), group_count(chout, BLOCK_CHANNELS)
    step = max(PANEL_CHANNELS, lanes)  # no two blocks share an output word
    while True:
        rows = min(_even_share(pixels, down, TILE.pixels), most_pixels)
        columns = _even_share(chout, across, step)
        blocks = down * across
        uneven = blocks % threads and blocks < 4 * threads
        smallest = step if blocks < threads else _EFFICIENT_SIDE
        if not uneven or max(rows, columns) <= smallest:
            blocks = group_count(pixels, rows) * group_count(chout, columns)
            return {"block_pixels": rows, "block_channels": columns, "blocks": blocks}
        if rows > columns:
            down += 1
        else:
            across += 1


def make_plan(layer: Layer, channels: int, threads: int) -> Plan:
    down = _Axis(layer.hin, layer.ky, layer.sy, layer.pad_y, layer.hout)
    across = _Axis(layer.win, layer.kx, layer.sx, layer.pad_x, layer.wout)
    column_step = 1
    if layer.kx == 1 and layer.win > 1:
        across, column_step = _plain_axis(layer.wout), layer.sx
    line_pixels = across.size
    skips_columns = across.stride >= 2 * across.kernel and across.size > 1 and layer.lanes > 1
    if (
        across.size == layer.win
        and not skips_columns
        and (layer.sy <= layer.ky or layer.win == layer.kx == 1)
    ):
        line_pixels *= layer.hin
    # Windows are gathered fastest along a long row.
    if layer.kx == layer.ky == layer.sy == 1:
        down, across = _plain_axis(1), _plain_axis(layer.hout * layer.wout)
    elif layer.kx == layer.win == 1:
        down, across = _plain_axis(1), down

    pixels, window = layer.hout * layer.wout, layer.ky * layer.kx * channels
    is_pointwise = down.kernel * down.stride * across.kernel * across.stride == 1
    is_unstrided_1x1 = layer.kx * layer.ky * layer.sx * layer.sy == 1
    is_short = window <= SHORT_WINDOW
    uses_dots = _dots_are_faster(pixels, window, layer.chout, is_short)
    chunk = _even_share(window, group_count(window, DOT_CHUNK if uses_dots else CHUNK), VECTOR)
    most_pixels = min(BLOCK_PIXELS, PATCH_PLANE // (chunk + VECTOR))
    return Plan(
        lanes=layer.lanes,
        channels=channels,
        in_pixels=layer.hin * layer.win,
        line_pixels=line_pixels,
        line_stride=layer.win * layer.lanes,
        pixel_stride=column_step * layer.lanes,
        skips_columns=skips_columns,
        height=down.size,
        ky=down.kernel,
        sy=down.stride,
        pad_y=down.padding,
        width=across.size,
        kx=across.kernel,
        sx=across.stride,
        pad_x=across.padding,
        wout=across.outputs,
        pixels=pixels,
        window=window,
        chout=layer.chout,
        is_pointwise=is_pointwise,
        uses_dots=uses_dots,
        has_no_image=uses_dots and is_short and is_unstrided_1x1 and layer.lanes >= PIECE,
        chunk=chunk,
        **_blocks(pixels, most_pixels, layer.chout, layer.lanes, threads),
    )


def plan_squares(plan: Plan, threads: int) -> Plan | None:
    """The plan for Winograd's method, if it applies and beats the tiles on loud data.

    Its pixels are squares of 4x4 outputs, whose windows are 6x6.
    """
    applies = (
        (plan.ky, plan.kx, plan.sy, plan.sx) == (3, 3, 1, 1)
        and plan.channels % SQUARE == SPAN % SQUARE == 0
        and plan.channels <= _WINOGRAD_CHANNELS
        and plan.chout >= SPAN
    )
    if not applies:
        return None
    across = group_count(plan.wout, 4)
    squares = group_count(plan.pixels // plan.wout, 4) * across
    most_squares = min(BLOCK_SQUARES, BLOCK_COLUMNS // _even_share(plan.channels, 1, DEPTH))
    # A square's 36 products of doubles cost as much as a pass over 16 pixels. The fractions stand
    # for transforming the outputs, the features and the weights.
    overhead = 1.1 + 8 / plan.channels + 8 / plan.chout + 5 / min(squares, most_squares)
    if 16 * squares * overhead >= _LOUD_PASSES * plan.pixels:
        return None
    blocks = _blocks(squares, most_squares, plan.chout, plan.lanes, threads)
    return plan._replace(ky=6, kx=6, sy=4, sx=4, wout=across, pixels=squares, **blocks)


class Block(NamedTuple):
    """Some outputs: consecutive pixels by consecutive channels."""

    pixel: int
    pixels: int
    channel: int
    channels: int
