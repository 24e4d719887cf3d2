"""Cases past every width at which a counter, stride, product or index could be cut short.

An output costs at least 47 cycles and a weight 3.5, but a stride skips features for nothing.
The comments give the power of two that each quantity passes, in words. G is the input's groups.
"""

import functools

from convsim.cores.conv.geometry import MAX_SIDE
from convsim.cores.conv.suite.maker import Cases, Maker

_MOST_CHANNELS = 65535
# The next plane of output words starts only after K whole channels, so whatever counts planes
# costs K times its reach. A case reaches only as far as this many outputs allow.
_MOST_OUTPUTS = 1 << 20


def registers(make: Maker) -> Cases:
    k, random = make.k, functools.partial(make.random, keep_windows=True)
    yield random("widest_kernel", (k, 2, 257, 2), (1, 255), mode="valid")
    yield random("tallest_kernel", (k, 257, 2, 2), (255, 1), mode="valid")
    yield random("widest_padding", (1, 1, 131, 2), (1, 255), (1, 65))
    yield random("tallest_padding", (1, 131, 1, 2), (255, 1), (65, 1))
    yield random("widest_stride", (k, 2, 512, 2), (1, 2), (1, 255), mode="valid")
    yield random("tallest_stride", (k, 512, 2, 2), (2, 1), (255, 1), mode="valid")


def inputs(make: Maker) -> Cases:
    k, random = make.in_k, functools.partial(make.random, keep_windows=True)
    # 32767 is a multiple of 217, so the last window is centred on the last pixel. G * side: 18.
    yield random("tallest_input", (8 * k + 1, MAX_SIDE, 1, 1), (3, 3), (217, 3))
    yield random("widest_input", (8 * k + 1, 1, MAX_SIDE, 1), (1, 3), (1, 217))
    # The index: 19. A plane: 18. Sy * Win and Ky * Win: 17. The padding above the first row: 16.
    yield random("large_input", (k + 1, 513, 517, 2), (255, 2), (255, 103))
    # The most groups, as the step from one tap or filter to the next.
    yield random("many_inputs", (_MOST_CHANNELS, 1, 2, 2), (1, 2), mode="valid")
    # A filter: 17. A row of the kernel, or of the input with all groups: 16.
    yield random("large_filters", (258 * k, 2, 255, 2), (2, 255), mode="valid")
    # CHout * Ky, and so the weight index: 19.
    yield random("many_filters", (k, 255, 1, 2058), (255, 1), mode="valid")
    # The most taps in a kernel.
    yield random("largest_kernel", (1, 255, 255, 2), (255, 255), mode="valid")
    # CHout * G: 17.
    yield random("large_dense", (512 * k, 1, 1, 260), (1, 1))


def outputs(make: Maker) -> Cases:
    k, random = make.out_k, functools.partial(make.random, keep_windows=True)
    # Short enough for a slow simulator. A plane: 10.
    yield random("wide_planes", (1, 2, 600, k + 1), (1, 1))
    yield random("tallest_output", (1, MAX_SIDE, 1, 1), (1, 1))
    yield random("widest_output", (1, 1, MAX_SIDE, 1), (1, 1))
    yield random("many_outputs", (k, 1, 1, _MOST_CHANNELS), (1, 1), mode="valid")
    # The index and Hout * Wout: 18. One channel gets there in the fewest outputs.
    yield random("large_output", (1, 513, 513, 1), (1, 1))
    # The step to the next plane: 16, and rows over all planes: 15. Less above K = 16.
    plane = min(1 << 16, _MOST_OUTPUTS // k)
    yield random("large_planes", (1, plane // 3 + 2, 3, k + 1), (1, 1))


def long_outputs(make: Maker) -> Cases:
    k, random = make.out_k, functools.partial(make.random, keep_windows=True)
    # Rows or columns over all planes: 17. Less above K = 8.
    reach = min(1 << 17, _MOST_OUTPUTS // k)
    side = min(reach, MAX_SIDE)
    yield random("long_rows", (1, side, 1, reach // side * k + 1), (1, 1))
    yield random("long_columns", (1, 1, side, reach // side * k + 1), (1, 1))
    # The step to the next plane: 17, whatever K is.
    yield random("long_planes", (1, 364, 362, k + 1), (1, 1))
