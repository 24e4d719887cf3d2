"""What a layer's cycles depend on besides the layer: the build and the memory."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from convsim.cores.conv.geometry import DEFAULT_LANES, check_lanes
from convsim.cores.conv.layer import Layer
from convsim.support.errors import InputError, check_choice, check_range, whole_number

MOST_CYCLES = 10**12  # of any one constant; keeps every total within a float's range
PORT_WIDTHS = (32, 64, 128, 256, 512, 1024)
READS_PER_ITERATION = 2  # a feature word and a weight word
# The layers at a K, for a model whose biases and groups become other calls when K changes.
ByLanes = Callable[[int], Sequence[Layer]]

# Each timing constant of a build, with its lowest value.
CONSTANTS = {
    "ii": 1,
    "depth": 1,
    "output_overhead": 0,
    "call_overhead": 0,
    "consume_slots": 1,
    "read_adapter": 0,
    "write_adapter": 0,
    "port_overhead": 0,
}


def check_some(layers: Sequence[Layer]) -> None:
    if not layers:
        raise InputError("layers is empty, but at least one is needed")


@dataclass(frozen=True)
class Memory:
    """A memory of fixed latency, in cycles. The default is ideal, so it gives a lower bound."""

    read_latency: int = 1
    write_latency: int = 1
    port_bits: int | None = None  # the width of each master's port; by default, that of its bus

    def __post_init__(self) -> None:
        values = self.__dict__
        for name in ("read_latency", "write_latency"):
            values[name] = check_range(name, values[name], 1, MOST_CYCLES)
        if self.port_bits is not None:
            values["port_bits"] = whole_number("port_bits", self.port_bits)
            check_choice("port_bits", self.port_bits, PORT_WIDTHS)

    def beat_cycles(self, bus_bits: int) -> int:
        """The cycles that one word of this bus takes to cross the port."""
        return max(bus_bits // self.port_bits, 1) if self.port_bits else 1

    def with_half_the_latency(self) -> "Memory":
        return Memory(-(-self.read_latency // 2), -(-self.write_latency // 2), self.port_bits)

    def with_twice_the_port(self) -> "Memory":
        return replace(self, port_bits=self.port_bits and min(2 * self.port_bits, PORT_WIDTHS[-1]))

    @property
    def is_ideal(self) -> bool:
        return self == IDEAL


@dataclass(frozen=True, kw_only=True)
class Core:
    """The constants of one build, in cycles. The defaults are the measured build's."""

    lanes: int = DEFAULT_LANES  # the K that was built; an estimate uses its layer's own
    ii: int = 2
    depth: int = 12
    output_overhead: int = 19
    call_overhead: int = 23
    consume_slots: int = 7  # from issuing a read to using its data
    read_adapter: int = 11  # what the HLS AXI adapter adds to the memory's read latency
    write_adapter: int = 6
    port_overhead: int = 2  # from the start handshake, and to the interrupt
    calibrated: bool = False  # the constants were measured on this build's RTL

    def __post_init__(self) -> None:
        values = self.__dict__
        values["lanes"] = check_lanes(self.lanes)
        for name, lowest in CONSTANTS.items():
            values[name] = check_range(name, values[name], lowest, MOST_CYCLES)
        check_choice("calibrated", self.calibrated, (False, True))
        if self.cycles_around_pipeline < 0:
            raise InputError(
                f"ii is {self.ii}, but it must be below depth + output_overhead = "
                f"{self.depth + self.output_overhead}"
            )

    @cached_property
    def cycles_around_pipeline(self) -> int:
        """What an output costs, without stalls, on top of II for each iteration."""
        return self.depth - 1 - self.ii + self.output_overhead

    @cached_property
    def reads_in_flight(self) -> int:
        """How many reads a busy pipeline issues before it needs the data of the first."""
        iterations, slots = divmod(self.consume_slots, self.ii)
        return iterations * READS_PER_ITERATION + min(slots, READS_PER_ITERATION)

    @property
    def fewest_slots(self) -> int:
        """Of depth + output_overhead: the last weight, then the output word, must each arrive."""
        return 2 * self.consume_slots + 5

    def read_stall(self, memory: Memory) -> int:
        """Cycles lost by a read that nothing overlaps."""
        return max(0, memory.read_latency + self.read_adapter - self.consume_slots)

    def write_stall(self, memory: Memory) -> int:
        return memory.write_latency + self.write_adapter

    def is_measured(self, lanes: int) -> bool:
        """Whether RTL with these constants and this K was ever timed."""
        return lanes == self.lanes and (self.calibrated or self == MEASURED_BUILD)

    def check_buildable(self, changed: Collection[str]) -> None:
        """Refuse values of these constants with which the reference RTL cannot be built."""
        for name, lowest in (("read_adapter", 2), ("call_overhead", 1)):
            if name in changed:
                check_range(name, getattr(self, name), lowest, MOST_CYCLES)
        slots = self.depth + self.output_overhead
        if slots < self.fewest_slots and {"depth", "output_overhead", "consume_slots"} & {*changed}:
            raise InputError(
                f"depth + output_overhead is {slots}, but with consume_slots {self.consume_slots} "
                f"no core can be built with less than {self.fewest_slots}"
            )

    def changed(self, **constants: Any) -> "Core":
        """Another build. If any constant differs, it is no longer a calibrated one."""
        other = replace(self, **constants)
        return self if other == self else replace(other, calibrated=False)


IDEAL = Memory()
MEASURED_BUILD = Core()
