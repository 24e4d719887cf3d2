"""Calls of a design, one after another in a lasting process."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from convsim.core.arguments import Array, Buffer
from convsim.core.operation import Operation
from convsim.vectors import Case, Result
from convsim_hls.build import Executable
from convsim_hls.contents import SIDE_DTYPE, PortContents, contents_of
from convsim_hls.execute import Child, Reply, started
from convsim_hls.matching import bind
from convsim_hls.signature import CppPort, Kind


class Outcome(NamedTuple):
    output: Array | None  # joined, as in a Result
    faults: tuple[str, ...]
    reply: Reply

    @property
    def is_sound(self) -> bool:
        """Whether the output can be believed. HLS code often reads a word that it then drops."""
        harmless = [stray for stray in self.reply.ending.strays if not stray.is_write]
        return self.output is not None and len(self.faults) == len(harmless)

    def result(self, case: Case) -> Result:
        ending = self.reply.ending
        notes = tuple(f"it printed: {line}" for line in ending.last_lines)
        return Result(
            case=case, output=self.output, seconds=ending.seconds, faults=self.faults, notes=notes
        )


class CppSession(contextlib.ExitStack):
    """The process starts at the first call, and again after a call that ends it."""

    def __init__(self, program: Executable, *, tolerant: bool = False) -> None:
        super().__init__()
        self._program, self._tolerant = program, tolerant
        self._child: Child | None = None

    @property
    def is_fresh(self) -> bool:
        return self._child is None

    def restart(self) -> None:
        self.close()
        self._child = None

    def send(self, ports: list[PortContents], seconds: float, measure: bool = False) -> Reply:
        if self._child is None:
            self._child = self.enter_context(started(self._program, tolerant=self._tolerant))
        reply = self._child.call(ports, seconds, measure)
        # A stray access is reported only once in a process.
        if reply.ports is None or (reply.ending.strays and not self._tolerant):
            self.restart()
        return reply

    def call(self, layer: Operation, before: Mapping[str, Array], seconds: float) -> Outcome:
        ports, names = self._program.signature.ports, bind(self._program.signature, layer.arguments)
        given = contents_of(layer, before, names)
        reply = self.send(given, seconds)
        faults = reply.faults
        if reply.ports is None:
            return Outcome(None, tuple(faults), reply)
        buffers = {buffer.name: buffer for buffer in layer.buffers}
        after: dict[str, bytes] = {}
        for name, port, old, new in zip(names, ports, given, reply.ports, strict=True):
            if name in buffers:
                faults += _misuse(buffers[name], port, old, new, f"{name}.last" in buffers)
                after |= {f"{name}.{side}": values for side, values in new.fields.items()}
        outputs = {b.field: _filled(b, before[b.field], after) for b in layer.output_buffers}
        return Outcome(layer.join_outputs(outputs), tuple(faults), reply)


def _filled(buffer: Buffer, before: Array, after: Mapping[str, bytes]) -> Array:
    """The buffer after the call. Where a stream ended early, it is as it was."""
    if "." in buffer.name:
        values = np.frombuffer(after[buffer.name], SIDE_DTYPE)
    else:
        data = after[f"{buffer.name}.data"]
        values = np.frombuffer(data, buffer.dtype, len(data) // buffer.value_bytes)
    filled = before.copy()
    filled.reshape(-1)[: values.size] = values[: filled.size]
    return filled


def _misuse(
    buffer: Buffer, port: CppPort, old: PortContents, new: PortContents, is_last_described: bool
) -> Iterator[str]:
    word = port.data.packed_bytes
    words, found = -(-len(old.data) // word), len(new.data) // word
    if port.kind != Kind.STREAM:
        if found and not buffer.is_output:
            was, now = (np.frombuffer(c.data[: len(old.data)], np.uint8) for c in (old, new))
            changed = np.unique(np.flatnonzero(was != now) // word).tolist() or [words - 1]
            yield (
                f"changed the input {port.name}, first at word {changed[0]} ({len(changed)} in all)"
            )
    elif not buffer.is_output:
        if found:
            yield f"left {found:,} beats unread in {port.name}, which had {words:,}"
    elif found != words:
        yield f"wrote {found:,} beats to {port.name}, not {words:,}"
    elif found and "last" in port.fields and not is_last_described:
        marked = np.flatnonzero(np.frombuffer(new.fields["last"], SIDE_DTYPE)).tolist()
        if marked != [words - 1]:
            where = f"first on beat {marked[0]:,}" if marked else "on no beat"
            yield f"TLAST of {port.name} is set {where}, but only beat {words - 1:,} is the last"
