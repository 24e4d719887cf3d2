"""Checks of the kernel that must hold at every vector width. test_hosts.py runs them at others."""

import ctypes
import itertools
import mmap
import sys
from unittest import mock

import numpy as np

from convsim.core.arguments import Operands
from convsim.cores.conv.layer import Layer
from convsim.cores.conv.model import conv, exact_sums
from golden import reference


def layer(chin, hin, win, chout, kernel=3, **more):
    fields = {"kx": kernel, "ky": kernel, "relu": False, "out_precision": 4} | more
    return Layer(chin=chin, hin=hin, win=win, chout=chout, **fields)


LAYERS = {
    "several chunks and pixel blocks": layer(40, 15, 15, 33),
    "several channel blocks": layer(9, 3, 5, 300, lanes=64),
    "a full chunk": layer(256, 1, 13, 48, 1, lanes=16),
    "more pixels than channels": layer(256, 7, 7, 24, 1, lanes=4),
    "an odd window": layer(3, 20, 19, 17, lanes=1),
    "three channels": layer(3, 40, 40, 20, 7, sx=2, sy=2),
    "a strided 1x1": layer(16, 17, 18, 16, 1, sx=3, sy=2),
    "stride above kernel": layer(5, 19, 23, 9, kx=2, ky=1, sx=5, sy=4, lanes=2),
    "stride far above kernel": layer(11, 19, 40, 9, sx=7, sy=2),
    "a column with a long stride": layer(9, 90, 1, 3, kx=1, ky=3, sy=8),
    "mostly padding": layer(2, 3, 4, 12, kx=21, ky=14, lanes=2),
    "fully connected": layer(250, 3, 3, 37, mode="valid", lanes=2),
    "fully connected, K=64": layer(70, 1, 1, 600, 1, lanes=64),
    "one output channel": layer(300, 9, 9, 1),
    "one output channel, 1x1": layer(64, 15, 14, 1, 1),
    "a short window": layer(3, 50, 51, 2, 1),
    **{f"a window of {n}": layer(n, 3, 67, 2, 1, lanes=1) for n in range(1, 10)},
    "a single column": layer(4, 450, 1, 16, kx=1, ky=5, sy=2),
    "one lane": layer(21, 9, 11, 16, lanes=1),
    "one channel": layer(1, 30, 31, 1, lanes=1),
    "a 1x1 read in place": layer(20, 15, 13, 2, 1),
    "a 1x1 read in place, K=64": layer(3, 23, 9, 1, 1, lanes=64),
    "a 1x1 read in place, few pixels": layer(35, 1, 11, 1, 1, lanes=16),
}
WINOGRAD_LAYERS = {
    "ragged squares and channels": layer(136, 31, 31, 73),
    "no padding, and several blocks": layer(32, 34, 42, 70, mode="valid", lanes=64),
    "one row of squares": layer(48, 4, 280, 48, lanes=1),
}
LAYERS |= WINOGRAD_LAYERS


def check_sums(layer, feature_in, weights):
    expected = reference.sums(layer, feature_in, weights)
    np.testing.assert_array_equal(exact_sums(layer, feature_in, weights), expected)
    np.testing.assert_array_equal(
        conv(layer, feature_in, weights), layer.finish(expected, Operands({}, layer.ARITHMETIC))
    )


def check_every_kind(layer):
    for kinds in (*zip(reference.KINDS), ("highest", "lowest"), ("lowest", "extremes")):
        check_sums(layer, *reference.inputs(layer, *kinds))


def check_edge_of_32_bits():
    """Parallel vectors meet the bound that lets the kernel skip the split, so step across it."""
    for chin, size in itertools.product((4, 64, 256), (263, 2897, 5793, 23171, -32768)):
        pointwise = layer(chin, 1, 48, 32, 1, lanes=2)
        edge = 2**31 // (chin * size)
        for other in (*range(edge - 2, edge + 3), *range(-edge - 2, -edge + 3)):
            for value, weight in ((size, other), (other, size)) if abs(other) < 32768 else ():
                feature_in = np.full(pointwise.in_shape, value, np.int16)
                weights = np.full(pointwise.weights_shape, weight, np.int16)
                assert (exact_sums(pointwise, feature_in, weights) == chin * value * weight).all()


def check_worst_estimates():
    """Full chunks of the values that lie furthest from their rounded bytes."""
    pointwise = layer(256, 1, 9, 32, 1)
    sizes = (32767, 32640, 32639, 32513, 32512, 32511, 32510)
    values = (-32768, *sizes, *(-size for size in sizes))
    for value, weight in itertools.product(values, values):
        feature_in = np.full(pointwise.in_shape, value, np.int16)
        weights = np.full(pointwise.weights_shape, weight, np.int16)
        assert (exact_sums(pointwise, feature_in, weights) == 256 * value * weight).all()


@mock.patch("convsim.cores.conv.kernel.plan._LOUD_PASSES", 10)  # so that it always pays
def check_largest_winograd_points():
    """Signs that follow a row of the transform, in as many channels as it takes, and then more."""
    for chin in (1024, 1280):
        deep = layer(chin, 10, 18, 48, mode="valid")
        rows, columns = (np.resize([1, -1, -1, 1], size) for size in (deep.hin, deep.win))
        pattern = np.where(rows[:, None] == columns, -32768, 32767).astype(np.int16)
        feature_in = np.broadcast_to(pattern[..., None], deep.in_shape).copy()
        feature_in[0] ^= reference.values(deep.in_shape[1:]) % 2  # so that the lowest bit counts
        check_sums(deep, feature_in, np.full(deep.weights_shape, -32767, np.int16))


def fenced(array, at_end):
    """A copy that touches a page whose every access is a crash."""
    size = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, size + 2 * mmap.PAGESIZE), np.uint8)
    for offset in (0, mmap.PAGESIZE + size):
        fence = ctypes.c_void_p(pages.ctypes.data + offset)
        assert ctypes.CDLL(None).mprotect(fence, mmap.PAGESIZE, 0) == 0
    start = mmap.PAGESIZE + (size - array.nbytes) * at_end
    copy = pages[start : start + array.nbytes].view(np.int16).reshape(array.shape)
    copy[...] = array
    return copy


def check_bounds(layer):
    feature_in, weights = reference.inputs(layer)
    expected = conv(layer, feature_in, weights)
    for at_end in (False, True):
        buffers = (fenced(array, at_end) for array in (feature_in, weights, expected * 0))
        np.testing.assert_array_equal(conv(layer, *buffers), expected)


def check_all():
    check_edge_of_32_bits()
    check_worst_estimates()
    check_largest_winograd_points()
    for each in LAYERS.values():
        check_every_kind(each)
        if sys.platform != "win32":
            check_bounds(each)
