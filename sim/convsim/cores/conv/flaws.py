"""What the description of a changed convolution can get wrong: each member, and its problem."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from convsim.core.arguments import Array, Buffer
from convsim.core.description_file import mistake_in
from convsim.core.operation import are_sizes
from convsim.cores.conv import axes
from convsim.cores.conv.geometry import LANE_COUNTS, MODES
from convsim.cores.conv.layer import Layer

Flaws = Iterator[tuple[str, str]]


def layer_flaws(core: type[Layer]) -> Flaws:
    buffers = {a.field: a.is_output for a in core.ARGUMENTS if isinstance(a, Buffer)}
    for field, is_output in (("feature_in", False), ("weights", False), ("feature_out", True)):
        if buffers.get(field) != is_output:
            kind = "an output" if is_output else "an input"
            yield "ARGUMENTS", f"a Layer needs {kind} Buffer whose field is {field!r}"
    if core.dtypes()["weights"].kind == "f" and core.sums is Layer.sums:
        yield "", "a convolution of floats derives from convsim.FloatConv, not Layer"
    for member in ("IN_LAYOUT", "WEIGHTS_LAYOUT", "OUT_LAYOUT"):
        if not axes.is_layout(getattr(core, member), of_weights=member[0] == "W"):
            usual = "OHWGK, OIHW or HWIO" if member[0] == "W" else "GHWK, CHW or HWC"
            yield member, f"{member} is {getattr(core, member)!r}, not axes such as {usual}"
    for field, value in core.fixed_fields().items():
        if value is dataclasses.MISSING:
            yield field, f"{field} has no Scalar in ARGUMENTS, so give its value: {field} = ..."
    if core.lanes not in LANE_COUNTS:
        yield "lanes", f"lanes is {core.lanes!r}, but it must be one of {LANE_COUNTS}"
    for argument in core.ARGUMENTS:
        if argument.field == "mode" and len(core.MODES) > getattr(argument, "highest", 0) + 1:
            yield "MODES", f"the register {argument.name} is too narrow for {len(core.MODES)} MODES"
    pads_as_stock = core.padding is Layer.padding and core.pad_x is Layer.pad_x
    if pads_as_stock and (new := [mode for mode in core.MODES if mode not in MODES]):
        yield "MODES", f"the mode {new[0]!r} needs a padding(self, span) that says how it pads"


def wrong_geometry(layer: Layer) -> Flaws:
    """Each member is asked after those that it follows from."""
    for member in ("dilation", "shift", "padding", "pad_x", "pad_y", "hout", "wout"):
        value = layer.padding(layer.span_x) if member == "padding" else getattr(layer, member)
        if not isinstance(value, int | np.integer):
            yield member, f"{member} must give an integer, not {value!r}"
    if np.shape(size := layer.stored_size) != (2,) or not are_sizes(*size):
        yield "stored_size", f"stored_size must give two integers, not {size!r}"


def wrong_steps(layer: Layer) -> Flaws:
    is_float = layer.out_dtype.kind == "f"
    sums = np.ones((layer.chout, 1, 1), layer.out_dtype if is_float else np.int64)
    for step, more in (
        ("product", [sums]),
        ("wrap", [layer.ARITHMETIC]),
        ("activate", []),
        ("rescale", [layer.ARITHMETIC]),
    ):
        if getattr(type(layer), step) is not getattr(Layer, step):
            result = getattr(layer, step)(sums, *more)
            if np.asarray(result).dtype.kind not in ("f" if is_float else "iu"):
                wanted, found = (
                    "floats" if is_float else "integers",
                    getattr(result, "dtype", result),
                )
                yield step, f"{step}() must return {wanted}, not {found}"


def checked_values(layer: Layer, values: Array, part: Layer) -> Array:
    """What `finish` gave for all of the layer, or for a part of it."""
    shape, kinds = (part.chout, *part.stored_size), "f" if layer.out_dtype.kind == "f" else "iu"
    if np.shape(values) != shape or np.asarray(values).dtype.kind not in kinds:
        raise mistake_in(
            type(layer),
            f"finish() must return {'floats' if kinds == 'f' else 'integers'} of shape "
            f"{shape}, but gave {np.asarray(values).dtype} of shape {np.shape(values)}",
            *("finish", "activate", "rescale", "saturate", "wrap", "sums", "product"),
        )
    return values
