"""Loads and reads the harness's storage. Transfers themselves never reach Python."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from convsim.core.addresses import check_addresses
from convsim.core.arguments import Array
from convsim.support.errors import InputError
from convsim.vectors.case import Case
from convsim_rtl.image import Extent, Image, Words
from convsim_rtl.memories import MemoryTiming
from convsim_rtl.result import Traffic
from convsim_rtl.testbench.harness import Harness, cycles_pass, number, process_memory

_COUNTS_BYTES = 2 * 3 * 8  # of a region: bursts, beats and bytes, read and written


class AxiMemory:
    """Holds the buffers and streams of one case. Any access outside them is a fault."""

    def __init__(self, dut: Any) -> None:
        self._build = Harness(dut).build
        self._dut, self._hdl = dut, dut.storage
        self.traffic: dict[str, Traffic] = {}  # by field, as `output` found it, like the next
        self.faults: list[str] = []

    def set_timing(self, timing: MemoryTiming, name: str = "") -> None:
        """`name` is mixed into a random memory's seed."""
        pacing = timing.pacing(name)
        settings = pacing._asdict() | {"odds": int.from_bytes(pacing.odds, "little")}
        for setting, value in settings.items():
            getattr(self._dut.timing, setting).value = value

    async def load(self, case: Case, addresses: Sequence[int]) -> None:
        layer, design = case.layer, self._build.design
        design.check_fit([case])
        self._case, self._image = case, (image := Image(design, layer, addresses))
        if image.words > self._build.capacity:
            raise InputError(
                f"{case.name} needs more memory; run the test with words={image.words}"
            )
        check_addresses(layer, addresses, design.address_bits(image.binding))
        self._expected = image.pack(layer.split_outputs(case.expected), is_output=True)
        parts = [image.pack(case.before, False), image.pack(case.before, True), self._expected]
        with Path("convsim_load.bin").open("wb") as file:
            file.write(image.table())
            if (storage := self._storage()) is not None:
                np.concatenate(parts, out=storage)
            else:
                file.writelines(words[:, ::-1].tobytes() for words in parts)  # the top byte first
        self._hdl.input_words.value = image.input_words
        self._hdl.output_words.value = image.output_words
        self._hdl.regions.value = len(image.regions)
        for span in image.streams:
            self._prepare_stream(span)
        self._hdl.load.value = 1
        await cycles_pass(2)

    def _storage(self) -> Words | None:
        """The case's words where they lie in the simulator, if it shows that. Files are slower."""
        if not (address := int(self._hdl.words_address.value)):
            return None
        image = self._image
        return process_memory(address, image.words * image.word).reshape(-1, image.word)

    def _stream(self, span: Extent) -> Any:
        assert span.bus
        return getattr(self._dut, f"stream{span.bus.number}")

    def _prepare_stream(self, span: Extent) -> None:
        stream = self._stream(span)
        stream.first.value, stream.length.value = span.first, span.words
        if span.bus and span.buffer.is_output:
            places = span.bus.channel_bytes()
            stream.compared.value = sum(
                (1 << 8 * places[channel].stop) - (1 << 8 * places[channel].start)
                for channel in self._image.binding.streams[span.bus]
            )

    async def output(self) -> tuple[Array, NDArray[np.bool_]]:
        """The output buffers, joined, and where they hold X or Z."""
        image, layer = self._image, self._case.layer
        self._hdl.dump.value = 1
        await cycles_pass(2)
        # %z writes 32 bits of values, then 32 bits that mark the unknown ones.
        pairs = np.fromfile("convsim_dump.bin", np.uint8).reshape(-1, 2, 4)
        known, marks = (pairs[:, 0] & ~pairs[:, 1]).reshape(-1), pairs[:, 1].reshape(-1)
        head = _COUNTS_BYTES * len(image.regions)
        output = self._case.out_before.copy()
        unknown = np.zeros_like(output)
        if (storage := self._storage()) is not None:
            words = storage[image.input_words :][: image.output_words]
        else:
            words = known[head:].reshape(-1, image.word)
            image.unpack(marks[head:].reshape(-1, image.word), layer.split_outputs(unknown))
        image.unpack(words, buffers := layer.split_outputs(output))
        for field in image.binding.absent:
            buffers[field][:] = layer.split_outputs(self._case.expected)[field]

        counts = known[:head].view(np.uint64).reshape(-1, len(Traffic._fields)).tolist()
        fields = (span.buffer.field for span in image.regions)
        self.traffic = {field: Traffic(*row) for field, row in zip(fields, counts, strict=True)}
        self.faults = image.overruns(words) + self._count_streams()
        self.faults = self.faults or image.framing_faults(words, self._expected)
        return output, unknown.view(f"u{unknown.itemsize}") != 0

    def _count_streams(self) -> list[str]:
        faults = []
        for span in self._image.streams:
            counts, is_output = (1, span.words, span.size), span.buffer.is_output
            self.traffic[span.buffer.field] = (
                Traffic(0, 0, 0, *counts) if is_output else Traffic(*counts)
            )
            if left := int(self._stream(span).left.value):
                faults.append(
                    f"the core {'sent' if is_output else 'took'} only {span.words - left:,} of the "
                    f"{span.words:,} beats of {span.buffer.name}"
                )
        return faults

    def _cycle(self, time: Any) -> int:
        return int(time.value) - int(self._dut.monitor.began.value)

    @property
    def first_wrong_write(self) -> tuple[int, str] | None:
        """The cycle and place at which a byte first changed to a value that is not expected."""
        if not int(self._hdl.wrong_time.value):
            return None
        cycle, image = self._cycle(self._hdl.wrong_time), self._image
        word, byte = divmod(int(self._hdl.wrong_byte.value), image.word)
        span = next(s for s in image.regions + image.streams if 0 <= word - s.first < s.words)
        if span in image.streams:
            return cycle, f"beat {word - span.first + 1:,} of {span.buffer.name}"
        address = (span.address // image.word + word - span.first) * image.word + byte
        return cycle, self.describe(address - address % self._word_bytes(span))

    @property
    def stale_read(self) -> str | None:
        """The first read that met a write with no response yet. Only random timing looks for it."""
        if not int(self._hdl.stale_time.value):
            return None
        return (
            f"in cycle {self._cycle(self._hdl.stale_time):,} the core read "
            f"{self.describe(number(self._hdl.stale_address))} again before its write's response, "
            "and got the old value"
        )

    @property
    def refused_burst(self) -> str | None:
        """The burst that the current fault is about, if there is one."""
        if not (size := number(self._hdl.refused_bytes)):
            return None
        return f"{size} bytes at {self.describe(number(self._hdl.refused_address), size)}"

    def _word_bytes(self, span: Extent) -> int:
        layer = self._case.layer
        return layer.word_values(layer.shapes()[span.buffer.field]) * span.buffer.value_bytes

    def describe(self, address: int, size: int = 1) -> str:
        """An address, with its place in or beside the nearest buffer."""
        if not self._image.regions:
            return f"{address:#x}"
        span = min(
            self._image.regions,
            key=lambda span: max(span.address - address, address - span.address - span.size + 1),
        )
        name, start, end = span.buffer.field, span.address, span.address + span.size
        if address < start:
            place = f"{start - address:,} bytes before {name}"
        elif address + size > end:
            place = f"up to {address + size - end:,} bytes past the end of {name}"
        else:
            place = f"word {(address - start) // self._word_bytes(span):,} of {name}"
        return f"{address:#x}, {place} ({start:#x} to {end:#x})"
