"""Matches a top function's signature with a description's arguments."""

from collections.abc import Sequence

import numpy as np

from convsim.core.arguments import Argument, Buffer, Scalar
from convsim.core.catalogue import (
    STOCK_CORE,
    built_in_name,
    find_description,
    plain_name,
    recognise,
)
from convsim.core.operation import Operation
from convsim.support.errors import InputError
from convsim_hls.binding import RETURN
from convsim_hls.signature import CppPort, Kind, Signature


class MismatchError(InputError):
    """The C++ is not the core that was described."""


def bind(signature: Signature, arguments: Sequence[Argument]) -> list[str | None]:
    """The described name of each port. A return value that is not described has None."""
    ports = [port for port in signature.ports if port.name != RETURN]
    listed = [a for a in arguments if "." not in a.name and a.name != RETURN]
    if len(ports) != len(listed):
        problem = f"it takes {len(ports)} arguments, not {len(listed)}"
        raise _refusal(signature, arguments, problem)
    for spelling in (str, plain_name):
        named = {spelling(argument.name): argument for argument in listed}
        if sorted(named) == sorted(spelling(port.name) for port in ports):
            listed = [named[spelling(port.name)] for port in ports]
            break
    returned = [argument for argument in arguments if argument.name == RETURN]
    if returned and len(ports) == len(signature.ports):
        raise _refusal(signature, arguments, "it returns nothing")
    listed += returned
    for place, (port, argument) in enumerate(zip(signature.ports, listed, strict=False), start=1):
        # Names are the user's to choose, but a described one in another place means another order.
        if port.name != argument.name and port.name in (other.name for other in listed):
            problem = f"argument {place} is {port.name}, not {argument.name}"
            raise _refusal(signature, arguments, problem)
        if difference := _difference(port, argument, arguments):
            raise _refusal(signature, arguments, f"argument {place} ({argument.name}) {difference}")
    return [argument.name for argument in listed] + [None] * (len(signature.ports) - len(listed))


def _difference(port: CppPort, argument: Argument, arguments: Sequence[Argument]) -> str | None:
    data = port.data
    if isinstance(argument, Scalar):
        if port.kind == Kind.STREAM or port.sizes not in ((), (1,), (-1,)):
            return "is a buffer, not a scalar"
        too_narrow = data.bits < argument.bits
        return f"is {data.type}, too narrow for {argument.bits} bits" if too_narrow else None
    if port.is_scalar or argument.is_stream != (port.kind == Kind.STREAM):
        found = "scalar" if port.is_scalar else "pointer" if argument.is_stream else "stream"
        return f"is a {found}, not a {'stream' if argument.is_stream else 'pointer'}"
    dtype = np.dtype(argument.dtype)
    # A wide integer may carry values of any type.
    fits = data.packed_bytes % dtype.itemsize == 0 or argument.is_stream
    if not (dtype == port.dtype if data.is_float else fits):
        return f"holds {data.type}, not {dtype}"
    sides = (a.name.partition(".")[2] for a in arguments if a.name.startswith(f"{argument.name}."))
    return next((f"has no side channel {s}" for s in sides if s not in port.fields), None)


def _refusal(signature: Signature, arguments: Sequence[Argument], problem: str) -> MismatchError:
    top = signature.definition.name
    found = (
        _declaration(port.data.type, port.name, port.kind == Kind.STREAM, not port.is_scalar)
        for port in signature.ports
        if port.name != RETURN
    )
    expected = (
        f"ap_{'' if a.signed else 'u'}int<{a.bits}> {a.name}"
        if isinstance(a, Scalar)
        else _declaration(np.dtype(a.dtype).name, a.name, a.is_stream, True)
        for a in arguments
        if "." not in a.name and a.name != RETURN
    )
    returned = (a for a in arguments if a.name == RETURN and isinstance(a, Buffer))
    result = next((np.dtype(buffer.dtype).name for buffer in returned), "void")
    return MismatchError(
        f"{top} does not have the core's signature: {problem}\n"
        f"  found:    {signature.definition.result} {top}({', '.join(found)})\n"
        f"  expected: {result} {top}({', '.join(expected)})\n"
        "  To describe a core of your own, run convsim init, and give the file to --ip."
    )


def _declaration(element: str, name: str, is_stream: bool, is_buffer: bool) -> str:
    return f"hls::stream<{element}>& {name}" if is_stream else f"{element}{'*' * is_buffer} {name}"


def built_lanes(signature: Signature, description: type[Operation]) -> int | None:
    """The K that the bus type implies, if the description has a K. Any mismatch is refused."""
    arguments = description.ARGUMENTS
    ports = dict(zip(bind(signature, arguments), signature.ports, strict=True))
    buses = [
        (a, ports[a.name].data) for a in arguments if isinstance(a, Buffer) and a.name in ports
    ]
    if not buses:
        return None
    first, bus = buses[0]
    dtype, top = np.dtype(first.dtype), signature.definition.name
    lanes, has_lanes = bus.bits / (8 * dtype.itemsize), bool(description.built_for(1))
    if not built_in_name(description):
        # A pointer to single values may still reach a buffer that is laid out in words.
        return int(lanes) if has_lanes and lanes > 1 and lanes.is_integer() else None
    for buffer, other in buses:
        if other.bits != bus.bits or other.is_float != (dtype.kind == "f"):
            wanted = dtype if other.bits == bus.bits else bus.type
            raise _refusal(signature, arguments, f"{buffer.name} holds {other.type}, not {wanted}")
    if not has_lanes:
        return None
    taken = f"{top} has a bus of {bus.bits} bits, so K = {lanes:g} for {dtype} values"
    if lanes < 1 or not lanes.is_integer() or int(lanes).bit_count() != 1:
        raise MismatchError(f"{taken}, but K must be a power of two")
    # K may also name something else, such as a kernel's size.
    stated = signature.stated_lanes
    if stated and stated != lanes and bus.bits % stated == 0:
        raise MismatchError(
            f"{taken}, but its source sets K to {stated}. If its values have "
            "another type, describe it with convsim init, and give the file to --ip"
        )
    return int(lanes)


def built_in_description(signature: Signature) -> type[Operation] | None:
    """The one with these arguments' names, which must then fit; or the stock core by position."""
    ports = [port for port in signature.ports if port.name != RETURN]
    if description := recognise(port.name for port in ports):
        kinds = (np.dtype(a.dtype).kind for a in description.ARGUMENTS if isinstance(a, Buffer))
        # The float cores' names are common to their fixed-point variants, which are other cores.
        if "f" in kinds and not any(port.data.is_float for port in ports):
            return None
    else:
        description = find_description(STOCK_CORE)
        try:
            bind(signature, description.ARGUMENTS)
        except MismatchError:
            return None
        if all(port.data.bits >= 32 for port in ports if port.is_scalar):  # that fits any core
            return None
    built_lanes(signature, description)
    return description
