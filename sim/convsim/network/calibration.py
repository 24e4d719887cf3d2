"""The values that the float model gives each channel that enters or leaves the core."""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from convsim.network.lowering import CorePlan
from convsim.network.portable.driver import as_maps
from convsim.network.runtime import Array
from convsim.support.errors import InputError
from convsim.support.resources import check_memory

_FLOAT_BYTES = 4
_VALUES_AT_ONCE = 1 << 18  # small runs are taken together, as NumPy is slow to start
_POSITIONS = 0, 2, 3  # the axes of feature maps other than the channels


class Range(NamedTuple):
    """The lowest and highest value of each channel."""

    low: Array
    high: Array

    @property
    def peaks(self) -> Array:
        peaks: Array = np.maximum(-self.low, self.high)
        return peaks

    def times(self, lifts: Array) -> "Range":
        return Range(np.ldexp(self.low, lifts), np.ldexp(self.high, lifts))

    def offsets(self, bits: int = 1) -> Array:
        """The middle of each channel that gains at least `bits` from losing it, or else 0."""
        middle = ((self.low + self.high) / 2).astype(np.float32).astype(np.float64)
        return np.where(self.peaks >= np.ldexp(self.high - self.low, bits), middle, 0)

    def less(self, offsets: Array) -> "Range":
        slack = np.abs(offsets) * 2.0**-20  # a channel that never changed may yet
        return Range(self.low - offsets - slack, self.high - offsets + slack)


class Calibrated(NamedTuple):
    """A plan, and the values that its calls take and give."""

    plan: CorePlan
    input: Range
    output: Range
    means: Array  # of each input channel


def calibrate(plans: list[CorePlan], runs: Iterable[Mapping[str, Array]]) -> list[Calibrated]:
    """Each of `runs` holds the float model's tensors for one batch."""
    ranges = {
        port: Range(np.full(port.maps[1], np.inf), np.full(port.maps[1], -np.inf))
        for plan in plans
        for port in (plan.step.input, plan.step.output)
    }
    values = sum(math.prod(port.shape) for port in ranges)
    check_memory("calibration", _FLOAT_BYTES * values)
    sums, count = {plan.step.input: np.zeros(plan.step.input.maps[1]) for plan in plans}, 0
    remaining, at_once = iter(runs), _VALUES_AT_ONCE // values + 1 if values else 1
    while some := list(itertools.islice(remaining, at_once)):
        count += len(some)
        for port, (low, high) in ranges.items():
            maps = np.concatenate([as_maps(port, tensors[port.tensor]) for tensors in some])
            np.minimum(low, maps.min(_POSITIONS), out=low)
            np.maximum(high, maps.max(_POSITIONS), out=high)
            if not np.isfinite([low, high]).all():
                raise InputError(f"on the calibration data, {port.tensor} is NaN or infinite")
            if port in sums:
                sums[port] += maps.mean(_POSITIONS, np.float64) * len(some)
    layers = []
    for plan in plans:
        step, convolution = plan
        bias = 0 if convolution.bias is None else convolution.bias
        if not (np.isfinite(convolution.weights).all() and np.isfinite(bias).all()):
            raise InputError(f"{step.name} has weights that are NaN or infinite")
        means = sums[step.input] / count
        layers.append(Calibrated(plan, ranges[step.input], ranges[step.output], means))
    return layers
