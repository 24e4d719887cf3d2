"""The data of one call, between its start and its end."""

import numpy as np

from convsim.board.faults import BoardFault, script_place
from convsim.board.hwh import Instance
from convsim.board.links import Link
from convsim.board.memory import Dram
from convsim.core.addresses import regions
from convsim.core.arguments import Array, Buffer, Operands
from convsim.core.operation import Operation


class RunningCall:
    """`values` are those of the registers, and `links` has one for each stream."""

    def __init__(
        self,
        instance: Instance,
        layer: Operation,
        values: dict[str, int],
        links: dict[Buffer, Link],
        dram: Dram,
    ) -> None:
        self.layer, self.values, self.place = layer, values, script_place()
        self._instance, self._links, self._dram = instance, links, dram
        self._spans = {
            buffer: dram.span(self._title(buffer), values[buffer.name], size, alignment)
            for buffer, size, alignment in regions(layer)
            if buffer.name != "return"
        }
        self._check_apart()
        self._at_start = {b: span.hardware_read(self._title(b)) for b, span in self._spans.items()}
        self._sizes = dict(zip(layer.buffers, layer.buffer_bytes, strict=True))
        self._received = {buffer: bytearray() for buffer in links if not buffer.is_output}

    def _title(self, buffer: Buffer) -> str:
        return f"{buffer.name} of {self._instance.name}"

    def _check_apart(self) -> None:
        for output, written in self._spans.items():
            for buffer, span in self._spans.items():
                if output.is_output and buffer != output and written.meets(span):
                    text = f"{self._title(output)} overlaps its {buffer.name}, in {span.allocation}"
                    raise BoardFault("overlap", text)

    def reserve_outputs(self) -> None:
        for buffer, span in self._spans.items():
            if buffer.is_output:
                self._dram.reserve(span, self._instance.name)

    def check_inputs_kept(self) -> None:
        for buffer, span in self._spans.items():
            if not buffer.is_output:
                until = f"the call at {self.place}"
                span.check_kept(self._at_start[buffer], self._title(buffer), until)

    def _blocked_outputs(self) -> list[Buffer]:
        return [
            buffer
            for buffer, link in self._links.items()
            if buffer.is_output and not link.is_draining() and self._sizes[buffer] > link.room
        ]

    def _short_inputs(self) -> list[Buffer]:
        return [
            buffer for buffer, data in self._received.items() if len(data) < self._sizes[buffer]
        ]

    @property
    def is_stuck(self) -> bool:
        return bool(self._blocked_outputs() or self._short_inputs())

    @property
    def has_received(self) -> bool:
        return any(self._received.values())

    def take_streams(self) -> bool:
        """Whether any data moved. A core whose output nobody takes soon stops reading."""
        shares = (self._links[b].room / self._sizes[b] for b in self._blocked_outputs())
        share, moved = min(shares, default=1), False
        for buffer, data in self._received.items():
            link = self._links[buffer]
            while link.packets and (room := int(share * self._sizes[buffer]) - len(data)) > 0:
                data += link.take(room)
                moved = True
        return moved

    def inputs(self) -> Operands:
        shapes, buffers = self.layer.shapes(), {}
        for buffer in self.layer.buffers:
            array = buffers[buffer.field] = np.zeros(shapes[buffer.field], buffer.dtype)
            side = buffer.name.partition(".")[2]
            if (data := self._at_start.get(buffer, self._received.get(buffer))) is not None:
                array.reshape(-1).view(np.uint8)[:] = np.frombuffer(data, np.uint8)
            elif side == "last" and not buffer.is_output:
                array.flat[-1] = 1
            elif side in ("keep", "strb") and not buffer.is_output:
                array[...] = (1 << self._instance.bus_bits // 8) - 1
        return Operands(buffers, self.layer.ARITHMETIC)

    def deliver(self, outputs: dict[str, Array]) -> None:
        for buffer in self.layer.output_buffers:
            if buffer in self._spans:
                self._dram.hardware_write(self._spans[buffer], outputs[buffer.field])
            elif buffer in self._links:
                self._links[buffer].packets.append(outputs[buffer.field].tobytes())

    def why_stuck(self) -> str:
        name = self._instance.name
        for buffer in self._blocked_outputs():
            return f"nothing takes the output of {name}, since {self._links[buffer].sink_state()}"
        for buffer in self._short_inputs():
            wanted, got = self._sizes[buffer], len(self._received[buffer])
            cause = "the DMA has the wrong length" if got else self._links[buffer].source_state()
            return f"{name} needs {wanted:,} bytes on {buffer.name} and got {got:,}: {cause}"
        return f"{name} is running"
