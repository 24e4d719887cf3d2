"""The board: its address map, and when its hardware moves on.

Hardware moves only while the script waits for it, by polling, by a DMA's wait or by sleeping. So a
script that does not wait always meets unfinished work, however fast the host is.
"""

import math
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from convsim.board import dma
from convsim.board.api.watching import watch_reads
from convsim.board.arguments import argument_names, describe
from convsim.board.calls import CallLog, load_kernels
from convsim.board.core import HlsCore
from convsim.board.faults import BoardFault
from convsim.board.hwh import BlockDesign, Instance, read_hwh, stock_design
from convsim.board.links import connect
from convsim.board.memory import Allocation, Dram, Mark, Span
from convsim.board.polling import Polling
from convsim.core.catalogue import Ip, find_description
from convsim.devices import LastingDevice
from convsim.timing import System

_BUSY_POLLS = 2  # a core is never done at once, which shows a driver that looks only once


class VirtualBoard:
    """`ips` are descriptions of the user's cores, and `hwh` replaces the one beside a bitstream."""

    def __init__(
        self,
        device: LastingDevice | None = None,
        *,
        ips: Sequence[Ip] = (),
        hwh: Path | None = None,
        lanes: int | None = None,
        system: System | None = None,
        keep_cases: bool = False,
        tell: Callable[[str], None] = print,
    ) -> None:
        self.dram = Dram(watch_reads)
        self.log = CallLog(device or LastingDevice(), system, keep_cases)
        self.script_folder = Path()
        self.bitstream = ""  # the last that was downloaded
        self._descriptions = [find_description(ip) for ip in ips]
        self._hwh, self._lanes, self._tell = hwh, lanes, tell
        self._design: BlockDesign | None = None
        self._cores: dict[str, HlsCore] = {}
        self._dmas: dict[str, dma.Dma] = {}
        self.polling = Polling()
        self.lock = threading.RLock()  # a script's threads take turns at the hardware
        self._slept: dict[str, float] = {}

    def find_design(self, bitstream: Path | None) -> BlockDesign:
        if self._hwh:
            return read_hwh(self._hwh)
        if beside := bitstream and bitstream.with_suffix(".hwh"):
            for path in (beside, self.script_folder / beside):
                if path.is_file():
                    return read_hwh(path)
            if (path := self.script_folder / beside.name).is_file():  # a path on the board
                self._tell(f"there is no {beside}, so {path} is used")
                return read_hwh(path)
        missing = f"there is no {beside}" if beside else "the script loads no overlay"
        self._tell(f"{missing}, so the stock design is assumed: Conv_0, pool_0 and axi_dma_0")
        return stock_design(self._descriptions, self._lanes)

    def download(self, design: BlockDesign) -> None:
        """Loading a bitstream resets all of the hardware."""
        for allocation in list(self.dram.watched):
            self.dram.release(Span(allocation, slice(None)))
        self._design, self._cores, self._dmas = design, {}, {}
        self.polling.reset()
        self.log.part = design.part
        links = connect(design)
        for instance in design.instances:
            if instance.kind == "axi_dma":
                if instance.parameters.get("c_include_sg", "0") == "0":
                    self._dmas[instance.name] = dma.Dma(instance, links, self.dram)
            elif instance.windows and (description := describe(instance, self._descriptions)):
                core = HlsCore(instance, description, links, self.dram, self.log.compute)
                self._cores[instance.name] = core
                load_kernels(description)

    @property
    def design(self) -> BlockDesign:
        if self._design is None:
            self.download(self.find_design(None))
        assert self._design is not None
        return self._design

    @property
    def loaded(self) -> BlockDesign | None:
        return self._design

    def _instance_at(self, address: int) -> tuple[Instance, int]:
        for instance in self.design.instances:
            for window in instance.windows:
                if 0 <= (offset := address - window.address) < window.size:
                    if instance.name in self._cores or instance.name in self._dmas:
                        return instance, offset
                    raise BoardFault("unknown_ip", _unknown(instance), is_unsupported=True)
        known = ", ".join(
            f"{i.name} at {w.address:#x}" for i in self.design.instances for w in i.windows
        )
        raise BoardFault("no_register", f"nothing is at address {address:#x}; there are {known}")

    def read(self, address: int) -> int:
        if self.dram.holder(address):
            data = self.dram.span("the MMIO", address, 4).hardware_read("the MMIO")
            return int(data.view("<u4")[0])
        instance, offset = self._instance_at(address)
        core = self._cores.get(instance.name)
        channel, inside = (None, 0) if core else self._dmas[instance.name].at(offset)
        if core and core.is_status(address):
            self._poll(address, core, core.why_stuck)
        elif channel and inside == dma.STATUS:
            self._poll(address, None, channel.why_stuck)
        else:
            self.polling.in_vain(
                address, lambda: f"offset {offset:#x} of {instance.name} is no status register"
            )
        return core.read(address) if core else channel.read(inside) if channel else 0

    def write(self, address: int, value: int) -> None:
        self.polling.wrote(address, value)
        if self.dram.holder(address):
            allocation, part = self.dram.span("the MMIO", address, 4)
            allocation.stored[part].view("<u4")[0] = value & 0xFFFF_FFFF
            return
        instance, offset = self._instance_at(address)
        if core := self._cores.get(instance.name):
            before = core.running
            core.write(address, value)
            if core.running is not before:
                self._slept[core.name] = 0
                self.polling.reset()
        else:
            channel, offset = self._dmas[instance.name].at(offset)
            if channel:
                channel.write(offset, value)

    def _poll(self, address: int, core: HlsCore | None, why_stuck: Callable[[], str]) -> None:
        self.polling.count += 1
        if core and self.polling.count <= _BUSY_POLLS:
            return
        if core:
            core.restart()
        # Waiting for one core says nothing of another, unless a stream may join them.
        if self.settle(lambda other: other is core or other.has_streams):
            self.polling.reset()
        else:
            self.polling.in_vain(address, why_stuck)

    def settle(self, only: Callable[[HlsCore], bool] | None = None) -> bool:
        """Let the hardware do all that it can, and say whether it did anything."""
        cores = list(filter(only, self._cores.values()))
        steps = [step for core in cores for step in (core.take_streams, core.finish)]
        steps += [c.advance for engine in self._dmas.values() for c in engine.channels.values()]
        moved = False
        while [step for step in steps if step()]:
            moved = True
        return moved

    def sleep(self, seconds: float) -> None:
        """A call ends once the script has slept for as long as a board takes over it."""
        for name, core in self._cores.items():
            core.restart()
            self._slept[name] = self._slept.get(name, 0) + seconds
        self.settle(
            lambda core: (
                not core.running
                or self._slept[core.name] >= self.log.seconds(core.instance, core.running.layer)
            )
        )

    def wait_for_buffer(self, buffer: Allocation, wait: int) -> None:
        """A loop has found `buffer` unchanged. `wait` is the same while it goes on doing so."""
        self.sleep(math.inf)

        def why_stuck() -> str:
            states = "; ".join(core.why_stuck() for core in self._cores.values())
            return f"no hardware will change {buffer}" + f" ({states})" * bool(states)

        self.polling.in_vain(-wait, why_stuck)

    def channel(self, address: int) -> dma.Channel:
        instance, offset = self._instance_at(address)
        channel, _ = self._dmas[instance.name].at(offset)
        assert channel is not None
        return channel

    def poll_interrupt(self, name: str) -> bool:
        core = self._cores[name]

        def why_stuck() -> str:
            return core.why_stuck() if core.running else f"{name} has raised no enabled interrupt"

        self._poll(core.instance.windows[0].address, core, why_stuck)
        return core.interrupts

    def end(self) -> list[str]:
        """Finish what the script left running. Returns notes on what it may have overlooked."""
        self.settle()
        for engine in self._dmas.values():
            for channel in engine.channels.values():
                if channel.sends and (channel.pending or channel.link.packets):
                    text = f"the transfer at {channel.started_at} never ends: {channel.why_stuck()}"
                    raise BoardFault("dma_length", text)
        for core in self._cores.values():
            if core.running and core.running.has_received:
                raise BoardFault("dma_length", f"the last call never ends: {core.why_stuck()}")
        return sorted(
            f"{allocation} is cacheable, and was not invalidated after {allocation.writer} last "
            "wrote it; that is right only if the script does not look at it"
            for allocation in tuple(self.dram.watched)
            if Span(allocation, slice(None)).has(Mark.STALE)
        )


def _unknown(instance: Instance) -> str:
    text = f"the script uses {instance.name} ({instance.type}), which convsim cannot simulate"
    if instance.kind == "axi_dma":
        return f"{text} in scatter-gather mode"
    if ":hls:" in instance.type:
        names = ", ".join(sorted(argument_names(instance)))
        return f"{text} without a description as --ip; it takes {names}"
    return text
