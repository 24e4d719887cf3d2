"""Each thread's working space, and where things lie in it. Sizes count 16-bit values."""

import threading

import numpy as np

from convsim.cores.conv.geometry import VALUE_BYTES
from convsim.cores.conv.kernel.host import TILE, VECTOR
from convsim.cores.conv.layout import Int16Array

WIDE = 4  # 16-bit values in a 64-bit one
CHUNK = 256  # products in one 32-bit sum: 256 * 255 * 32768 fits, so a split is always safe
DOT_CHUNK = 2048
BLOCK_PIXELS = 216  # whole tiles on every CPU, and a whole 14x14 map
BLOCK_CHANNELS = 256
PANEL_CHANNELS = TILE.vectors * TILE.channels

PATCH_STRIDE = CHUNK + VECTOR  # between pixels; whole-vector writes spill into the gap
PANEL_STRIDE = CHUNK * TILE.channels  # between vectors of channels, in packed weights
SUMS_STRIDE = BLOCK_PIXELS * TILE.channels  # likewise in sums, counting 64-bit values

# The patch and the panel each have three planes: whole values, and two for `simd_bytes`.
PATCH_PLANE = BLOCK_PIXELS * PATCH_STRIDE
PANEL_PLANE = TILE.vectors * PANEL_STRIDE
PANEL = 3 * PATCH_PLANE
SPARE = PANEL + 3 * PANEL_PLANE  # for the last weights, and for outputs on their way
ENERGIES = SPARE + BLOCK_PIXELS * BLOCK_CHANNELS
ZEROS = ENERGIES + WIDE * BLOCK_PIXELS  # never written
SUMS = ZEROS + WIDE * TILE.vectors * SUMS_STRIDE
USUAL_END = SUMS + WIDE * BLOCK_PIXELS * BLOCK_CHANNELS
SCRATCH_BYTES = VALUE_BYTES * USUAL_END

# Winograd's method has three more areas, of doubles. Their strides count doubles.
POINTS = 36
SPAN = TILE.channels  # the channels that are transformed at once
DEPTH = 64  # the input channels that are multiplied at a time
BLOCK_SQUARES = 72
BLOCK_COLUMNS = 8192  # a block's squares times their input channels
SKEW = 8  # between points, to spread them over the cache's sets
FILTER_STRIDE = DEPTH * SPAN + SKEW
PRODUCT_STRIDE = BLOCK_SQUARES * SPAN + SKEW
FILTER_POINTS = USUAL_END
PRODUCT_POINTS = FILTER_POINTS + WIDE * POINTS * FILTER_STRIDE
FEATURE_POINTS = PRODUCT_POINTS + WIDE * POINTS * PRODUCT_STRIDE
WINOGRAD_END = FEATURE_POINTS + WIDE * POINTS * (BLOCK_COLUMNS + BLOCK_COLUMNS // DEPTH * SKEW)

_CACHE_LINE = 64
_per_thread = threading.local()


def scratch_space(size: int) -> Int16Array:
    """This thread's space. It is kept to spare page faults, and carries no data between calls."""
    space: Int16Array | None = getattr(_per_thread, "space", None)
    if space is None or len(space) < size:
        raw = np.zeros(size + _CACHE_LINE, np.int16)
        space = _per_thread.space = raw[-raw.ctypes.data % _CACHE_LINE // VALUE_BYTES :]
    return space
