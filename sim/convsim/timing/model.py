"""The cycles of one call, and where they go."""

import numbers
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, overload

from convsim.core.operation import Operation
from convsim.cores.conv.family import Member
from convsim.cores.conv.layer import Layer
from convsim.support.errors import InputError
from convsim.timing.family.cycles import count_beats, count_cycles
from convsim.timing.family.tiling import plan_steps
from convsim.timing.parameters import IDEAL, MEASURED_BUILD, READS_PER_ITERATION, Core, Memory
from convsim.timing.port import port_stalls
from convsim.timing.schedule import Work, count_work, real_taps

if TYPE_CHECKING:
    from convsim.cores.pool.stream import Pool
    from convsim.timing.pool import PoolEstimate

DEFAULT_CLOCK_MHZ = 100.0
CLOCK_RANGE_MHZ = (0.001, 100_000)


def check_clock(clock_mhz: float) -> float:
    lowest, highest = CLOCK_RANGE_MHZ
    if not (isinstance(clock_mhz, numbers.Real) and lowest <= float(clock_mhz) <= highest):
        raise InputError(f"clock is {clock_mhz!r}, but it must be from {lowest} to {highest} MHz")
    return float(clock_mhz)


class TripCounts(NamedTuple):
    """The six loops, outermost first."""

    chout: int
    hout: int
    wout: int
    ky: int
    kx: int
    groups: int


def trip_counts(layer: Layer) -> TripCounts:
    return TripCounts(layer.chout, layer.hout, layer.wout, layer.ky, layer.kx, layer.in_groups)


class Breakdown(NamedTuple):
    """Cycles by cause. They sum to the total."""

    useful_work: int  # pipeline slots of taps inside the input
    padding_taps: int
    read_stalls: int
    output_read_write: int  # stalls of the read and the write of each output's word
    loop_overhead: int  # filling the pipeline, the code around it, and starting the call


BREAKDOWN_LABELS = {name: name.replace("_", " ") for name in Breakdown._fields} | {
    "output_read_write": "output read and write"
}


class CallFigures:
    """What follows from the cycles and bus beats of one call, on any core."""

    __slots__ = ()
    cycles: int
    reads: int
    writes: int
    if TYPE_CHECKING:

        @property
        def layer(self) -> "Layer | Pool": ...

    @property
    def bytes_read(self) -> int:
        return self.reads * self.layer.word_bytes

    @property
    def bytes_written(self) -> int:
        return self.writes * self.layer.word_bytes

    def seconds(self, clock_mhz: float = DEFAULT_CLOCK_MHZ) -> float:
        return self.cycles / (check_clock(clock_mhz) * 1e6)


class _EstimateFields(NamedTuple):
    layer: Layer
    memory: Memory
    core: Core | Member
    cycles: int  # what the RTL takes
    trip_count_estimate: int  # what an HLS report says, which ignores stalls
    reads: int  # bus beats
    writes: int
    stalled_reads: int  # the pipeline's reads whose latency nothing hides; 0 for a Member
    breakdown: Breakdown


class Estimate(_EstimateFields, CallFigures):
    __slots__ = ()

    @property
    def trip_counts(self) -> TripCounts:
        return trip_counts(self.layer)

    @property
    def lane_utilisation(self) -> float:
        """The share of the multipliers' lanes that hold an input channel."""
        return self.layer.chin / (self.layer.in_groups * self.layer.lanes)

    @property
    def useful_macs(self) -> int:
        """Multiply-adds of real values: neither padding taps nor unused lanes."""
        return real_taps(self.layer) * self.layer.chin * self.layer.chout

    @property
    def is_projection(self) -> bool:
        """Whether no RTL with these constants and this K was ever timed."""
        return isinstance(self.core, Core) and not self.core.is_measured(self.layer.lanes)


def cost(
    work: Work, memory: Memory, core: Core, host_cycles: int, port: Sequence[int] = (0, 0)
) -> tuple[Breakdown, int]:
    """The cycles that `work` takes, with the `port_stalls` given, and the trip-count estimate."""
    calls, outputs, iterations, pipeline_reads, stalled_reads = work
    read_stall = core.read_stall(memory)
    slots = core.ii * iterations
    useful_slots = core.ii * pipeline_reads // READS_PER_ITERATION
    overhead = outputs * core.cycles_around_pipeline + calls * core.call_overhead
    breakdown = Breakdown(
        useful_slots,
        slots - useful_slots,
        stalled_reads * read_stall + port[0],
        outputs * (read_stall + core.write_stall(memory)) + port[1],
        overhead + calls * (core.port_overhead + host_cycles),
    )
    return breakdown, slots + overhead


@overload
def estimate(
    layer: Layer, memory: Memory = ..., core: Core | Member | None = ..., *, host_cycles: int = ...
) -> Estimate: ...
@overload
def estimate(
    layer: "Pool", memory: Memory = ..., core: Core | Member | None = ..., *, host_cycles: int = ...
) -> "PoolEstimate": ...
def estimate(
    layer: Operation,
    memory: Memory = IDEAL,
    core: Core | Member | None = None,
    *,
    host_cycles: int = 0,
) -> "Estimate | PoolEstimate":
    """The exact cycles of one call, at the layer's own K.

    `host_cycles` is what a board's driver adds to a call. It counts as loop overhead.
    """
    if not isinstance(layer, Layer) or (type(layer) is not Layer and layer.out_dtype.kind == "f"):
        from convsim.timing.pool import estimate_pool

        return estimate_pool(layer, host_cycles)
    if isinstance(core, Member):
        return _estimate_member(layer, memory, core.at(layer.lanes), host_cycles)
    core = core or MEASURED_BUILD
    work = count_work(layer, core.reads_in_flight)
    port = port_stalls(layer, memory, core) if memory.port_bits else (0, 0)
    breakdown, trip_count_estimate = cost(work, memory, core, host_cycles, port)
    reads, writes = work.pipeline_reads + work.outputs, work.outputs
    return Estimate(
        layer,
        memory,
        core,
        sum(breakdown),
        trip_count_estimate,
        reads,
        writes,
        work.stalled_reads,
        breakdown,
    )


def _estimate_member(layer: Layer, memory: Memory, member: Member, host_cycles: int) -> Estimate:
    steps = plan_steps(layer, member)
    taps, waiting, storing, overhead = count_cycles(layer, steps, member, memory)
    reads, writes = count_beats(layer, steps, member)
    useful = real_taps(layer) * layer.in_groups * -(-layer.chout // member.channels)
    breakdown = Breakdown(useful, taps - useful, waiting, storing, overhead + host_cycles)
    return Estimate(
        layer, memory, member, sum(breakdown), taps + overhead, reads, writes, 0, breakdown
    )
