"""The compiled entry points. docs/kernel.md explains the whole.

Each is compiled once, for flat arrays that may be read-only or unaligned.
"""

from numba import types

from convsim.cores.conv.finishing import Int64Array, Rules
from convsim.cores.conv.kernel.dots import compute_by_dots, compute_by_short_dots
from convsim.cores.conv.kernel.memory import address, copy_rows, tuple_reader
from convsim.cores.conv.kernel.plan import Block, Plan
from convsim.cores.conv.kernel.simd_dots import SHORT_WINDOW
from convsim.cores.conv.kernel.tiles import compute_by_tiles
from convsim.cores.conv.kernel.transfer import Output, fill_image
from convsim.cores.conv.layout import Int16Array
from convsim.support.jit import inlined, jit_for

# Tuples come in as arrays, which Numba takes from Python several times faster.
read_plan, read_rules = tuple_reader(Plan), tuple_reader(Rules)
_TUPLE = types.int64[::1]
_FLAG = types.boolean
_WRITTEN = types.int16[::1]
_READ = _WRITTEN.copy(readonly=True)
_RANGE = (types.int64, types.int64)
BLOCK_ARGUMENTS = (_TUPLE, _TUPLE, _FLAG, _FLAG, _WRITTEN, _READ, _READ, _WRITTEN, *_RANGE)


@jit_for(_TUPLE, _WRITTEN, _READ, *_RANGE)
def fill_pixels(
    plan: Int64Array, image: Int16Array, feature_in: Int16Array, first: int, stop: int
) -> None:
    fill_image(read_plan(plan), address(image, 0), address(feature_in, 0), first, stop)


@jit_for(_WRITTEN, _READ, types.int64, types.int64)
def keep_lanes(target: Int16Array, weights: Int16Array, lanes: int, kept: int) -> None:
    """Copy the first `kept` of every `lanes` weights."""
    copy_rows(address(target, 0), kept, address(weights, 0), lanes, len(target) // kept, kept)


@inlined
def block_at(plan: Plan, index: int) -> Block:
    across = -(-plan.chout // plan.block_channels)
    pixel, channel = index // across * plan.block_pixels, index % across * plan.block_channels
    pixels = min(plan.block_pixels, plan.pixels - pixel)
    return Block(pixel, pixels, channel, min(plan.block_channels, plan.chout - channel))


@jit_for(*BLOCK_ARGUMENTS)
def compute_blocks(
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
    plan = read_plan(plan_fields)
    output = Output(address(out, 0), finishes, zeroes, read_rules(rules))
    space, pixel_rows, filters = address(scratch, 0), address(image, 0), address(weights, 0)
    for index in range(first, stop):
        block = block_at(plan, index)
        if not plan.uses_dots:
            compute_by_tiles(plan, block, output, space, pixel_rows, filters)
        elif plan.window <= SHORT_WINDOW:
            compute_by_short_dots(plan, block, output, space, pixel_rows, filters)
        else:
            compute_by_dots(plan, block, output, space, pixel_rows, filters)
