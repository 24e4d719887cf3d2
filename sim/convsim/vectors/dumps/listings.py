"""Finds the numbers among the other things that a tool prints."""

import binascii
import contextlib
import itertools
import re
from collections.abc import Iterator

from convsim.vectors.dumps.words import without_comments

_FIRST_WORD = re.compile(rb"^[ \t]*([^\s,;]+)", re.MULTILINE)
# Each gives a row's groups of hex digits, and the same bytes as characters.
_BYTE_ROWS = (
    rb"(?mi)^[0-9a-f]{7,8}:((?: (?:[0-9a-f]{2})+)+)  (.*)",  # xxd
    rb"(?m)^[0-9a-f]{8}((?:  ?[0-9a-f]{2})+) +\|(.*)\|",  # hexdump -C
)
_AS_CHARACTERS = bytes(byte if 32 <= byte < 127 else ord(".") for byte in range(256))
_NUMBERS = rb"[ \t]*((?:\w+\[ *\d+\] *=)?[-@:,0-9a-fxzu_ \t]*[0-9a-fxzu][ \t]*)$"


def numbers_in(text: bytes) -> Iterator[bytes]:
    """Texts of nothing but numbers and addresses, one for each kind of listing that this may be."""
    text = b"\n".join(text.splitlines())
    for row in _BYTE_ROWS:
        if rows := re.findall(row, text):
            yield _listed_bytes(rows).hex(" ").encode()
            return
    # ModelSim's transcript has a # before all that is printed. Beside data, that marks a comment.
    if not re.search(rb"(?mi)^" + _NUMBERS, text):
        text = b"".join(line + b"\n" for line in re.findall(rb"(?mi)^# " + _NUMBERS, text))
        if text:
            yield text
    with contextlib.suppress(EOFError):
        yield from _without_counter(without_comments(text))


def _listed_bytes(rows: list[tuple[bytes, bytes]]) -> bytes:
    """`xxd -e` reverses the bytes of each group, and only the characters beside them show it."""
    groups = [list(map(binascii.unhexlify, digits.split())) for digits, _ in rows]
    orders = ([b"".join(group[::step] for group in row) for row in groups] for step in (1, -1))

    def agreement(order: list[bytes]) -> int:
        return sum(
            octets.translate(_AS_CHARACTERS).strip() == characters.strip()
            for octets, (_, characters) in zip(order, rows, strict=True)
        )

    return b"".join(max(orders, key=agreement))


def _without_counter(text: bytes) -> Iterator[bytes]:
    """The text less its first column, if that counts up evenly, as indices and addresses do."""
    text = re.sub(rb"\A,.*", b"", text)  # a table's heading has nothing above its index column
    text = re.sub(rb"\n\w+\s*\Z", b"", text)  # od ends with the address after a part of a row
    firsts = _FIRST_WORD.findall(text)
    for radix in (10, 16, 8):
        with contextlib.suppress(ValueError):
            steps = {int(b, radix) - int(a, radix) for a, b in itertools.pairwise(firsts)}
            if len(steps) == 1 and steps.pop() > 0:
                yield _FIRST_WORD.sub(b"", text)
                return
