"""Lays a case out in the harness's storage, and reads its outputs back."""

import itertools
import random
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from convsim.core.addresses import regions
from convsim.core.arguments import Array, Buffer
from convsim.core.operation import Operation
from convsim.support.errors import InputError
from convsim_rtl.design import RtlDesign
from convsim_rtl.design.ports import Bus

MOST_WORDS = 1 << 25
Words = NDArray[np.uint8]
_PAGE = 4096
_PADDING = 0xA5  # fills the rest of a buffer's last word


def as_bytes(array: Array) -> NDArray[np.uint8]:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def scatter_buffers(layer: Operation, address_bits: int, seed: object, word: int = 1) -> list[int]:
    """In any order, anywhere in the address space, and far enough apart to show a stray access.

    Half the time one lies across the middle, where an address carries through all of its bits.
    """
    generator = random.Random(f"addresses {seed}")
    placed = regions(layer)
    word = max([word, *(region.alignment for region in placed)])
    order = generator.sample(range(len(placed)), len(placed))
    sizes = [-(-placed[buffer].size // word) for buffer in order]
    words = (1 << address_bits) // word
    spare = max(words - sum(sizes), 0)
    gaps = [generator.randint(0, spare) for _ in placed]
    if placed and generator.random() < 0.5:
        chosen = generator.randrange(len(placed))
        below = sum(sizes[:chosen]) + generator.randint(1, max(sizes[chosen] - 1, 1))
        gap = min(max(words // 2 - below, 0), spare)
        ranges = [(0, gap)] * chosen + [(gap, gap)] + [(gap, spare)] * (len(placed) - chosen - 1)
        gaps = [generator.randint(*ends) for ends in ranges]
    taken = itertools.accumulate(sizes, initial=0)
    starts = {
        b: (gap + used) * word for b, gap, used in zip(order, sorted(gaps), taken, strict=False)
    }
    return [starts[buffer] for buffer in range(len(placed))]


def paged_buffers(layer: Operation) -> list[int]:
    """Each on pages of its own, as an allocator gives them, so that bursts always split alike."""
    pages = (region.size // _PAGE + 2 for region in regions(layer))
    return [_PAGE * page for page in itertools.accumulate(pages, initial=1)][:-1]


class Extent(NamedTuple):
    """The words of the storage that hold one buffer in memory, or one stream."""

    buffer: Buffer
    first: int
    words: int
    size: int  # in bytes
    address: int = 0
    bus: Bus | None = None  # its stream, or the only master that may use it


class Image:
    """The words hold the inputs, the outputs, and then what the outputs must become."""

    def __init__(self, design: RtlDesign, layer: Operation, addresses: Sequence[int] = ()) -> None:
        self.layer, self.binding = layer, design.bind(layer.arguments)
        self.word = design.interface.word_bytes
        self.regions: list[Extent] = []
        self.streams: list[Extent] = []
        starts = dict(zip((region.buffer for region in regions(layer)), addresses, strict=False))
        stream_of = {fields["DATA"]: bus for bus, fields in self.binding.streams.items()}
        sizes = dict(zip(layer.buffers, layer.buffer_bytes, strict=True))
        self.input_words = first = 0
        for buffer in (*layer.input_buffers, *layer.output_buffers):
            size, words = sizes[buffer], 0
            if stream := stream_of.get(buffer.field):
                words = -(-size // self._beat_bytes(buffer, stream))
                self.streams.append(Extent(buffer, first, words, size, bus=stream))
            elif home := self.binding.pointers.get(buffer.field):
                master = home if isinstance(home, Bus) else None
                address = 0 if master else starts.get(buffer, 0)
                words = -(-(address % self.word + size) // self.word)
                self.regions.append(Extent(buffer, first, words, size, address, master))
            first += words
            if not buffer.is_output:
                self.input_words = first
        self.output_words = first - self.input_words
        self.words = first + self.output_words

    @staticmethod
    def _beat_bytes(buffer: Buffer, stream: Bus) -> int:
        """A value such as an ap_int<24> takes more bytes in a buffer than in a beat."""
        data_bytes = stream.channel_bytes()["DATA"].stop
        is_padded = data_bytes < buffer.value_bytes < 2 * data_bytes
        return buffer.value_bytes if is_padded else data_bytes

    def table(self) -> bytes:
        """The rows that harness/storage.sv reads."""
        return b"".join(
            value.to_bytes(size)
            for span in self.regions
            for value, size in (
                (span.address if span.size else 1 << 63, 8),
                (span.address + span.size - 1 if span.size else 0, 8),
                ((span.first - span.address // self.word) % (1 << 32), 4),
                (span.bus.number if span.bus else 0, 1),
                (int(span.buffer.is_output), 1),
            )
        )

    def pack(self, buffers: Mapping[str, Array], is_output: bool) -> Words:
        """The words of the inputs, or of the outputs."""
        base = self.input_words * is_output
        count = self.output_words if is_output else self.input_words
        words = np.full((count, self.word), _PADDING, np.uint8)
        for span in self.regions:
            if span.buffer.is_output == is_output:
                self._bytes_of(span, words, base)[:] = as_bytes(buffers[span.buffer.field])
        for span in self.streams:
            if span.buffer.is_output == is_output:
                self._pack_stream(span, buffers, words[span.first - base :][: span.words])
        return words

    def _bytes_of(self, span: Extent, words: Words, base: int) -> Words:
        return words[span.first - base :].reshape(-1)[span.address % self.word :][: span.size]

    def _pack_stream(self, span: Extent, buffers: Mapping[str, Array], beats: Words) -> None:
        """By default TKEEP and TSTRB mark every byte of the buffer, and TLAST its last beat."""
        assert span.bus
        fields, beat_bytes = self.binding.streams[span.bus], self._beat_bytes(span.buffer, span.bus)
        places = span.bus.channel_bytes()
        beats[:] = 0
        for channel, place in places.items():
            if channel == "DATA":
                data = as_bytes(buffers[span.buffer.field])
                values = np.pad(data, (0, -span.size % beat_bytes)).reshape(-1, beat_bytes)
            elif field := fields.get(channel):
                if (count := buffers[field].size) != span.words:
                    raise InputError(
                        f"{span.buffer.name}.{channel.lower()} has {count:,} values, but the RTL's "
                        f"{span.bus.data_bits} bits make {span.words:,} beats of the data"
                    )
                values = as_bytes(buffers[field]).reshape(count, buffers[field].itemsize)
            elif channel in ("KEEP", "STRB"):
                held = np.arange(span.words * beat_bytes).reshape(-1, beat_bytes) < span.size
                values = np.packbits(held[:, : places["DATA"].stop], axis=1, bitorder="little")
            elif channel == "LAST":
                values = (np.arange(span.words) == span.words - 1).astype(np.uint8)[:, None]
            else:
                continue
            width = min(place.stop - place.start, values.shape[1])
            beats[:, place.start : place.start + width] = values[:, :width]

    def unpack(self, words: Words, buffers: Mapping[str, Array]) -> None:
        """Copies the words of the outputs into `buffers`."""
        for span in self.regions:
            if span.buffer.is_output:
                as_bytes(buffers[span.buffer.field])[:] = self._bytes_of(
                    span, words, self.input_words
                )
        for span in self.streams:
            if span.bus and span.buffer.is_output and span.words:
                beats = words[span.first - self.input_words :][: span.words]
                for channel, field in self.binding.streams[span.bus].items():
                    values = beats[:, span.bus.channel_bytes()[channel]]
                    buffer = buffers[field]
                    width = buffer.itemsize
                    if channel == "DATA":
                        width = self._beat_bytes(span.buffer, span.bus)
                    is_negative = (buffer.dtype.kind == "i") & (values[:, -1:] > 127)
                    whole = np.repeat(is_negative * np.uint8(255), width, axis=1)
                    whole[:, : values.shape[1]] = values[:, :width]
                    as_bytes(buffer)[:] = whole.reshape(-1)[: buffer.nbytes]

    def overruns(self, words: Words) -> list[str]:
        """Writes past a buffer's ends that stay inside its first or last bus word."""
        faults = []
        for span in self.regions:
            if span.buffer.is_output:
                own = words[span.first - self.input_words :][: span.words].reshape(-1)
                lead = span.address % self.word
                if count := np.count_nonzero(
                    np.r_[own[:lead], own[lead + span.size :]] != _PADDING
                ):
                    faults.append(
                        f"the core wrote {count} bytes past the end of {span.buffer.field}"
                    )
        return faults

    def framing_faults(self, words: Words, expected: Words) -> list[str]:
        """TLAST and TKEEP of output streams, where the case has no values for them."""
        faults = []
        for span in self.streams:
            if not (span.bus and span.buffer.is_output):
                continue
            rows = slice(first := span.first - self.input_words, first + span.words)
            for channel, place in span.bus.channel_bytes().items():
                if channel in ("LAST", "KEEP") and channel not in self.binding.streams[span.bus]:
                    wrong = np.flatnonzero(
                        (words[rows, place] != expected[rows, place]).any(axis=1)
                    )
                    rule = (
                        "the last beat alone" if channel == "LAST" else "every byte of the output"
                    )
                    if wrong.size:
                        faults.append(
                            f"T{channel} of {span.bus.name} must mark {rule}, but is wrong in beat "
                            f"{wrong[0] + 1:,} of {span.words:,}"
                        )
        return faults


def memory_words(design: RtlDesign, name: str, layer: Operation) -> int:
    words = Image(design, layer).words
    if words > MOST_WORDS:
        raise InputError(
            f"case {name} needs {words:,} bus words of memory, but the limit is {MOST_WORDS:,}"
        )
    return words
