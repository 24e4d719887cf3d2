"""The ways in which a file may be read as a buffer: text, raw binary or .npy."""

import binascii
import codecs
import contextlib
import io
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import DTypeLike

from convsim.core.arguments import Array
from convsim.support.arrays import read_npy
from convsim.support.errors import InputError
from convsim.support.files import BLOCK_BYTES, LARGEST_TEXT_BYTES, decode_text, read_bytes
from convsim.support.resources import check_memory
from convsim.vectors.compare import cast_exactly
from convsim.vectors.dumps.contents import BufferImage, Wanted, window
from convsim.vectors.dumps.listings import numbers_in
from convsim.vectors.dumps.text import WIDEST_HEX_BYTES, text_readings

LARGEST_DUMP_BYTES = 4_000_000_000
TEXT_SUFFIXES = {".hex", ".mem", ".memh", ".txt", ".coe", ".csv"}
BINARY_SUFFIXES = {".bin", ".raw"}


class DumpFile:
    """Text or raw binary. It can be read several times, even if it is a pipe."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._held = None if path.is_file() else read_bytes(path, LARGEST_DUMP_BYTES)
        self._size = path.stat().st_size if self._held is None else len(self._held)
        with self._open() as file:
            self._head = file.read(4096)

    def _open(self) -> BinaryIO:
        return self.path.open("rb") if self._held is None else io.BytesIO(self._held)

    def readings(self, wanted: Wanted, radix: str | None = None) -> list[BufferImage]:
        """The likelier first. Those that have the buffer's size, if any has."""
        suffix = self.path.suffix.lower()
        if not radix and _is_binary(suffix, self._head, self._size == wanted.nbytes):
            return [self._widened(wanted) or self._raw(wanted)]
        check_memory(f"reading {self.path}", self._size)
        if b"\0" in self._head or self._head.startswith(codecs.BOM_UTF8):  # else digits are ASCII
            with self._open() as file:
                self._held = decode_text(file.read(), self.path).encode()
            self._head = self._held[:4096]
        if radix == "bytes":
            if in_order := self.bytes_in_order(wanted):
                return [in_order]
            raise InputError(f"{self.path} holds other things than pairs of hex digits")
        try:
            found = text_readings(self._open, str(self.path), wanted, radix)
        except InputError:
            found = _fitting(self._in_listings(wanted, radix)) or self._in_long_lines(wanted, radix)
            if found:
                return found
            raise
        if fitting := _fitting(found):
            return fitting
        listed = self._in_listings(wanted, radix)
        return _fitting(listed) or (listed if found[0].missing.all() else []) or found

    def bytes_in_order(self, wanted: Wanted) -> BufferImage | None:
        """As `xxd -p` and Python's bytes.hex() write them. In a word, the first byte is last."""
        octets, rest = bytearray(), b""
        with self._open() as file:
            while block := file.read(BLOCK_BYTES):
                digits = rest + block.translate(None, b" \t\r\n")
                pairs, rest = digits[: len(digits) & ~1], digits[len(digits) & ~1 :]
                try:
                    octets += binascii.unhexlify(pairs)
                except binascii.Error:
                    return None
        contents = window(np.frombuffer(octets, np.uint8), wanted, wanted.offset or 0)
        return None if rest else contents._replace(form="bytes")

    def _raw(self, wanted: Wanted) -> BufferImage:
        octets = np.empty(min(wanted.nbytes, self._size), np.uint8)
        with self._open() as file:
            file.seek(min(wanted.offset or 0, self._size))
            octets = octets[: file.readinto(octets.data)]  # type: ignore[attr-defined]
        surplus = -((octets.size - self._size) // wanted.dtype.itemsize)
        return window(octets, wanted)._replace(surplus=surplus)

    def _widened(self, wanted: Wanted) -> BufferImage | None:
        """One wider number for each value, as from an array that NumPy has promoted."""
        width, rest = divmod(self._size, wanted.size)
        if wanted.offset is None and not rest and wanted.dtype.itemsize < width in (4, 8):
            with self._open() as file:
                data = file.read()
            for kind in "f" if wanted.dtype.kind == "f" else "if":
                with contextlib.suppress(InputError):
                    return array_reading(np.frombuffer(data, f"<{kind}{width}"), wanted, self.path)
        return None

    def _in_listings(self, wanted: Wanted, radix: str | None) -> list[BufferImage]:
        """The numbers among a tool's other output."""
        found = []
        if self._size < LARGEST_TEXT_BYTES and wanted.offset is None:
            with self._open() as file:
                text = file.read()
            for numbers in numbers_in(text):
                with contextlib.suppress(InputError):
                    opened = partial(io.BytesIO, numbers)
                    found += text_readings(opened, str(self.path), wanted, radix)
        return found

    def _in_long_lines(self, wanted: Wanted, radix: str | None) -> list[BufferImage]:
        """A text that starts with a proper word is one of words, however damaged."""
        digits = len(b"".join(self._head.split()[:1]))
        if radix or (digits.bit_count() == 1 and digits <= 2 * WIDEST_HEX_BYTES):
            return []
        in_order = self.bytes_in_order(wanted)
        return [in_order] if in_order and in_order.covers(wanted) else []


def _fitting(readings: list[BufferImage]) -> list[BufferImage]:
    return [contents for contents in readings if contents.fits]


def _is_binary(suffix: str, head: bytes, has_the_size: bool) -> bool:
    if suffix in TEXT_SUFFIXES:
        return False
    is_utf16 = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return suffix in BINARY_SUFFIXES or has_the_size or (b"\0" in head and not is_utf16)


def array_reading(array: Array, wanted: Wanted, source: Path) -> BufferImage:
    """One number for each value; or integers of another width that hold the buffer's bytes."""
    is_raw = array.dtype.kind in "iu" and (
        array.nbytes == wanted.nbytes or (array.itemsize == wanted.dtype.itemsize)
    )
    if not is_raw:
        array = cast_exactly(array, wanted.dtype, str(source))
    octets = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).ravel().view(np.uint8)
    return window(octets, wanted, wanted.offset or 0)._replace(form="array")


def read_array(path: Path) -> Array | None:
    """None unless it is a .npy file."""
    if path.suffix.lower() == ".npz":
        raise InputError(f"{path} is an archive of arrays; save the output alone with numpy.save")
    return read_npy(path) if path.suffix.lower() == ".npy" and path.stat().st_size else None


def read_buffer(path: Path, lanes: int, words: int, dtype: DTypeLike = np.int16) -> BufferImage:
    """A buffer of text or raw binary whose contents are not known beforehand."""
    first, *others = DumpFile(path).readings(Wanted(np.dtype(dtype), lanes * words, lanes))
    for other in others:
        if other.fits and not np.array_equal(other.values, first.values):
            raise InputError(
                f"{path} may be {first.form} or {other.form}; write it as hex with leading zeros"
            )
    return first
