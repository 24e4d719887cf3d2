"""Everything that a prediction assumes, kept together so that every output can state it."""

from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass
from typing import Any, cast

from convsim.core.catalogue import built_in_name
from convsim.core.operation import Operation
from convsim.cores.conv.family import Member, describe_member
from convsim.cores.conv.layer import Layer
from convsim.support.errors import check_range
from convsim.timing.boards import find_board
from convsim.timing.family.resources import excess
from convsim.timing.model import DEFAULT_CLOCK_MHZ, Estimate, check_clock, estimate
from convsim.timing.parameters import IDEAL, MEASURED_BUILD, MOST_CYCLES, Core, Memory

_UNTIMED = "never placed or timed by a vendor tool"


@dataclass(frozen=True, kw_only=True)
class System:
    """A build of the core, with its memory, clock and host."""

    core: Core | Member = MEASURED_BUILD
    memory: Memory = IDEAL
    clock_mhz: float = DEFAULT_CLOCK_MHZ
    host_cycles: int = 0  # what the driver adds to each call
    board: str | None = None  # the board that the memory and clock started from

    @classmethod
    def on_board(cls, name: str, **fields: Any) -> "System":
        """A board's memory and clock, and any other `fields`."""
        board = find_board(name)
        return cls(memory=board.memory, clock_mhz=board.clock_mhz, board=name, **fields)

    def __post_init__(self) -> None:
        if self.board is not None:
            find_board(self.board)
        self.__dict__["clock_mhz"] = check_clock(self.clock_mhz)
        self.__dict__["host_cycles"] = check_range("host_cycles", self.host_cycles, 0, MOST_CYCLES)

    def estimate(self, layer: Layer) -> Estimate:
        return estimate(layer, self.memory, self.core, host_cycles=self.host_cycles)

    def core_cycles(self, call: Operation) -> int | None:
        """Without the host's. None for a core whose cycle law is not known."""
        if built_in_name(type(call)) not in ("conv", "pool"):
            return None
        return estimate(cast("Layer", call), self.memory, self.core).cycles

    def least_cycles(self, call: Operation) -> int:
        """Without a law, its steps: no core does one in much less than a cycle."""
        return self.core_cycles(call) or call.steps()

    def seconds(self, cycles: float) -> float:
        return cycles / (self.clock_mhz * 1e6)

    @property
    def is_unfitted(self) -> bool:
        """Whether the memory stands for a board whose own was never fitted."""
        return self.board is not None and not find_board(self.board).fitted

    def is_projection(self, layers: Iterable[Layer]) -> bool:
        return self.is_unfitted or not self._is_measured(layers)

    def _is_measured(self, layers: Iterable[Layer]) -> bool:
        if isinstance(self.core, Member):
            return True
        return all(map(self.core.is_measured, {layer.lanes for layer in layers}))

    def excess(self, lanes: int) -> str:
        """What a member of the family needs at this K beyond what the board has, if anything."""
        if self.board is None or not isinstance(self.core, Member):
            return ""
        return excess(self.core.at(lanes), find_board(self.board))

    def describe(self, layers: Iterable[Layer], varied: Collection[str] = ()) -> str:
        """The clock and memory, then a line on the build. `varied` names a sweep's axes."""
        layers = list(layers)
        values = asdict(self.core)
        values["lanes"] = "/".join(map(str, sorted({layer.lanes for layer in layers})))
        values |= dict.fromkeys(varied, "varied")
        if isinstance(self.core, Member):
            lines = [self.describe_board(varied), f"{describe_member(values)}: {_UNTIMED}"]
            if layers and vars(self.core).keys().isdisjoint(varied):
                lines.append(self.excess(max(layer.lanes for layer in layers)))
            return "\n".join(filter(None, lines))
        build = "K {lanes}, II {ii}, depth {depth}".format_map(values)
        measured = self._is_measured(layers) and asdict(self.core).keys().isdisjoint(varied)
        basis = (
            "constants measured on RTL" if measured else "a projection, from unmeasured constants"
        )
        return f"{self.describe_board(varied)}\n{build}: {basis}"

    def describe_board(self, varied: Collection[str] = ()) -> str:
        """A line on the clock and memory, and one on the named board that they come from."""
        values = asdict(self.memory) | dict.fromkeys(varied, "varied")
        memory = "read latency {read_latency}, write latency {write_latency}".format_map(values)
        if port := values["port_bits"]:
            memory += ", port width varied" if port == "varied" else f", {port}-bit port"
        if self.memory.is_ideal and "varied" not in memory:
            memory = f"ideal memory ({memory}): a lower bound"
        clock = "clock varied" if "clock" in varied else f"{self.clock_mhz:g} MHz"
        host = f", {self.host_cycles:,} host cycles a call" if self.host_cycles else ""
        host = ", host cycles varied" if "host_cycles" in varied else host
        if self.board is None:
            return f"{clock}{host}, {memory}"
        board = find_board(self.board)
        is_own = (board.memory, board.clock_mhz) == (self.memory, self.clock_mhz)
        changed = "" if is_own and "varied" not in clock + memory else ", then changed"
        return f"{clock}{host}, {memory}\n{board.name}: {board.basis}{changed}"

    def settings(self) -> dict[str, Any]:
        """Every field that has a value, as plain data."""
        return asdict(self, dict_factory=lambda pairs: {k: v for k, v in pairs if v is not None})

    def board_json(self) -> dict[str, Any]:
        """All but the core, for figures that come from a build's RTL."""
        settings = {name: value for name, value in self.settings().items() if name != "core"}
        return settings | {"lower_bound": self.memory.is_ideal, "projection": self.is_unfitted}

    def as_json(self, layers: Iterable[Layer]) -> dict[str, Any]:
        return self.settings() | {
            "lower_bound": self.memory.is_ideal,
            "projection": self.is_projection(layers),
        }
