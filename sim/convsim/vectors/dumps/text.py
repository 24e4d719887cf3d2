"""The ways in which a text may be read as a buffer. Its size rules out most of them."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import BinaryIO

import numpy as np

from convsim.core.arguments import Array
from convsim.support.errors import InputError
from convsim.vectors.dumps.contents import BufferImage, Wanted, placed, resized, window
from convsim.vectors.dumps.words import INVALID, UNKNOWN, WIDEST_WORD, Bytes, TextBlock, blocks_of
from convsim.vectors.masks import Mask

_STATED_RADIX = re.compile(rb"(?:dataradix|initialization_radix)\s*=\s*(16|10|2|[hdub])", re.I)
_FORMS = {b"16": "hex", b"h": "hex", b"2": "bits", b"b": "bits"}
WIDEST_HEX_BYTES = 128
_EXACT_DIGITS = 15  # a float64 holds any whole number of this many


def text_readings(
    opened: Callable[[], BinaryIO], source: str, wanted: Wanted, form: str | None = None
) -> list[BufferImage]:
    """The likelier first. `opened` gives the text from its start, in UTF-8."""
    with opened() as file:
        if stated := _STATED_RADIX.search(file.read(4096)):
            form = form or _FORMS.get(stated[1].lower(), "decimal")

    def read(kind: "type[_Radix]") -> "_Radix":
        with opened() as file:
            return kind(blocks_of(file, source), source, wanted)

    if form in ("decimal", "bits"):
        return list(read(_Decimal if form == "decimal" else _Bits).readings())
    try:
        words = read(_Hex)
    except InputError as error:
        if form or not isinstance(error, _NotHex):
            raise
        return list(read(_Decimal).readings())
    readings = list(words.readings())
    if not form and words.highest_digit <= 1 and words.count * words.longest >= 8 * wanted.nbytes:
        with contextlib.suppress(InputError):
            readings += read(_Bits).readings()
    if not form and 0 < words.highest_digit <= 9 and not (words.is_prefixed or words.is_padded):
        with contextlib.suppress(InputError):
            readings = [*read(_Decimal).readings(), *readings]
    if not readings:
        raise words.too_wide or InputError(f"{source} holds no words that a bus could carry")
    return readings


class _NotHex(InputError):
    """The text holds a sign or a point, so it may be decimal."""


class _Radix:
    """All the words of a text, in one radix."""

    FORM = ""

    def __init__(self, blocks: Iterator[TextBlock], source: str, wanted: Wanted) -> None:
        self.source, self.wanted = source, wanted
        self.count, self.shortest, self.longest, self.highest_digit = 0, WIDEST_WORD, 0, 0
        self.is_prefixed = self.is_padded = self.is_labelled = self.is_cut = False
        self.too_wide: InputError | None = None
        self.parts: list[Array] = []  # decimal numbers
        self.octets = bytearray()  # other words; unlike a list of blocks, it needs no joining
        self.unknown: list[tuple[int, Mask]] = []  # from each of these rows on
        marks = [np.zeros((0, 2), np.intp)]
        for block in blocks:
            marks.append(block.marks + np.array([0, self.count]))
            self.is_labelled |= block.has_labels
            if block.starts.size:
                self._add(block)
                self.count += block.starts.size
        self.marks = np.concatenate(marks)

    def _add(self, block: TextBlock) -> None:
        raise NotImplementedError

    def _readings(self) -> Iterator[BufferImage]:
        raise NotImplementedError

    def readings(self) -> Iterator[BufferImage]:
        return (
            self._readings() if self.count else iter([window(np.zeros(0, np.uint8), self.wanted)])
        )

    def _placed(self, words: Bytes) -> BufferImage:
        unknown = np.zeros(words.shape, bool) if self.unknown else None
        for row, part in self.unknown:
            assert unknown is not None
            part = part[: len(words) - row, : words.shape[1]]
            unknown[row : row + len(part), : part.shape[1] if part.shape[1] > 1 else None] = part
        contents = placed(words, unknown, self.marks, self.is_labelled, self.wanted, self.source)
        return contents._replace(form=self.FORM)

    def _widths(self, least: int) -> list[int]:
        """The sizes in bytes that words may have, if no digits show it."""
        item, wanted = self.wanted.dtype.itemsize, self.wanted
        widths = [w for w in dict.fromkeys((item, least, 4, 8, item * wanted.lanes)) if w >= least]
        fitting = [width for width in widths if width * self.count == wanted.nbytes]
        if wanted.offset is None:
            return fitting or [least if self.count > wanted.size else widths[0]]
        return [width for width in widths if width in (item, least, *fitting)]


class _Hex(_Radix):
    FORM, DIGITS_IN_A_BYTE = "hex", 2

    def _add(self, block: TextBlock) -> None:
        self.is_prefixed = block.has_c_prefixes() and (self.is_prefixed or not self.count)
        lengths = block.ends - block.starts - 2 * self.is_prefixed
        longest, per_byte = int(lengths.max()), self.DIGITS_IN_A_BYTE
        digits = block.digits(lengths, min(longest + -longest % per_byte, WIDEST_WORD - 2))
        highest = int(digits.max())
        if highest >= INVALID:
            word = int((digits >= INVALID).any(1).argmax())
            error = block.error(word, "is not a hex number")
            is_decimal = re.search(rb"[-+.]\d|nan|inf", block.strings()[word], re.IGNORECASE)
            highest = max(self.highest_digit, int((digits[:word] % UNKNOWN).max(initial=0)))
            raise _NotHex(error) if is_decimal and highest <= 9 else error
        if highest == UNKNOWN:
            unknown = (digits == UNKNOWN).reshape(len(digits), -1, per_byte).any(2)
            self.unknown.append((self.count, unknown[:, ::-1]))
            digits &= UNKNOWN - 1
            highest = int(digits.max())
        self._append(self._bytes(digits)[:, ::-1])
        if longest > self.longest:
            self.too_wide = block.error(int(lengths.argmax()), "is wider than a bus word")
        self.longest, self.highest_digit = (
            max(self.longest, longest),
            max(self.highest_digit, highest),
        )
        if not self.is_padded:
            firsts = np.frombuffer(block.spaced, np.uint8)[block.ends - lengths]
            self.is_padded = bool(((firsts == ord("0")) & (lengths > 1)).any())
        others = min(self.shortest, int(lengths[:-1].min(initial=WIDEST_WORD)))
        is_short = lengths[-1] < others == self.longest and others.bit_count() == 1
        is_short &= self.is_padded or lengths[-1] + 2 < others  # else its zeros may be left out
        self.is_cut = bool(block.ends_in_a_word() and is_short)
        self.shortest = others if self.is_cut else min(others, int(lengths[-1]))

    def _rows(self) -> Bytes:
        return np.frombuffer(self.octets, np.uint8).reshape(self.count, -1)

    def _append(self, words: Bytes) -> None:
        width = len(self.octets) // max(self.count, 1)
        if words.shape[1] > width > 0:
            self.octets = bytearray(resized(self._rows(), words.shape[1]).data)
        self.octets += resized(words, max(width, words.shape[1])).data

    def _bytes(self, digits: Bytes) -> Bytes:
        pairs = digits.view("<u2")
        return np.asarray(pairs << 4 | pairs >> 8).astype(np.uint8)

    def _readings(self) -> Iterator[BufferImage]:
        wanted, item = self.wanted, self.wanted.dtype.itemsize
        least = 1 << ((self.longest - 1) // self.DIGITS_IN_A_BYTE).bit_length()
        is_even = self.shortest == self.longest
        # Equal words may each span several bus words, but a long one among shorter ones is damage.
        if least > (WIDEST_HEX_BYTES if is_even else max(wanted.lanes * item, 8)):
            return
        is_full = is_even and self.longest == least * self.DIGITS_IN_A_BYTE
        widths = (
            [least] if is_full and (least > 1 or self.count != wanted.size) else self._widths(least)
        )
        if (
            self.is_prefixed
            and is_even
            and self.longest + 2 == 2 * item
            and self.count == wanted.size
        ):
            self.unknown = [(0, np.ones((self.count, 1), bool))]  # those are Verilog's X digits
        for width in widths:
            words = resized(self._rows(), width)[: self.count - self.is_cut]
            if width > item and len(words) == wanted.size and _is_sign_extended(words, item):
                words = resized(words, item)  # C's printf widens a negative short
            yield self._placed(words)


class _Bits(_Hex):
    FORM, DIGITS_IN_A_BYTE = "bits", 8

    def _bytes(self, digits: Bytes) -> Bytes:
        if digits.max() > 1:
            raise InputError(f"{self.source} holds other digits than 0 and 1")
        return np.packbits(digits, axis=1)


def _is_sign_extended(words: Bytes, item: int) -> bool:
    high, is_negative = words[:, item:], words[:, item - 1] >= 0x80
    return bool((~high.any(1) | ((high == 0xFF).all(1) & is_negative)).all())


class _Decimal(_Radix):
    FORM = "decimal"

    def _add(self, block: TextBlock) -> None:
        strings = block.strings()
        if re.search(rb"[xzuXZU]", block.others):
            unknown = np.strings.strip(strings, b" xzuXZU") == b""
            self.unknown.append((self.count, unknown[:, None]))
            strings[unknown] = b"0"
        try:
            numbers = strings.astype(np.float64)
        except ValueError:
            word = next(place for place, text in enumerate(strings) if not _is_number(text))
            raise block.error(word, "is not a decimal number, nor is the text hex") from None
        is_whole = np.isfinite(numbers) & (numbers == np.rint(numbers))
        if self.wanted.dtype.kind != "f":
            block.refuse(~is_whole, "is not a whole number; save the integers that the core wrote")
        elif not is_whole.all() or re.search(rb"\.|-0\b", block.spaced):
            self.parts.append(numbers)
            return
        if (largest := int(np.abs(numbers).max())) < 10**_EXACT_DIGITS:
            self.parts.append(numbers.astype(np.min_scalar_type(-largest - 1)))
        else:
            block.refuse(~np.strings.isdigit(np.strings.lstrip(strings, b" -")), "is not exact")
            self.parts.append(np.array([int(text) for text in strings], object))

    def _readings(self) -> Iterator[BufferImage]:
        numbers = np.concatenate(self.parts)
        if self.wanted.dtype.kind == "f":
            with np.errstate(over="ignore"):
                values = numbers.astype(self.wanted.dtype.newbyteorder("<"))
            yield self._placed(values[:, None].view(np.uint8))
        if numbers.dtype.kind == "f":
            return
        low, high = int(numbers.min()), int(numbers.max())
        bits = max(~low, high).bit_length() + 1 if low < 0 else high.bit_length()
        for width in self._widths(1 << (max(bits - 1, 0) // 8).bit_length()):
            if width in (1, 2, 4, 8) and numbers.dtype != object:
                yield self._placed(numbers.astype(f"<u{width}")[:, None].view(np.uint8))
            else:
                octets = b"".join((int(n) % 256**width).to_bytes(width, "little") for n in numbers)
                yield self._placed(np.frombuffer(octets, np.uint8).reshape(-1, width))


def _is_number(text: bytes) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
