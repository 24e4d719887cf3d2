"""Hands each call to the device, checks it against the golden model, and keeps its figures."""

import functools
import time
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from convsim.board.api.watching import unwatched
from convsim.board.faults import BoardFault
from convsim.board.hwh import Instance
from convsim.core.arguments import Array, Operands
from convsim.core.catalogue import built_in_name
from convsim.core.noise import Noise
from convsim.core.operation import Operation, Stimulus
from convsim.cores.conv.sums import hurry_kernel
from convsim.devices import LastingDevice
from convsim.support.errors import InputError, ToolError
from convsim.timing import BOARDS, System
from convsim.timing.boards import FITTED_BOARD
from convsim.vectors import Case, generate_case, judge
from convsim.vectors.generate import complete


class BoardCall(NamedTuple):
    name: str
    instance: str
    layer: Operation
    device: str
    cycles: int | None  # None for a core with no cycle law, unless its RTL ran
    clock_mhz: float
    case: Case | None

    @property
    def seconds(self) -> float | None:
        """On the board."""
        return None if self.cycles is None else self.cycles / (self.clock_mhz * 1e6)


class CallLog:
    """With no `system`, cycles are those of the board that has the design's part."""

    def __init__(self, device: LastingDevice, system: System | None, keep_cases: bool) -> None:
        self.device, self._system, self._keep_cases = device, system, keep_cases
        self.calls: list[BoardCall] = []
        self.part = ""
        self.host_seconds = 0.0
        self._counts = Counter[str]()

    @property
    def system(self) -> System:
        return self._system or _system_with(self.part)

    def seconds(self, instance: Instance, layer: Operation) -> float:
        """How long a board takes over a call; at least how long, where there is no law."""
        cycles = self.system.least_cycles(layer)
        return cycles / ((instance.clock_mhz or self.system.clock_mhz) * 1e6)

    def compute(self, instance: Instance, layer: Operation, inputs: Operands) -> dict[str, Array]:
        began = time.perf_counter()
        self._counts[instance.name] += 1
        stimulus = Stimulus(f"{instance.name}-{self._counts[instance.name]}", layer, inputs)
        is_checked = layer.has_reference() or self.device.kind == "golden"
        try:
            with unwatched():
                case = complete(
                    stimulus, expected=None if is_checked else layer.join_outputs(inputs)
                )
                self.device.memory = self.system.memory
                result = self.device(case)
                if not is_checked and result.output is not None:
                    result = replace(result, case=replace(case, expected=result.output))
                lines = [] if result.is_right else judge(result).lines()
        except (InputError, ToolError) as error:
            raise BoardFault("device", str(error), is_unsupported=True) from None
        device, kept = self.device.name_for(type(layer)), result.case if self._keep_cases else None
        cycles, clock = (
            result.cycles or self.system.core_cycles(layer),
            instance.clock_mhz or self.system.clock_mhz,
        )
        self.calls.append(BoardCall(case.name, instance.name, layer, device, cycles, clock, kept))
        self.host_seconds += time.perf_counter() - began
        if lines:
            text = f"{device} gets the call {case.name} ({layer.describe()}) wrong"
            raise BoardFault("mismatch", "\n  ".join([text, *lines]))
        return layer.split_outputs(result.case.expected)


@functools.cache
def _system_with(part: str) -> System:
    boards = (board for board in BOARDS.values() if part and part in board.part)
    return System.on_board(next(boards, FITTED_BOARD).name)


def load_kernels(description: type[Operation]) -> None:
    """With the bitstream, so that Numba's start is not part of a call that the script times."""
    if built_in_name(description):
        with unwatched():
            hurry_kernel()
            generate_case("first", description.random(Noise(0, "first"), most_steps=2000))
