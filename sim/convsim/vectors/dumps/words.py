"""Splits a dump's text into words and addresses, a block at a time: it can hold millions."""

import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from convsim.support.errors import InputError
from convsim.support.files import BLOCK_BYTES

Indices = NDArray[np.intp]
Bytes = NDArray[np.uint8]

WIDEST_WORD = 1026  # 1024 bits as binary digits, and a prefix
_ADDRESS_DIGITS = 16
# Comments, and the lines that HLS, block memories and XSCT put around the data.
_SKIPPED = re.compile(
    rb"(?://|#|--|\[\[+/?(?:runtime|transaction)\]|xs(?:ct|db)%)[^\r\n]*"
    rb"|;[^\r\n]*[g-wy][^\r\n]*|memory_initialization_(?:radix\s*=\s*\d+|vector\s*=)"
    rb"|/\*.*?(?:\*/|(?P<unclosed>\Z))",
    re.DOTALL | re.IGNORECASE,
)
# As in `1f:`, gdb's `0x1f <out+16>:`, and `out[31] =`.
_LABEL = re.compile(
    rb"(?<![^\r\n])[ \t]*(?:(?:0x)?([0-9a-f]+)[ \t]*(?:<[^>\n]*>)?:|\w+\[ *(\d+)\] *[:=])",
    re.IGNORECASE,
)
_TO_SPACES = bytes.maketrans(b'\t\r\n\f,;[]{}"', b" " * 11)
_PLAIN = b"0123456789abcdefABCDEF \r\n"

# Each byte of a word becomes its digit's value, or one of these.
UNKNOWN, INVALID = 16, 32
_CODES = {ord(c): int(c, 16) for c in "0123456789abcdefABCDEF"} | {ord(" "): 0}
_CODES |= dict.fromkeys(b"xXzZuUwW", UNKNOWN)  # VHDL adds U and W
_TO_CODES = bytes(_CODES.get(byte, INVALID) for byte in range(256))


class TextBlock:
    """Whole lines of the text."""

    def __init__(self, text: bytes, source: str, first_line: int) -> None:
        self.source, self.first_line = source, first_line
        self.others = text.translate(None, _PLAIN)  # what is neither a hex digit nor a space
        self.has_labels = False  # addresses whose radix and unit are not stated
        if b":" in self.others or b"=" in self.others:
            text, labels = _LABEL.subn(rb"@\1\2 ", text)
            self.has_labels = labels > 0
        # The margin lets every word be read right-aligned at the widest width.
        self.text = b" " * WIDEST_WORD + text.replace(b"_", b"") + b" "
        self.spaced = self.text.translate(_TO_SPACES)
        characters = np.frombuffer(self.spaced, np.uint8)
        is_space = characters == ord(" ")
        edges = np.flatnonzero(is_space[1:] != is_space[:-1]) + 1
        self.starts, self.ends = edges[::2], edges[1::2]
        self.refuse(self.ends - self.starts > WIDEST_WORD, "is wider than a bus word")
        # Each address, and how many of the block's words come before it.
        self.marks = np.zeros((0, 2), np.intp)
        if self.has_labels or b"@" in self.others:
            self._take_addresses(characters[self.starts] == ord("@"))

    def _take_addresses(self, is_mark: NDArray[np.bool_]) -> None:
        starts, ends = self.starts, self.ends
        self.starts, self.ends = starts[is_mark], ends[is_mark]
        lengths = self.ends - self.starts - 1
        digits = self.digits(np.minimum(lengths, _ADDRESS_DIGITS), _ADDRESS_DIGITS)
        is_bad = (digits >= UNKNOWN).any(1) | digits[:, :4].any(1)
        self.refuse((lengths == 0) | (lengths > _ADDRESS_DIGITS) | is_bad, "is not an address")
        addresses = digits @ (1 << 4 * np.arange(_ADDRESS_DIGITS)[::-1])
        self.marks = np.column_stack([addresses, np.flatnonzero(is_mark) - np.arange(lengths.size)])
        self.starts, self.ends = starts[~is_mark], ends[~is_mark]

    def digits(self, lengths: Indices, width: int) -> Bytes:
        """The values of each word's last digits, right-aligned in `width` columns."""
        return self._columns(self.spaced.translate(_TO_CODES), lengths, width, 0)

    def strings(self) -> NDArray[np.bytes_]:
        lengths = self.ends - self.starts
        width = int(lengths.max(initial=1))
        return self._columns(self.spaced, lengths, width, ord(" ")).view(f"S{width}").ravel()

    def _columns(self, text: bytes, lengths: Indices, width: int, filler: int) -> Bytes:
        rows = sliding_window_view(np.frombuffer(text, np.uint8), width).view(f"V{width}")[:, 0]
        columns: Bytes = rows[self.ends - width].view(np.uint8).reshape(-1, width)
        if (lengths < width).any():
            places = np.arange(width, 0, -1, dtype=np.int16)
            np.putmask(columns, places > lengths.astype(np.int16)[:, None], filler)
        return columns

    def has_c_prefixes(self) -> bool:
        if not (self.starts.size and (b"x" in self.others or b"X" in self.others)):
            return False
        characters = np.frombuffer(self.spaced, np.uint8)
        is_prefix = (characters[self.starts] == ord("0")) & (self.ends - self.starts > 2)
        return bool((is_prefix & (characters[self.starts + 1] | 0x20 == ord("x"))).all())

    def ends_in_a_word(self) -> bool:
        return bool(self.ends.size and self.ends[-1] == len(self.text) - 1)

    def error(self, word: int, problem: str) -> InputError:
        start, end = self.starts[word], self.ends[word]
        line = self.first_line + self.text.count(b"\n", 0, start)
        text = self.text[start:end][:40].decode(errors="replace")
        return InputError(f"{self.source}, line {line}: {text!r} {problem}")

    def refuse(self, is_bad: NDArray[np.bool_], problem: str) -> None:
        if is_bad.any():
            raise self.error(int(is_bad.argmax()), problem)


def blocks_of(file: BinaryIO, source: str) -> Iterator[TextBlock]:
    line, rest = 1, b""
    while text := rest + file.read(max(BLOCK_BYTES, len(rest))):
        is_last = len(text) - len(rest) < BLOCK_BYTES
        end = len(text) if is_last else _end_of_block(text)
        try:
            block = without_comments(text[:end])
        except EOFError:
            if is_last:
                raise InputError(f"{source} has a /* comment that is never closed") from None
            block, end = b"", 0
        yield TextBlock(block, source, line)
        line, rest = line + block.count(b"\n"), text[end:]


def _end_of_block(text: bytes) -> int:
    """After the last whole line; or word, if all the numbers are on one line."""
    if end := max(text.rfind(b"\n"), text.rfind(b"\r")) + 1:
        return end
    return 0 if _SKIPPED.search(text) else max(map(text.rfind, b" \t,")) + 1 or len(text)


def without_comments(text: bytes) -> bytes:
    def blank(comment: re.Match[bytes]) -> bytes:
        if comment["unclosed"] is not None:
            raise EOFError
        return b"\n" * comment[0].count(b"\n") or b" "

    may_have_some = any(sign in text for sign in (b"/", b"#", b"[", b"%", b";", b"=", b"--"))
    return _SKIPPED.sub(blank, text) if may_have_some else text
