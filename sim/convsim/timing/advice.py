"""What to do with a list of layers: which change gains most, and what to tell the HLS tool."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from convsim.cores.conv.family import Member
from convsim.cores.conv.geometry import VALUE_BITS
from convsim.cores.conv.layer import Layer
from convsim.support.errors import InputError
from convsim.timing.model import TripCounts, trip_counts
from convsim.timing.parameters import ByLanes, Core, check_some
from convsim.timing.system import System

# From the stock core into the family. Each step keeps those before it.
_FAMILY_STEPS: dict[str, dict[str, Any]] = {
    "bursts and buffers": {},
    "bursts, buffers and 8 output channels at once": {"channels": 8},
    "bursts, buffers, 8 channels and loading while computing": {"channels": 8, "overlap": True},
}
_DOUBLINGS = {
    "channels": "more output channels at once ({})",
    "weight_words": "larger weight buffers ({:,} words)",
    "line_words": "a larger line buffer ({:,} words)",
    "sum_words": "a larger sum buffer ({:,} pixels)",
    "burst": "longer bursts ({} words)",
    "reads_in_flight": "more reads in flight ({})",
}


class WhatIf(NamedTuple):
    change: str
    cycles: int
    speedup: float
    projection: bool


class LoopTripCount(NamedTuple):
    loop: str
    min: int
    max: int
    avg: int

    @property
    def pragma(self) -> str:
        return f"#pragma HLS LOOP_TRIPCOUNT min={self.min} max={self.max} avg={self.avg}"


def loop_trip_counts(layers: Sequence[Layer]) -> list[LoopTripCount]:
    """For each of the six loops, outermost first."""
    check_some(layers)
    per_loop = zip(*map(trip_counts, layers), strict=True)
    return [
        LoopTripCount(loop, min(trips), max(trips), round(sum(trips) / len(trips)))
        for loop, trips in zip(TripCounts._fields, per_loop, strict=True)
    ]


def what_if(
    layers: Sequence[Layer], system: System | None = None, *, by_lanes: ByLanes | None = None
) -> list[WhatIf]:
    """Changes to the core and its memory, with the greatest gain first.

    One that cannot be built, or that would not fit the system's board, is left out.
    """
    check_some(layers)
    system = system or System()
    core, memory, lanes = system.core, system.memory, max(layer.lanes for layer in layers)
    now = _total(layers, system)
    outcomes = []

    def add(change: str, cycles: int, projection: bool) -> None:
        outcomes.append(WhatIf(change, cycles, now / cycles, projection))

    def rerun(change: str, layers: Sequence[Layer], **fields: Any) -> None:
        other = replace(system, **fields)
        if not other.excess(max(layer.lanes for layer in layers)):
            add(change, _total(layers, other), other.is_projection(layers))

    with contextlib.suppress(InputError):
        wider = [replace(layer, lanes=2 * layer.lanes) for layer in layers]
        rerun(f"wider K ({2 * lanes} lanes)", by_lanes(2 * lanes) if by_lanes else wider)
    if isinstance(core, Member):
        start, changes = core.at(lanes), _member_changes(core)
    else:
        start, changes = Member(lanes=lanes, channels=1, overlap=False), _FAMILY_STEPS
        rerun("second read port (II 1)", layers, core=core.changed(ii=1))
        deeper = _with_more_reads(core)
        rerun(f"more reads in flight ({deeper.reads_in_flight})", layers, core=deeper)
        add("whole-word output writes", _with_whole_words(layers, system, core), True)
    for change, parameters in changes.items():
        with contextlib.suppress(InputError):
            rerun(change, layers, core=start.changed(**parameters))
    halved = memory.with_half_the_latency()
    latencies = f"read {halved.read_latency}, write {halved.write_latency}"
    latencies = "already ideal" if halved == memory else latencies
    rerun(f"lower memory latency ({latencies})", layers, memory=halved)
    if memory.beat_cycles(lanes * VALUE_BITS) > 1:
        port = memory.with_twice_the_port()
        rerun(f"wider memory port ({port.port_bits} bits)", layers, memory=port)
    return sorted(outcomes, key=lambda outcome: outcome.cycles)


def _member_changes(member: Member) -> dict[str, dict[str, Any]]:
    changes: dict[str, dict[str, Any]] = {}
    for name, change in _DOUBLINGS.items():
        value = 2 * getattr(member, name)
        changes[change.format(value)] = {name: value}
    if member.channels > member.lanes:  # twice as many may not fit
        value = member.channels + member.lanes
        changes[_DOUBLINGS["channels"].format(value)] = {"channels": value}
    if not member.overlap:
        changes["loading while computing"] = {"overlap": True}
    return changes


def _with_more_reads(core: Core) -> Core:
    """Each read is issued twice as early, and the pipeline grows to hold it."""
    deeper = core.changed(consume_slots=2 * core.consume_slots)
    depth = max(core.depth + core.consume_slots, deeper.fewest_slots - core.output_overhead)
    return deeper.changed(depth=depth)


def _total(layers: Sequence[Layer], system: System) -> int:
    return sum(system.estimate(layer).cycles for layer in layers)


def _with_whole_words(layers: Sequence[Layer], system: System, core: Core) -> int:
    """Each output word is written once and never read. The loop overhead stays as it is."""
    words = sum(layer.out_groups * layer.hout * layer.wout for layer in layers)
    estimates = map(system.estimate, layers)
    rest = sum(each.cycles - each.breakdown.output_read_write for each in estimates)
    return rest + words * core.write_stall(system.memory)
