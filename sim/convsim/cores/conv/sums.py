"""Exact sums of ordinary tensors, from the fast kernel wherever that can give them sooner."""

import itertools
import math
import sys

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from convsim.core.arguments import Array
from convsim.cores.conv.axes import to_buffer, to_tensor
from convsim.cores.conv.geometry import DEFAULT_LANES, SIZE_FIELDS
from convsim.cores.conv.layer import Layer

_BLOCK_PRODUCTS = 1 << 17
_CALL_PRODUCTS = 50_000  # what NumPy's fixed cost for a layer comes to
_products_left = 200_000_000  # NumPy sums these in the time that the compiled kernel takes to load


class _Unbounded(Layer):
    """The kernel's own limits are wider than the stock registers, and padding needs that."""

    @classmethod
    def ranges(cls) -> dict[str, range]:  # type: ignore[override]
        return Layer.ranges() | dict.fromkeys(SIZE_FIELDS, range(1, 1 << 31))


def kernel_pays(layer: Layer) -> bool:
    """Small jobs, such as the default suite, are over before Numba could start."""
    return "convsim.cores.conv.model" in sys.modules or _products(layer) > _products_left


def tensor_sums(layer: Layer, features: Array, weights: Array) -> Array:
    """CHW sums of CHW features and OIHW weights, in the layer's geometry."""
    padded = padded_features(layer, features)
    if type(layer).product is not Layer.product:
        return _product_by_product(layer, padded.astype(np.int64), weights.astype(np.int64))
    fits_the_kernel = np.can_cast(features.dtype, np.int16) and np.can_cast(weights.dtype, np.int16)
    if not (fits_the_kernel and kernel_pays(layer)):
        return _numpy_sums(layer, padded, weights)
    sums = np.empty((len(weights), layer.hout, layer.wout), np.int64)
    # Dilated windows that start on the same comb of rows and columns form a dense convolution.
    step = layer.dilation
    down, across = (step // math.gcd(step, stride) for stride in (layer.sy, layer.sx))
    packed_weights = to_buffer(weights.astype(np.int16), Layer.WEIGHTS_LAYOUT, DEFAULT_LANES)
    for row, column in np.ndindex(min(down, layer.hout), min(across, layer.wout)):
        comb = padded[:, row * layer.sy :: step, column * layer.sx :: step]
        strides = layer.sy * down // step, layer.sx * across // step
        sums[:, row::down, column::across] = _dense_sums(comb, packed_weights, *strides)
    return sums


def padded_features(layer: Layer, features: Array) -> Array:
    """Exactly the rows and columns that the windows reach, with zeros outside the input."""
    height = (layer.hout - 1) * layer.sy + layer.span_y
    width = (layer.wout - 1) * layer.sx + layer.span_x
    padded = np.zeros((len(features), height, width), features.dtype)
    inside = padded[:, layer.pad_y :, layer.pad_x :][:, : layer.hin, : layer.win]
    inside[...] = features[:, : inside.shape[1], : inside.shape[2]]
    return padded


def _products(layer: Layer) -> int:
    return layer.macs // layer.chin * layer.in_groups * layer.lanes + _CALL_PRODUCTS


def _numpy_sums(layer: Layer, padded: Array, weights: Array) -> Array:
    global _products_left
    _products_left -= _products(layer)
    windows = sliding_window_view(padded, (layer.span_y, layer.span_x), axis=(1, 2))
    taps = windows[:, :: layer.sy, :: layer.sx, :: layer.dilation, :: layer.dilation]
    sums: Array = np.einsum("chwyx,ocyx->ohw", taps, weights, dtype=np.int64, casting="unsafe")
    return sums


def _dense_sums(features: Array, packed_weights: Array, sy: int, sx: int) -> Array:
    from convsim.cores.conv.model import exact_sums

    (chin, hin, win), (chout, ky, kx) = features.shape, packed_weights.shape[:3]
    dense = _Unbounded(
        chin=chin, hin=hin, win=win, chout=chout, kx=kx, ky=ky, sx=sx, sy=sy, mode="valid"
    )
    packed = to_buffer(features.astype(np.int16), dense.IN_LAYOUT, dense.lanes)
    return to_tensor(exact_sums(dense, packed, packed_weights), dense.OUT_LAYOUT)[:chout]


def _product_by_product(layer: Layer, padded: Array, weights: Array) -> Array:
    """For cores that change each product."""
    sums = np.zeros((len(weights), layer.hout, layer.wout), np.int64)
    block = max(_BLOCK_PRODUCTS // sums.size, 1)
    for y, x, first in itertools.product(
        *map(range, weights.shape[2:]), range(0, len(padded), block)
    ):
        taps = padded[
            first : first + block, y * layer.dilation :: layer.sy, x * layer.dilation :: layer.sx
        ]
        factors = weights[:, first : first + block, y, x, None, None]
        sums += layer.product(taps[:, : layer.hout, : layer.wout], factors).sum(axis=1)
    return sums
