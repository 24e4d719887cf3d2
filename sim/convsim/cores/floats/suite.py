"""The float cores' own cases and kinds of data.

No case holds a subnormal number, NaN or -0. Right designs differ on those: the vendor's operators
flush subnormals to zero, and the same C++ on a processor does not.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from convsim.core.arguments import Array, Operands, Shape
from convsim.core.arithmetic import Arithmetic
from convsim.core.noise import Noise
from convsim.core.operation import Operation, Stimulus
from convsim.cores.conv.fitting import fit_layer
from convsim.cores.conv.geometry import MAX_SIDE
from convsim.cores.conv.layer import Layer
from convsim.cores.floats.pool import POOL_MODES, FloatPool
from convsim.cores.pool.windows import legal_cases
from convsim.support.errors import check_choice

_Draw = Callable[[Noise, Shape], Array]
_LARGEST_EXPONENT = 55  # 2**56 is just below the pool's starting values


def _scaled(lowest: int, highest: int, sign: int = 0) -> _Draw:
    """From 2**lowest to 2**(highest + 1) in size, and of either sign unless one is given."""

    def draw(noise: Noise, shape: Shape) -> Array:
        unit = noise.full_range(shape, np.float32)
        signed = np.copysign(1 + np.abs(unit), sign or unit)
        values: Array = np.ldexp(signed, noise.between(lowest, highest, shape))
        return values.astype(np.float32)

    return draw


def _sparse(noise: Noise, shape: Shape) -> Array:
    kept: Array = np.maximum(noise.full_range(shape, np.float32), 0)
    return kept


def _neighbours(noise: Noise, shape: Shape) -> Array:
    """Values that differ in their last bits only."""
    common = noise.full_range(shape[-1:], np.float32).view(np.int32)
    near: Array = common + noise.between(0, 3, shape)
    return near.view(np.float32)


_DATA: dict[str, _Draw] = {
    "unit": lambda noise, shape: noise.full_range(shape, np.float32),
    "any_magnitude": _scaled(-12, 12),
    "large": _scaled(40, _LARGEST_EXPONENT),
    "tiny": _scaled(-45, -35),
    "large_positive": _scaled(_LARGEST_EXPONENT, _LARGEST_EXPONENT, 1),
    "large_negative": _scaled(_LARGEST_EXPONENT, _LARGEST_EXPONENT, -1),
    "sparse": _sparse,
    "neighbours": _neighbours,
}


def draw_inputs(
    layer: Operation, name: str, seed: int, arithmetic: Arithmetic, data: str
) -> Operands:
    check_choice("data", data, _DATA)
    layer.check_fits(name)
    noise, shapes = Noise(seed, name), layer.shapes()
    buffers = {
        b.field: _DATA["unit" if b.is_output else data](noise, shapes[b.field]).astype(b.dtype)
        for b in layer.buffers
    }
    return Operands(buffers, arithmetic)


def conv_suite(description: type[Layer], seed: int, arithmetic: Arithmetic) -> Iterator[Stimulus]:
    """Data on which the order of a sum, a fused multiply-add or a clamp shows."""
    sizes = {"chin": 5, "hin": 4, "win": 5, "chout": 3, "kx": 3, "ky": 3, "lanes": 1}
    for data in ("any_magnitude", "large", "tiny"):
        for relu in (False, True):
            name = f"{data}_values{'_relu' * relu}"
            if layer := fit_layer(description, sizes | {"relu": relu}, Noise(seed, name)):
                inputs = draw_inputs(layer, name, seed, arithmetic, data)
                inputs["bias"] *= np.abs(inputs.bias)  # as large as a product
                yield Stimulus(name, layer, inputs)


def pool_suite(
    description: type[FloatPool], seed: int, arithmetic: Arithmetic
) -> Iterator[Stimulus]:
    cases: dict[str, tuple[dict[str, Any], str]] = {}

    def add(name: str, shape: Shape, ky: int, kx: int, mode: str, data: str = "unit") -> None:
        sizes = dict(zip(("channels", "hin", "win", "ky", "kx"), (*shape, ky, kx), strict=True))
        cases[f"{mode}_{name}"] = sizes | {"mode": mode}, data

    for mode in POOL_MODES:
        add("single_value", (1, 1, 1), 1, 1, mode)
        for ky, kx in ((1, 1), (1, 3), (4, 1), (2, 2), (2, 3), (3, 3), (5, 4)):
            add(f"{ky}x{kx}", (3, 4 * ky - 1, 5 * kx - 1), ky, kx, mode)
        add("global", (10, 7, 7), 7, 7, mode)
        add("ordinary", (16, 14, 14), 2, 2, mode, "sparse")
        for data in list(_DATA)[1:]:
            add(data, (4, 6, 6), 2, 3, mode, data)
        # Each mode has its own indices, so each needs sizes that fill them. The last value of a
        # long window seldom is its extreme, hence the many channels.
        add("widest_window", (9, 1, 511), 1, 255, mode)
        add("tallest_window", (9, 511, 1), 255, 1, mode)
        add("widest_input", (1, 2, MAX_SIDE), 1, 128, mode)
        add("tallest_input", (1, MAX_SIDE, 2), 128, 2, mode)
        add("large_input", (257, 17, 33), 8, 11, mode)
    add("largest_window", (1, 255, 255), 255, 255, "mean")
    add("widest_output", (1, 1, MAX_SIDE), 1, 1, "min")
    add("tallest_output", (1, MAX_SIDE, 1), 1, 1, "mean")
    add("many_channels", (44000, 1, 3), 1, 1, "max")
    return legal_cases(description, cases, seed, arithmetic)
