"""Exact sums of ordinary tensors, from the fast kernel wherever that can give them sooner."""

import itertools
import math
import sys

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike

from convsim.core.arguments import Array
from convsim.cores.conv.axes import to_buffer, to_tensor
from convsim.cores.conv.geometry import DEFAULT_LANES, SIZE_FIELDS
from convsim.cores.conv.layer import Layer

_BLOCK_PRODUCTS = 1 << 17
_BLOCK_FACTORS = 1 << 18  # that NumPy multiplies at a time, of the windows and of the weights
_EXACT_TERMS = 1 << 23  # a float64 holds any sum of this many 16-bit products, in any order
_products_left = 4_000_000_000  # NumPy sums these in the time that the kernel takes to load


class _Unbounded(Layer):
    """The kernel's own limits are wider than the stock registers, and padding needs that."""

    @classmethod
    def ranges(cls) -> dict[str, range]:  # type: ignore[override]
        return Layer.ranges() | dict.fromkeys(SIZE_FIELDS, range(1, 1 << 31))


def kernel_pays(layer: Layer) -> bool:
    """Small jobs, such as the default suite, are over before Numba could start."""
    return "convsim.cores.conv.model" in sys.modules or _products(layer) > _products_left


def hurry_kernel() -> None:
    """A long job is coming, so the next sums load the kernel however few they are."""
    global _products_left
    _products_left = 0


def put_off_kernel() -> None:
    """Spend a few seconds more in NumPy, to save the 120 MB that the kernel takes."""
    global _products_left
    _products_left = max(_products_left, 40_000_000_000)


def tensor_sums(layer: Layer, features: Array, weights: Array) -> Array:
    """CHW sums of CHW features and OIHW weights, in the layer's geometry."""
    padded = padded_features(layer, features)
    if type(layer).product is not Layer.product:
        return _product_by_product(layer, padded.astype(np.int64), weights.astype(np.int64))
    fits_the_kernel = np.can_cast(features.dtype, np.int16) and np.can_cast(weights.dtype, np.int16)
    if not (fits_the_kernel and kernel_pays(layer)):
        is_exact = fits_the_kernel and weights[0].size <= _EXACT_TERMS
        return _numpy_sums(layer, padded, weights, np.float64 if is_exact else np.int64)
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
    """NumPy's time, in products. The constants stand for copying, finishing and each call."""
    pixels, depth = layer.hout * layer.wout, layer.ky * layer.kx * layer.in_groups * layer.lanes
    return (pixels + 20) * (layer.chout + 20) * depth + 100 * layer.outputs + 3_000_000


def _numpy_sums(layer: Layer, padded: Array, weights: Array, dtype: DTypeLike) -> Array:
    global _products_left
    _products_left -= _products(layer)
    windows = sliding_window_view(padded, (layer.span_y, layer.span_x), axis=(1, 2))
    taps = windows[:, :: layer.sy, :: layer.sx, :: layer.dilation, :: layer.dilation]
    sums = np.empty((len(weights), layer.hout, layer.wout), np.int64)
    most = max(_BLOCK_FACTORS // weights[0].size, 1)
    rows = max(most // layer.wout, 1)
    for channels in _spans(len(weights), 8 * most):
        filters = weights[channels].astype(dtype, order="C").reshape(-1, weights[0].size)
        for ys, xs in itertools.product(_spans(layer.hout, rows), _spans(layer.wout, most)):
            columns = taps[:, ys, xs].transpose(0, 3, 4, 1, 2).astype(dtype, order="C")
            block = sums[channels, ys, xs]
            block[...] = (filters @ columns.reshape(filters.shape[1], -1)).reshape(block.shape)
    return sums


def _spans(size: int, step: int) -> list[slice]:
    return [slice(start, start + step) for start in range(0, size, step)]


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
