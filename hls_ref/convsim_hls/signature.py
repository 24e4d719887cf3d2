"""A top function's parameters, as the compiler sees them."""

import keyword
import math
import re
from collections.abc import Mapping
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from convsim.core.arguments import Argument, Array, Buffer, Scalar, Shape
from convsim.support.errors import InputError
from convsim_hls.binding import RETURN
from convsim_hls.contents import FIELDS
from convsim_hls.definitions import Definition

_FLOATS = {"half": np.float16, "float": np.float32, "double": np.float64}
_NUMBER = re.compile(r"ap_u?(int|fixed)<.*|((un)?signed|long|short|int|char|bool|\s)+")
_OUTPUT_NAME = re.compile(r"out|dst|result|ofm", re.IGNORECASE)


class Kind(IntEnum):
    VALUE = 0
    REFERENCE = 1
    POINTER = 2
    STREAM = 3


class Field(NamedTuple):
    """An element's data, or one of its side channels."""

    type: str
    bits: int
    packed_bytes: int  # in a buffer

    @property
    def is_float(self) -> bool:
        return self.type in _FLOATS

    @property
    def is_number(self) -> bool:
        """Not a struct or an enum, whose insides are unknown."""
        return self.is_float or bool(_NUMBER.fullmatch(self.type))

    @property
    def is_signed(self) -> bool:
        return self.is_number and not self.is_float and not re.search("ap_u|unsig|bool", self.type)


class CppPort(NamedTuple):
    """A parameter, or the return value."""

    name: str
    kind: Kind
    element_bytes: int  # in the C++ program
    sizes: Shape  # of an array; -1 is left open
    fields: Mapping[str, Field]

    @property
    def data(self) -> Field:
        return self.fields["data"]

    @property
    def is_scalar(self) -> bool:
        return self.kind == Kind.VALUE and self.name != RETURN

    @property
    def fixed_shape(self) -> Shape | None:
        return None if self.kind == Kind.STREAM or -1 in self.sizes else self.sizes or (1,)

    @property
    def dtype(self) -> np.dtype[Any]:
        """Of its values. A word too wide for one value is taken to hold int16s."""
        data = self.data
        if data.is_float:
            return np.dtype(_FLOATS[data.type])
        if data.is_number and data.packed_bytes in (1, 2, 4, 8):
            return np.dtype(f"{'i' if data.is_signed else 'u'}{data.packed_bytes}")
        return np.dtype(f"i{math.gcd(data.packed_bytes, 2)}")

    def shape_of(self, words: Shape) -> Shape:
        values = self.data.packed_bytes // self.dtype.itemsize
        return (*words, values) if values > 1 else words

    def narrowed(self, values: Array) -> Array:
        """Without the bits that a type such as ap_int<12> does not have."""
        spare = max(8 * values.itemsize - self.data.bits, 0)
        return values << spare >> spare if spare else values

    @property
    def field(self) -> str:
        """Its name as a description's attribute."""
        return self.name + "_" * keyword.iskeyword(self.name)

    def scalar(self) -> Scalar:
        return Scalar(self.name, self.field, self.data.bits, self.data.is_signed)

    def buffers(self, is_output: bool) -> list[Buffer]:
        """The port itself, then its side channels."""
        name, field = self.name, self.field
        found = [Buffer(name, field, self.dtype.type, is_output, self.kind == Kind.STREAM)]
        for side, channel in list(self.fields.items())[1:]:
            dtype = np.min_scalar_type((1 << min(channel.bits, 64)) - 1).type
            found.append(Buffer(f"{name}.{side}", f"{field}_{side}", dtype, is_output, True))
        return found


class Signature(NamedTuple):
    definition: Definition
    ports: tuple[CppPort, ...]
    stated_lanes: int | None = None  # the value of a constant named K, if the source has one

    def arguments(self) -> list[Argument]:
        """As a description would list them. Which are outputs is judged from the text."""
        found: list[Argument] = []
        for port in self.ports:
            found += [port.scalar()] if port.is_scalar else port.buffers(self.looks_written(port))
        return found

    def fixed_shapes(self) -> dict[str, Shape]:
        """Of the buffers whose size the C++ fixes, by their fields."""
        return {
            port.field: port.shape_of(port.fixed_shape)
            for port in self.ports
            if port.fixed_shape and not port.is_scalar
        }

    def looks_written(self, port: CppPort) -> bool:
        declared = next((p.text for p in self.definition.parameters if p.name == port.name), None)
        if declared is None or re.match(r"const\b", declared):
            return declared is None
        element = rf"\b{port.name}\s*(\[[^;=]*\]|\.\w+(\([^;=]*\))?|\s)*"
        target = rf"{element}[-+|]?=(?!=)|\b{port.name}\s*(\.|->)write|[;{{]\s*{port.name}\s*<<"
        copied = rf"memcpy\s*\(\s*(\([^()]*\))?[\s(&]*{port.name}\b"
        body = re.sub(r"(?m)^\s*#.*", "", self.definition.body)
        return bool(re.search(f"{target}|{copied}", body) or _OUTPUT_NAME.search(port.name))


def read_ports(described: str) -> tuple[CppPort, ...]:
    """From what harness/server.cpp prints."""
    ports = []
    for record in re.split(r"(?m)^port\t", described)[1:]:
        head, *rows = (line.split("\t") for line in record.splitlines())
        name, kind, element_bytes, sizes = head
        fields = {
            FIELDS[int(index)]: Field(spelt.removesuffix("]"), int(bits), int(packed_bytes))
            for _, index, bits, packed_bytes, spelt in rows
            if "axis_absent" not in spelt
        }
        shape = tuple(map(int, sizes.split()))
        port = CppPort(name, Kind(int(kind)), int(element_bytes), shape, fields)
        if port.data.type.endswith("*") or (port.kind == Kind.STREAM and shape not in ((), (-1,))):
            what = "an array of streams" if port.kind == Kind.STREAM else "a pointer to pointers"
            raise InputError(f"the argument {name} is {what}, which convsim cannot drive")
        ports.append(port)
    return tuple(ports)
