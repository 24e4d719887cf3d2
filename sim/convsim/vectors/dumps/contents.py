"""The part of a memory image that holds one buffer."""

from typing import Any, NamedTuple

import numpy as np

from convsim.core.arguments import Array
from convsim.support.errors import InputError
from convsim.vectors.dumps.words import Bytes, Indices
from convsim.vectors.masks import Mask


class Wanted(NamedTuple):
    dtype: np.dtype[Any]
    size: int  # in values
    lanes: int
    offset: int | None = None  # in bytes, if the image holds more than the buffer

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize


class BufferImage(NamedTuple):
    values: Array  # flat
    unknown: Mask  # X or Z
    missing: Mask  # not in the file
    surplus: int = 0  # values in the file outside the buffer
    word_values: int = 1  # how many values each word of a text holds
    form: str = "binary"

    @property
    def fits(self) -> bool:
        return not (self.surplus or self.missing.any())

    def covers(self, wanted: Wanted) -> bool:
        """With an offset, the file may hold more than the buffer."""
        return self.fits if wanted.offset is None else not self.missing.any()


def window(
    octets: Bytes, wanted: Wanted, start: int = 0, unknown: Mask | None = None
) -> BufferImage:
    """From the bytes of an image. Masks that are never written take no memory."""
    item = wanted.dtype.itemsize
    part = octets[start : start + wanted.nbytes]
    missing, hidden = np.zeros(wanted.size, bool), np.zeros(wanted.size, bool)
    missing[part.size // item :] = True
    if unknown is not None:
        hidden[np.flatnonzero(unknown[start : start + wanted.nbytes]) // item] = True
    surplus = -((part.size - octets.size) // item)
    if part.size < wanted.nbytes:
        part = np.pad(part, (0, wanted.nbytes - part.size))
    return BufferImage(part.view(wanted.dtype.newbyteorder("<")), hidden, missing, surplus)


def placed(
    words: Bytes, unknown: Mask | None, marks: Indices, labelled: bool, wanted: Wanted, source: str
) -> BufferImage:
    """From rows of bytes. Each mark is an address, and the row that it comes before."""
    (count, width), item = words.shape, wanted.dtype.itemsize
    marks = marks[marks[:, 1] < count]
    addresses, rows = marks.T
    step = width
    if labelled and marks.size:
        addresses, step = _label_bytes(addresses, rows, width)
    else:
        addresses = addresses * width
    origins = addresses - rows * step  # where row 0 would be, counting from each mark
    if not marks.size or rows[0]:
        origins, rows = np.append(0, origins), np.append(0, rows)
    is_one_run = (origins == origins[0]).all()
    places = np.array([0, count - 1]) * step + origins[0]
    if not is_one_run:
        places = np.repeat(origins, np.diff(rows, append=count)) + np.arange(count) * step
    lowest, start = int(places.min()), wanted.offset
    if start is None:  # addresses past the buffer's size are those of a larger memory
        start = lowest if lowest >= wanted.nbytes else 0
    elif start < lowest and labelled:  # the offset may count from the start of the dump
        start += lowest
    if is_one_run and step > 0 and start >= lowest:
        contents = window(
            words.ravel(), wanted, start - lowest, unknown if unknown is None else unknown.ravel()
        )
        return contents._replace(word_values=max(width // item, 1))
    if is_one_run:
        places = origins[0] + np.arange(count) * step
    ordered = np.sort(places)
    if (repeated := ordered[1:][np.diff(ordered) < width]).size:
        raise InputError(
            f"{source} gives the word at @{repeated[0] // width:x} twice; is it two dumps?"
        )
    places = (places - start)[:, None] + np.arange(width)
    inside = (places >= 0) & (places < wanted.nbytes)
    octets, (hidden, found) = np.zeros(wanted.nbytes, np.uint8), np.zeros((2, wanted.nbytes), bool)
    octets[places[inside]], found[places[inside]] = words[inside], True
    if unknown is not None:
        hidden[places[inside]] = unknown[inside]
    return window(octets, wanted, 0, hidden)._replace(
        missing=np.asarray(~found.reshape(-1, item).all(1)),
        surplus=-(-int(np.count_nonzero(~inside)) // item),
        word_values=max(width // item, 1),
    )


def _label_bytes(labels: Indices, rows: Indices, width: int) -> tuple[Indices, int]:
    """Labels may be hex or decimal, count bytes or words, and rise or fall. Their steps tell.

    Returns them as byte addresses, and the bytes from one word to the next.
    """
    radixes = [labels]
    places = range(int(labels.max()).bit_length() // 4 + 1)
    if all((labels >> 4 * place & 15).max() < 10 for place in places):
        radixes.append(np.sum([(labels >> 4 * place & 15) * 10**place for place in places], axis=0))
    guesses = [(a * unit, s) for s in (width, -width) for a in radixes for unit in (1, width)]
    return max(guesses, key=lambda g: np.count_nonzero(np.diff(g[0]) == np.diff(rows) * g[1]))


def resized(rows: Bytes, width: int) -> Bytes:
    """Each row cut, or filled with zeros, to this width."""
    if width <= rows.shape[1]:
        return np.ascontiguousarray(rows[:, :width])
    return np.pad(rows, ((0, 0), (0, width - rows.shape[1])))
