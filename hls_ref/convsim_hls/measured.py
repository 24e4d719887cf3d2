"""Describes recorded calls by what they were measured to read and write."""

import mmap
from collections.abc import Mapping

import numpy as np

from convsim.core.arguments import Argument, Operands
from convsim.core.operation import Stimulus
from convsim.core.raw import RawCall
from convsim.support.errors import InputError
from convsim_hls.binding import RETURN
from convsim_hls.contents import SIDE_DTYPE, PortContents, Role
from convsim_hls.execute import Reply
from convsim_hls.signature import CppPort, Kind, Signature

_WHOLE_BYTES = 1 << 16  # a larger array is cut down to the pages that the call touched


def as_stimuli(
    signature: Signature, recorded: Mapping[str, list[PortContents]], measured: Mapping[str, Reply]
) -> list[Stimulus]:
    """All have the same arguments: a port that any call writes is an output."""
    pairs = [(recorded[name], reply.ports) for name, reply in measured.items() if reply.ports]
    is_output = [
        any(_is_written(port, before[index], after[index]) for before, after in pairs)
        for index, port in enumerate(signature.ports)
    ]
    return [_stimulus(n, signature, is_output, recorded[n], reply) for n, reply in measured.items()]


def _is_written(port: CppPort, before: PortContents, after: PortContents) -> bool:
    if port.kind == Kind.STREAM:
        return len(after.data) > len(before.data)
    return port.name == RETURN or after.role == Role.OUTPUT


def _stimulus(
    name: str,
    signature: Signature,
    is_output: list[bool],
    recorded: list[PortContents],
    reply: Reply,
) -> Stimulus:
    assert reply.ports
    arguments: list[Argument] = []
    values, buffers = [], {}
    for port, writes, old, new in zip(
        signature.ports, is_output, recorded, reply.ports, strict=True
    ):
        data, word = port.data, port.data.packed_bytes
        own, *sides = port.buffers(writes)
        # A value that is only read through a reference is a register too.
        if port.is_scalar or (port.kind == Kind.REFERENCE and not (writes or port.sizes)):
            arguments.append(port.scalar())
            values.append(int.from_bytes(old.data, "little", signed=data.is_signed))
            continue
        size = len(old.data)
        if port.kind == Kind.STREAM:
            size = abs(len(new.data) - size)
        elif port.name == RETURN:
            size = word
        elif (
            any(s.port == port.name for s in reply.ending.strays)
            or new.reach >= size + mmap.PAGESIZE
        ):
            size = new.reach  # the hardware will run past the testbench's array too
        elif size > _WHOLE_BYTES or not size:
            size = max(min(size, new.reach), word)
        fields = {} if writes and port.kind == Kind.STREAM else old.fields
        contents = np.frombuffer(fields.get("data", b"")[:size].ljust(size, b"\0"), port.dtype)
        is_whole = port.fixed_shape and np.prod(port.fixed_shape) * word == size
        words = port.fixed_shape if is_whole and port.fixed_shape else (size // word,)
        buffers[own.field] = contents.reshape(port.shape_of(words))
        for side in sides:
            length = size // word * SIDE_DTYPE.itemsize
            given = fields.get(side.name.partition(".")[2], b"")[:length].ljust(length, b"\0")
            buffers[side.field] = np.frombuffer(given, SIDE_DTYPE).astype(side.dtype)
        arguments += [own, *sides]
    call = RawCall(
        signature=tuple(arguments),
        values=tuple(values),
        buffer_shapes=tuple(array.shape for array in buffers.values()),
        work=max(reply.steps, sum(array.size for array in buffers.values()) // 8, 1),
    )
    if not call.output_buffers:
        raise InputError(f"{signature.definition.name} writes no output in any call")
    return Stimulus(name, call, Operands(buffers, call.ARITHMETIC))
