"""Finds the core in a folder of HLS output, and learns its interface from its own files."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from convsim.core.addresses import ADDRESS_BITS, place_buffers
from convsim.core.arguments import Argument
from convsim.core.catalogue import BUILT_IN, Ip, find_description, plain_name, recognise
from convsim.core.operation import Operation
from convsim.support.cache import content_key
from convsim.support.errors import InputError, require_extra, whole_number
from convsim.vectors.case import Case
from convsim_rtl.design.binding import Binding, argument_names, bind, value_differences
from convsim_rtl.design.ports import Bus, Interface, read_interface
from convsim_rtl.design.register_map import SlaveRegisters, read_register_map
from convsim_rtl.design.sources import Sources, find_sources, read_source

REFERENCE_FOLDER = Path(__file__).parent.parent / "reference"
_MULTIPLIER = re.compile(r"\bmodule\s+\w*_(?:mul|muladd)_(\d+)s_(\d+)s_")
_OLD_THROTTLE = re.compile(r"\bthrottl_cnt\b")
_ADDRESSES = ("ARADDR", "AWADDR")


@dataclass(frozen=True, kw_only=True)
class RtlDesign:
    """One copy of a core's Verilog."""

    sources: Sources
    interface: Interface
    registers: SlaveRegisters
    description: type[Operation] | None = None  # the given one, or the built-in with its arguments
    parameters: Mapping[str, int] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        return self.sources.folder

    @property
    def top(self) -> str:
        return self.sources.top

    @property
    def files(self) -> tuple[Path, ...]:
        """To compile."""
        return self.sources.files

    @property
    def data_files(self) -> tuple[Path, ...]:
        """That the Verilog includes or reads."""
        return self.sources.data_files

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know about the choice of files."""
        return self.sources.notes + self.registers.notes

    @property
    def key(self) -> str:
        """Equal for equal Verilog and parameters, wherever the files lie."""
        texts = (*map(read_source, self.files + self.data_files), *self.sources.stand_ins.values())
        return content_key([self.top, repr(sorted(self.parameters.items())), *texts])

    @property
    def lanes(self) -> int | None:
        """K, if the description has one."""
        return self.description.lanes_in(self.interface.data_bits) if self.description else None

    @property
    def counts_cycles(self) -> bool:
        """Polling cannot tell the cycle in which a call ended."""
        return self.interface.has_interrupt or self.registers.control is None

    @property
    def has_old_throttle(self) -> bool:
        """HLS's own AXI adapter may deadlock if two beats are taken before their address."""
        return any(_OLD_THROTTLE.search(read_source(path)) for path in self.files)

    @property
    def argument_names(self) -> list[str]:
        return argument_names(self.interface, self.registers)

    def bind(self, arguments: Iterable[Argument], other: str = "the description") -> Binding:
        """Where each argument lives. Refuses arguments that are not the RTL's."""
        binding = bind(arguments, self.interface, self.registers)
        self._refuse(f"has other arguments than {other}", binding.differences)
        return binding

    def address_bits(self, binding: Binding) -> int:
        """As many as both the buses and the pointer registers carry."""
        ports = (bus.ports.get(name) for bus in self.interface.masters for name in _ADDRESSES)
        carriers = (*ports, *binding.pointers.values())
        widths = (home.bits for home in carriers if home and not isinstance(home, Bus))
        return min(widths, default=ADDRESS_BITS)

    def check_fit(self, cases: Iterable[Case]) -> None:
        """Refuse cases that this design cannot run."""
        for case in cases:
            layer = case.layer
            binding = self.bind(layer.arguments, f"case {case.name}")
            lanes = type(layer).lanes_in(self.interface.data_bits)
            if lanes not in (None, layer.lanes):
                raise InputError(
                    f"case {case.name} has K = {layer.lanes}, but the RTL has K = {lanes}; make "
                    f"vectors with --lanes {lanes}"
                )
            scalars = dict(zip(layer.scalars, layer.registers().values(), strict=True))
            sizes = dict(zip(layer.buffers, layer.buffer_bytes, strict=True))
            self._refuse(f"cannot run case {case.name}", value_differences(binding, scalars, sizes))
            place_buffers(layer, address_bits=self.address_bits(binding))

    def require_description(self) -> type[Operation]:
        """Refuses a design that has none, with how it differs from the nearest built-in one."""
        if self.description:
            return self.description
        names = {plain_name(name) for name in self.argument_names}
        nearest = min(
            BUILT_IN,
            key=lambda ip: len(
                names ^ {plain_name(a.name) for a in find_description(ip).ARGUMENTS}
            ),
        )
        listed = "".join(
            f"\n- {reason}" for reason in _differences(self, find_description(nearest))
        )
        raise InputError(
            f"{self.top} in {self.folder} is not a built-in core. Beside the nearest, {nearest}:"
            f"{listed}\nGive its C++ project with --source, or its description with --ip; "
            "convsim init writes a starter."
        )

    def _refuse(self, verdict: str, reasons: list[str]) -> None:
        if reasons:
            listed = "".join(f"\n- {reason}" for reason in reasons)
            raise InputError(f"{self.top} in {self.folder} {verdict}:{listed}")


def find_design(path: Path | str, ip: Ip | None = None, **parameters: int) -> RtlDesign:
    """The core in an HLS project, a solution or a plain folder. Keywords set Verilog parameters.

    Its description is `ip`, or else the built-in one that has its arguments, if any.
    """
    require_extra("cosim", "cocotb", "pyslang")
    parameters = {name: whole_number(name, value) for name, value in parameters.items()}
    sources = find_sources(Path(path))
    interface, problems = read_interface(sources, parameters)
    registers, register_problems = read_register_map(sources, interface)
    design = RtlDesign(
        sources=sources, interface=interface, registers=registers, parameters=parameters
    )
    design._refuse("cannot be run", problems + register_problems or _never_ends(design))
    if ip is not None:
        description = find_description(ip)
        design.bind(description.ARGUMENTS)
        return replace(design, description=description)
    found = recognise(design.argument_names)
    return (
        replace(design, description=found) if found and not _differences(design, found) else design
    )


def _never_ends(design: RtlDesign) -> list[str]:
    if design.interface.block or design.registers.control is not None:
        return []
    if any(not stream.is_source for stream in design.interface.streams):
        return []
    return ["nothing marks the end of a call: it has no ap_done and no output stream"]


def _differences(design: RtlDesign, description: type[Operation]) -> list[str]:
    """The ways in which the RTL is not this built-in core, even if it has its arguments."""
    differences = [*bind(description.ARGUMENTS, design.interface, design.registers).differences]
    dtype = next(iter(description.dtypes().values()))
    if design.sources.uses_floats != (dtype.kind == "f"):
        kind = "floating" if design.sources.uses_floats else "fixed"
        differences.append(f"it computes in {kind} point, not in {dtype}")
    if description.lanes_in(design.interface.data_bits) == 0:
        differences.append(f"its bus of {design.interface.data_bits} bits cannot carry {dtype}")
    # HLS names a multiplier after the widths of its operands.
    text, bits = "\n".join(map(read_source, design.files)), 8 * dtype.itemsize
    widths = {(int(a), int(b)) for a, b in _MULTIPLIER.findall(text)}
    if dtype.kind == "i" and (8, 8) in widths and (bits, bits) not in widths:
        differences.append(f"it multiplies signed values of 8 bits, and none of {bits}")
    return differences
