"""The cycles of any build, whatever its schedule, as measured in its RTL."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

from convsim.core.operation import Operation
from convsim.cores.conv.layer import Layer
from convsim.support.errors import InputError
from convsim.timing.parameters import Memory
from convsim.timing.slicing import (
    Counts,
    Sliced,
    SliceRun,
    Subject,
    carry_out,
    slice_layer,
    whole_layer,
)
from convsim.timing.system import System


class CallTimer(Protocol):
    """Times calls of one build. `convsim_rtl.Stopwatch` does so in a simulator."""

    @property
    def description(self) -> type[Operation]: ...

    @property
    def lanes(self) -> int | None: ...

    def measure(self, calls: Sequence[tuple[Operation, Memory, bool]]) -> Iterable[Counts]:
        """The counts of each call on its memory, in order. True asks for buffers of zeros."""


class Spent(NamedTuple):
    """Cycles by what the ports show. They sum to the total."""

    computing: int  # nothing is under way at any port
    reading: int  # a read is under way, whatever else the core does meanwhile
    writing: int  # a write is, and no read
    host: int  # what a board's driver adds


FROM_RTL = "cycles from the RTL, whole or in slices"
SPENT_LABELS = {
    "computing": "computing",
    "reading": "waiting for reads",
    "writing": "waiting for writes",
    "host": "host",
}


class BufferUse(NamedTuple):
    size_bytes: int
    read_bytes: int
    written_bytes: int
    read_bursts: int
    write_bursts: int
    read_beats: int
    write_beats: int

    @property
    def times_read(self) -> float:
        return self.read_bytes / max(self.size_bytes, 1)

    @property
    def mean_burst(self) -> float:
        """In beats, over reads and writes. It is 0 for a buffer that no burst moved."""
        bursts = self.read_bursts + self.write_bursts
        return (self.read_beats + self.write_beats) / bursts if bursts else 0.0


class Timed(NamedTuple):
    layer: Layer
    spent: Spent
    buffers: dict[str, BufferUse]  # by the argument's name
    method: str  # how the figures were obtained
    check_error: float | None  # of the runs that confirmed the slices, if there were slices

    @property
    def cycles(self) -> int:
        return sum(self.spent)


def total_spent(timings: Iterable[Timed]) -> Spent:
    return Spent(*map(sum, zip(*(each.spent for each in timings), strict=True)))


def total_buffers(timings: Sequence[Timed]) -> dict[str, BufferUse]:
    return {
        name: BufferUse(*map(sum, zip(*(each.buffers[name] for each in timings), strict=True)))
        for name in timings[0].buffers
    }


def as_call(stopwatch: CallTimer, layer: Layer) -> Operation:
    """The call that computes a layer on this build. Raises InputError if there is none."""
    description = stopwatch.description
    if stopwatch.lanes is not None and layer.lanes != stopwatch.lanes:
        layer = replace(layer, lanes=stopwatch.lanes)
    if from_layer := getattr(description, "from_layer", None):
        call: Operation = from_layer(layer)
        return call
    if issubclass(description, Layer):
        from convsim.cores.conv.fitting import as_described  # loads NumPy

        return as_described(description, layer)
    raise InputError(
        f"{description.__name__} does not derive from Layer, so it needs a classmethod "
        "from_layer(layer) that returns the call for a convolution layer"
    )


def time_layers(
    layers: Iterable[Layer],
    stopwatch: CallTimer,
    system: System | None = None,
    *,
    whole: bool = False,
) -> list[Timed]:
    """Each layer on the memory of `system`: from slices where they hold, or else `whole`."""
    return time_each([(layer, system or System()) for layer in layers], stopwatch, whole=whole)


def time_each(
    jobs: Sequence[tuple[Layer, System]], stopwatch: CallTimer, *, whole: bool = False
) -> list[Timed]:
    """Layers that each have a memory of their own."""
    call_of = functools.cache(functools.partial(as_call, stopwatch))

    def measure(runs: Sequence[SliceRun]) -> Iterable[Counts]:
        return stopwatch.measure([(call_of(run.layer), run.memory, run.zeros) for run in runs])

    for layer, _ in jobs:
        call_of(layer)  # refuses a layer before anything is simulated
    subjects = list(dict.fromkeys((layer, system.memory) for layer, system in jobs))
    inquiry = whole_layer if whole else slice_layer
    inquiries = (inquiry(Subject(layer, memory, call_of)) for layer, memory in subjects)
    sliced = dict(zip(subjects, carry_out(inquiries, measure), strict=True))
    return [
        _timed(layer, call_of(layer), sliced[layer, system.memory], system.host_cycles)
        for layer, system in jobs
    ]


def _timed(layer: Layer, call: Operation, sliced: Sliced, host_cycles: int) -> Timed:
    counts: Mapping[str, int] = sliced.counts
    reading = min(counts["reading"], counts["cycles"])
    writing = min(counts["writing"], counts["cycles"] - reading)
    buffers = {
        buffer.name: BufferUse(
            size, *(counts.get(f"{buffer.field}.{count}", 0) for count in BufferUse._fields[1:])
        )
        for buffer, size in zip(call.buffers, call.buffer_bytes, strict=True)
    }
    spent = Spent(counts["cycles"] - reading - writing, reading, writing, host_cycles)
    return Timed(layer, spent, buffers, sliced.method, sliced.check_error if sliced.axes else None)
