"""Settles the shape, type and preprocessing of a model's inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx

from convsim.network.graph import declared_shape, fix_shape
from convsim.network.portable.files import is_array_file, read_array
from convsim.network.portable.pixels import picture_axes
from convsim.network.preprocess import Preprocessing
from convsim.network.program import NetworkInput
from convsim.support.errors import InputError


def fix_sources(
    model: onnx.ModelProto,
    files: Mapping[str, list[Path]],
    preprocessing: Preprocessing | None,
    input_shape: Sequence[int] | None,
    crop: Sequence[int] | None,
) -> tuple[list[NetworkInput], list[str]]:
    """Give each input a fixed shape. Describe them, and name those whose batch was open.

    `input_shape` is the first input's. `preprocessing` and `crop` are for those that get pixels,
    or else for the first.
    """
    values = model.graph.input
    pictures = [v.name for v in values if _holds_pixels(files[v.name][0], v.name)]
    fixed = [
        _fix_source(
            value,
            files[value.name][0],
            input_shape if value.name == values[0].name else None,
            *((preprocessing, crop) if value.name in (pictures or [values[0].name]) else ()),
        )
        for value in values
    ]
    return [source for source, _ in fixed], [source.tensor for source, is_open in fixed if is_open]


def _holds_pixels(path: Path, name: str) -> bool:
    return not is_array_file(path) or read_array(path, name).dtype == np.uint8


def _fix_source(
    value: onnx.ValueInfoProto,
    first_file: Path,
    input_shape: Sequence[int] | None,
    preprocessing: Preprocessing | None = None,
    crop: Sequence[int] | None = None,
) -> tuple[NetworkInput, bool]:
    element = value.type.tensor_type.elem_type
    if element not in onnx.helper.get_all_tensor_dtypes() - {onnx.TensorProto.STRING}:
        raise InputError(f"the input {value.name} is not a tensor of numbers")
    dtype = onnx.helper.tensor_dtype_to_np_dtype(element)
    is_pixels = _holds_pixels(first_file, value.name)
    if preprocessing is None and is_pixels:
        preprocessing = Preprocessing()
    if preprocessing and dtype.kind != "f" and preprocessing.scale == Preprocessing.scale:
        preprocessing = replace(preprocessing, scale=(1.0,))  # whole numbers cannot run 0 to 1
    if value.type.tensor_type.HasField("shape") and not declared_shape(value):
        return NetworkInput(
            tensor=value.name, shape=(), dtype=dtype.name, preprocessing=None
        ), False

    sizes = list(input_shape or declared_shape(value))
    if len(sizes) == len(declared_shape(value)) - 1:
        sizes.insert(0, None)  # the batch was left out
    if crop:
        sample = sizes[1:]
        sample[picture_axes(tuple(sample))] = [*crop] * 2 if len(crop) == 1 else crop
        sizes[1:] = sample
    if not is_pixels and (not sizes or None in sizes[1:]):
        found = read_array(first_file, value.name).shape
        sizes = [*(sizes[:1] or [None]), *found[len(found) != len(sizes) - 1 :]]
    is_open = not any(sizes[:1] + declared_shape(value)[:1])
    fix_shape(value, sizes)
    shape = tuple(dimension.dim_value for dimension in value.type.tensor_type.shape.dim)
    source = NetworkInput(
        tensor=value.name, shape=shape, dtype=dtype.name, preprocessing=preprocessing
    )
    return source, is_open
