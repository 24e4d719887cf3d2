"""A case from the user's own tensors."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from convsim.core.arguments import Array, Operands
from convsim.core.arithmetic import STOCK, Arithmetic
from convsim.core.noise import Noise
from convsim.core.operation import Stimulus
from convsim.cores.conv.axes import to_buffer, to_tensor
from convsim.cores.conv.bands import band_of, row_bands, splits
from convsim.cores.conv.fixed import Fixed, to_fixed
from convsim.cores.conv.layer import Layer
from convsim.cores.conv.layout import (
    FeatureLayout,
    WeightLayout,
)
from convsim.cores.conv.registers import MAX_PRECISION
from convsim.support.arrays import check_array, read_npy
from convsim.support.errors import InputError
from convsim.vectors.case import Case
from convsim.vectors.dumps.files import read_buffer
from convsim.vectors.generate import complete

_FEATURE_FIELDS = {"C": "chin", "H": "hin", "W": "win"}
_WEIGHT_FIELDS = {"O": "chout", "I": "chin", "H": "ky", "W": "kx"}


class Imported(NamedTuple):
    case: Case
    saturated: dict[str, int]  # for each float tensor, how many values were clipped


class _Tensor:
    """The features or the weights: an .npy tensor, or a buffer that is already packed."""

    def __init__(self, description: type[Layer], field: str, path: Path, layout: str) -> None:
        self.field, self.path, self.layout = field, path, layout
        self.dtype, self.is_weights = description.dtypes()[field], field == "weights"
        self.precision_field = "w_precision" if self.is_weights else "in_precision"
        self.tensor = self._read_tensor() if path.suffix.lower() == ".npy" else None
        self.is_float = self.tensor is not None and self.tensor.dtype != self.dtype
        self.saturated = 0

    def _read_tensor(self) -> NDArray[Any]:
        tensor = read_npy(self.path)
        converts = self.dtype == np.int16
        if tensor.dtype != self.dtype and not (converts and tensor.dtype.kind == "f"):
            raise InputError(
                f"{self.path} has dtype {tensor.dtype}, but it must be "
                f"{'float or ' * converts}{self.dtype}"
            )
        if not self.is_weights and tensor.ndim == 4 and len(tensor) == 1:
            tensor = tensor[0]  # a batch of one
        if tensor.ndim != len(self.layout):
            raise InputError(
                f"{self.path} has shape {tensor.shape}, but it must have the axes {self.layout}; "
                "save a buffer that is already packed as .bin or .hex"
            )
        return tensor

    def sizes(self) -> dict[str, int]:
        if self.tensor is None:
            return {}
        fields = _WEIGHT_FIELDS if self.is_weights else _FEATURE_FIELDS
        return {fields[axis]: n for axis, n in zip(self.layout, self.tensor.shape, strict=True)}

    def best_precision(self) -> int:
        return self._to_fixed(None).precision

    def _to_fixed(self, precision: int | None) -> Fixed:
        assert self.tensor is not None
        try:
            return to_fixed(self.tensor, precision)
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None

    def packed(self, layer: Layer) -> Array:
        if self.tensor is None:
            return _read_stored(self.path, layer, self.field)
        values = self.tensor
        if self.is_float:
            values, _, self.saturated = self._to_fixed(getattr(layer, self.precision_field))
        own = layer.WEIGHTS_LAYOUT if self.is_weights else layer.IN_LAYOUT
        return to_buffer(to_tensor(values, self.layout), own, layer.lanes)


def _read_stored(path: Path, layer: Layer, field: str) -> Array:
    """A buffer as it lies in the core's memory."""
    shape, dtype = layer.shapes()[field], layer.dtypes()[field]
    if path.suffix.lower() == ".npy":
        check_array(str(path), array := read_npy(path), dtype, shape)
        return array
    return _read_packed(path, shape, dtype, layer.word_values(shape))


def _read_packed(path: Path, shape: tuple[int, ...], dtype: np.dtype[Any], lanes: int) -> Array:
    contents = read_buffer(path, lanes, int(np.prod(shape)) // lanes, dtype)
    size = contents.values.size
    if contents.word_values not in (1, lanes):
        raise InputError(
            f"{path} has words of {contents.word_values} lanes, but K is {lanes}; "
            f"give --lanes {contents.word_values} if it was packed for that"
        )
    if contents.surplus or contents.missing.any():
        found = size - np.count_nonzero(contents.missing) + contents.surplus
        raise InputError(
            f"{path} holds {found:,} values, but this layer's packed buffer {shape} has {size:,}"
        )
    if contents.unknown.any():
        raise InputError(f"{path} holds X or Z digits, first in value {contents.unknown.argmax()}")
    return contents.values.reshape(shape)


def import_case(
    name: str,
    files: Mapping[str, Path],
    fields: Mapping[str, Any],
    *,
    description: type[Layer] = Layer,
    feature_layout: FeatureLayout = "CHW",
    weight_layout: WeightLayout = "OIHW",
    arithmetic: Arithmetic = STOCK,
    seed: int = 0,
) -> Imported:
    """`files` has one for each input buffer, by its field, and `fields` are the description's.

    Tensors supply the sizes, and float ones the precisions left out.
    """
    operands = [
        _Tensor(description, "feature_in", files["feature_in"], feature_layout),
        _Tensor(description, "weights", files["weights"], weight_layout),
    ]
    values = _with_sizes(fields, operands)
    choosable = description.ranges().keys() - fields.keys()
    free = [o for o in operands if o.is_float and o.precision_field in choosable]
    values |= {operand.precision_field: operand.best_precision() for operand in free}
    choose_output = "out_precision" in choosable and any(o.is_float for o in operands)
    if choose_output:
        values["out_precision"] = 0
    layer = description(**values)
    layer.check_fits(name)

    buffers = {operand.field: operand.packed(layer) for operand in operands}
    others = {f: _read_stored(path, layer, f) for f, path in files.items() if f not in buffers}
    others |= layer.split_outputs(Noise(seed, name).full_range(layer.out_shape, layer.out_dtype))
    while free or choose_output:
        extremes = _extreme_sums(layer, Operands(buffers | others, arithmetic))
        wraps = int(np.abs(extremes).max()).bit_length() >= arithmetic.accumulator_bits
        reducible = [o.precision_field for o in free if getattr(layer, o.precision_field)]
        if not (wraps and reducible and layer.shift):
            layer = _fit_output(layer, extremes, arithmetic) if choose_output else layer
            break
        finest = max(reducible, key=lambda field: getattr(layer, field))
        layer = replace(layer, **{finest: getattr(layer, finest) - 1})
        buffers = {operand.field: operand.packed(layer) for operand in operands}

    saturated = {str(o.path): o.saturated for o in operands if o.is_float}
    del operands, free  # and with them the floats, which are twice the size of the buffers
    stimulus = Stimulus(name, layer, Operands(buffers | others, arithmetic))
    return Imported(complete(stimulus, seed), saturated)


def _extreme_sums(layer: Layer, inputs: Operands) -> NDArray[np.int64]:
    parts: Iterable[tuple[Layer, Operands]] = [(layer, inputs)]
    if splits(layer, inputs):
        parts = (band_of(layer, inputs, rows) for rows in row_bands(layer))
    every = (call.sums(*call.tensors(own)) for call, own in parts)
    ends = np.array([(sums.min(), sums.max()) for sums in every])
    return np.array([ends.min(), ends.max()])


def _with_sizes(fields: Mapping[str, Any], operands: list[_Tensor]) -> dict[str, Any]:
    values = dict(fields)
    sources = dict.fromkeys(fields, "the options")
    for operand in operands:
        source = f"{operand.path} (read as {operand.layout})"
        for field, size in operand.sizes().items():
            if values.setdefault(field, size) != size:
                raise InputError(
                    f"{field} is {size} in {source}, but {values[field]} in {sources[field]}"
                )
            sources[field] = source
    if absent := [field for field in ("chin", "hin", "win", "chout") if field not in values]:
        options = ", ".join(f"--{field}" for field in absent)
        raise InputError(f"a packed file does not say its shape; give {options}")
    return values


def _fit_output(layer: Layer, extremes: NDArray[np.int64], arithmetic: Arithmetic) -> Layer:
    """The layer with the most output fraction bits that saturate nothing."""
    for precision in range(min(layer.shift, MAX_PRECISION), 0, -1):
        candidate = replace(layer, out_precision=precision)
        scaled = candidate.rescale(layer.activate(layer.wrap(extremes, arithmetic)), arithmetic)
        if np.array_equal(layer.saturate(scaled), scaled):
            return candidate
    return layer
