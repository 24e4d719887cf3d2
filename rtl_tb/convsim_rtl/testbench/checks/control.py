"""Checks of the registers and of the control block."""

import random

from convsim.core.registers import (
    CONTROL,
    GLOBAL_INTERRUPT_ENABLE,
    INTERRUPT_ENABLE,
    INTERRUPT_STATUS,
    Control,
    InterruptBit,
)
from convsim_rtl.design.binding import cpp_name
from convsim_rtl.design.register_map import Slot
from convsim_rtl.memories import AwkwardMemory
from convsim_rtl.testbench.bench import Bench
from convsim_rtl.testbench.checks.common import PlainCall, interrupt_is_high, require
from convsim_rtl.testbench.driver import Driver
from convsim_rtl.testbench.harness import BusFault, cycles_pass

_SHORTEST_SEEN_CALL = 40  # cycles; a shorter one may end before the first poll


async def read_back(bench: Bench, call: PlainCall) -> None:
    driver, design = bench.driver, bench.design
    binding = design.bind(call.case.layer.arguments)
    bits = {binding.values[scalar.field]: scalar.bits for scalar in call.case.layer.scalars}
    slots = {
        cpp_name(name): slot._replace(bits=min(slot.bits, bits.get(slot, slot.bits)))
        for name, slot in design.registers.slots.items()
        if not slot.is_output
    }
    for pointer in binding.pointers.values():
        slots |= {
            name: slot._replace(bits=design.address_bits(binding))
            for name, slot in slots.items()
            if slot == pointer
        }
    if design.interface.has_interrupt and (control := design.registers.control) is not None:
        slots["the global interrupt enable"] = Slot(GLOBAL_INTERRUPT_ENABLE, 1, control)
        enables = 1 + design.registers.has_ready_interrupt
        slots["the interrupt enable"] = Slot(INTERRUPT_ENABLE, enables, control)

    async def compare(values: dict[str, int], after: str, is_whole: bool = True) -> None:
        for name, slot in slots.items():
            read = await driver.slaves[slot.slave].read_slot(slot)
            read = read if is_whole else read % (1 << slot.bits)
            require(
                read == values[name],
                f"{name} (offset {slot.offset:#x}) reads back {read:#x}, not the "
                f"{values[name]:#x} that {after}",
            )

    await driver.reset()
    bench.memory.set_timing(AwkwardMemory())
    # Each bit takes both values, and no two registers agree in every round.
    rounds = [
        {name: -(place >> bit & 1) for place, name in enumerate(slots, 1)}
        for bit in range(len(slots).bit_length() + 1)
    ]
    draw = random.Random(0)
    rounds.append({name: draw.getrandbits(slot.bits) for name, slot in slots.items()})
    rounds.append({name: ~value for name, value in rounds[-1].items()})
    for number, patterns in enumerate(rounds):
        values = {name: patterns[name] % (1 << slot.bits) for name, slot in slots.items()}
        for name in list(slots)[:: -1 if number % 2 else 1]:
            await driver.slaves[slots[name].slave].write_slot(slots[name], values[name])
        await compare(values, "was written")
    for byte in range(4):
        for name, slot in slots.items():
            if "WSTRB" in design.interface.slaves[slot.slave]:
                word = ~values[name] % (1 << 32)
                await driver.slaves[slot.slave].write(slot.offset, word, strobes=1 << byte)
                values[name] = (values[name] ^ 0xFF << 8 * byte) % (1 << slot.bits)
        await compare(values, f"a write to byte {byte} alone should leave", is_whole=False)
    for slot in {slot.slave: slot for slot in slots.values()}.values():
        slave = driver.slaves[slot.slave]
        for writes in (1, 0):
            slave.request(slot.offset, writes=writes, twice=1)
            try:
                await driver.harness.until(slave.has_answered)
            except BusFault as fault:
                raise BusFault(f"with a second transfer offered early: {fault}") from None


async def _polled_call(bench: Bench, call: PlainCall, globally: int, enabled: int) -> bool:
    """Returns whether ap_idle was ever low."""
    driver = bench.driver
    await bench.prepare(call.case)
    await driver.write(GLOBAL_INTERRUPT_ENABLE, globally)
    await driver.write(INTERRUPT_ENABLE, enabled)
    before = await driver.read(CONTROL)
    require(not before & Control.DONE, "ap_done is high before the core is started")
    require(before & Control.IDLE, "ap_idle is low before the core is started")
    await driver.start(call.case.layer, patience=bench.patience, by_interrupt=False)
    await driver.poll_done()
    was_busy = not driver.control.always_read & Control.IDLE
    await driver.return_to_idle()
    call.require_right(await bench.collect(call.case, None), "in a polled call")
    return was_busy


async def polling(bench: Bench, call: PlainCall) -> None:
    await bench.prepare(call.case)
    try:
        await bench.driver.write(CONTROL, 0)  # as software does to clear auto-restart
        await cycles_pass(_SHORTEST_SEEN_CALL)
        control = await bench.driver.read(CONTROL)
    except BusFault as fault:
        raise BusFault(f"after 0 was written to the control register: {fault}") from None
    require(
        not control & (Control.START | Control.DONE),
        f"after 0 was written to the control register, it reads {control:#04x}",
    )
    for _ in range(2):
        was_busy = await _polled_call(bench, call, 0, 0)
        require(was_busy or call.cycles < _SHORTEST_SEEN_CALL, "ap_idle stays high during a call")


async def _clear_status(driver: Driver) -> int:
    """Returns what it held. Some versions of HLS clear it on a read, and others on a write."""
    status = await driver.read(INTERRUPT_STATUS)
    if left := await driver.read(INTERRUPT_STATUS) & status:
        await driver.write(INTERRUPT_STATUS, left)
    return status


async def interrupts(bench: Bench, call: PlainCall) -> None:
    driver = bench.driver
    await _polled_call(bench, call, 1, 0)
    require(
        not await interrupt_is_high(bench),
        "interrupt rose although the interrupt enable (0x08) was 0",
    )
    has_ready = bench.design.registers.has_ready_interrupt
    for source in list(InterruptBit)[: 1 + has_ready]:
        name = f"ap_{str(source.name).lower()}"
        await _polled_call(bench, call, 0, source)
        require(
            not await interrupt_is_high(bench),
            "interrupt rose although the global interrupt enable (0x04) was 0",
        )
        await driver.write(GLOBAL_INTERRUPT_ENABLE, 1)
        require(
            await interrupt_is_high(bench),
            f"the interrupt for {name} does not rise when it is enabled",
        )
        status = await _clear_status(driver)
        require(
            status == source,
            f"the interrupt status (0x0c) reads {status:#x} when only {name} is enabled",
        )
        require(
            not await interrupt_is_high(bench),
            f"interrupt stays high after {name}'s status was cleared",
        )
    if has_ready:
        await _polled_call(bench, call, 0, both := InterruptBit.DONE | InterruptBit.READY)
        require(await driver.read(INTERRUPT_STATUS) == both, "the status lacks one of two sources")
        if status := await driver.read(INTERRUPT_STATUS):  # or else the read has cleared it
            for toggled in (*InterruptBit, *InterruptBit):
                await driver.write(INTERRUPT_STATUS, toggled)
                if not (read := await driver.read(INTERRUPT_STATUS)) | status:
                    break  # a write only clears it, which serves the drivers just as well
                status ^= toggled
                require(
                    read == status,
                    f"writing {toggled:d} to the interrupt status does not toggle that bit alone",
                )
    bench.needs_reset = True  # a status may be left set
    await bench.prepare(call.case)
    await driver.start(call.case.layer, patience=bench.patience)
    await driver.harness.until(lambda: bool(bench.dut.monitor.done.value))
    await driver.read(INTERRUPT_ENABLE)
    require(await driver.read(CONTROL) & Control.DONE, "reading another register clears ap_done")


async def auto_restart(bench: Bench, call: PlainCall) -> None:
    driver = bench.driver
    await bench.prepare(call.case)
    bench.needs_reset = True  # streams are left in mid-call
    await driver.write(GLOBAL_INTERRUPT_ENABLE, 0)
    await driver.write(INTERRUPT_ENABLE, InterruptBit.DONE)
    await driver.start(
        call.case.layer, patience=4 * bench.patience, by_interrupt=False, repeating=True
    )
    require(
        await driver.read(CONTROL) & Control.AUTO_RESTART, "auto-restart (bit 7) reads back as 0"
    )

    async def soon(offset: int, mask: int, problem: str) -> int:
        pause = call.cycles // 8 + 16
        try:
            for _ in range(64):
                if value := await driver.read(offset) & mask:
                    return value
                await cycles_pass(pause)
        except BusFault:
            if not bench.dut.monitor.quiet.value:
                raise
        raise BusFault(problem)

    for problem in ("the first call never ends", "the core does not start again by itself"):
        await soon(INTERRUPT_STATUS, InterruptBit.DONE, f"with auto-restart set, {problem}")
        await _clear_status(driver)
    problem = "the core goes on after auto-restart is cleared"
    for _ in range(4):  # calls that were already under way
        await driver.write(CONTROL, Control.CONTINUE * bench.design.registers.is_chained)
        ends = Control.IDLE | Control.DONE * bench.design.registers.is_chained
        if await soon(CONTROL, ends, problem) & Control.IDLE:
            return
    raise BusFault(problem)
