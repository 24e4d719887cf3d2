"""Copies between planes and bus words. NumPy is slow along an axis as short as a word."""

import functools
import sys
from collections.abc import Callable

from convsim.core.arguments import Array
from convsim.network.portable.driver import copy_array

_FEWEST_VALUES = 1 << 12  # below this, compiling would cost more than it can save


def copy_lanes(target: Array, source: Array) -> None:
    """`target[...] = source`, both as group, lane, row, column, and one a view of bus words."""
    if source.size >= _FEWEST_VALUES and "numba" in sys.modules:
        groups, lanes = source.shape[:2]
        to_words = target.itemsize < source.itemsize
        planes, view = (source, target) if to_words else (target, source)
        words = view.transpose(0, 2, 3, 1)
        if planes.flags.c_contiguous and words.flags.c_contiguous:
            copy = _compiled(to_words, lanes)
            copy(planes.reshape(groups, lanes, -1), words.reshape(groups, -1), (0,) * lanes)
            return
    copy_array(target, source)


@functools.cache
def _compiled(to_words: bool, lanes: int) -> Callable[[Array, Array, tuple[int, ...]], None]:
    import numba

    from convsim.support.jit import jit_for

    planes = (numba.int32 if to_words else numba.float32)[:, :, ::1]
    word = numba.types.UniTuple(numba.int64, lanes)
    return jit_for(planes, numba.int16[:, ::1], word)(_to_words if to_words else _to_planes)


# The length of `word` is known when these are compiled, which lets their loops vectorise.
def _to_words(planes: Array, words: Array, word: tuple[int, ...]) -> None:
    for group in range(len(planes)):
        source, target = planes[group], words[group]
        for pixel in range(planes.shape[2]):
            for lane in range(len(word)):
                target[pixel * len(word) + lane] = source[lane, pixel]


def _to_planes(planes: Array, words: Array, word: tuple[int, ...]) -> None:
    for group in range(len(planes)):
        for lane in range(len(word)):
            source, target = words[group, lane:], planes[group, lane]
            for pixel in range(len(target)):
                target[pixel] = source[pixel * len(word)]
