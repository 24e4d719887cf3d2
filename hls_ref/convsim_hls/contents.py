"""What each port of a top function holds, as it travels in files to and from the C++."""

import struct
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np

from convsim.core.arguments import Array
from convsim.core.operation import Operation

FIELDS = ("data", "keep", "strb", "user", "last", "id", "dest")
SIDE_DTYPE = np.dtype("<u8")
_HEAD = struct.Struct(f"<{4 + len(FIELDS)}Q")
_SCALAR_BYTES = 512  # sign-extended to fill any C++ type


class Role(IntEnum):
    INPUT = 0
    OUTPUT = 1
    SCALAR = 2


class PortContents(NamedTuple):
    """harness/contents.h has the same record."""

    fields: Mapping[str, bytes]
    role: Role = Role.INPUT
    value_bytes: int = 1
    is_float: bool = False
    reach: int = 0  # the bytes that a measured call touched, in whole pages

    @property
    def data(self) -> bytes:
        return self.fields.get("data", b"")


def write_contents(path: Path, ports: Iterable[PortContents]) -> None:
    with path.open("wb") as file:
        for port in ports:
            fields = [port.fields.get(name, b"") for name in FIELDS]
            file.writelines([_HEAD.pack(*port[1:], *map(len, fields)), *fields])


def read_contents(path: Path) -> list[PortContents]:
    ports = []
    with path.open("rb") as file:
        while head := file.read(_HEAD.size):
            role, value_bytes, is_float, reach, *sizes = _HEAD.unpack(head)
            fields = {name: file.read(size) for name, size in zip(FIELDS, sizes, strict=True)}
            ports.append(PortContents(fields, Role(role), value_bytes, bool(is_float), reach))
    return ports


def contents_of(
    call: Operation, buffers: Mapping[str, Array], names: Sequence[str | None]
) -> list[PortContents]:
    """Of the call's arguments with these names. None is a return value that nothing checks."""
    registers, described = call.registers(), {buffer.name: buffer for buffer in call.buffers}

    def of_port(name: str | None) -> PortContents:
        if name is None or name in registers:
            value = registers[name] if name else 0
            data = value.to_bytes(max(_SCALAR_BYTES, value.bit_length()), "little", signed=True)
            return PortContents({"data": data}, Role.SCALAR)
        buffer = described[name]
        fields = {"data": buffers[buffer.field].tobytes()}
        for side in FIELDS[1:]:
            if channel := described.get(f"{name}.{side}"):
                fields[side] = buffers[channel.field].astype(SIDE_DTYPE).tobytes()
        is_float = np.dtype(buffer.dtype).kind == "f"
        return PortContents(fields, Role(buffer.is_output), buffer.value_bytes, is_float)

    return [of_port(name) for name in names]
