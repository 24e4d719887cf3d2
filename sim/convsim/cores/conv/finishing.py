"""From an exact sum to an output: wrap, ReLU, shift, saturate.

Each step is written once, and runs both on NumPy arrays and on scalars inside the kernel.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from convsim.core.arithmetic import MAX_ACCUMULATOR_BITS, STOCK, Arithmetic
from convsim.cores.conv.fixed import VALUE_MAX, VALUE_MIN
from convsim.cores.conv.layer import Layer

Int64Array = NDArray[np.int64]
_INT64_MIN = -(1 << 63)


class Rules(NamedTuple):
    """The finishing of one layer, as numbers."""

    sign_bit: int  # the accumulator's top bit, or 0 if it never wraps
    lowest: int  # ReLU's floor
    shift: int
    # Rounding adds these before the shift: always, to a negative sum, and to an odd quotient.
    bias: int
    negative_bias: int
    odd_bias: int


class Steps(NamedTuple):
    wrapped: int
    rectified: int
    shifted: int
    saturated: int


def finishing_rules(layer: Layer, arithmetic: Arithmetic) -> Rules:
    bits, half = arithmetic.accumulator_bits, (1 << layer.shift) // 2
    biases = {
        "floor": (0, 0, 0),
        "half_up": (half, 0, 0),
        "half_even": (half - 1, 0, 1),
        "half_away": (half, -1, 0),
        "toward_zero": (0, 2 * half - 1, 0),
    }
    return Rules(
        1 << bits - 1 if bits < MAX_ACCUMULATOR_BITS else 0,
        0 if layer.relu else _INT64_MIN,
        layer.shift,
        *biases[arithmetic.rounding if layer.shift else "floor"],
    )


def wrap(total: Any, rules: Rules) -> Any:
    if rules.sign_bit:
        return ((total & (2 * rules.sign_bit - 1)) ^ rules.sign_bit) - rules.sign_bit
    return total


def rescale(value: Any, rules: Rules) -> Any:
    biased = value
    if rules.bias | rules.negative_bias | rules.odd_bias:
        if_negative = (value >> 63) & rules.negative_bias
        if_odd = (value >> rules.shift) & rules.odd_bias
        biased = value + rules.bias + if_negative + if_odd
    return biased >> rules.shift


def wrap_rectify_shift(total: Any, rules: Rules) -> tuple[Any, Any, Any]:
    wrapped = wrap(total, rules)
    rectified = np.maximum(wrapped, rules.lowest)
    return wrapped, rectified, rescale(rectified, rules)


def clamp(value: Any) -> Any:
    return np.minimum(np.maximum(value, VALUE_MIN), VALUE_MAX)


def finishing_steps(layer: Layer, total: int, arithmetic: Arithmetic = STOCK) -> Steps:
    """One sum's value after each step."""
    steps = wrap_rectify_shift(np.int64(total), finishing_rules(layer, arithmetic))
    return Steps(*map(int, (*steps, clamp(steps[-1]))))
