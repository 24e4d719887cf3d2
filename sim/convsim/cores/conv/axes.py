"""Layouts, written as their axes from the slowest to the fastest.

H and W are rows and columns, C or I the channel, and O the output channel of a weight. G and K
together stand for the channel: its group, and its lane in the group.
"""

import functools
from collections.abc import Mapping

from convsim.core.arguments import Array, Shape
from convsim.support.lazy import np


def _letters(layout: str) -> str:
    return layout.replace("I", "C")


@functools.cache
def _plain(layout: str) -> str:
    """The same axes in the order of an ordinary tensor."""
    return "".join(axis for axis in "OCGKHW" if axis in _letters(layout))


def is_layout(layout: object, *, of_weights: bool) -> bool:
    plain = [f"{'O' * of_weights}{channel}HW" for channel in ("C", "GK")]
    return isinstance(layout, str) and sorted(_letters(layout)) in map(sorted, plain)


def buffer_shape(layout: str, sizes: Mapping[str, int], lanes: int) -> Shape:
    known = {**sizes, "I": sizes["C"], "G": -(-sizes["C"] // lanes), "K": lanes}
    return tuple(map(known.__getitem__, layout))


def to_tensor(buffer: Array, layout: str) -> Array:
    """CHW or OIHW. Unused lanes become channels at the end."""
    tensor = buffer.transpose([_letters(layout).index(axis) for axis in _plain(layout)])
    return tensor.reshape(*tensor.shape[: "O" in layout], -1, *tensor.shape[-2:])


def to_buffer(tensor: Array, layout: str, lanes: int) -> Array:
    """The inverse of `to_tensor`. Lanes beyond the last channel are zero."""
    if "K" in layout:
        *outer, channels, height, width = tensor.shape
        if missing := -channels % lanes:
            spare = np.zeros((*outer, missing, height, width), tensor.dtype)
            tensor = np.concatenate([tensor, spare], axis=-3)
        tensor = tensor.reshape(*outer, -1, lanes, height, width)
    order = [_plain(layout).index(axis) for axis in _letters(layout)]
    return np.ascontiguousarray(tensor.transpose(order))
