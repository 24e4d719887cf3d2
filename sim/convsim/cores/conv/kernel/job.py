"""Running the kernel on one layer: what to sum, on how many threads, in which pieces."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from convsim.core.arithmetic import Arithmetic
from convsim.cores.conv.finishing import Int64Array, finishing_rules
from convsim.cores.conv.fixed import VALUE_MIN
from convsim.cores.conv.geometry import group_count
from convsim.cores.conv.kernel.blocks import compute_blocks, fill_pixels, keep_lanes
from convsim.cores.conv.kernel.host import VECTOR
from convsim.cores.conv.kernel.plan import Plan, make_plan, plan_squares
from convsim.cores.conv.kernel.scratch import (
    PANEL_CHANNELS,
    SCRATCH_BYTES,
    USUAL_END,
    WINOGRAD_END,
    scratch_space,
)
from convsim.cores.conv.kernel.threads import share, thread_limit
from convsim.cores.conv.layer import Layer
from convsim.cores.conv.layout import Int16Array

# Work is counted in multiply-adds.
_WORK_PER_THREAD = 4_000_000  # about as long as waking a thread takes
_WORK_PER_CALL = 1_000_000_000  # Ctrl-C is noticed only between calls of the kernel
_WORK_TO_CHECK_LANES = 100_000
_WORK_FOR_WINOGRAD = 20_000_000  # it has to be compiled, and the data sampled
_CALLS_PER_THREAD = 16  # enough to even out their loads
_VALUES_PER_FILL = 500_000
_SCRATCH_BUDGET = 12_000_000  # bytes for all threads, beside as much as the output takes


class _Route(NamedTuple):
    """One way to run a layer, worked out once, since small layers take only microseconds."""

    plan: Plan
    fields: Int64Array  # the plan, for compiled code
    calls: int
    squares: Plan | None  # for Winograd's method


class Job:
    """All that follows from a call's settings. Get one from `job_for`."""

    def __init__(self, layer: Layer, arithmetic: Arithmetic) -> None:
        self.in_shape, self.weights_shape = layer.in_shape, layer.weights_shape
        self.out_shape = layer.out_shape
        self._in_bytes, self._weights_bytes, self.out_bytes = layer.buffer_bytes
        self._layer = layer
        self._all_lanes = layer.in_groups * layer.lanes
        self._route = functools.cache(self._make_route)
        pixels, taps = layer.hout * layer.wout, layer.ky * layer.kx

        rules = finishing_rules(layer, arithmetic)
        if taps * self._all_lanes * VALUE_MIN**2 < rules.sign_bit:
            rules = rules._replace(sign_bit=0)  # no sum can wrap
        self._rules = np.array(rules, np.int64)

        # The constants stand for moving weights, moving windows, and finishing.
        rows, columns, depth = pixels + 8, layer.chout + PANEL_CHANNELS, taps * layer.chin + 32
        self._work = rows * columns * depth
        self._most_threads = min(
            self._work // _WORK_PER_THREAD, (_SCRATCH_BUDGET + self.out_bytes) // SCRATCH_BYTES
        )
        # Values are multiplied in pairs, so a 1x1 window may as well copy whole pairs.
        self._kept_lanes = layer.chin + (layer.chin % 2 if taps == 1 else 0)
        # Leaving out unused lanes takes a check and a copy of the weights.
        saved = (self._all_lanes - self._kept_lanes) * pixels
        self._may_drop_lanes = (
            saved > 4 * self._all_lanes and saved * taps * columns > _WORK_TO_CHECK_LANES
        )

    def working_bytes(self, feature_in: Int16Array, weights: Int16Array) -> int:
        """The most that `run` allocates, scratch space apart."""
        in_copies = 1 + (not feature_in.flags.c_contiguous)
        weight_copies = self._may_drop_lanes + (not weights.flags.c_contiguous)
        return in_copies * self._in_bytes + weight_copies * self._weights_bytes

    def run(
        self, feature_in: Int16Array, weights: Int16Array, out: NDArray[Any], zeroes: bool
    ) -> None:
        """Fill a contiguous `out`: outputs to int16, sums to int64. `zeroes` its unused lanes."""
        feature_in, weights = np.asarray(feature_in).ravel(), np.asarray(weights).ravel()
        channels = self._all_lanes
        if self._may_drop_lanes and self._unused_lanes_add_nothing(feature_in, weights):
            channels, padded = self._kept_lanes, weights
            weights = np.empty(len(padded) // self._all_lanes * channels, np.int16)
            keep_lanes(weights, padded, self._all_lanes, channels)
        threads = min(self._most_threads, thread_limit()) if self._most_threads > 1 else 1
        plan, fields, calls, squares = self._route(channels, threads)

        image = feature_in
        if not plan.has_no_image:
            pixels = plan.height * plan.width
            image = np.empty(pixels * channels + VECTOR, np.int16)  # whole vectors are read from it
            fill = functools.partial(fill_pixels, fields, image, feature_in)
            share(fill, pixels, _VALUES_PER_FILL // self._all_lanes, threads)

        kernel, blocks, space = compute_blocks, plan.blocks, USUAL_END
        if squares and _is_loud(feature_in, weights, plan.chunk):
            from convsim.cores.conv.kernel.winograd import compute_squares

            kernel = functools.partial(compute_squares, np.array(squares, np.int64))
            blocks, space = squares.blocks, WINOGRAD_END
        finishes, words = out.itemsize == image.itemsize, np.frombuffer(out, np.int16)

        def compute(first: int, stop: int) -> None:
            scratch = scratch_space(space)
            kernel(
                fields, self._rules, finishes, zeroes, words, image, weights, scratch, first, stop
            )

        share(compute, blocks, group_count(blocks, calls), threads)

    def _unused_lanes_add_nothing(self, feature_in: Int16Array, weights: Int16Array) -> bool:
        layer, unused = self._layer, self._all_lanes - self._layer.chin
        last_group = feature_in.reshape(layer.in_groups, layer.hin, -1)[-1]
        filters = weights.reshape(layer.chout, -1)
        for rows, lanes in ((filters, self._all_lanes), (last_group, layer.lanes)):
            merged = np.bitwise_or.reduce(rows)  # NumPy is quick along long rows only
            if not np.count_nonzero(merged.reshape(-1, lanes)[:, -unused:]):
                return True
        return False

    def _make_route(self, channels: int, threads: int) -> _Route:
        plan = make_plan(self._layer, channels, threads)
        return _Route(
            plan,
            np.array(plan, np.int64),
            max(_CALLS_PER_THREAD * threads if threads > 1 else 1, self._work // _WORK_PER_CALL),
            plan_squares(plan, threads) if self._work > _WORK_FOR_WINOGRAD else None,
        )


def _is_loud(feature_in: Int16Array, weights: Int16Array, chunk: int) -> bool:
    """Whether a sample says that most chunks' sums may pass 32 bits. Only speed depends on it."""
    samples = (each[:: len(each) // 512 | 1].astype(float) for each in (feature_in, weights))
    return bool(math.prod(chunk * (sample @ sample) / len(sample) for sample in samples) > 2**61)


# Making a Job takes longer than a small layer's sums. It holds no data.
job_for = functools.lru_cache(maxsize=1024)(Job)
