"""Trying mistakes on a convolution quickly, however large it is."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from convsim.core.arguments import Array, Operands
from convsim.core.operation import Operation
from convsim.cores.conv import axes
from convsim.cores.conv.diagnosis.mistakes import catalogue
from convsim.cores.conv.layer import Layer
from convsim.vectors.case import Case
from convsim.vectors.diagnosis.trial import Mistake, Mistakes, Trial, altered

_EXCERPT_REACH = 3  # outputs on each side of the one that is wanted
_MOST_SUMS = 1 << 20  # at once


class ConvTrial(Trial):
    def __init__(self, case: Case, actual: Array, *, strict: bool = True) -> None:
        super().__init__(case, actual, strict=strict)
        assert isinstance(case.layer, Layer)
        self.layer = case.layer
        self._sums: dict[Mistakes, Array] = {}

    def own_mistakes(self) -> Iterable[Mistake]:
        return catalogue(self.layer, self.case.arithmetic)

    def reference(self, call: Operation, inputs: Operands, mistakes: Mistakes) -> Array:
        assert isinstance(call, Layer)
        is_fused = type(call) is Layer and not self.is_small
        if is_fused or type(call).reference is not Layer.reference:
            return super().reference(call, inputs, mistakes)
        if not self.is_small:
            return call.stored(_in_channel_blocks(call, inputs), inputs)
        early = tuple(mistake for mistake in mistakes if not mistake.is_late)
        if early not in self._sums:
            self._sums[early] = call.sums(*call.tensors(inputs))
        return call.stored(call.finish(self._sums[early].copy(), inputs), inputs)

    def excerpt(self, index: int) -> Trial:
        """One group of output channels, on a patch of the input."""
        layer, place = self.layer, self.layer.locate(index)
        group = layer.lanes if "K" in layer.OUT_LAYOUT else 2
        first = int(place["channel"]) // group * group
        channels = slice(first, min(first + group, layer.chout))
        (ys, rows, sound_rows), (xs, columns, sound_columns) = (
            _cut(
                int(place["row"]),
                layer.hin,
                layer.hout,
                layer.stored_size[0],
                layer.sy,
                layer.span_y,
            ),
            _cut(
                int(place["column"]),
                layer.win,
                layer.wout,
                layer.stored_size[1],
                layer.sx,
                layer.span_x,
            ),
        )
        sizes = {"chout": channels, "hin": ys, "win": xs}
        try:
            small = type(layer)(**vars(layer) | {f: s.stop - s.start for f, s in sizes.items()})
            height, width = small.stored_size
            out = {
                "C": channels,
                "H": slice(rows, rows + height),
                "W": slice(columns, columns + width),
            }
            expected, before, actual = (
                _part(array.reshape(layer.out_shape), layer.OUT_LAYOUT, out, layer.lanes)
                for array in (self.case.expected, self.case.out_before, self.actual)
            )
            inputs = {field: buffer[channels] for field, buffer in self.case.inputs.items()} | {
                "feature_in": _part(self.case.feature_in, layer.IN_LAYOUT, {"H": ys, "W": xs}, 1),
                "weights": _part(self.case.weights, layer.WEIGHTS_LAYOUT, {"O": channels}, 1),
            }
            case = Case(
                name=self.case.name,
                layer=small,
                inputs=inputs,
                out_before=before,
                expected=expected,
                arithmetic=self.case.arithmetic,
            )
        except ValueError:  # a description's limits or other buffers may not allow the cut
            return self
        sound = np.zeros((small.chout, height, width), bool)
        sound[:, sound_rows, sound_columns] = True
        excerpt = ConvTrial(case, actual, strict=False)
        excerpt.is_small = True
        excerpt.sound = axes.to_buffer(sound, layer.OUT_LAYOUT, layer.lanes).ravel()
        return excerpt


def _cut(
    wanted: int, size: int, outputs: int, stored: int, stride: int, span: int
) -> tuple[slice, int, slice]:
    """Along one axis: the inputs to keep, their first output, and the outputs that stay sound."""
    step = stride * max(outputs // stored, 1)  # inputs from one stored output to the next
    margin = -(-span // step) + 1  # outputs whose windows may reach over a cut
    first = max(wanted - _EXCERPT_REACH - margin, 0)
    dropped = max(stored - 1 - wanted - _EXCERPT_REACH - margin, 0)
    sound = slice(margin if first else 0, -margin if dropped else None)
    return slice(first * step, size - dropped * step), first, sound


def _part(buffer: Array, layout: str, spans: dict[str, slice], lanes: int) -> Array:
    if "C" in spans:
        spans = spans | {"G": slice(spans["C"].start // lanes, -(-spans["C"].stop // lanes))}
    return np.ascontiguousarray(buffer[tuple(spans.get(axis, slice(None)) for axis in layout)])


def _in_channel_blocks(call: Layer, inputs: Operands) -> Array:
    """A large layer's 64-bit sums would take many times the memory of its output."""
    features, weights = call.tensors(inputs)
    step = max(_MOST_SUMS // (call.hout * call.wout), 1)
    per_channel = [f for f, buffer in inputs.items() if buffer.shape == (call.chout,)]
    values = np.empty((call.chout, *call.stored_size), call.out_dtype)
    for first in range(0, call.chout, step):
        block = slice(first, first + step)
        own: dict[str, Any] = {field: inputs[field][block] for field in per_channel}
        part = altered(call, chout=len(weights[block]))
        sums = part.sums(features, weights[block])
        values[block] = part.finish(sums, Operands(inputs | own, inputs.arithmetic))
    return values
