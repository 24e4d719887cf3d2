"""A large layer, some rows at a time: its 64-bit sums would take many times its output's memory."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from convsim.core.altering import altered
from convsim.core.arguments import Array, Operands
from convsim.cores.conv.flaws import checked_values
from convsim.cores.conv.layer import Layer

BAND_VALUES = 1 << 17  # of the input or the output, unless one row has more


def rows_in(layout: str, rows: slice) -> tuple[slice, ...]:
    """The index of these rows in a buffer."""
    return tuple(rows if axis == "H" else slice(None) for axis in layout)


def row_bands(layer: Layer) -> Iterator[slice]:
    step = max(BAND_VALUES // max(layer.chout * layer.wout, layer.chin * layer.win * layer.sy), 1)
    return (slice(first, min(first + step, layer.hout)) for first in range(0, layer.hout, step))


def band_of(layer: Layer, inputs: Operands, rows: slice) -> tuple[Layer, Operands]:
    """The call that gives only these rows of the output."""
    top = rows.start * layer.sy - layer.pad_y
    bottom = (rows.stop - 1) * layer.sy - layer.pad_y + layer.span_y
    read = slice(max(top, 0), min(max(bottom, 0), layer.hin))
    features = inputs.feature_in[rows_in(layer.IN_LAYOUT, read)]
    if not features.size:  # the windows lie wholly in the padding
        features = np.zeros_like(inputs.feature_in[rows_in(layer.IN_LAYOUT, slice(1))])
    height = features.shape[layer.IN_LAYOUT.index("H")]
    band = altered(layer, hin=height, hout=rows.stop - rows.start, pad_y=max(-top, 0))
    cut = {
        "feature_in": features,
        "feature_out": inputs.feature_out[rows_in(layer.OUT_LAYOUT, rows)],
    }
    return band, Operands(inputs | cut, inputs.arithmetic)


def banded_output(layer: Layer, inputs: Operands) -> Array:
    """For a layer that `splits`."""
    output = np.empty(layer.out_shape, layer.out_dtype)
    for rows in row_bands(layer):
        band, own = band_of(layer, inputs, rows)
        values = layer.finish(band.sums(*band.tensors(own)), inputs)
        output[rows_in(layer.OUT_LAYOUT, rows)] = band.stored(
            checked_values(layer, values, band), own
        )
    return output


def splits(layer: Layer, inputs: Operands) -> bool:
    """Whether bands are sure to give the same output as the whole layer."""
    fixed = "reference", "tensors", "sums", "stored", "from_plain"
    if any(getattr(type(layer), step) is not getattr(Layer, step) for step in fixed):
        return False
    try:
        values = layer.finish(_EachSum(), inputs)  # type: ignore[arg-type]
    except Exception:  # whatever else finish() tried to do with the sums
        return False
    return isinstance(values, _EachSum) and layer.stored_size == (layer.hout, layer.wout)


class _EachSum(NDArrayOperatorsMixin):
    """Stands for the sums, and allows only arithmetic on each one alone, the same in every row."""

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Self:
        return self._with(method == "__call__" and not ufunc.signature, operands, options)

    def __array_function__(self, function: Any, _: Any, operands: Any, options: Any) -> Self:
        return self._with(function in (np.where, np.clip) and len(operands) == 3, operands, options)

    def _with(self, is_allowed: bool, operands: Any, options: dict[str, Any]) -> Self:
        shapes = [np.shape(o) for o in operands if not isinstance(o, _EachSum)]
        is_in_place = options.keys() == {"out"} and options["out"] == (self,)
        if not is_allowed or (options and not is_in_place):
            raise TypeError
        if any(shape[-2:-1] not in ((), (1,)) for shape in shapes):
            raise TypeError
        return self

    def astype(self, dtype: Any) -> Self:
        return self

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError

    def __bool__(self) -> bool:
        raise TypeError
