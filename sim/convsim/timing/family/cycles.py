"""The cycles of a member of the family, counted without walking its steps.

A call is a series of steps. Each is loaded, then summed, and stored if it closes a tile. Only the
last step along each loop differs from the others, so there are few kinds of step. With overlap, a
step is summed and stored while the next is loaded, and the slower of the two sets the pace.
"""

from typing import NamedTuple

from convsim.cores.conv.family import Member
from convsim.cores.conv.geometry import VALUE_BITS
from convsim.cores.conv.layer import Layer
from convsim.timing.family.tiling import ONE_LAYER, Choices, TileSteps, cut
from convsim.timing.parameters import Memory

# The fixed delays of the Verilog, in cycles.
CALL_CYCLES = 303  # mostly Conv_plan's 15 rounds
LOCATE_CYCLES = 26  # of each step, mostly the round of Conv_steps
ASK_CYCLES = 2  # from the last word of some bursts to asking for the next
DRAIN_CYCLES = 9  # of each step, beside one for each level of the adder tree
STORE_CYCLES = 5


class Cycles(NamedTuple):
    taps: int  # the multipliers are at work
    waiting: int  # they wait for a load
    storing: int
    overhead: int

    @property
    def total(self) -> int:
        return self.taps + self.waiting + self.storing + self.overhead


def count_cycles(
    layer: Layer, steps: TileSteps, member: Member, memory: Memory, choices: Choices = ONE_LAYER
) -> Cycles:
    _, maximum, where, _ = choices
    window_x, window_y, tiles, tile_count, plane, filter_words, series, length, usual, last = steps
    lanes, burst, in_flight = member.lanes, member.burst, member.reads_in_flight
    word_cycles = memory.beat_cycles(lanes * VALUE_BITS)
    drain = DRAIN_CYCLES + lanes.bit_length() - 1
    window, window_bursts = window_x * window_y, window_y * -(window_x // -burst)

    def load_cycles(channels: int, taps: int, groups: int) -> int:
        weight_bursts = channels * taps * -(groups // -burst)
        asks = -(weight_bursts // -in_flight + groups * window_bursts // -in_flight)
        words = groups * (channels * taps + window)
        return LOCATE_CYCLES + asks * (memory.read_latency + ASK_CYCLES) + words * word_cycles

    usual_words, last_words = usual.taps * usual.groups, last.taps * last.groups
    # How often, in a tile, a usual step is summed while a usual or a last one is loaded.
    before_usual, before_last = series * maximum(length - 2, 0), series * (length > 1)
    blocks = waiting = storing = 0
    closing = 0  # the cycles of the step that closed the latest tile, with its store
    for count, channels in cut(layer.chout, member.channels, choices):
        load, last_load = load_cycles(channels, *usual), load_cycles(channels, *last)
        pixel_cycles = -(channels // -lanes) * word_cycles
        store = STORE_CYCLES + memory.write_latency
        blocks = blocks + count
        storing = storing + count * (tile_count * store + plane * pixel_cycles)
        if not member.overlap:
            in_series = (length - 1) * (load - 1) + last_load - 1
            waiting = waiting + count * tile_count * series * in_series
            continue
        first_wait, in_block = maximum(load - closing, 0), 0
        for repeats, pixels in tiles:
            work, last_work = pixels * usual_words + drain, pixels * last_words + drain
            closes = last_work + store + pixels * pixel_cycles
            in_block = in_block + repeats * (
                before_usual * maximum(load - work, 0)
                + before_last * maximum(last_load - work, 0)
                + (series - 1) * maximum(load - last_work, 0)
                + maximum(load - closes, 0)  # for the next tile
            )
            closing = where(count * repeats, closes, closing)
        last_wait = maximum(load - closing, 0)  # but no tile with as many channels follows the last
        waiting = waiting + count * in_block + (count > 0) * (first_wait - last_wait)

    return Cycles(
        blocks * plane * filter_words,
        waiting + (not member.overlap),
        storing,
        CALL_CYCLES + blocks * tile_count * series * length * drain,
    )


def count_beats(layer: Layer, steps: TileSteps, member: Member) -> tuple[int, int]:
    """The words that a call reads and writes."""
    blocks, lanes = -(layer.chout // -member.channels), member.lanes
    windows = steps.series * ((steps.length - 1) * steps.usual.groups + steps.last.groups)
    per_tile = layer.chout * steps.filter_words + blocks * windows * steps.window_x * steps.window_y
    planes = max(blocks, -(layer.chout // -lanes))  # narrow blocks each write part of a word
    return steps.tile_count * per_tile, planes * steps.pixels
