"""Drives the core as software does: arguments, start, and the interrupt or polling."""

from collections.abc import Mapping, Sequence
from typing import Any

from convsim.core.addresses import regions
from convsim.core.arguments import Array
from convsim.core.operation import Operation
from convsim.core.registers import (
    CONTROL,
    GLOBAL_INTERRUPT_ENABLE,
    INTERRUPT_ENABLE,
    INTERRUPT_STATUS,
    Control,
    InterruptBit,
)
from convsim_rtl.compilers.wiring import value_instance
from convsim_rtl.design.binding import Home
from convsim_rtl.design.ports import Bus, Port
from convsim_rtl.testbench.harness import BusFault, Harness, cycles_pass, has_unknowns, number
from convsim_rtl.testbench.lite import Lite
from convsim_rtl.workload import hang_limits

RESET_CYCLES = 16
_AFTERMATH_CYCLES = 32  # in which a late transfer is still put down to the call that has ended
_SETTLING_CYCLES = 2000  # with no beat, after which streams and ap_idle count as stuck
_RANDOM_DELAY = 300
_SLACK = 16
# Cycles that any call may spend on fixed work, such as clearing buffers. Icarus is far slower.
_OVERHEAD, _OVERHEAD_IN_ICARUS = 1 << 16, 1 << 10


class Driver:
    """Every method raises BusFault when the design breaks a rule or hangs."""

    def __init__(self, dut: Any) -> None:
        self.harness = Harness(dut)
        self.design = self.harness.build.design
        self.slaves = [Lite(self.harness, bus) for bus in self.design.interface.slaves]
        self.is_wary = False  # after one call has run away, the others get less time
        self._dut, self._monitor = dut, dut.monitor
        interface = self.design.interface
        self._readers, self._writers = (
            [getattr(dut, f"{kind}{bus.number}") for bus in interface.masters if signal in bus]
            + [getattr(dut, f"stream{s.number}") for s in interface.streams if s.is_source == side]
            for kind, signal, side in (("reads", "RDATA", True), ("writes", "WDATA", False))
        )

    @property
    def control(self) -> Lite:
        """The slave that has the control block, or else the first."""
        return self.slaves[self.design.registers.control or 0]

    async def reset(self) -> None:
        for resetting, cycles in ((0, 2), (1, RESET_CYCLES), (0, 4)):
            self._dut.resetting.value = resetting
            await cycles_pass(cycles)

    async def write(self, offset: int, value: int) -> None:
        """One AXI-Lite write."""
        await self.control.write(offset, value, starts=offset == CONTROL and value & Control.START)

    async def read(self, offset: int, *, until: int = 0) -> int:
        """One AXI-Lite read, repeated until it shows all the bits of `until`."""
        finishes = offset == CONTROL and until & Control.DONE
        return await self.control.read(offset, until=until, finishes=finishes)

    async def program(
        self, layer: Operation, addresses: Sequence[int], buffers: Mapping[str, Array] = {}
    ) -> None:
        """Set the arguments and enable the interrupt. `buffers` has those that go by value."""
        binding = self.design.bind(layer.arguments)
        values = binding.settings(layer, buffers)
        for field, home in binding.values.items():
            await self._set(home, values[field])
        for region, address in zip(regions(layer), addresses, strict=True):
            pointer = binding.pointers.get(region.buffer.field)
            if pointer and not isinstance(pointer, Bus):
                await self._set(pointer, address)
        if self.design.interface.has_interrupt and self.design.registers.control is not None:
            await self.write(GLOBAL_INTERRUPT_ENABLE, 1)
            await self.write(INTERRUPT_ENABLE, InterruptBit.DONE)
        await cycles_pass(2)

    async def _set(self, home: Home, value: int) -> None:
        if isinstance(home, Port):
            self._value_port(home).value.value = value % (1 << home.bits)
        else:
            await self.slaves[home.slave].write_slot(home, value)
            if home.valid is not None:
                await self.slaves[home.slave].write(home.valid, 1)

    def _value_port(self, port: Port) -> Any:
        return getattr(self._dut, value_instance(self.design, port))

    async def result(self, home: Home) -> int | None:
        """The bits of a return value or a scalar output. None if the core did not write it."""
        if isinstance(home, Port):
            port = self._value_port(home)
            if port.written.value and not port.value.value.is_resolvable:
                raise BusFault(f"{home.name} is X or Z")
            return number(port.value) if port.written.value else None
        slave = self.slaves[home.slave]
        is_written = home.valid is None or await slave.read(home.valid) & 1
        return await slave.read_slot(home) if is_written else None

    async def start(
        self,
        layer: Operation,
        *,
        patience: int = 1,
        most_cycles: int | None = None,
        by_interrupt: bool = True,
        repeating: bool = False,
    ) -> None:
        """Set start. The call hangs if it takes far more than `layer` and the memory explain."""
        timing = self._dut.timing
        delay = int(timing.read_latency.value) + int(timing.write_latency.value)
        delay += _RANDOM_DELAY * int(timing.random.value)
        overhead = _OVERHEAD_IN_ICARUS if has_unknowns() else _OVERHEAD
        limits = hang_limits(layer, delay, overhead, patience * (1 if self.is_wary else _SLACK))
        if most_cycles:
            limits = limits._replace(cycle_limit=min(most_cycles, limits.cycle_limit))
        settings = limits._asdict() | {"by_interrupt": by_interrupt, "repeating": repeating}
        for name, value in settings.items():
            getattr(self._monitor, name).value = value
        if self.design.registers.control is None:
            self._dut.block.request.value = not self._dut.block.request.value
            await cycles_pass(3)
        else:
            await self.write(CONTROL, Control.START | Control.AUTO_RESTART * repeating)

    async def wait(self, *, poll: bool = False) -> int | None:
        """Wait for the end of the call, and acknowledge it. Returns its cycles, if they show."""
        if self.design.registers.control is None:
            await self._until_done()
            await self._settle()
            if self.design.interface.block and not self._dut.block.idle.value:
                raise BusFault("after the call, ap_done stays high or ap_idle stays low")
            return self.cycles
        if poll or not self.design.interface.has_interrupt:
            await self.poll_done()
        else:
            await self._await_interrupt()
        await self.return_to_idle()
        if self.cycles or self._dut.interrupt.value:
            await self.write(INTERRUPT_STATUS, InterruptBit.DONE)
            await self.read(INTERRUPT_STATUS)  # some versions clear it on a read instead
            await cycles_pass(2)
            if self._dut.interrupt.value != 0:
                raise BusFault("interrupt stays high after its status bit was cleared")
        return self.cycles

    async def poll_done(self) -> None:
        await self.read(CONTROL, until=Control.DONE)
        await self._until_done()

    async def return_to_idle(self) -> None:
        """After ap_done has been read."""
        if self.design.registers.is_chained:
            if not await self.read(CONTROL) & Control.DONE:
                raise BusFault("ap_done fell before ap_continue")
            await self.write(CONTROL, Control.CONTINUE)
        await self._settle()
        control = await self.read(CONTROL)
        if control & Control.DONE:
            after = "ap_continue" if self.design.registers.is_chained else "it was read"
            raise BusFault(f"ap_done stays high after {after}")
        if not control & Control.IDLE:
            await cycles_pass(_SETTLING_CYCLES)
            control = await self.read(CONTROL)
        if not control & Control.IDLE:
            raise BusFault("the core reported done, but ap_idle stays low")
        if control & Control.START:
            raise BusFault("ap_start stays high after the call")

    async def _until_done(self) -> None:
        await self.harness.until(lambda: bool(self._monitor.done.value))

    async def _settle(self) -> None:
        """Done may come while a stream still has beats to pass."""
        streams = [getattr(self._dut, f"stream{s.number}") for s in self.design.interface.streams]
        still = 0
        while still < _SETTLING_CYCLES:
            beats = self.beats
            await cycles_pass(_AFTERMATH_CYCLES)
            self.harness.check()
            still = still + _AFTERMATH_CYCLES if beats == self.beats else 0
            if still and not any(int(stream.left.value) for stream in streams):
                break

    async def _await_interrupt(self) -> None:
        try:
            await self._until_done()
        except BusFault as fault:
            if not self._monitor.quiet.value:
                raise
            raise BusFault(await self._explain_silence() or str(fault)) from None
        control = await self.read(CONTROL)
        if not control & Control.DONE:
            raise BusFault(f"interrupt rose, but ap_done is low (control reads {control:#04x})")

    async def _explain_silence(self) -> str | None:
        self.control.request(CONTROL)
        await self.harness.until_event(_SETTLING_CYCLES)
        if not self.control.has_answered():
            return None
        if self.control.read_data & Control.DONE:
            return "hang: waiting on interrupt: ap_done is set, but the interrupt never rose"
        if self.control.read_data & Control.IDLE:
            return "hang: waiting on interrupt: the core is idle, but has not reported done"
        return None

    @property
    def cycles(self) -> int | None:
        """Of the call that has ended. Polling does not show them."""
        monitor = self._monitor
        return int(monitor.ended.value) - int(monitor.began.value) if monitor.timed.value else None

    @property
    def beats(self) -> tuple[int, int]:
        """Data beats read and written since start."""
        reads, writes = (
            sum(int(port.beats.value) for port in ports) for ports in (self._readers, self._writers)
        )
        monitor = self._monitor
        return reads - int(monitor.reads_before.value), writes - int(monitor.writes_before.value)
