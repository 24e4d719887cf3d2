"""The convolution as callers see it."""

import numpy as np

from convsim.core.arithmetic import STOCK, Arithmetic
from convsim.cores.conv.finishing import Int64Array
from convsim.cores.conv.kernel.job import Job, job_for
from convsim.cores.conv.kernel.scratch import WIDE
from convsim.cores.conv.layer import Layer
from convsim.cores.conv.layout import Int16Array, check_int16
from convsim.support.errors import InputError
from convsim.support.resources import check_memory


def _check_inputs(job: Job, feature_in: Int16Array, weights: Int16Array, out_bytes: int) -> None:
    check_int16("feature_in", feature_in, job.in_shape)
    check_int16("weights", weights, job.weights_shape)
    check_memory("the convolution", job.working_bytes(feature_in, weights) + out_bytes)


def _check_writable(out: Int16Array, feature_in: Int16Array, weights: Int16Array) -> None:
    if not out.flags.writeable:
        raise InputError("out is read-only, but it is updated in place; pass a copy")
    for name, array in (("feature_in", feature_in), ("weights", weights)):
        if np.shares_memory(out, array):
            raise InputError(f"out overlaps {name}, but it must be a buffer of its own")


def exact_sums(layer: Layer, feature_in: Int16Array, weights: Int16Array) -> Int64Array:
    """Every output's sum before it wraps, shaped like the output. Unused lanes are 0."""
    job = job_for(layer, STOCK)
    _check_inputs(job, feature_in, weights, WIDE * job.out_bytes)
    sums = np.empty(job.out_shape, np.int64)
    job.run(feature_in, weights, sums, zeroes=True)
    return sums


def conv(
    layer: Layer,
    feature_in: Int16Array,
    weights: Int16Array,
    out: Int16Array | None = None,
    *,
    arithmetic: Arithmetic = STOCK,
) -> Int16Array:
    """What one call of the core leaves in its output buffer, from packed int16 arrays.

    A given `out` is updated in place and returned; else the output starts as zeros.
    """
    job = job_for(layer, arithmetic)
    zeroes_unused_lanes = out is None or arithmetic.unused_lanes == "zero"
    if out is None:
        _check_inputs(job, feature_in, weights, job.out_bytes)
        out = target = np.empty(job.out_shape, np.int16)
    else:
        check_int16("out", out, job.out_shape)
        _check_inputs(job, feature_in, weights, 0 if out.flags.c_contiguous else job.out_bytes)
        _check_writable(out, feature_in, weights)
        target = out if out.flags.c_contiguous else out.copy()
    job.run(feature_in, weights, target, zeroes_unused_lanes)
    if target is not out:
        out[...] = target
    return out
