"""The part of the plain testbench that makes one call and checks its outputs."""

from collections.abc import Iterator, Mapping

from convsim.core.registers import (
    CONTROL,
    GLOBAL_INTERRUPT_ENABLE,
    INTERRUPT_ENABLE,
    INTERRUPT_STATUS,
    Control,
    InterruptBit,
)
from convsim.vectors import Case
from convsim_rtl.design import RtlDesign
from convsim_rtl.design.binding import Binding, Home
from convsim_rtl.design.ports import Bus, Port
from convsim_rtl.design.register_map import WORD_BITS
from convsim_rtl.export.wiring import instance


def call_lines(
    design: RtlDesign, binding: Binding, case: Case, starts: Mapping[str, int]
) -> Iterator[str]:
    """`starts` has each buffer's address, by its field."""
    layer, before = case.layer, case.before
    values = binding.settings(layer, before)
    for field, home in binding.values.items():
        yield from _set(design, home, values[field], field)
    for field, pointer in binding.pointers.items():
        if isinstance(pointer, Bus):
            yield f"{instance(pointer)}.base = {starts[field]};"
        else:
            yield from _set(design, pointer, starts[field], field)

    streams = [
        (instance(bus, channel), field)
        for bus, fields in binding.streams.items()
        for channel, field in fields.items()
    ]
    opening = [f"{name}.open({starts[field]}, {before[field].nbytes});" for name, field in streams]
    yield from _run(design, opening)
    yield "@(posedge clk);"
    yield from (f"while ({name}.is_open) @(posedge clk);" for name, _ in streams)
    if not design.interface.block and design.registers.control is None:
        yield "ended = $time;"

    for field, home in binding.results.items():
        start, size = starts[field], before[field].nbytes
        if isinstance(home, Port):
            yield f"store_value({start}, {size}, held_{home.name});"
            continue
        lite = instance(design.interface.slaves[home.slave])
        for at in range(0, min(size, -(-home.bits // 8)), WORD_BITS // 8):
            yield f"{lite}.read('h{home.offset + at:02x});"
            yield f"store_value({start + at}, {min(size - at, WORD_BITS // 8)}, {lite}.word);"
    for buffer in layer.output_buffers:
        array = before[buffer.field]
        sizes = f"{array.size}, {array.itemsize}, {layer.word_values(array.shape)}"
        is_float = array.dtype.kind == "f"
        yield f'check("{buffer.field}", {starts[buffer.field]}, {sizes}, {is_float:d});'


def _set(design: RtlDesign, home: Home, value: int, field: str) -> Iterator[str]:
    value %= 1 << home.bits
    if isinstance(home, Port):
        yield f"core_{home.name} <= {home.bits}'d{value};"
        return
    lite = instance(design.interface.slaves[home.slave])
    for low in range(0, home.bits, WORD_BITS):
        word = (value >> low) % (1 << WORD_BITS)
        yield f"{lite}.write('h{home.offset + low // 8:02x}, 32'd{word});  // {field}"
    if home.valid is not None:
        yield f"{lite}.write('h{home.valid:02x}, 1);"


def _run(design: RtlDesign, opening: list[str]) -> Iterator[str]:
    """From the start to done. The streams open with the start."""
    if design.registers.control is None:
        yield from (*opening, "started = $time;")
        if design.interface.block:
            yield "core_ap_start <= 1;"
            yield "@(posedge clk) while (core_ap_done !== 1'b1) @(posedge clk);"
            yield "ended = $time;"
        return
    lite = instance(design.interface.slaves[design.registers.control])

    def write(offset: int, value: int) -> str:
        return f"{lite}.write('h{offset:02x}, {value:d});"

    if design.interface.has_interrupt:
        yield f"{write(GLOBAL_INTERRUPT_ENABLE, 1)} {write(INTERRUPT_ENABLE, InterruptBit.DONE)}"
    yield from (*opening, f"{write(CONTROL, Control.START)}  // start")
    if design.interface.has_interrupt:
        yield "while (core_interrupt !== 1'b1) @(posedge clk);"
    else:
        read, done = f"{lite}.read({CONTROL});", f"({lite}.word & {Control.DONE:d})"
        yield f"{read} while ({done} !== {Control.DONE:d}) {read}"
    yield f"{{started, ended}} = {{{lite}.written, $time}};"
    if design.registers.is_chained:
        yield write(CONTROL, Control.CONTINUE)
    if design.interface.has_interrupt:
        yield f"{lite}.clear('h{INTERRUPT_STATUS:02x});"
        yield "while (core_interrupt !== 1'b0) @(posedge clk);"
