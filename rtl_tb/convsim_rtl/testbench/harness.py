"""Python's handle on the HDL harness."""

import ctypes
import pickle
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cocotb
import numpy as np
from cocotb.handle import ArrayObject, HierarchyArrayObject, HierarchyObject
from cocotb.triggers import First, Timer, ValueChange
from numpy.typing import NDArray

from convsim_rtl.compilers import BenchBuild
from convsim_rtl.compilers.staging import EPOCH, HALF_PERIOD_PS
from convsim_rtl.launch import BUILD_FILE

_STILL_CYCLES = 120  # a multiple of the period of any poll
_LARGEST_WATCHED_ARRAY = 256  # a larger one does not change while its addresses stand still


class BusFault(AssertionError):
    """The design broke a rule or hung. Reset it before the next call."""


def cycles_pass(cycles: int) -> Timer:
    return Timer(cycles * 2 * HALF_PERIOD_PS, "ps")


def number(signal: Any) -> int:
    """X and Z count as 0."""
    return int(signal.value.resolve("zeros"))


def has_unknowns() -> bool:
    """Whether the simulator knows X and Z."""
    return "Verilator" not in cocotb.SIM_NAME


def process_memory(address: int, size: int) -> NDArray[np.uint8]:
    return np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(address))


class Harness:
    def __init__(self, dut: Any) -> None:
        self.dut = dut
        self.build: BenchBuild = pickle.loads(Path(BUILD_FILE).read_bytes())

    async def until(self, condition: Callable[[], bool]) -> None:
        """Sleep until an event of the harness makes `condition` true. Raises BusFault."""
        monitor = self.dut.monitor
        while not (self.dut.failed.value or condition()):
            if monitor.calm.value and not monitor.give_up.value and await self._stands_still():
                monitor.give_up.value = 1
            if not (self.dut.failed.value or condition()):
                await ValueChange(self.dut.events)
        self.check()

    async def until_event(self, cycles: int) -> None:
        await First(ValueChange(self.dut.events), cycles_pass(cycles))

    def check(self) -> None:
        if self.dut.failed.value:
            text = self.dut.fault.value.to_bytes(byteorder="big").replace(b"\0", b"").decode()
            interface = self.build.design.interface
            if self.dut.monitor.quiet.value and not interface.masters:
                text = "hang: the streams are silent, but done never comes"
            for kind in (interface.masters, interface.slaves, interface.streams):
                for bus in kind:
                    is_unclear = len(kind) > 1 or kind is interface.streams
                    if is_unclear and bus.number == int(self.dut.fault_port.value):
                        text += f", on {bus.name}"
            raise BusFault(text)

    async def _stands_still(self) -> bool:
        """A design that comes back to the same state, with no input changing, will never finish."""
        await cycles_pass(1)  # so that both looks come at the same point of the clock's edge
        if has_unknowns():
            before = list(_values(self.dut.core))
            await cycles_pass(_STILL_CYCLES)
            return bool(self.dut.monitor.calm.value) and before == list(_values(self.dut.core))
        address, size = int(self.dut.state_address.value), int(self.dut.state_bytes.value)
        state = process_memory(address, size).view(np.uint64)
        earlier = state.copy()
        await cycles_pass(_STILL_CYCLES)
        changed = state[state != earlier]
        return bool((changed >> np.uint64(48) == EPOCH >> 48).all())  # the harness's own counters


def _values(scope: Any) -> Iterator[str]:
    for child in scope:
        if isinstance(child, HierarchyObject | HierarchyArrayObject):
            yield from _values(child)
        elif not isinstance(child, ArrayObject) or len(child) <= _LARGEST_WATCHED_ARRAY:
            yield str(child.value)
