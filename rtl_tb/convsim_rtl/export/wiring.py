"""The part of the plain testbench that joins a design's ports to the bus models."""

from collections.abc import Iterator, Mapping

from convsim.core.operation import Operation
from convsim_rtl.design import RtlDesign
from convsim_rtl.design.binding import Binding
from convsim_rtl.design.ports import Bus, Port

# The models' ports. Their inputs have a width, and the value that AXI gives one that is absent.
_MEMORY_INPUTS = {
    **dict.fromkeys(("ARVALID", "RREADY", "AWVALID", "WVALID", "BREADY"), (1, "0")),
    **dict.fromkeys(("ARADDR", "AWADDR"), (64, "0")),
    **dict.fromkeys(("ARLEN", "AWLEN"), (8, "0")),
    **dict.fromkeys(("ARID", "AWID"), (32, "0")),
}
_MEMORY_OUTPUTS = dict.fromkeys(("AWREADY", "WREADY", "ARREADY", "RVALID", "RLAST", "BVALID"), 1)
_LITE_INPUTS = dict.fromkeys(("AWREADY", "WREADY", "BVALID", "ARREADY", "RVALID"), 1)
_LITE_OUTPUTS = dict.fromkeys(("AWVALID", "WVALID", "ARVALID"), 1)
_HIGH = ("BREADY", "RREADY", "WSTRB", "TKEEP", "TSTRB", "TREADY")


def instance(bus: Bus, channel: str = "") -> str:
    return f"{bus.name}_{channel or 'model'}"


def core_lines(design: RtlDesign, binding: Binding, layer: Operation) -> Iterator[str]:
    interface = design.interface
    bus_ports = [port for bus in interface.buses for port in bus.ports.values()]
    plain = [
        *interface.values,
        *(Port(name, 1, name in ("ap_start", "ap_continue")) for name in sorted(interface.block)),
        *(Port(name, 1, False) for name in sorted(interface.strobes)),
        *[Port("interrupt", 1, False)] * interface.has_interrupt,
    ]
    # A prefix keeps the design's names clear of the testbench's own.
    for port in bus_ports:
        yield f"wire [{port.bits - 1}:0] core_{port.name};"
    for port in plain:
        declared = f"[{port.bits - 1}:0] core_{port.name}"
        first = int(port.name == "ap_continue")
        yield f"reg {declared} = {first};" if port.is_input else f"wire {declared};"
    signals = {**interface.ties, **{port.name: f"core_{port.name}" for port in bus_ports + plain}}
    yield from _instance(design.top, design.parameters, "core", signals)

    for bus in interface.masters:
        size = bus.data_bits // 8
        inputs = _MEMORY_INPUTS | {"WDATA": (8 * size, "0"), "WSTRB": (size, "~0")}
        inputs |= dict.fromkeys(("ARSIZE", "AWSIZE"), (3, str(size.bit_length() - 1)))
        outputs = _MEMORY_OUTPUTS | {"RDATA": 8 * size, "RID": 32, "BID": 32}
        parameters = {"BYTES": size, "WORD_BYTES": "WORD_BYTES"}
        yield from _model("memory", parameters, bus, inputs, outputs, {"rst_n": "rst_n"})
    for bus in interface.slaves:
        inputs = {name: (bits, "0") for name, bits in (_LITE_INPUTS | {"RDATA": 32}).items()}
        outputs = _LITE_OUTPUTS | dict.fromkeys(("AWADDR", "WDATA", "ARADDR"), 32)
        yield from _model("lite", {}, bus, inputs, outputs, {})
    sizes = {buffer.field: buffer.value_bytes for buffer in layer.buffers}
    for bus, fields in binding.streams.items():
        yield from _stream(bus, {channel: sizes[field] for channel, field in fields.items()})
    for home in binding.results.values():
        if isinstance(home, Port):
            strobe = f"{home.name}_ap_vld"
            when = f"core_{strobe}" if strobe in interface.strobes else "is_running"
            when = "core_ap_done" if home.name == "ap_return" else when
            yield f"reg [{home.bits - 1}:0] held_{home.name};"
            yield f"always @(posedge clk) if ({when}) held_{home.name} <= core_{home.name};"
    if interface.block:
        ready = "ap_ready" if "ap_ready" in interface.block else "ap_done"
        yield f"always @(posedge clk) if (core_ap_start && core_{ready}) core_ap_start <= 0;"


def _instance(
    module: str, parameters: Mapping[str, object], name: str, signals: Mapping[str, str]
) -> Iterator[str]:
    settings = ", ".join(f".{key}({value})" for key, value in parameters.items())
    yield f"{module} {f'#({settings}) ' * bool(settings)}{name} ("
    yield from ",\n".join(f"    .{port}({signal})" for port, signal in signals.items()).split("\n")
    yield from (");", "")


def _model(
    kind: str,
    parameters: Mapping[str, object],
    bus: Bus,
    inputs: Mapping[str, tuple[int, str]],
    outputs: Mapping[str, int],
    others: Mapping[str, str],
) -> Iterator[str]:
    """Signals pass through wires of the model's widths, so that no simulator warns of a port."""
    name = instance(bus)
    for signal, (bits, absent) in inputs.items():
        source = f"core_{bus.ports[signal].name}" if signal in bus else absent
        yield f"wire [{bits - 1}:0] {name}_{signal} = {source};"
    yield from (f"wire [{bits - 1}:0] {name}_{signal};" for signal, bits in outputs.items())
    yield from _driven(bus, {signal: f"{name}_{signal}" for signal in outputs})
    signals = {signal: f"{name}_{signal}" for signal in (*inputs, *outputs)}
    yield from _instance(f"testbench_{kind}", parameters, name, {"clk": "clk", **others, **signals})


def _driven(bus: Bus, sources: Mapping[str, str]) -> Iterator[str]:
    for signal, port in bus.ports.items():
        if port.is_input:
            constant = f"{{{port.bits}{{1'b1}}}}" if signal in _HIGH else "0"
            yield f"assign core_{port.name} = {sources.get(signal, constant)};"


def _stream(bus: Bus, value_bytes: Mapping[str, int]) -> Iterator[str]:
    """One model for each channel that has a buffer."""
    wires = {signal: f"core_{port.name}" for signal, port in bus.ports.items()}
    data = instance(bus, "DATA")
    sources = {"TVALID": f"{data}.is_open", "TLAST": f"{data}.is_last"}
    for channel, size in value_bytes.items():
        name, beat = instance(bus, channel), -(-bus.data_bits // 8) if channel == "DATA" else size
        sources[f"T{channel}"] = f"{name}.offered"
        checks_last = "TLAST" in bus and "LAST" not in value_bytes
        parameters = {"BYTES": beat, "IS_SOURCE": +bus.is_source, "CHECKS_LAST": +checks_last}
        yield f"wire [{8 * beat - 1}:0] {name}_taken = {wires[f'T{channel}']};"
        signals = {
            "clk": "clk",
            "moves": f"{wires['TVALID']} && {wires['TREADY']}",
            "last": wires.get("TLAST", "1'b0"),
            "taken": f"{name}_taken",
        }
        unused = dict.fromkeys(("offered", "is_open", "is_last"), "")
        yield from _instance("testbench_stream", parameters, name, signals | unused)
    yield from _driven(bus, sources)
