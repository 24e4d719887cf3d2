"""Finds where each argument of a call lives in the RTL: a register, a port, memory or a stream."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from convsim.core.arguments import Argument, Array, Buffer, Scalar
from convsim.core.catalogue import plain_name
from convsim.core.operation import Operation
from convsim_rtl.design.ports import Bus, Interface, Port
from convsim_rtl.design.register_map import SlaveRegisters, Slot

Home = Slot | Port
_POINTER_BITS = (32, 64)


@dataclass(frozen=True)
class Binding:
    """Each argument's place, by its field."""

    values: dict[str, Home] = field(default_factory=dict)  # scalars, and buffers passed by value
    results: dict[str, Home] = field(default_factory=dict)
    # A master stands for a buffer that has no address register, and so lies at its address 0.
    pointers: dict[str, Home | Bus] = field(default_factory=dict)
    streams: dict[Bus, dict[str, str]] = field(default_factory=dict)  # channel: field
    absent: list[str] = field(default_factory=list)  # side channels that HLS left out as unused
    differences: list[str] = field(default_factory=list)

    def settings(self, layer: Operation, buffers: Mapping[str, Array]) -> dict[str, int]:
        """What software sets for each of `values`. `buffers` has those that are passed by value."""
        fields = (scalar.field for scalar in layer.scalars)
        settings = dict(zip(fields, layer.registers().values(), strict=True))
        for name in self.values.keys() - settings.keys():
            is_signed = buffers[name].dtype.kind == "i"
            settings[name] = int.from_bytes(buffers[name].tobytes(), "little", signed=is_signed)
        return settings


def cpp_name(name: str) -> str:
    """An argument's name in the RTL, without the endings that HLS adds."""
    return "return" if name == "ap_return" else name[: len(plain_name(name))]


def argument_names(interface: Interface, registers: SlaveRegisters) -> list[str]:
    """As the C++ would have them. Plain outputs are left out, since they may be debug pins."""
    homes = _homes(interface, registers)
    return [cpp_name(name) for name, home in homes.items() if not _is_output_port(home)]


def _is_output_port(home: Home | Bus) -> bool:
    return isinstance(home, Port) and not home.is_input


def _homes(interface: Interface, registers: SlaveRegisters) -> dict[str, Home | Bus]:
    plain: Iterable[Port | Bus] = (*interface.values, *interface.streams)
    return {**registers.slots, **{home.name: home for home in plain}}


def _find(name: str, names: Iterable[str]) -> str | None:
    """Letter case counts only where it tells two names apart."""
    wanted = cpp_name(name)
    near = [other for other in names if cpp_name(other).lower() == wanted.lower()]
    return min(near, key=lambda other: (other != name, cpp_name(other) != wanted), default=None)


def bind(arguments: Iterable[Argument], interface: Interface, registers: SlaveRegisters) -> Binding:
    """Remembered, since a call asks several times and matching names outlasts a short call."""
    return _bind(interface, registers, *arguments)  # type: ignore[arg-type]


@functools.lru_cache
def _bind(interface: Interface, registers: SlaveRegisters, *arguments: Argument) -> Binding:
    homes, binding = _homes(interface, registers), Binding()
    used, missing = set(), []
    for argument in arguments:
        name, _, channel = argument.name.partition(".")
        # A value that the core both reads and writes has a home for each.
        both = [_find(f"{cpp_name(name)}{way}", homes) for way in ("_i", "_o", "_V_i", "_V_o")]
        found = [match] if (match := _find(name, homes)) else list(filter(None, both))
        used.update(found)
        for place in found:
            _place(binding, argument, channel.upper(), homes[place], interface)
        if not found and not channel:
            missing.append(argument)
    masters = {bus.name[len("m_axi_") :]: bus for bus in interface.masters}
    for buffer in [a for a in missing if isinstance(a, Buffer) and not a.is_stream]:
        if master := _find(buffer.name, masters):
            binding.pointers[buffer.field] = masters[master]
            missing.remove(buffer)
    if missing:
        binding.differences.append(f"it lacks the arguments {', '.join(a.name for a in missing)}")
    if extra := [n for n, home in homes.items() if n not in used and not _is_output_port(home)]:
        binding.differences.append(f"it also has the arguments {', '.join(map(cpp_name, extra))}")
    return binding


def _place(
    binding: Binding, argument: Argument, channel: str, home: Home | Bus, interface: Interface
) -> None:
    name, refuse = argument.name, binding.differences.append
    is_output = isinstance(argument, Buffer) and argument.is_output
    if isinstance(home, Bus):
        channel = channel or "DATA"
        if isinstance(argument, Scalar):
            refuse(f"{name} is a stream in the RTL, not a single value")
        elif home.is_source == is_output:
            refuse(f"{name} goes {'into' if is_output else 'out of'} the RTL, not the other way")
        elif f"T{channel}" in home:
            binding.streams.setdefault(home, {})[channel] = argument.field
        elif is_output and channel == "LAST":
            refuse(f"its stream {home.name} has no TLAST for {name}")
        elif is_output:
            binding.absent.append(argument.field)
    elif isinstance(argument, Buffer) and argument.is_stream:
        refuse(f"{name} is not a stream in the RTL")
    elif home.is_output if isinstance(home, Slot) else not home.is_input:
        if is_output:
            binding.results[argument.field] = home
        else:
            refuse(f"{name} is an output of the RTL, not an input")
    elif isinstance(argument, Buffer) and interface.masters and home.bits in _POINTER_BITS:
        binding.pointers[argument.field] = home
    else:
        binding.values[argument.field] = home


def value_differences(
    binding: Binding, scalars: Mapping[Scalar, int], sizes: Mapping[Buffer, int]
) -> list[str]:
    """What one call has that does not fit the RTL's registers and ports."""
    differences = [
        f"{scalar.name} is {value}, but it has only {bits} bits in the RTL"
        for scalar, value in scalars.items()
        if (bits := binding.values[scalar.field].bits) < scalar.bits
        and not (held := scalar._replace(bits=bits)).lowest <= value <= held.highest
    ]
    homes = binding.values | binding.results
    differences += [
        f"{buffer.name} has {size:,} bytes, but it is one value of {home.bits} bits in the RTL"
        for buffer, size in sizes.items()
        if (home := homes.get(buffer.field)) and size > max(buffer.value_bytes, -(-home.bits // 8))
    ]
    return differences
