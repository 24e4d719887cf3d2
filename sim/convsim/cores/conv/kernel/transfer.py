"""Between the core's packed buffers and the matrices that the kernel multiplies."""

from typing import NamedTuple

from convsim.cores.conv.finishing import Rules, clamp, rescale, wrap, wrap_rectify_shift
from convsim.cores.conv.kernel.emit import Pointer
from convsim.cores.conv.kernel.memory import (
    SQUARE,
    address,
    as_int16,
    clear,
    clear_vectors,
    copy_rows,
    copy_transposed,
    copy_vectors,
)
from convsim.cores.conv.kernel.plan import Block, Plan
from convsim.cores.conv.kernel.scratch import SPARE, WIDE
from convsim.support.jit import inlined, jitable

_CACHED_VALUES = 8192  # how much of the image to fill at a time, a group after another

for _step in (wrap, rescale, wrap_rectify_shift, clamp):  # here, so that NumPy users need no Numba
    jitable(_step)


class Output(NamedTuple):
    buffer: Pointer
    finishes: bool  # if not, the buffer takes the 64-bit sums
    zeroes_unused_lanes: bool
    rules: Rules


@inlined
def fill_image(plan: Plan, image: Pointer, feature_in: Pointer, pixel: int, stop: int) -> None:
    """Bring the groups of each pixel together, so that a row of a window is contiguous."""
    lanes, channels = plan.lanes, plan.channels
    while pixel < stop:
        line, column = pixel // plan.line_pixels, pixel % plan.line_pixels
        count = min(stop - pixel, plan.line_pixels - column, _CACHED_VALUES // channels + 32)
        target = address(image, pixel * channels)
        source = address(feature_in, line * plan.line_stride + column * plan.pixel_stride)
        done = 0
        if (line + plan.pad_y) % plan.sy >= plan.ky:  # no window reaches this row
            done = channels
        elif plan.pixel_stride == 1 and count >= SQUARE:  # one lane, too narrow for copy_rows
            count, done = count - count % SQUARE, channels - channels % SQUARE
            copy_transposed(target, channels, source, plan.in_pixels, count, done)
        step = plan.sx if plan.skips_columns else 1
        for first in range(min(step, count)):
            if step == 1 or (column + first + plan.pad_x) % step < plan.kx:
                rows, stride = -((first - count) // step), step * plan.pixel_stride
                for channel in range(done, channels, lanes):
                    group = address(source, channel * plan.in_pixels + first * plan.pixel_stride)
                    place, width = first * channels + channel, min(lanes, channels - channel)
                    copy_rows(address(target, place), step * channels, group, stride, rows, width)
        pixel += count


@jitable
def gather_patch(
    plan: Plan, block: Block, patch: Pointer, stride: int, image: Pointer, start: int, length: int
) -> None:
    """Write values `start` to `start + length` of each pixel's window, then a vector of zeros.

    Every write may spill to the right, where the next one replaces it.
    """
    window_row = plan.kx * plan.channels
    image_row = plan.width * plan.channels
    step = plan.sx * plan.channels
    first_y, first_x = block.pixel // plan.wout, block.pixel % plan.wout
    ky, skipped = start // window_row, start % window_row
    done = 0
    while done < length:
        count = min(window_row - skipped, length - done)
        out_y, out_x, pixel = first_y, first_x, 0
        offset = skipped - plan.pad_x * plan.channels
        inner_stop = min((image_row - count - offset) // step + 1, plan.wout)
        while pixel < block.pixels:
            target = address(patch, pixel * stride + done)
            y, left = out_y * plan.sy - plan.pad_y + ky, out_x * step + offset
            source = address(image, y * image_row + left)
            run = 1
            if not 0 <= y < plan.height:
                clear_vectors(target, count)
            elif left >= 0 and out_x < inner_stop:
                run = min(inner_stop - out_x, block.pixels - pixel)
                for index in range(run):
                    copy_vectors(
                        address(target, index * stride), address(source, index * step), count
                    )
            else:
                before = min(max(-left, 0), count)
                after = min(max(image_row - left, 0), count)
                clear_vectors(target, before)
                copy_vectors(address(target, before), address(source, before), after - before)
                clear_vectors(address(target, after), count - after)
            pixel, out_x = pixel + run, out_x + run
            if out_x == plan.wout:
                out_y, out_x = out_y + 1, 0
        done += count
        ky, skipped = ky + 1, 0
    for pixel in range(block.pixels):
        clear_vectors(address(patch, pixel * stride + length), 1)


@jitable
def write_outputs(
    plan: Plan, block: Block, scratch: Pointer, sums: Pointer, stride: int, output: Output
) -> None:
    """Finish sums laid out as [pixel][stride], and put each channel in its lane."""
    lanes = plan.lanes
    source, size = as_int16(sums), 1 if output.finishes else WIDE
    partial_group = plan.chout & -lanes
    if output.zeroes_unused_lanes and 0 <= partial_group - block.channel < block.channels:
        offset = partial_group * plan.pixels + block.pixel * lanes
        clear(address(output.buffer, offset * size), block.pixels * lanes * size)
    if output.finishes:
        is_laid_out = stride == block.channels == lanes and block.channel % lanes == 0
        words = address(output.buffer, block.channel * plan.pixels + block.pixel * lanes)
        source = words if is_laid_out else address(scratch, SPARE)
        for index in range(block.pixels * stride):
            source[index] = clamp(wrap_rectify_shift(sums[index], output.rules)[2])
        if is_laid_out:
            return
    done = 0
    while done < block.channels:
        lane = (block.channel + done) & (lanes - 1)
        count = min(lanes - lane, block.channels - done)
        offset = (block.channel + done - lane) * plan.pixels + block.pixel * lanes + lane
        target, piece = address(output.buffer, offset * size), address(source, done * size)
        if stride * size == 1:  # too narrow for copy_rows
            for pixel in range(block.pixels):
                target[pixel * lanes] = piece[pixel]
        else:
            copy_rows(target, lanes * size, piece, stride * size, block.pixels, count * size)
        done += count
