"""Where a call's buffers lie in the core's address space."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from convsim.core.arguments import Buffer, Scalar
from convsim.core.operation import Operation
from convsim.support.errors import InputError

ADDRESS_BITS = 32


class Region(NamedTuple):
    buffer: Buffer
    size: int  # in bytes, like the next
    alignment: int


def regions(layer: Operation) -> list[Region]:
    """The buffers that lie in memory, in argument order. Addresses are given in this order."""
    shapes = layer.shapes()
    sizes = ((b, shapes[b.field], b.value_bytes) for b in layer.buffers if not b.is_stream)
    return [
        Region(buffer, math.prod(shape) * item, layer.word_values(shape) * item)
        for buffer, shape, item in sizes
    ]


def check_addresses(
    layer: Operation, addresses: Sequence[int], address_bits: int = ADDRESS_BITS
) -> None:
    """Refuse buffers that are misaligned, out of reach, or overwritten by an output."""
    _check_regions(regions(layer), addresses, address_bits)


def _check_regions(placed: list[Region], addresses: Sequence[int], address_bits: int) -> None:
    spans = {}
    for (buffer, size, alignment), start in zip(placed, addresses, strict=True):
        span = spans[buffer] = range(start, start + size)
        if start % alignment:
            raise InputError(
                f"{buffer.field} is at {start:#x}, but it must be aligned to a bus word "
                f"of {alignment} bytes"
            )
        if start < 0 or span.stop > 1 << address_bits:
            raise InputError(
                f"{buffer.field} spans {start:#x} to {span.stop:#x}, but {address_bits}-bit "
                f"addresses run from 0 to {1 << address_bits:#x}"
            )
    for output, written in spans.items():
        for buffer, span in spans.items():
            overlaps = written.start < span.stop and span.start < written.stop
            if output.is_output and buffer != output and overlaps:
                raise InputError(
                    f"{output.field} spans {written.start:#x} to {written.stop:#x}, but it must "
                    f"not overlap {buffer.field} at {span.start:#x} to {span.stop:#x}"
                )


def place_buffers(
    layer: Operation, base: int = 0, address_bits: int = ADDRESS_BITS
) -> tuple[int, ...]:
    """The buffers one after another from `base`, each on a boundary of the widest word."""
    placed = regions(layer)
    word = max((region.alignment for region in placed), default=1)
    addresses = []
    for region in placed:
        addresses.append(base)
        base += -(-region.size // word) * word
    _check_regions(placed, addresses, address_bits)
    return tuple(addresses)


def register_values(layer: Operation, addresses: Sequence[int]) -> dict[str, int]:
    """The bits of every scalar and pointer, by its C++ name and in argument order."""
    scalars, pointers = layer.registers(), iter(addresses)
    return {
        a.name: scalars[a.name] % (1 << a.bits) if isinstance(a, Scalar) else next(pointers)
        for a in layer.arguments
        if isinstance(a, Scalar) or not a.is_stream
    }
