"""Which reads stall the pipeline, counted without walking the outputs.

The pipeline is rigid, so while one read waits for its data, so do those issued after it, and
they arrive in time. Only the first read issued once that data is used stalls again, and by the
same amount. The number of stalls therefore depends on where the padding falls, not on the memory.
"""

from collections.abc import Mapping
from functools import lru_cache
from operator import mul
from typing import NamedTuple

from convsim.cores.conv.layer import Layer
from convsim.timing.parameters import READS_PER_ITERATION


class Work(NamedTuple):
    """The events that cost cycles. They add up over layers, and no memory changes them."""

    calls: int
    outputs: int
    iterations: int
    pipeline_reads: int
    stalled_reads: int


KernelAxis = tuple[int, int, int, int, int]  # size, kernel, stride, padding, outputs


def axes(layer: Layer) -> tuple[KernelAxis, KernelAxis]:
    """Down, then across."""
    return (
        (layer.hin, layer.ky, layer.sy, layer.pad_y, layer.hout),
        (layer.win, layer.kx, layer.sx, layer.pad_x, layer.wout),
    )


@lru_cache(1024)
def taps_inside(size: int, kernel: int, stride: int, pad: int, outputs: int) -> Mapping[int, int]:
    """Along one axis, how many outputs have each number of taps inside the input."""
    first_whole = min(-(-pad // stride), outputs)
    past_whole = max((size + pad - kernel) // stride + 1, first_whole)
    counts = {kernel: past_whole - first_whole} if past_whole > first_whole else {}
    for output in (*range(first_whole), *range(past_whole, outputs)):
        start = output * stride - pad
        taps = min(start + kernel, size) - max(start, 0)
        counts[taps] = counts.get(taps, 0) + 1
    return counts


def real_taps(layer: Layer) -> int:
    """The taps of one output plane that lie inside the input."""
    down, across = axes(layer)
    heights, widths = taps_inside(*down), taps_inside(*across)
    return sum(map(mul, heights, heights.values())) * sum(map(mul, widths, widths.values()))


@lru_cache(4096)  # neighbours in a sweep differ in channels more often than in groups
def _count_reads(
    down: KernelAxis, across: KernelAxis, groups: int, reads_in_flight: int
) -> tuple[int, int]:
    """The pipeline's reads for one output channel, and how many of them stall it."""
    heights, widths = taps_inside(*down), taps_inside(*across)
    ky, kx = down[1], across[1]
    reads_per_tap = READS_PER_ITERATION * groups
    row_pitch = kx * reads_per_tap  # a padding tap keeps its place in the schedule
    kernel_rows = range(1, ky + 1)
    reads = stalls = 0
    # One walk down the kernel serves every height, as a shorter window is a start of a taller one.
    for width, columns in widths.items():
        row_reads = width * reads_per_tap
        stalls_so_far = next_stall = 0  # the latter counts reads from the row's first
        for height in kernel_rows:
            if next_stall < row_reads:
                in_row = -((next_stall - row_reads) // reads_in_flight)
                stalls_so_far += in_row
                next_stall += in_row * reads_in_flight
            next_stall = next_stall - row_pitch if next_stall > row_pitch else 0
            if height in heights:
                pixels = heights[height] * columns
                reads += pixels * height * row_reads
                stalls += pixels * stalls_so_far
    return reads, stalls


def count_work(layer: Layer, reads_in_flight: int, calls: int = 1) -> Work:
    """The work of calling the core `calls` times for this layer."""
    (down, across), groups = axes(layer), layer.in_groups
    reads, stalls = _count_reads(down, across, groups, reads_in_flight)
    channels = calls * layer.chout
    outputs = channels * down[-1] * across[-1]
    iterations = outputs * layer.ky * layer.kx * groups
    return Work(calls, outputs, iterations, channels * reads, channels * stalls)
