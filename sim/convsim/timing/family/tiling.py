"""How a member cuts a layer into tiles and steps.

The formulas here and in cycles.py never branch on a layer. So they serve one layer, whose sizes
are integers, and a batch of layers, whose sizes are arrays.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from convsim.cores.conv.family import Member
from convsim.cores.conv.layer import Layer


class Choices(NamedTuple):
    """What takes the place of branches, under NumPy's names."""

    minimum: Callable[[Any, Any], int]
    maximum: Callable[[Any, Any], int]
    where: Callable[[Any, Any, Any], int]
    count_nonzero: Callable[[Any], int]


ONE_LAYER = Choices(
    lambda a, b: a if a < b else b,
    lambda a, b: a if a > b else b,
    lambda condition, a, b: a if condition else b,
    bool,
)


class Tiling(NamedTuple):
    """The most that one step covers. The last step along each axis may cover less."""

    kx: int
    ky: int
    groups: int
    columns: int  # of outputs
    rows: int
    window_x: int  # of the input, which every step loads in full
    window_y: int


def plan_tiles(layer: Layer, member: Member, choices: Choices = ONE_LAYER) -> Tiling:
    """As much of the kernel as fits, then columns, rows and groups. Conv_plan.v does the same."""
    minimum, _, where, _ = choices
    weights, lines, sums = member.weight_words, member.line_words, member.sum_words
    most_taps = min(weights, lines)
    kx = minimum(layer.kx, most_taps)
    ky = minimum(layer.ky, most_taps // kx)
    columns, window_x = _along(choices, layer.win, layer.wout, layer.sx, kx, lines // ky, sums)
    rows, window_y = _along(
        choices, layer.hin, layer.hout, layer.sy, ky, lines // window_x, sums // columns
    )
    taps = layer.kx * layer.ky
    most_groups = where(
        taps > most_taps, 1, minimum(weights // taps, lines // (window_x * window_y))
    )
    return Tiling(kx, ky, _split(layer.in_groups, most_groups), columns, rows, window_x, window_y)


def _along(
    choices: Choices, size: int, outputs: int, stride: int, taps: int, room: int, most: int
) -> tuple[int, int]:
    """The outputs of a tile, and the inputs that they need."""
    minimum, _, where, _ = choices
    most = where(room < size, minimum(most, (room - taps) // stride + 1), most)
    # At a longer stride, most of a window of several outputs would go unused.
    tile = _split(outputs, where(stride > 2 * taps, 1, most))
    return tile, minimum((tile - 1) * stride + taps, size)


def _split(extent: int, most: int) -> int:
    """The size of the fewest, most even tiles that cover `extent`."""
    return (extent - 1) // ((extent - 1) // most + 1) + 1


class StepSize(NamedTuple):
    taps: int
    groups: int


class TileSteps(NamedTuple):
    """Of each block of output channels. A tile's steps form equal series."""

    window_x: int
    window_y: int
    tiles: list[tuple[int, int]]  # how many there are of each number of pixels, in order
    tile_count: int
    pixels: int  # of all tiles
    filter_words: int
    series: int
    length: int  # of a series
    usual: StepSize
    last: StepSize  # of a series


def plan_steps(layer: Layer, member: Member, choices: Choices = ONE_LAYER) -> TileSteps:
    kx, ky, groups, columns, rows, window_x, window_y = plan_tiles(layer, member, choices)
    hout, wout, in_groups = layer.hout, layer.wout, layer.in_groups
    heights, widths = cut(hout, rows, choices), cut(wout, columns, choices)
    # The steps before the last, along each loop. A series runs along the innermost that has any.
    across, down, deep = (layer.kx - 1) // kx, (layer.ky - 1) // ky, (in_groups - 1) // groups
    length = 1 + choices.where(across, across, choices.where(down, down, deep))
    return TileSteps(
        window_x,
        window_y,
        [(high * wide, height * width) for high, height in heights for wide, width in widths],
        (hout // -rows) * (wout // -columns),
        hout * wout,
        layer.kx * layer.ky * in_groups,
        (across + 1) * (down + 1) * (deep + 1) // length,
        length,
        StepSize(kx * ky, groups),
        StepSize((layer.kx - across * kx) * (layer.ky - down * ky), in_groups - deep * groups),
    )


def cut(extent: int, size: int, choices: Choices) -> list[tuple[int, int]]:
    """How many pieces there are of each size, in order. In a batch, some layers may have none."""
    whole = extent // size
    rest = extent - whole * size
    pieces = (whole, size), (choices.minimum(rest, 1), rest)
    return [piece for piece in pieces if choices.count_nonzero(piece[0])]
