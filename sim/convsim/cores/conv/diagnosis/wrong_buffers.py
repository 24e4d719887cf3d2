"""Mistakes in how a convolution's buffers are laid out or walked."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from convsim.core.arguments import Array
from convsim.cores.conv import axes
from convsim.cores.conv.layer import Layer
from convsim.vectors.diagnosis.mistakes import Change, changing, moving, unwritten
from convsim.vectors.diagnosis.parts import OutputPart
from convsim.vectors.diagnosis.trial import Mistake, Prediction

_FLIPS = {
    (2, 3): "both ways, as in a true convolution",
    (2,): "top to bottom",
    (3,): "left to right",
}


def wrong_buffers(layer: Layer) -> Iterator[Mistake]:
    if "K" in layer.IN_LAYOUT:
        group = partial(Mistake, "last_group")
        text = "the last partial group of input channels is dropped"
        yield group(text, inputs=_in_weights(_partial_group_zeroed), is_usual=True)
        text += ", also from the weights' stride"
        yield group(text, attributes=_groups_rounded_down, is_usual=True)
        text = "unused input lanes are left out of the sum"
        yield Mistake("unused_lanes", text, inputs=_in_weights(_unused_lanes_zeroed))
    for is_zero in (False, True) if "K" in layer.OUT_LAYOUT else ():
        yield Mistake(
            "last_group",
            "the last partial group of output channels is dropped" + ", and is zero" * is_zero,
            output=partial(_partial_group_unwritten, is_zero),
            is_usual=not is_zero,
        )
    for turned, how in _FLIPS.items():
        flipped = _in_weights(partial(_flipped, turned))
        text = f"the kernel is flipped {how}"
        yield Mistake("flipped_kernel", text, inputs=flipped, is_usual=len(turned) == 2)
    for change in (_read_by_column, _stored_by_column):
        text, is_usual = "the kernel is transposed", change is _read_by_column
        yield Mistake("transposed_kernel", text, inputs=_in_weights(change), is_usual=is_usual)
    yield from _other_layouts(layer)
    for buffer in layer.input_buffers:
        if buffer.field not in ("feature_in", "weights"):
            zeroed = changing(**{buffer.field: lambda _, values: np.zeros_like(values)})
            text = f"{buffer.name} is ignored"
            yield Mistake("ignored_buffer", text, inputs=zeroed, is_usual=True, is_late=True)


def _in_weights(change: Callable[[Layer, Array], Array]) -> Any:
    """From a change to a copy of the OIHW weights, whose unused lanes are channels at the end."""

    def in_buffer(layer: Any, buffer: Array) -> Array:
        weights = change(layer, axes.to_tensor(buffer, layer.WEIGHTS_LAYOUT).copy())
        return axes.to_buffer(weights, layer.WEIGHTS_LAYOUT, layer.lanes)

    return changing(weights=in_buffer)


def _flipped(turned: tuple[int, ...], layer: Layer, weights: Array) -> Array:
    return np.flip(weights, turned)


def _stored_by_column(layer: Layer, weights: Array) -> Array:
    return weights.swapaxes(2, 3).reshape(weights.shape)


def _read_by_column(layer: Layer, weights: Array) -> Array:
    return weights.reshape(weights.swapaxes(2, 3).shape).swapaxes(2, 3)


def _partial_group_zeroed(layer: Layer, weights: Array) -> Array:
    weights[:, layer.chin - layer.chin % layer.lanes :] = 0
    return weights


def _unused_lanes_zeroed(layer: Layer, weights: Array) -> Array:
    weights[:, layer.chin :] = 0
    return weights


def _groups_rounded_down(layer: Layer) -> dict[str, Any]:
    if layer.chin >= layer.lanes:
        return {"chin": layer.chin - layer.chin % layer.lanes}
    return {"tensors": lambda call, inputs: [t * 0 for t in type(call).tensors(call, inputs)]}


def _partial_group_unwritten(is_zero: bool, part: OutputPart, prediction: Prediction) -> Prediction:
    layer: Any = part.layer
    lost = np.zeros(layer.out_shape, bool)
    lost.swapaxes(0, layer.OUT_LAYOUT.index("G"))[layer.chout // layer.lanes :] = True
    return unwritten(part, prediction, lost.ravel(), is_zero=is_zero)


def _other_layouts(layer: Layer) -> Iterator[Mistake]:
    """Buffers that hold a plain tensor, but not in the core's layout."""
    own = layer.IN_LAYOUT, layer.WEIGHTS_LAYOUT, layer.OUT_LAYOUT
    choices = [(f, w, "") for f, w in itertools.product(("CHW", "HWC", ""), ("OIHW", "HWIO", ""))]
    whole = [("CHW", "OIHW", "CHW"), ("HWC", "HWIO", "HWC")]
    for chosen in (*choices, ("", "", "CHW"), ("", "", "HWC"), *whole):
        if any(chosen) and not any(a == b for a, b in zip(chosen, own, strict=True)):
            features, weights, out = chosen
            named = zip(chosen, ("features", "weights", "output"), strict=True)
            inputs: dict[str, Change] = {}
            if features:
                inputs["feature_in"] = partial(_laid_out, own[0], features, "in_shape", "chin")
            if weights:
                inputs["weights"] = partial(_laid_out, own[1], weights, "weights_shape", "chin")
            yield Mistake(
                "never_packed",
                f"buffers {'were never packed' if 'K' in own[0] else 'have another layout'}: "
                + ", ".join(f"{layout} {name}" for layout, name in named if layout),
                inputs=changing(**inputs) if inputs else None,
                output=moving(partial(_laid_out, own[2], out, "out_shape", "chout"))
                if out
                else None,
                is_usual=chosen in whole,
                is_local=False,
            )


def _laid_out(own: str, plain: str, shape: str, channels: str, layer: Any, buffer: Array) -> Array:
    """A buffer of the same shape that starts with the plain tensor, and is zero after it."""
    tensor = axes.to_tensor(buffer.reshape(getattr(layer, shape)), own)
    tensor, values = (
        tensor[..., : getattr(layer, channels), :, :],
        np.zeros(buffer.shape, buffer.dtype),
    )
    sides = axes.buffer_shape(plain, dict(zip("WHCO", tensor.shape[::-1], strict=False)), 1)
    axes.to_tensor(values.reshape(-1)[: tensor.size].reshape(sides), plain)[...] = tensor
    return values
