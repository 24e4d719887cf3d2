"""Transfers on one AXI-Lite slave."""

from convsim.support.errors import check_range
from convsim_rtl.design.ports import Bus
from convsim_rtl.design.register_map import WORD_BITS, Slot
from convsim_rtl.testbench.harness import Harness, number

_COMMAND_BITS = {"poll_mask": 32, "data": 32, "address": 32, "strobes": 4}  # from the top
_COMMAND_BITS |= dict.fromkeys(("withholds", "twice", "finishes", "starts", "writes"), 1)


class Lite:
    def __init__(self, harness: Harness, bus: Bus) -> None:
        self._harness, self._hdl = harness, getattr(harness.dut, f"lite{bus.number}")
        self._request = False

    def request(self, offset: int, **settings: int) -> None:
        """Begin a transfer. The settings are those of harness/lite_master.sv."""
        self._request = not number(self._hdl.command) & 1
        command, settings["address"] = 0, offset
        for name, bits in _COMMAND_BITS.items():
            values = 1 << bits  # a negative one is written in two's complement
            value = check_range(name, int(settings.get(name, 0)), -values // 2, values - 1)
            command = command << bits | value % values
        self._hdl.command.value = command << 1 | self._request

    def has_answered(self) -> bool:
        return bool(self._hdl.response.value) == self._request

    @property
    def read_data(self) -> int:
        return number(self._hdl.read_data)

    @property
    def always_read(self) -> int:
        """The bits that every read of the last poll showed."""
        return number(self._hdl.always_read)

    async def write(self, offset: int, value: int, *, strobes: int = 0xF, starts: int = 0) -> None:
        self.request(offset, writes=1, data=value, strobes=strobes, starts=bool(starts))
        await self._harness.until(self.has_answered)

    async def read(self, offset: int, *, until: int = 0, finishes: int = 0) -> int:
        self.request(offset, poll_mask=until, finishes=bool(finishes))
        await self._harness.until(self.has_answered)
        return self.read_data

    async def write_slot(self, slot: Slot, value: int) -> None:
        value %= 1 << slot.bits
        for low_bit in range(0, slot.bits, WORD_BITS):
            await self.write(slot.offset + low_bit // 8, (value >> low_bit) % (1 << WORD_BITS))

    async def read_slot(self, slot: Slot) -> int:
        value = 0
        for low_bit in range(0, slot.bits, WORD_BITS):
            value |= await self.read(slot.offset + low_bit // 8) << low_bit
        return value
