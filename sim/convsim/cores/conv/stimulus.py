"""Seeded random stimulus, scaled so that outputs show their sums instead of saturating."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from convsim.core.arguments import Array, Operands
from convsim.core.arithmetic import Arithmetic
from convsim.core.noise import Noise
from convsim.cores.conv.axes import to_tensor
from convsim.cores.conv.geometry import VALUE_BITS
from convsim.cores.conv.layer import Layer
from convsim.cores.conv.layout import last_group_lanes
from convsim.vectors.case import shares_of
from convsim.vectors.generate import expected_output

OUTPUT_SPREAD = 8000  # the standard deviation aimed at: a quarter of an int16 output's range
_SMALLEST_AMPLITUDE = 8
_BLOCK_VALUES = 1 << 18
_FEW_OUTPUTS = 64
_DRAWS = 8


def draw_inputs(
    layer: Layer,
    name: str,
    seed: int,
    arithmetic: Arithmetic,
    *,
    spread: int = OUTPUT_SPREAD,
    dirty_lanes: bool = False,
    sparse: Collection[str] = (),
) -> Operands:
    """Random buffers. With `dirty_lanes`, unused input lanes are not zeroed.

    `sparse` names those of "features" and "weights" that are mostly zeros.
    """
    layer.check_fits(name)
    noise = Noise(seed, name)
    scaled_spread = spread << 8 * layer.out_dtype.itemsize >> VALUE_BITS
    deviation = min(scaled_spread << layer.shift, 1 << arithmetic.accumulator_bits - 3)
    # With few outputs, chance alone can leave most of them zero or saturated.
    is_checked = layer.outputs < _FEW_OUTPUTS and layer.has_reference()
    for _ in range(_DRAWS):
        drawn = _draw(layer, noise, deviation, dirty_lanes)
        if sparse:
            drawn = _sparse(layer, drawn, noise, sparse)
        inputs = with_other_buffers(layer, drawn, noise, arithmetic)
        if not is_checked:
            break
        shares = shares_of(layer, expected_output(layer, inputs))
        if shares.in_range - shares.zero > 0.5:
            break
    return inputs


def random_style(noise: Noise) -> dict[str, Any]:
    """Keywords for `draw_inputs`."""
    return {
        "spread": noise.choice([OUTPUT_SPREAD] * 4 + [2, 30000]),
        "dirty_lanes": noise.choice([False, False, True]),
        "sparse": [tensor for tensor in ("features", "weights") if not noise.choice(range(4))],
    }


def with_other_buffers(
    layer: Layer, given: dict[str, Array], noise: Noise, arithmetic: Arithmetic
) -> Operands:
    """The features and weights that are given, with noise in the output and in any other buffer."""
    shapes = layer.shapes()
    for buffer in layer.buffers:
        if buffer.field not in given:
            draw = noise.full_range if buffer.is_output else noise.any_magnitude
            given[buffer.field] = draw(shapes[buffer.field], buffer.dtype)
    return Operands(given, arithmetic)


def operand_types(description: Layer | type[Layer]) -> tuple[np.dtype[Any], np.dtype[Any]]:
    """The types of the features and of the weights."""
    return description.dtypes()["feature_in"], description.dtypes()["weights"]


def product_scale(layer: Layer) -> int:
    """What each product is divided by, in a core that drops its low bits before summing."""
    feature, weight = (_half_range(dtype) // 2 for dtype in operand_types(layer))
    kept = int(layer.product(np.array(feature), np.array(weight)))
    return max(feature * weight // max(kept, 1), 1)


def _draw(layer: Layer, noise: Noise, deviation: int, dirty_lanes: bool) -> dict[str, Array]:
    """Features and weights whose sums have about this standard deviation."""
    groups, lanes = layer.in_groups, layer.lanes
    feature_type, weight_type = operand_types(layer)
    if feature_type.kind == "f":
        features = noise.full_range((layer.chin, layer.hin, layer.win), feature_type)
        filters = noise.full_range((layer.chout, layer.chin, layer.ky, layer.kx), weight_type)
        return layer.packed(features, filters)
    feature_max, weight_max = (_half_range(dtype) - 1 for dtype in (feature_type, weight_type))
    channels = groups * lanes if dirty_lanes else layer.chin
    root_of_terms = math.isqrt(min(layer.kx, layer.win) * min(layer.ky, layer.hin) * channels)
    largest = feature_max * weight_max
    product = min(max(3 * deviation * product_scale(layer) // root_of_terms, 1), largest)

    # Some channels get large features and small weights, and some the reverse, so that the top
    # bits of both are exercised.
    balanced = math.isqrt(product * feature_max // weight_max) or 1
    large, large_weight = (
        min(max(product // _SMALLEST_AMPLITUDE, balanced), most)
        for most in (feature_max, weight_max)
    )
    choices = np.array([balanced, large, max(product // large_weight, 1)])
    feature_amplitude = choices[noise.between(0, 2, (groups, lanes))]
    weight_amplitude = np.minimum(product // feature_amplitude, weight_max)
    if not dirty_lanes:
        used = last_group_lanes(layer.chin, lanes)
        feature_amplitude[-1, used:] = weight_amplitude[-1, used:] = 0

    # ReLU would zero half of the outputs, so lean both tensors until about a quarter is left.
    leaning = 4 * root_of_terms if layer.relu and feature_type.kind == "i" else 0
    feature_in = noise.full_range((groups, layer.hin, layer.win, lanes), feature_type)
    weights = noise.full_range((layer.chout, layer.ky, layer.kx, groups, lanes), weight_type)
    _scale(feature_in.reshape(groups, -1, lanes).swapaxes(0, 1), feature_amplitude, leaning)
    _scale(weights.reshape(-1, groups, lanes), weight_amplitude, leaning)
    return _in_own_layout(layer, feature_in, weights)


def _sparse(
    layer: Layer, drawn: dict[str, Array], noise: Noise, which: Collection[str]
) -> dict[str, Array]:
    """Features as ReLU leaves them, or pruned weights."""
    features, weights = layer.tensors(drawn)
    if "features" in which:
        features = _thinned(np.maximum(features, 0)[None], layer.lanes, noise)[0]
    if "weights" in which:
        weights = _thinned(weights, layer.lanes, noise)
    return layer.packed(features, weights)


def _thinned(tensor: Array, lanes: int, noise: Noise) -> Array:
    """An OIHW tensor with zero filters, rows, pixels and words, and words with one lane left."""
    filters, channels, rows, columns = tensor.shape
    group, lane = np.divmod(np.arange(channels), lanes)
    words = (filters, int(group[-1]) + 1, rows, columns)
    is_whole = noise.between(0, 1, words)[:, group] == 0
    kept = is_whole | (noise.between(0, lanes - 1, words)[:, group] == lane[:, None, None])
    kept &= noise.between(0, 3, words)[:, group] > 0
    if rows * columns > 4:
        kept &= noise.between(0, 4, (filters, 1, rows, columns)) > 0
    kept[:, :, 2::7] = kept[2::7] = False
    return np.where(kept, tensor, tensor.dtype.type(0))


def _in_own_layout(layer: Layer, feature_in: Array, weights: Array) -> dict[str, Array]:
    if (layer.IN_LAYOUT, layer.WEIGHTS_LAYOUT) == (Layer.IN_LAYOUT, Layer.WEIGHTS_LAYOUT):
        return {"feature_in": feature_in, "weights": weights}
    features, filters = (
        to_tensor(feature_in, Layer.IN_LAYOUT),
        to_tensor(weights, Layer.WEIGHTS_LAYOUT),
    )
    kept = [None if "K" in own else layer.chin for own in (layer.IN_LAYOUT, layer.WEIGHTS_LAYOUT)]
    return layer.packed(features[: kept[0]], filters[:, : kept[1]])


def _half_range(dtype: np.dtype[Any]) -> int:
    return 1 << 8 * dtype.itemsize - 1


def _scale(words: Array, amplitude: Array, leaning: int) -> None:
    """Scale full-range [position][group][lane] values in place, a cache-sized block at a time."""
    one, limits = _half_range(words.dtype), np.iinfo(words.dtype)
    wide = np.int32 if words.dtype in (np.int8, np.uint8, np.int16) else np.int64
    lean = wide(leaning and math.isqrt(one**2 // leaning))
    factor: Array = amplitude.astype(wide)
    rows = max(_BLOCK_VALUES // factor.size, 1)
    for start in range(0, len(words), rows):
        block = words[start : start + rows]
        scaled: Array = block + lean
        scaled *= factor
        scaled += one // 2
        scaled >>= one.bit_length() - 1
        np.clip(scaled, limits.min, limits.max, out=block, casting="unsafe")
