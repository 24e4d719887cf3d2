"""The sums of a block by dot products on unpacked weights: for few pixels or few channels."""

from convsim.cores.conv.kernel.emit import Pointer
from convsim.cores.conv.kernel.host import VECTOR
from convsim.cores.conv.kernel.memory import address, as_int64, clear_vectors, copy_rows
from convsim.cores.conv.kernel.plan import Block, Plan
from convsim.cores.conv.kernel.scratch import PANEL, SUMS
from convsim.cores.conv.kernel.simd_dots import SHORT_WINDOW, dot, short_dots
from convsim.cores.conv.kernel.transfer import Output, gather_patch, write_outputs
from convsim.support.jit import inlined


@inlined
def _ended_with_zeros(scratch: Pointer, weights: Pointer, length: int) -> Pointer:
    copy = address(scratch, PANEL)
    copy_rows(copy, 0, weights, 0, 1, length)
    clear_vectors(address(copy, length), 1)
    return copy


@inlined
def compute_by_dots(
    plan: Plan, block: Block, output: Output, scratch: Pointer, image: Pointer, weights: Pointer
) -> None:
    sums = as_int64(address(scratch, SUMS))
    for start in range(0, plan.window, plan.chunk):
        length = min(plan.chunk, plan.window - start)
        patch, stride = address(image, block.pixel * plan.window + start), plan.window
        # The image of a 1x1 convolution is a patch already, but for the zeros that end a row.
        if not plan.is_pointwise or plan.window % VECTOR:
            patch, stride = scratch, plan.chunk + VECTOR
            gather_patch(plan, block, patch, stride, image, start, length)
        for channel in range(block.channels):
            offset = (block.channel + channel) * plan.window + start
            row = address(weights, offset)
            if offset + plan.chunk > plan.chout * plan.window:  # never read past the caller's array
                row = _ended_with_zeros(scratch, row, length)
            for pixel in range(block.pixels):
                index = pixel * block.channels + channel
                earlier = sums[index] if start else 0
                sums[index] = earlier + dot(address(patch, pixel * stride), row, length)
    write_outputs(plan, block, scratch, sums, block.channels, output)


@inlined
def compute_by_short_dots(
    plan: Plan, block: Block, output: Output, scratch: Pointer, image: Pointer, weights: Pointer
) -> None:
    sums, length = as_int64(address(scratch, SUMS)), plan.window
    stride, lanes = (plan.lanes, plan.lanes) if plan.has_no_image else (length, SHORT_WINDOW)
    windows = address(image, block.pixel * stride)
    if not plan.is_pointwise:
        windows, stride = scratch, plan.chunk + VECTOR
        gather_patch(plan, block, windows, stride, image, 0, length)
    for channel in range(block.channel, block.channel + block.channels):
        row = _ended_with_zeros(scratch, address(weights, channel * length), length)
        short_dots(sums, windows, stride, lanes, plan.in_pixels, block.pixels, row, length)
        write_outputs(plan, Block(block.pixel, block.pixels, channel, 1), scratch, sums, 1, output)
