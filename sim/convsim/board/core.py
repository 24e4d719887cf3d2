"""An HLS core's control block: a start becomes a call of its description."""

from collections.abc import Callable

from convsim.board.faults import BoardFault
from convsim.board.hwh import Instance
from convsim.board.links import Link
from convsim.board.memory import Dram
from convsim.board.registers import ArgumentRegisters
from convsim.board.running import RunningCall
from convsim.core.arguments import Array, Buffer, Operands
from convsim.core.catalogue import plain_name
from convsim.core.operation import Operation
from convsim.core.registers import (
    CONTROL,
    GLOBAL_INTERRUPT_ENABLE,
    INTERRUPT_ENABLE,
    INTERRUPT_STATUS,
    Control,
)
from convsim.support.errors import InputError

ComputeOutputs = Callable[[Instance, Operation, Operands], dict[str, Array]]


class HlsCore:
    def __init__(
        self,
        instance: Instance,
        description: type[Operation],
        links: dict[str, Link],
        dram: Dram,
        compute: ComputeOutputs,
    ) -> None:
        self.instance, self.name, self._description = instance, instance.name, description
        self._dram, self._compute = dram, compute
        self._registers = ArgumentRegisters(instance, description)
        blocks = (window.address for window in instance.windows if "CTRL" in window.registers)
        self._control_address = next(blocks, None)
        self._interrupt_words = {
            GLOBAL_INTERRUPT_ENABLE: 0,
            INTERRUPT_ENABLE: 0,
            INTERRUPT_STATUS: 0,
        }
        self._auto_restart = self._is_done = self._has_run = False
        # Started, with auto-restart on. With no control block, a core runs whenever it has data.
        self._runs_freely = self._control_address is None
        self.running: RunningCall | None = None
        self.has_streams = bool(instance.streams)
        self._links: dict[Buffer, Link] = {}
        for name, port in instance.streams.items():
            buffer, link = self._registers.arguments[plain_name(name)], links[port.net]
            assert isinstance(buffer, Buffer)
            self._links[buffer] = link
            if buffer.is_output:
                link.source, link.source_state = self.name, self.why_stuck
            else:
                link.sink, link.sink_state = self.name, self.why_stuck
                link.is_draining = lambda: bool(self.running or self._runs_freely)

    def _control_offset(self, address: int) -> int | None:
        offset = None if self._control_address is None else address - self._control_address
        return offset if offset == CONTROL or offset in self._interrupt_words else None

    def is_status(self, address: int) -> bool:
        return self._control_offset(address) in (CONTROL, INTERRUPT_STATUS)

    @property
    def interrupts(self) -> bool:
        words = self._interrupt_words
        return bool(words[GLOBAL_INTERRUPT_ENABLE] & 1 and words[INTERRUPT_STATUS])

    def read(self, address: int) -> int:
        if (offset := self._control_offset(address)) is None:
            return self._registers.written.get(address, 0)
        if offset != CONTROL:
            return self._interrupt_words[offset]
        status = Control.START if self.running else Control.IDLE
        if self._is_done:
            status |= Control.DONE | Control.READY
        if self._auto_restart:
            status |= Control.AUTO_RESTART
        self._is_done = False
        return int(status)

    def write(self, address: int, value: int) -> None:
        if (offset := self._control_offset(address)) is None:
            self._registers.write(address, value)
        elif offset == CONTROL:
            self._write_control(value)
        elif offset == INTERRUPT_STATUS:
            self._interrupt_words[offset] ^= value & 3
        else:
            self._interrupt_words[offset] = value & 3

    def _write_control(self, value: int) -> None:
        was_free, starts = self._runs_freely, bool(value & Control.START)
        self._auto_restart = bool(value & Control.AUTO_RESTART)
        self._runs_freely = self._auto_restart and bool(starts or was_free or self.running)
        if not starts or (was_free and (self.running or self._runs_freely)):
            return
        if not self.running:
            if not (self._runs_freely and self.has_streams):
                self._start()
        elif self._registers.values() != self.running.values:  # with the same, no harm is done
            raise BoardFault(
                "before_done",
                f"{self.name} is started again before the call at {self.running.place} is done, "
                "so it would miss this start; wait for it first",
            )

    def _start(self) -> None:
        values, bus_bits = self._registers.values(), self.instance.bus_bits
        lanes = self._description.lanes_in(bus_bits) if bus_bits else None
        try:
            layer = self._description.from_registers(values, lanes)
        except InputError as error:
            text = f"{self.name} gets this setting wrong: {error}"
            raise BoardFault("bad_setting", text) from None
        self.running = RunningCall(self.instance, layer, values, self._links, self._dram)
        if not self._runs_freely:
            self.running.reserve_outputs()

    def restart(self) -> None:
        """A free-running core with no streams makes one more call each time that it is awaited."""
        if self._runs_freely and not (self.running or self.has_streams):
            self._start()

    def take_streams(self) -> bool:
        """Whether any data moved."""
        has_data = any(link.packets for b, link in self._links.items() if not b.is_output)
        if self._runs_freely and has_data and not self.running:
            self._start()  # only now, since the real core would have restarted with the last values
        return bool(self.running and self.running.take_streams())

    def finish(self) -> bool:
        """Whether a call could end now, and has."""
        call = self.running
        if not call or call.is_stuck:
            return False
        self.running = None
        if not self._runs_freely:
            call.check_inputs_kept()
        outputs = self._compute(self.instance, call.layer, call.inputs())
        call.deliver(outputs)
        if result := self._registers.arguments.get("return"):
            self._registers.set_return(outputs[result.field].tobytes())
        self._is_done = self._has_run = True
        self._interrupt_words[INTERRUPT_STATUS] |= self._interrupt_words[INTERRUPT_ENABLE]
        return True

    def why_stuck(self) -> str:
        if self.running:
            return self.running.why_stuck()
        if self._runs_freely:
            return f"{self.name} restarts by itself, and waits for data"
        return f"{self.name} is idle, and has not been started{' again' * self._has_run}"
