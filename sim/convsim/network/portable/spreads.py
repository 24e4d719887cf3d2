"""The two sizes that every error is stated in: a difference, and the spread that it is part of."""

import math
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from convsim.core.arguments import Array

_LARGEST_FLOAT = float(np.finfo(np.float32).max)  # masks use it as an infinity


def extremes(values: "Array") -> "tuple[float, float]":
    """The lowest and highest of the finite values."""
    if not values.size:
        return 0.0, 0.0
    low, high = float(values.min()), float(values.max())
    if -_LARGEST_FLOAT < low <= high < _LARGEST_FLOAT:
        return low, high
    return extremes(values[np.abs(values) < _LARGEST_FLOAT])


def spread(values: "Array") -> float:
    low, high = extremes(values)
    return high - low


def largest_error(ours: "Array", theirs: "Array") -> float:
    """Equal infinities and NaNs are no error. Unequal ones are an infinite one."""
    if ours.shape != theirs.shape:
        return math.inf
    differs = (ours != theirs) & ((ours == ours) | (theirs == theirs))
    errors = np.abs(ours[differs].astype(np.float64) - theirs[differs])
    error = float(errors.max()) if errors.size else 0.0
    return math.inf if math.isnan(error) else error
