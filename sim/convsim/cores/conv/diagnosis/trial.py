"""Trying mistakes on a convolution quickly, however large it is."""

import functools
import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from convsim.core.arguments import Array, Operands
from convsim.core.operation import Operation
from convsim.cores.conv import axes
from convsim.cores.conv.bands import band_of, row_bands, rows_in, splits
from convsim.cores.conv.diagnosis.mistakes import catalogue
from convsim.cores.conv.layer import Layer
from convsim.cores.conv.sums import put_off_kernel
from convsim.support.arrays import release_mapped
from convsim.vectors.case import Case
from convsim.vectors.diagnosis.trial import Mistake, Mistakes, Prediction, Predictions, Trial
from convsim.vectors.masks import unused_mask

_EXCERPT_REACH = 3  # outputs on each side of the one that is wanted


class ConvTrial(Trial):
    def __init__(self, case: Case, actual: Array, *, strict: bool = True) -> None:
        super().__init__(case, actual, strict=strict)
        assert isinstance(case.layer, Layer)
        self.layer = case.layer
        self._sums: dict[Mistakes, Array] = {}

    def own_mistakes(self) -> Iterable[Mistake]:
        return catalogue(self.layer, self.case.arithmetic)

    def computed(self, mistakes: Mistakes) -> Predictions:
        is_flat = all(m.reach is not None and not m.is_computed for m in mistakes)
        if self.is_small or is_flat or not self._splits:
            yield from super().computed(mistakes)
            return
        call, inputs = self.mistaken_call(mistakes)
        assert isinstance(call, Layer)
        layer, layout = self.layer, call.OUT_LAYOUT
        is_alike = (call.out_shape, call.unused()) == (layer.out_shape, layer.unused())
        if is_alike and all(mistake.is_local or not mistake.output for mistake in mistakes):
            for rows in row_bands(call):
                band, own = band_of(call, inputs, rows)
                part = replace(self.whole, index=rows_in(layout, rows), call=band)
                release_mapped()
                yield part, Prediction(_output(band, own), part.used)
            return
        # In any shape and layout the buffer starts with the first row, which refutes most.
        band, own = band_of(call, inputs, slice(0, 1))
        size = math.prod(band.out_shape)
        if not mistakes[1:] and layout.index("H") < layout.index("W") and size <= self.actual.size:
            sound = np.arange(size) < band.wout
            part = replace(self.whole, index=(slice(0, size),), call=band, sound=sound)
            yield part, Prediction(_output(band, own), ~unused_mask(band).ravel())
        yield from super().computed(mistakes)

    @functools.cached_property
    def _splits(self) -> bool:
        put_off_kernel()  # which would take more memory than all the rest
        return splits(self.layer, self.case.before.read_only())

    def reference(self, call: Operation, inputs: Operands, mistakes: Mistakes) -> Array:
        assert isinstance(call, Layer)
        if not self.is_small or type(call).reference is not Layer.reference:
            return super().reference(call, inputs, mistakes)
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
        mask = axes.to_buffer(sound, layer.OUT_LAYOUT, layer.lanes).ravel()
        excerpt.whole = replace(excerpt.whole, sound=mask)
        return excerpt


def _output(call: Layer, inputs: Operands) -> Array:
    return call.stored(call.finish(call.sums(*call.tensors(inputs)), inputs), inputs).ravel()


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
