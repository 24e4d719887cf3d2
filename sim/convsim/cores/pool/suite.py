"""The stream pool's default suite, and its kinds of data."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from convsim.core.arguments import Array, Operands, Shape
from convsim.core.arithmetic import Arithmetic
from convsim.core.noise import Noise
from convsim.core.operation import Stimulus
from convsim.cores.conv.geometry import check_lanes
from convsim.cores.pool.stream import LARGEST_WINDOW, LINE_BUFFER_WORDS, Pool
from convsim.cores.pool.windows import legal_cases
from convsim.support.errors import check_choice

_LONG = (1 << 17) + 7  # a count that needs 18 bits
_LOWEST, _HIGHEST = -32768, 32767


def _one_of(*values: int) -> Callable[[Noise, Shape], Array]:
    return lambda noise, shape: np.array(values, np.int16)[noise.between(0, len(values) - 1, shape)]


def _neighbours(noise: Noise, shape: Shape) -> Array:
    """A lane's values differ in one or two bits, so a comparison must look at every bit."""
    common = noise.full_range((shape[0], 1, 1, shape[3]))
    flipped: Array = common ^ np.int16(1) << noise.between(0, 15, shape)
    return flipped


def _sparse(noise: Noise, shape: Shape) -> Array:
    """As after ReLU, with many words that are all zero."""
    kept: Array = np.maximum(noise.full_range(shape), 0) * noise.between(0, 1, (*shape[:3], 1))
    return kept


_DATA: dict[str, Callable[[Noise, Shape], Array]] = {
    "any_magnitude": lambda noise, shape: noise.any_magnitude(shape, np.int16),
    "full_range": Noise.full_range,
    "negative": lambda noise, shape: noise.between(_LOWEST, -1, shape),
    "lowest": _one_of(*[_LOWEST] * 15, _LOWEST + 1),
    "extremes": _one_of(*[_LOWEST] * 4, _LOWEST + 1, -1, -1, 0, 1, _HIGHEST - 1, _HIGHEST),
    "neighbours": _neighbours,
    "sparse": _sparse,
}


def draw_inputs(layer: Pool, name: str, seed: int, arithmetic: Arithmetic, data: str) -> Operands:
    check_choice("data", data, _DATA)
    layer.check_fits(name)
    noise = Noise(seed, name)
    buffers = {"feature_in": _DATA[data](noise, layer.in_shape)}
    return Operands(buffers | {"feature_out": noise.full_range(layer.out_shape)}, arithmetic)


def directed_suite(
    description: type[Pool], lanes: int, seed: int, arithmetic: Arithmetic
) -> Iterator[Stimulus]:
    lanes = check_lanes(lanes)
    cases: dict[str, tuple[dict[str, Any], str]] = {}

    def add(name: str, shape: Shape, ky: int, kx: int, data: str = "any_magnitude") -> None:
        groups, hin, win = shape
        sizes = {"channels": groups * lanes, "hin": hin, "win": win, "ky": ky, "kx": kx}
        cases[name] = sizes | {"lanes": lanes}, data

    add("single_word", (1, 1, 1), 1, 1)
    add("single_window", (1, 4, 3), 4, 3)
    sides = range(1, LARGEST_WINDOW + 1)
    for ky, kx in itertools.product(sides, sides):
        # As many rows and columns are left over as can be, and a second group comes after them.
        add(f"window_{ky}x{kx}", (2, 4 * ky - 1, 6 * kx - 1), ky, kx)
    add("one_left_over", (3, 9, 13), 4, 3)
    add("one_column", (2, 12, 2), 3, 2)
    for data in list(_DATA)[1:]:
        add(f"{data}_2x2", (4, 8, 12), 2, 2, data)
        add(f"{data}_3x4", (2, 9, 16), 3, 4, data)
    add("negative_1x1", (1, 2, 3), 1, 1, "negative")
    add("ordinary_2x2", (8, 26, 26), 2, 2, "sparse")
    add("ordinary_4x4", (4, 28, 28), 4, 4)
    for ky in sides[1:]:
        widest = LINE_BUFFER_WORDS // (ky - 1) * ky + ky - 1
        add(f"full_line_buffer_{ky}x{ky}", (2, 2 * ky + 1, widest), ky, ky)
    add("widest_output", (1, 1, _LONG), 1, 1)
    add("widest_input", (1, 2, _LONG + 1), 1, 3)
    add("tallest_output", (1, _LONG, 1), 1, 1)
    add("tallest_input", (1, _LONG + 2, 1), 3, 1)
    add("many_groups", (_LONG, 1, 1), 1, 1)
    return legal_cases(description, cases, seed, arithmetic)
