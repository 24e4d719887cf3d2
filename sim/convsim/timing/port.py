"""What a memory port that is narrower than the bus costs the stock core.

Each word then takes several cycles to cross, so reads that the pipeline issues together arrive
spread out, and any of them can stall it. The reads in flight soon repeat a pattern, so only the
first few iterations of a kernel row are walked.
"""

from functools import lru_cache
from typing import NamedTuple

from convsim.cores.conv.geometry import VALUE_BITS
from convsim.cores.conv.layer import Layer
from convsim.support.errors import InputError
from convsim.timing.parameters import READS_PER_ITERATION, Core, Memory
from convsim.timing.schedule import KernelAxis, axes, count_work, taps_inside

_MOST_IN_FLIGHT = 500
# For each read, oldest first: the slots until it is used, and the cycles that it will be late.
_InFlight = tuple[tuple[int, int], ...]


class _Pipeline(NamedTuple):
    ii: int
    consume_slots: int
    beat_cycles: int
    lateness: int  # of a read that queues behind no other; negative if it comes early


def port_stalls(layer: Layer, memory: Memory, core: Core) -> tuple[int, int]:
    """The cycles that the port adds to the read stalls, and to the output's reads and writes."""
    beat_cycles = memory.beat_cycles(layer.lanes * VALUE_BITS)
    if beat_cycles == 1:
        return 0, 0
    if core.reads_in_flight > _MOST_IN_FLIGHT:
        raise InputError(
            f"the core has {core.reads_in_flight} reads in flight, but behind a narrow port "
            f"at most {_MOST_IN_FLIGHT} are modelled"
        )
    lateness = memory.read_latency + beat_cycles - 1 + core.read_adapter - core.consume_slots
    pipeline = _Pipeline(core.ii, core.consume_slots, beat_cycles, lateness)
    work, wide_stall = count_work(layer, core.reads_in_flight), core.read_stall(memory)
    stalls = layer.chout * _channel_stalls(*axes(layer), layer.in_groups, pipeline)
    per_output = max(lateness, 0) - wide_stall + beat_cycles - 1
    return stalls - work.stalled_reads * wide_stall, work.outputs * per_output


@lru_cache(4096)
def _channel_stalls(down: KernelAxis, across: KernelAxis, groups: int, pipeline: _Pipeline) -> int:
    """The cycles for which the pipeline stands still, for one output channel."""
    heights, kx = taps_inside(*down), across[1]
    total = 0
    for width, columns in taps_inside(*across).items():
        reads: _InFlight = ()
        stalls = 0
        for height in range(1, max(heights) + 1):
            reads, in_row = _row(reads, width * groups, pipeline)
            reads, in_padding = _advance(reads, (kx - width) * groups * pipeline.ii)
            stalls += in_row + in_padding
            if height in heights:
                drained = stalls + _advance(reads, pipeline.consume_slots)[1]
                total += heights[height] * columns * drained
    return total


@lru_cache(4096)
def _row(reads: _InFlight, iterations: int, pipeline: _Pipeline) -> tuple[_InFlight, int]:
    seen: dict[_InFlight, tuple[int, int]] = {}
    stalls = 0
    while iterations:
        if reads in seen:
            left_then, stalls_then = seen[reads]
            repeats, iterations = divmod(iterations, left_then - iterations)
            stalls += repeats * (stalls - stalls_then)
            seen.clear()
            continue
        seen[reads] = iterations, stalls
        reads, stall = _iteration(reads, pipeline)
        iterations, stalls = iterations - 1, stalls + stall
    return reads, stalls


@lru_cache(4096)
def _iteration(reads: _InFlight, pipeline: _Pipeline) -> tuple[_InFlight, int]:
    ii, consume_slots, beat_cycles, lateness = pipeline
    stalls = 0
    # At II 1 an iteration's two reads have a port each, and so move as one.
    for slots in (1, ii - 1)[: min(ii, READS_PER_ITERATION)]:
        queued = sum(reads[-1]) + beat_cycles - consume_slots if reads else lateness
        reads, stall = _advance((*reads, (consume_slots, max(lateness, queued))), slots)
        stalls += stall
    return reads, stalls


def _advance(reads: _InFlight, slots: int) -> tuple[_InFlight, int]:
    stall = max([0, *(late for due, late in reads if due <= slots)])
    return tuple((due - slots, late - stall) for due, late in reads if due > slots), stall
