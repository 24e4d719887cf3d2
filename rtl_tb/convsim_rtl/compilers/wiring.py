"""Writes the Verilog that joins a design to the harness: one module for each of its ports."""

from collections.abc import Iterable, Mapping

from convsim_rtl.design import RtlDesign
from convsim_rtl.design.ports import Bus, Port

_ADDRESS_WIDTHS = {"VALID": 1, "READY": 1, "ADDR": 64, "ID": 32, "USER": 32, "LEN": 8, "SIZE": 3}
_ADDRESS_WIDTHS |= {"BURST": 2, "LOCK": 2, "CACHE": 4, "PROT": 3, "QOS": 4, "REGION": 4}
_LITE_WIDTHS = dict.fromkeys(("AWADDR", "WDATA", "ARADDR", "RDATA"), 32)
_LITE_WIDTHS |= {"WSTRB": 4, "BRESP": 2, "RRESP": 2}
_LITE_WIDTHS |= {f"{c}{s}": 1 for c in ("AW", "W", "B", "AR", "R") for s in ("VALID", "READY")}
_FROM_HARNESS = ("RID", "BID", "RLAST")
_CLOCKED = {"clk": "clk", "checking": "checking"}


def value_instance(design: RtlDesign, port: Port) -> str:
    return f"value{design.interface.values.index(port)}"


def wiring(design: RtlDesign) -> str:
    return "\n".join(_Wiring(design).lines) + "\n"


class _Wiring:
    def __init__(self, design: RtlDesign) -> None:
        interface = design.interface
        self.has_old_throttle = design.has_old_throttle
        self.lines: list[str] = []
        self.connections = dict(interface.ties)
        self.readers: list[str] = []  # instances, like the next two
        self.writers: list[str] = []
        self.memory_writers: list[str] = []
        self.full_sinks: list[str] = []
        # The first master and the control slave have the short names that users' tests see.
        for index, bus in enumerate(interface.masters):
            self._master(bus, f"master{bus.number}_" if index else "")
        for index, bus in enumerate(interface.slaves):
            self._slave(bus, is_control=index == design.registers.control)
        for bus in interface.streams:
            self._stream(bus)
        if design.registers.control is None:
            self._block(interface.block)
        for port in interface.values:
            self._value(port, value_instance(design, port), interface.strobes)
        if interface.has_interrupt:
            self.connections["interrupt"] = "interrupt"
        else:
            self.lines.append("assign interrupt = 0;")
        self._join(interface.slaves)
        self._instance(design.top, "core", design.parameters, self.connections)

    def _instance(
        self, module: str, name: str, parameters: Mapping[str, int], ports: Mapping[str, str]
    ) -> None:
        def listed(pairs: Iterable[tuple[str, object]]) -> str:
            return ", ".join(f".{key}({value})" for key, value in pairs)

        settings = f"#({listed(sorted(parameters.items()))})" if parameters else ""
        self.lines.append(f"{module} {settings} {name} ({listed(ports.items())});")

    def _wire(self, name: str, bits: int = 1, value: str | None = None) -> str:
        self.lines.append(f"wire [{bits - 1}:0] {name}{f' = {value}' if value else ''};")
        return name

    def _bus_wires(
        self, bus: Bus, prefix: str, widths: Mapping[str, int], defaults: Mapping[str, str]
    ) -> dict[str, str]:
        """A wire for each signal. One that the design leaves out has the value that AXI defines."""
        wires = {}
        for signal, bits in widths.items():
            port = bus.ports.get(signal)
            is_ours = signal in _FROM_HARNESS or (signal == "WSTRB" and widths is _LITE_WIDTHS)
            default = None if port or is_ours else defaults.get(signal, "0")
            wires[signal] = self._wire(prefix + signal, bits, default)
            if port:
                self.connections[port.name] = wires[signal]
        for port in bus.ports.values():
            if port.is_input:
                self.connections.setdefault(port.name, f"{port.bits}'d0")
        return wires

    def _master(self, bus: Bus, prefix: str) -> None:
        bits = bus.data_bits
        reads = {"RVALID": 1, "RREADY": 1, "RLAST": 1, "RID": 32, "RDATA": bits}
        writes = {"WVALID": 1, "WREADY": 1, "WLAST": 1, "WDATA": bits, "WSTRB": bits // 8}
        writes |= {"BVALID": 1, "BREADY": 1, "BID": 32}
        for channel, kind, data in (("AR", "reads", reads), ("AW", "writes", writes)):
            if f"{channel}VALID" not in bus:
                continue
            widths = {channel + signal: width for signal, width in _ADDRESS_WIDTHS.items()} | data
            defaults = {f"{channel}BURST": "1", f"{channel}SIZE": f"$clog2({bits // 8})"}
            wires = self._bus_wires(bus, prefix, widths, defaults | {"WSTRB": "'1", "WLAST": "1"})
            ports = {signal.removeprefix(channel): wire for signal, wire in wires.items()}
            name, parameters = f"{kind}{bus.number}", {"PORT": bus.number, "DATA_BITS": bits}
            if kind == "reads":
                self.readers.append(name)
                ports["reading"] = self._wire(f"{name}_reading")
            else:
                self.writers.append(name)
                self.memory_writers.append(name)
                parameters["HAS_WLAST"] = int("WLAST" in bus)
                parameters["ONE_EARLY_BEAT"] = int(self.has_old_throttle)
                ports |= {flag: self._wire(f"{name}_{flag}") for flag in ("writing", "unfinished")}
            self._instance(f"convsim_{kind}", name, parameters, _CLOCKED | ports)

    def _slave(self, bus: Bus, is_control: bool) -> None:
        name = f"lite{bus.number}"
        ports = self._bus_wires(bus, "lite_" if is_control else f"{name}_", _LITE_WIDTHS, {})
        ports["response"] = self._wire(f"{name}_response")
        ports |= {event: event if is_control else "" for event in ("start", "finish")}
        self._instance("convsim_lite_master", name, {"PORT": bus.number}, _CLOCKED | ports)

    def _stream(self, bus: Bus) -> None:
        name = f"stream{bus.number}"
        ports = self._bus_wires(bus, f"{name}_", {"TVALID": 1, "TREADY": 1}, {})
        ports |= {"start": "start", "payload": self._wire(f"{name}_payload", bus.beat_bits)}
        for channel, place in bus.channel_bytes().items():
            port, low = bus.ports[f"T{channel}"], 8 * place.start
            self.connections[port.name] = f"{name}_payload[{low}+:{port.bits}]"
            if not bus.is_source and (spare := -port.bits % 8):
                self.lines.append(f"assign {name}_payload[{low + port.bits}+:{spare}] = 0;")
        if bus.is_source:
            self.readers.append(name)
            ports["reading"] = self._wire(f"{name}_reading")
        else:
            self.writers.append(name)
            ports |= {flag: self._wire(f"{name}_{flag}") for flag in ("writing", "full")}
            self.full_sinks.append(ports["full"])
        module = "convsim_source" if bus.is_source else "convsim_sink"
        self._instance(module, name, {"PORT": bus.number, "BITS": bus.beat_bits}, _CLOCKED | ports)

    def _block(self, present: frozenset[str]) -> None:
        """A core with no control at all has finished when it has sent all its output."""
        finished = " && ".join(self.full_sinks)
        defaults = {"ap_done": finished, "ap_ready": "ap_done", "ap_idle": "1"}
        ports = {"start": "start", "finish": "finish"}
        for signal in ("ap_start", "ap_continue", "ap_done", "ap_ready", "ap_idle"):
            ports[signal] = self._wire(
                signal, 1, None if signal in present else defaults.get(signal)
            )
        self.connections |= {signal: signal for signal in sorted(present)}
        parameters = {"CHAINED": int("ap_continue" in present)}
        self._instance("convsim_block", "block", parameters, _CLOCKED | ports)

    def _value(self, port: Port, name: str, strobes: frozenset[str]) -> None:
        ports = {"clk": "clk", "data": self._wire(f"{name}_data", port.bits)}
        self.connections[port.name] = ports["data"]
        if not port.is_input:
            ports |= {"start": "start", "valid": "finish || interrupt"}
            if (strobe := f"{port.name}_ap_vld") in strobes:
                ports["valid"] = self.connections[strobe] = self._wire(f"{name}_valid")
        module = "convsim_input" if port.is_input else "convsim_output"
        self._instance(module, name, {"BITS": port.bits}, ports)

    def _join(self, slaves: Iterable[Bus]) -> None:
        """What the monitor and the masters ask of all the ports together."""

        def joined(operator: str, form: str, names: Iterable[object]) -> str:
            return f" {operator} ".join(map(form.format, names)) or "0"

        withheld = joined("||", "{}.withholds({{index, shift}})", self.memory_writers)
        streams_last = sorted(self.writers + self.readers, key=lambda name: name[0] == "s")
        self.lines += [
            f"assign reading = {joined('||', '{}_reading', self.readers)};",
            f"assign writing = {joined('||', '{}_writing', self.writers)};",
            f"assign unfinished = {joined('||', '{}_unfinished', self.memory_writers)};",
            f"assign response = {joined('^', 'lite{0.number}_response', slaves)};",
            *(
                f"function [63:0] {name}(input unused); "
                f"{name} = {joined('+', '{}.beats', instances)}; endfunction"
                for name, instances in (("read_beats", self.readers), ("write_beats", self.writers))
            ),
            "task explain_hang;",
            *(f"  {name}.explain_hang;" for name in streams_last),
            "endtask",
            "task note_if_stale(input [31:0] index, input [31:0] shift, input [63:0] address);",
            f"  if (storage.stale_time == 0 && ({withheld}))",
            "    {storage.stale_time, storage.stale_address} = {now, address};",
            "endtask",
        ]
