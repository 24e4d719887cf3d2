"""Time the golden models of the pool and the float cores beside exact NumPy, on one thread.

A float sum is exact only in the core's order, so NumPy adds one term of every sum at a time.
"""

import statistics
import timeit
from collections.abc import Callable
from functools import partial

import numba
import numpy as np
from rich.console import Console
from rich.table import Table

import convsim
from convsim import FloatConv, FloatPool, Pool
from convsim.core.arguments import Array, Operands
from convsim.core.operation import Operation

LAYERS = [
    Pool(channels=32, hin=28, win=28, kx=4, ky=4),
    Pool(channels=64, hin=112, win=112),
    Pool(channels=512, hin=13, win=13, kx=3, ky=3, lanes=16),
    FloatPool(channels=16, hin=28, win=28),
    FloatPool(channels=64, hin=112, win=112, mode="mean"),
    FloatConv(chin=1, hin=28, win=28, chout=16),
    FloatConv(chin=16, hin=14, win=14, chout=32),
    FloatConv(chin=32, hin=7, win=7, chout=128, kx=7, ky=7, mode="valid"),
    FloatConv(chin=64, hin=56, win=56, chout=64),
]


def numpy_pool(layer: Pool | FloatPool, inputs: Operands) -> Array:
    features = inputs.feature_in
    taps = [
        features[..., y :: layer.ky, x :: layer.kx, :][..., : layer.hout, : layer.wout, :]
        for y, x in np.ndindex(layer.ky, layer.kx)
    ]
    is_mean = getattr(layer, "mode", "max") == "mean"
    held = taps[0].copy()
    for tap in taps[1:]:
        (np.add if is_mean else np.maximum)(held, tap, out=held)
    return held / np.float32(len(taps)) if is_mean else held


def numpy_conv(layer: FloatConv, inputs: Operands) -> Array:
    padded = np.pad(inputs.feature_in, [(layer.pad_y,) * 2, (layer.pad_x,) * 2, (0, 0)])
    sums = np.zeros(layer.out_shape, np.float32)
    product = np.empty_like(sums)
    for y, x, channel in np.ndindex(layer.ky, layer.kx, layer.chin):
        taps = padded[y : y + layer.hout, x : x + layer.wout, channel, None]
        sums += np.multiply(taps, inputs.weights[y, x, channel], out=product)
    return np.maximum(sums + inputs.bias, 0)


def seconds(run: Callable[[], object]) -> float:
    number = max(int(0.02 / timeit.timeit(run, number=1)), 1)
    return statistics.median(timeit.repeat(run, number=number, repeat=5)) / number


def main() -> None:
    numba.set_num_threads(1)
    table = Table("core", "layer", "convsim µs", "NumPy µs", "speed-up")
    layer: Operation
    for layer in LAYERS:
        case = convsim.generate_case("benchmark", layer)
        peer = partial(
            numpy_conv if isinstance(layer, FloatConv) else numpy_pool, layer, case.before
        )
        np.testing.assert_array_equal(peer(), case.expected)
        ours, theirs = seconds(partial(layer.reference, case.before)), seconds(peer)
        figures = f"{ours * 1e6:,.0f}", f"{theirs * 1e6:,.0f}", f"{theirs / ours:.1f}x"
        table.add_row(type(layer).__name__, layer.describe(), *figures)
    Console(width=110).print(table)


if __name__ == "__main__":
    main()
