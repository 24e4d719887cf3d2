"""Masks over an output, which may hold millions of values."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from convsim.core.operation import Operation
from convsim.support.arrays import release_mapped

Mask = NDArray[np.bool_]
_BLOCK_VALUES = 1 << 18


def blocks(size: int) -> Iterator[slice]:
    """Working block by block keeps temporary arrays small, and mapped files out of memory."""
    for start in range(0, size, _BLOCK_VALUES):
        release_mapped()
        yield slice(start, start + _BLOCK_VALUES)


def unused_mask(layer: Operation) -> Mask:
    """Where the output holds no result."""
    if not (unused := layer.unused()):
        return np.broadcast_to(False, layer.out_shape)
    mask = np.zeros(layer.out_shape, bool)
    mask[unused] = True
    return mask


def first_true(mask: Mask, most: int) -> list[int]:
    """Flat indices of the first set entries, without listing millions of them."""
    flat, found, start = mask.ravel(), list[int](), 0
    while len(found) < most and start < flat.size:
        index = start + int(flat[start:].argmax())
        if not flat[index]:
            break
        found.append(index)
        start = index + 1
    return found
