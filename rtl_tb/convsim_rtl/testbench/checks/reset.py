"""Resets the core in the middle of a call. It must then be idle, and its next call right."""

import random

from convsim.core.registers import (
    CONTROL,
    GLOBAL_INTERRUPT_ENABLE,
    INTERRUPT_ENABLE,
    INTERRUPT_STATUS,
    Control,
)
from convsim_rtl.compilers.staging import EPOCH
from convsim_rtl.memories import IDEAL_MEMORY, Odds, Pacing
from convsim_rtl.testbench.bench import Bench
from convsim_rtl.testbench.checks.common import PlainCall, interrupt_is_high, require
from convsim_rtl.testbench.harness import BusFault, cycles_pass

_READY = Odds(*[255] * 6)
_WAITING_CYCLES = 40  # after which a transfer counts as stalled
_MOST_POINTS = 12
_BUDGET = 500_000  # cycles


async def reset_in_a_call(bench: Bench, call: PlainCall) -> None:
    driver, monitor = bench.driver, bench.dut.monitor
    for what, counter, odds in (
        ("write", monitor.write_cycles, _READY._replace(aw=0, w=0)),
        ("read", monitor.read_cycles, _READY._replace(ar=0)),
    ):
        await bench.prepare(call.case, Pacing(odds=odds))
        # A call that cannot end may as well have auto-restart set, for the reset to clear.
        await driver.start(call.case.layer, patience=bench.patience, repeating=True)
        for _ in range(128):
            await cycles_pass(call.cycles // 64 + 8)
            if int(counter.value) > EPOCH + _WAITING_CYCLES or monitor.done.value:
                break
        await _recover(bench, call, f"while a {what} was waiting")

    transfers = [{"writes": 0}, {"writes": 1}, {"writes": 1, "withholds": 1}]
    for settings in transfers if driver.slaves and call.cycles < _BUDGET else ():
        await _begin(bench, call)
        bench.memory.set_timing(Pacing(odds=_READY._replace(lite=0)))
        for slave in driver.slaves:
            slave.request(GLOBAL_INTERRUPT_ENABLE, **settings)
        await cycles_pass(_WAITING_CYCLES)
        await _recover(bench, call, "during an AXI-Lite transfer")

    points, draw = min(_MOST_POINTS, max(_BUDGET // call.cycles, 1)), random.Random(0)
    spread = [1 + int((point + draw.random()) * call.cycles / points) for point in range(points)]
    for cycle in (*spread, call.cycles + 16):  # by the last, done and the interrupt are high
        await _begin(bench, call)
        await cycles_pass(cycle)
        await _recover(bench, call, f"about {cycle:,} cycles into a call")


async def _begin(bench: Bench, call: PlainCall) -> None:
    await bench.prepare(call.case)
    await bench.driver.start(call.case.layer, patience=bench.patience)


async def _recover(bench: Bench, call: PlainCall, when: str) -> None:
    await bench.driver.reset()
    bench.memory.set_timing(IDEAL_MEMORY)
    try:
        await cycles_pass(min(call.cycles, 500))
        bench.driver.harness.check()
        await _require_fresh(bench)
    except BusFault as fault:
        raise BusFault(f"after a reset {when}: {fault}") from None
    bench.needs_reset = False
    call.require_right(await bench.run(call.case), f"in the call after a reset {when}")


async def _require_fresh(bench: Bench) -> None:
    require(not await interrupt_is_high(bench), "interrupt is high")
    if bench.design.registers.control is None:
        require(bench.dut.block.idle.value, "the core is not idle")
        return
    control = await bench.driver.read(CONTROL)
    flags = Control.START | Control.DONE | Control.IDLE | Control.AUTO_RESTART
    require(control & flags == Control.IDLE, f"the core is not idle (control reads {control:#04x})")
    if bench.design.interface.has_interrupt:
        for offset in (GLOBAL_INTERRUPT_ENABLE, INTERRUPT_ENABLE, INTERRUPT_STATUS):
            value = await bench.driver.read(offset)
            require(not value, f"the interrupt register at {offset:#04x} still holds {value:#x}")
