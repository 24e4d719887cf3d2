"""cocotb tests of the control registers, driven by cocotbext-axi's AXI-Lite master."""

import itertools

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext.axi import AxiLiteBus, AxiLiteMaster

from convsim.core.addresses import place_buffers, register_values
from convsim.core.registers import (
    CONTROL,
    GLOBAL_INTERRUPT_ENABLE,
    INTERRUPT_ENABLE,
    INTERRUPT_STATUS,
    Control,
    InterruptBit,
)
from convsim.cores.conv.layer import Layer
from convsim.cores.conv.registers import STOCK_OFFSETS
from convsim.timing import estimate
from rtl.lookalikes import STOCK_SLOTS

REGISTERS = STOCK_SLOTS.values()
LAYER = Layer(chin=8, hin=2, win=2, chout=1)
CALL_CYCLES = estimate(LAYER).cycles
test = cocotb.test(timeout_time=1, timeout_unit="ms")


class Bench:
    """The core behind an ideal memory full of zeros, with LAYER's arguments written."""

    async def start(self, dut):
        self.dut, self.writes = dut, 0
        self.bus = lambda name: getattr(dut, f"m_axi_gmem_{name}")
        for name in ("RVALID", "RDATA", "RID", "RRESP", "BVALID", "BID", "BRESP"):
            self.bus(name).value = 0
        for name in ("ARREADY", "AWREADY", "WREADY", "RLAST"):
            self.bus(name).value = 1
        Clock(dut.ap_clk, 10, "ns").start()
        await self.reset()
        self.lite = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axi_AXILiteS"), dut.ap_clk)
        self.read, self.write = self.lite.read_dword, self.lite.write_dword
        cocotb.start_soon(self.answer())
        values = register_values(LAYER, place_buffers(LAYER))
        for name, offset in STOCK_OFFSETS.items():
            await self.write(offset, values[name])
        return self

    async def reset(self):
        for level in (1, 0, 1):
            self.dut.ap_rst_n.value = level
            await ClockCycles(self.dut.ap_clk, 4)

    async def answer(self):
        while True:
            await RisingEdge(self.dut.ap_clk)
            awake = bool(self.dut.ap_rst_n.value)
            self.bus("RVALID").value = awake and bool(self.bus("ARVALID").value)
            self.bus("BVALID").value = awake and bool(self.bus("WVALID").value)
            self.writes += int(self.bus("WVALID").value)

    async def wait_calls(self, calls=1):
        await ClockCycles(self.dut.ap_clk, calls * CALL_CYCLES + 5)

    async def call(self):
        await self.write(CONTROL, Control.START)
        await self.wait_calls()


@test
async def arguments_keep_their_width_under_back_pressure(dut):
    bench = await Bench().start(dut)
    write, read = bench.lite.write_if, bench.lite.read_if
    channels = (write.aw_channel, write.w_channel, write.b_channel, read.ar_channel, read.r_channel)
    for pauses, channel in zip((3, 1, 4, 2, 5), channels, strict=True):
        channel.set_pause_generator(itertools.cycle([1] * pauses + [0]))
    values = {register: 0xFFFF_FFFF - index for index, register in enumerate(REGISTERS)}
    for task in [cocotb.start_soon(bench.write(r.offset, value)) for r, value in values.items()]:
        await task
    reads = {register: cocotb.start_soon(bench.read(register.offset)) for register in REGISTERS}
    for register, task in reads.items():
        assert await task == values[register] & (1 << register.bits) - 1
        assert await bench.read(register.offset + 4) == 0


@test
async def strobes_select_bytes(dut):
    bench = await Bench().start(dut)
    offset = STOCK_OFFSETS["W"]
    await bench.write(offset, 0x11223344)
    await bench.lite.write(offset, b"\xaa")
    assert await bench.read(offset) == 0x112233AA
    await bench.lite.write(offset, b"\xbb\xcc\xdd")
    assert await bench.read(offset) == 0x11DDCCBB
    await bench.lite.write(offset + 3, b"\xee")  # HLS builds decode the low address bits too
    assert await bench.read(offset) == 0x11DDCCBB


@test
async def start_holds_until_done_and_reading_clears_done(dut):
    bench = await Bench().start(dut)
    assert await bench.read(CONTROL) == Control.IDLE
    await bench.write(CONTROL, Control.START)
    await bench.write(CONTROL, 0)
    assert await bench.read(CONTROL) == Control.START
    await bench.wait_calls(2)
    assert await bench.read(CONTROL) == Control.IDLE | Control.DONE
    assert await bench.read(CONTROL) == Control.IDLE
    assert bench.writes == LAYER.outputs


@test
async def polling_sees_done_once_and_ready_at_some_phase(dut):
    bench = await Bench().start(dut)
    seen = 0
    for phase in range(1, 7):
        await bench.write(CONTROL, Control.START)
        await ClockCycles(dut.ap_clk, CALL_CYCLES - 30 + phase)
        polls = [await bench.read(CONTROL) for _ in range(15)]
        assert sum(bool(poll & Control.DONE) for poll in polls) == 1
        seen += sum(bool(poll & Control.READY) for poll in polls)
    assert seen


@test
async def interrupts_need_both_enables_and_toggle(dut):
    bench = await Bench().start(dut)
    for enable in (
        0,
        InterruptBit.DONE,
        InterruptBit.READY,
        InterruptBit.DONE | InterruptBit.READY,
    ):
        await bench.write(GLOBAL_INTERRUPT_ENABLE, 0)
        await bench.write(INTERRUPT_ENABLE, enable)
        await bench.call()
        assert await bench.read(INTERRUPT_STATUS) == await bench.read(INTERRUPT_ENABLE) == enable
        assert not dut.interrupt.value
        await bench.write(GLOBAL_INTERRUPT_ENABLE, 1)
        assert bool(dut.interrupt.value) == bool(enable)
        await bench.write(INTERRUPT_STATUS, enable)
        assert not dut.interrupt.value
    await bench.write(INTERRUPT_STATUS, InterruptBit.READY)
    assert await bench.read(INTERRUPT_STATUS) == InterruptBit.READY


@test
async def auto_restart_repeats_until_it_is_cleared(dut):
    bench = await Bench().start(dut)
    await bench.write(CONTROL, Control.START | Control.AUTO_RESTART)
    await bench.wait_calls(3)
    assert await bench.read(CONTROL) == Control.START | Control.DONE | Control.AUTO_RESTART
    await bench.write(CONTROL, 0)
    await bench.wait_calls(2)
    assert await bench.read(CONTROL) == Control.IDLE | Control.DONE
    assert bench.writes == 4 * LAYER.outputs


@test
async def arguments_written_during_a_call_wait_for_the_next(dut):
    bench = await Bench().start(dut)
    await bench.write(CONTROL, Control.START)
    await bench.write(STOCK_OFFSETS["CHout"], 2)
    await bench.wait_calls(2)
    assert bench.writes == LAYER.outputs
    await bench.write(CONTROL, Control.START)
    await bench.wait_calls(2)
    assert bench.writes == 3 * LAYER.outputs


@test
async def reset_ends_a_call(dut):
    bench = await Bench().start(dut)
    await bench.write(CONTROL, Control.START)
    await RisingEdge(bench.bus("ARVALID"))
    await bench.reset()
    await bench.wait_calls()
    assert await bench.read(CONTROL) == Control.IDLE
    assert bench.writes == 0
