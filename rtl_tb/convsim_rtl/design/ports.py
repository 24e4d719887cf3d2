"""Reads the top's ports, and sorts them into buses, block-level control and plain values."""

import json
import re
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from convsim.support import process
from convsim.support.cache import cached_build
from convsim.support.errors import InputError
from convsim_rtl.design.sources import Sources, read_source

READ_SIGNALS = ("ARVALID", "ARREADY", "ARADDR", "RVALID", "RREADY", "RDATA")
WRITE_SIGNALS = ("AWVALID", "AWREADY", "AWADDR", "WVALID", "WREADY", "WDATA", "BVALID", "BREADY")
STREAM_CHANNELS = ("DATA", "KEEP", "STRB", "USER", "LAST", "ID", "DEST")
_BLOCK_PORTS = ("ap_start", "ap_done", "ap_idle", "ap_ready", "ap_continue")
_STREAM_PORT = re.compile(rf"(\w+)_(T(?:VALID|READY|{'|'.join(STREAM_CHANNELS)}))", re.IGNORECASE)
_AXI_PORT = re.compile(r"([ms]_axi\w*)_([a-z]+)", re.IGNORECASE)
# Inputs that carry no argument, and what the harness gives them.
_TIES = {
    r"ap_clk\w*|\w+_aclk": "clk",
    r"ap_rst_n\w*": "rst_n",
    r"ap_rst\w*": "!rst_n",
    r"ap_ce|\w+_ap_(vld|ack)": "1'b1",
}
_UNSUPPORTED = {
    r"(\w+)_(?:address|ce)[01]": "a RAM port (ap_memory)",
    r"(\w+)_Addr_[AB]": "a block RAM port (bram)",
    r"(\w+)_(?:empty|full)_n": "a FIFO port (ap_fifo)",
}
_WIDEST_BUS = 1024


class Port(NamedTuple):
    name: str
    bits: int
    is_input: bool


@dataclass(frozen=True, eq=False)
class Bus:
    name: str  # the prefix of its ports, such as m_axi_gmem
    number: int  # in the harness, from 1
    ports: Mapping[str, Port]  # by their AXI names

    @property
    def data_bits(self) -> int:
        return max(port.bits for signal, port in self.ports.items() if signal.endswith("DATA"))

    @property
    def is_source(self) -> bool:
        """Whether a stream goes into the core."""
        return self.ports["TVALID"].is_input

    def channel_bytes(self) -> dict[str, slice]:
        """Where each channel of a stream lies in the harness's record of a beat."""
        places, start = {}, 0
        for channel in STREAM_CHANNELS:
            if port := self.ports.get(f"T{channel}"):
                places[channel] = slice(start, start := start + -(-port.bits // 8))
        return places

    @property
    def beat_bits(self) -> int:
        return 8 * int(max(place.stop for place in self.channel_bytes().values()))

    def __contains__(self, signal: str) -> bool:
        return signal in self.ports


@dataclass(frozen=True, kw_only=True, eq=False)
class Interface:
    masters: tuple[Bus, ...]
    slaves: tuple[Bus, ...]
    streams: tuple[Bus, ...]
    block: frozenset[str]  # ap_start and the like, where they are ports
    values: tuple[Port, ...]  # plain ports that carry an argument or a result
    strobes: frozenset[str]  # the outputs X_ap_vld, which mark a result
    ties: Mapping[str, str]  # port: a signal of the harness, or a constant
    has_interrupt: bool

    @property
    def buses(self) -> tuple[Bus, ...]:
        return (*self.masters, *self.slaves, *self.streams)

    @property
    def data_bits(self) -> int:
        """Of the widest master, or else the widest stream."""
        return max((bus.data_bits for bus in self.masters or self.streams), default=0)

    @property
    def word_bytes(self) -> int:
        """Of the harness's storage, whose word holds a beat of any master or stream."""
        widths = [*(bus.data_bits for bus in self.masters), *(s.beat_bits for s in self.streams)]
        return (1 << (max([32, *widths]) - 1).bit_length()) // 8


def read_interface(sources: Sources, parameters: Mapping[str, int]) -> tuple[Interface, list[str]]:
    """The interface, and what the harness lacks to run it."""
    groups: dict[str, dict[str, Port]] = {}
    plain: dict[str, Port] = {}
    for port in _read_ports(sources, parameters):
        if match := _STREAM_PORT.fullmatch(port.name) or _AXI_PORT.fullmatch(port.name):
            groups.setdefault(match[1], {})[match[2].upper()] = port
        else:
            plain[port.name] = port
    buses = [Bus(name, number, ports) for number, (name, ports) in enumerate(groups.items(), 1)]
    streams = [bus for bus in buses if any(signal[0] == "T" for signal in bus.ports)]
    ties = {
        port.name: signal
        for pattern, signal in reversed(_TIES.items())
        for port in plain.values()
        if port.is_input and re.fullmatch(pattern, port.name)
    }
    strobes = {name for name in plain if name.endswith("_ap_vld")} - ties.keys()
    others = {*ties, *strobes, *_BLOCK_PORTS, "interrupt"}
    interface = Interface(
        masters=tuple(bus for bus in buses if bus not in streams and bus.name[0] in "mM"),
        slaves=tuple(bus for bus in buses if bus not in streams and bus.name[0] in "sS"),
        streams=tuple(streams),
        block=frozenset(plain.keys() & _BLOCK_PORTS),
        values=tuple(port for port in plain.values() if port.name not in others),
        strobes=frozenset(strobes),
        ties=ties,
        has_interrupt="interrupt" in plain,
    )
    return interface, _problems(interface)


def _problems(interface: Interface) -> list[str]:
    problems = []
    if "clk" not in interface.ties.values():
        problems.append("it has no ap_clk port")
    if not {"rst_n", "!rst_n"} & {*interface.ties.values()}:
        problems.append("it has no ap_rst_n or ap_rst port")
    if interface.block and (missing := {"ap_start", "ap_done"} - interface.block):
        problems.append(f"it has block-level control ports, but no {' or '.join(sorted(missing))}")
    for pattern, kind in _UNSUPPORTED.items():
        matches = (re.fullmatch(pattern, port.name) for port in interface.values)
        problems += [
            f"{name} is {kind}, which the harness lacks; give it an m_axi or axis interface"
            for name in dict.fromkeys(match[1] for match in matches if match)
        ]
    for bus in interface.buses:
        if bus in interface.streams:
            needed = ["TVALID", "TREADY", "TDATA"]
        else:
            halves = [half for half in (READ_SIGNALS, WRITE_SIGNALS) if any(s in bus for s in half)]
            is_half = bus in interface.masters and len(halves) == 1
            needed = [*halves[0]] if is_half else [*READ_SIGNALS, *WRITE_SIGNALS]
        if absent := [signal for signal in needed if signal not in bus]:
            problems.append(f"its bus {bus.name} lacks {', '.join(absent)}")
        elif bus in interface.slaves and bus.data_bits != 32:
            problems.append(f"{bus.name} has {bus.data_bits} data bits, but the harness needs 32")
        elif bus in interface.masters and (
            bus.data_bits.bit_count() != 1 or not 8 <= bus.data_bits <= _WIDEST_BUS
        ):
            problems.append(
                f"{bus.name} has {bus.data_bits} data bits, but AXI allows only powers of two "
                f"from 8 to {_WIDEST_BUS}"
            )
    return problems


def _read_ports(sources: Sources, parameters: Mapping[str, int]) -> list[Port]:
    script = Path(__file__).with_name("elaborate.py")
    request = json.dumps(
        {
            "text": "\n".join(map(read_source, sources.files)),
            "top": sources.top,
            "include_folders": sorted({str(path.parent) for path in sources.data_files}),
            "parameters": dict(parameters),
        }
    )

    def elaborate(folder: Path) -> None:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with process.child([sys.executable, "-P", script], errors="replace", **pipes) as child:
            answer, errors = child.communicate(request)
        if child.returncode:
            reason = errors.strip().rpartition("\n")[2]
            raise InputError(
                f"cannot read the ports of {sources.top} in {sources.folder}: {reason}"
            )
        (folder / "ports.json").write_text(answer)

    inputs = [script.read_text(), request, *map(read_source, sources.data_files)]
    answer = (cached_build("ports", inputs, elaborate) / "ports.json").read_text()
    ports, known_parameters = json.loads(answer)
    if unknown := parameters.keys() - known_parameters:
        raise InputError(f"{sources.top} has no parameter {', '.join(sorted(unknown))}")
    for name, bits, _ in ports:
        if not bits:
            raise InputError(
                f"the width of port {name} of {sources.top} in {sources.folder} cannot be "
                "worked out; is a file, macro or parameter missing?"
            )
    return [Port(*port) for port in ports]
