"""PYNQ's DMA driver, with its own errors."""

import asyncio
from typing import Any

from convsim.board import dma
from convsim.board.api import current
from convsim.board.api.mmio import MMIO
from convsim.board.api.overlay import DefaultIP
from convsim.board.faults import BoardFault
from convsim.board.hwh import DMA_TYPE
from convsim.board.polling import hang


class _ChannelDriver:
    def __init__(self, mmio: MMIO, base: int) -> None:
        self._mmio, self._base, self.transferred = mmio, base, 0
        self._buffer: Any = None
        self._max_size = self._hardware.longest  # scripts print this
        self.start()

    @property
    def _hardware(self) -> dma.Channel:
        return current.board().channel(self._mmio.base_addr + self._base)

    @property
    def running(self) -> bool:
        return not self._hardware.status & dma.HALTED

    @property
    def idle(self) -> bool:
        return bool(self._mmio.read(self._base + dma.STATUS) & dma.IDLE)

    error = False  # what would set it is a fault here

    def start(self) -> None:
        self._mmio.write(self._base + dma.CONTROL, dma.RUN)
        self._is_first = True

    def stop(self) -> None:
        self._mmio.write(self._base + dma.CONTROL, 0)

    def _check_running(self) -> None:
        if not self.running:
            raise RuntimeError("DMA channel not started")

    def transfer(self, array: Any, start: int = 0, nbytes: int = 0) -> None:
        hardware = self._hardware
        self._check_running()
        if not (self._is_first or self.idle):
            raise RuntimeError("DMA channel not idle")
        nbytes = nbytes or array.nbytes - start
        if nbytes > hardware.longest:
            raise ValueError(
                f"Transfer size is {nbytes} bytes, which exceeds the maximum DMA buffer size "
                f"{hardware.longest}."
            )
        address = array.physical_address + start
        if address % hardware.alignment:
            raise RuntimeError(
                "DMA does not support unaligned transfers; Starting address must be aligned to "
                f"{hardware.alignment} bytes."
            )
        if not array.flags.c_contiguous and not array.flags.f_contiguous:
            text = f"{hardware.name} moves bytes in a row, but this view of a buffer skips some"
            raise BoardFault("dma_length", text)
        if hardware.sends:
            array.flush()
        self._mmio.write(self._base + dma.ADDRESS, int(address))
        self._mmio.write(self._base + dma.LENGTH, int(nbytes))
        self._buffer, self._is_first, self.transferred = array, False, 0

    def wait(self) -> None:
        self._check_running()
        while not self.idle:
            if not current.board().polling.other_threads():
                raise hang(self._hardware.why_stuck())
        if not self._hardware.sends and self._buffer is not None:
            self._buffer.invalidate()
        self.transferred = self._mmio.read(self._base + dma.LENGTH)

    async def wait_async(self) -> None:
        self._check_running()
        while not self.idle:
            await asyncio.sleep(0)  # another task may start the other side
        self.wait()


class DMA(DefaultIP):
    bindto = [DMA_TYPE]  # noqa: RUF012

    def __init__(self, description: dict[str, Any]) -> None:
        super().__init__(description)
        settings = {name.lower(): value for name, value in description["parameters"].items()}
        self.buffer_max_size = (1 << int(settings.get("c_sg_length_width", 26))) - 1
        self.sendchannel, self.recvchannel = (
            _ChannelDriver(self.mmio, base)
            if settings.get(f"c_include_{way}", "1") == "1"
            else None
            for base, way in ((dma.SEND, "mm2s"), (dma.RECEIVE, "s2mm"))
        )
