"""The host's side of a core step: floats into the core's buffers, the calls, and floats back.

A board runs this too, so it learns of saturation only from the int16 values that come back.
"""

import math
import operator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from convsim.support.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence

    from convsim.core.arguments import Array
    from convsim.network.program import Call, CoreStep, TensorMaps

    Precisions = tuple[int, int, int]  # of the input, the weights and the output
    # Makes one call from a packed input and packed weights, and gives the packed output.
    Core = Callable[[Call, Precisions, Array, Array], Array]
    Copy = Callable[[Array, Array], None]

_LOWEST, _HIGHEST = -32768, 32767
_MAX_PRECISION = 15
LARGEST_SHIFT = 2 * _MAX_PRECISION
LOW_BITS = 8  # that a second call adds to 16, which makes the 24 of a float
_SHIFT_THAT_FITS = 25  # any 40-bit sum, with room to spare
_BITS_PER_REPEAT = 3
# Adding this leaves a float's nearest integer in its low bits, in half the time of rint and a cast.
_ROUNDER = np.float32(3 << 22)
_QUIET_PEAK = 1024  # an input below this many steps is scaled up
_FAR_PEAK = 4 * _HIGHEST  # from which an input loses more bits than compile allowed for


class Overflow(NamedTuple):
    """What did not fit the compiled precisions. None of it was clipped."""

    inputs: int = 0
    outputs: int = 0
    repeats: int = 0  # calls that were made again
    far_maps: int = 0  # inputs that were far too large

    def plus(self, other: "Overflow") -> "Overflow":
        return Overflow(*map(operator.add, self, other))


def as_maps(port: "TensorMaps", tensor: "Array") -> "Array":
    if not port.channels_last:
        return tensor.reshape(port.maps)
    batch, channels, rows, columns = port.maps
    return tensor.reshape(batch, rows, columns, channels).transpose(0, 3, 1, 2)


def precisions(in_exponent: int, out_exponent: int, shift: int) -> "Precisions":
    """The exponents if the registers can hold them, or else the nearest with the same shift."""
    out_precision = max(min(out_exponent, _MAX_PRECISION, LARGEST_SHIFT - shift), 0)
    total = out_precision + shift
    in_precision = max(min(in_exponent, total, _MAX_PRECISION), total - _MAX_PRECISION, 0)
    return in_precision, total - in_precision, out_precision


def bias_lanes(call: "Call", weights: "Array") -> "Array":
    """A view of the packed weights of the constant lanes, at the tap that is never padding."""
    layer = call.layer
    return weights[:, layer.pad_y, layer.pad_x, -1, layer.lanes - len(call.constants) :]


def spread_bias(bias: "Array", shift: int, lanes: "Array") -> "tuple[int, ...]":
    """Fill in the weights of the constant lanes, and return what those lanes must hold.

    Each lane adds what the lanes before it missed, in steps as fine as will reach.
    """
    sums = bias + (1 << shift) // 2  # half an output step turns the core's floor into rounding
    constants = []
    for weights in lanes.T:
        constant = min(math.ceil(np.abs(sums).max() / _HIGHEST), _HIGHEST)
        weights[:] = np.rint(sums / (constant or 1)).clip(-_HIGHEST, _HIGHEST)
        sums = np.rint(sums - weights * np.float64(constant))
        constants.append(constant)
    return tuple(constants)


def copy_array(target: "Array", source: "Array") -> None:
    target[...] = source


class CoreAccess(NamedTuple):
    core: "Core"
    copy: "Copy" = copy_array  # a host with a compiler has a faster one


def run_step(
    step: "CoreStep", weights: "Sequence[Array]", tensor: "Array", device: CoreAccess
) -> "tuple[Array, Overflow]":
    """The step's output tensor for one input tensor. `weights` are packed, for each call."""
    targets = np.empty(step.output.maps, np.float32)
    overflow = Overflow()
    for index, source in enumerate(as_maps(step.input, tensor)):
        overflow = overflow.plus(_run_maps(step, weights, source, targets[index], device))
    if step.output.offsets:
        targets += _by_channel(step.output.offsets)
    if step.host_relu:
        np.maximum(targets, 0, out=targets)
    if step.output.channels_last:
        targets = targets.transpose(0, 2, 3, 1)
    return np.ascontiguousarray(targets).reshape(step.output.shape), overflow


def _by_channel(values: "Sequence[float] | Array") -> "Array":
    return np.asarray(values, np.float32).reshape(-1, 1, 1)


def _step_sizes(port: "TensorMaps", first: int, channels: int) -> "Array | float":
    """To broadcast over maps. One number is much faster, where it will do."""
    if port.lifts:
        return _by_channel(port.step_sizes[first : first + channels])
    return 2.0**-port.exponent


def _run_maps(
    step: "CoreStep",
    weights: "Sequence[Array]",
    source: "Array",
    target: "Array",
    device: CoreAccess,
) -> Overflow:
    if step.input.offsets:
        source = source - _by_channel(step.input.offsets)
    steps = source * (1 / _step_sizes(step.input, 0, len(source)))
    peak = float(max(steps.max(), -steps.min()))
    if not math.isfinite(peak):
        raise InputError(
            f"the input of {step.name} holds NaN or infinity, which fixed point cannot hold"
        )
    too_large = int(np.count_nonzero(np.abs(steps) > _HIGHEST)) if peak > _HIGHEST else 0
    overflow = Overflow(too_large, 0, 0, int(peak > _FAR_PEAK))
    gain = _quiet_gain(step, weights, peak)
    for number, call in enumerate(step.calls):
        values = steps[call.first_input : call.first_input + call.inputs]
        drops = _drops(call, values) if too_large else None
        if gain:
            drops = np.full(call.groups, -gain)
        total = target[call.first_output : call.first_output + call.layer.chout]
        part = np.empty_like(total) if call.adds else total
        missed = _run_call(step, call, weights[number], values, drops, part, device)
        overflow = overflow.plus(missed) if missed else overflow
        if call.adds:
            total += part
    return overflow


def _bias(call: "Call", weights: "Array") -> "Array":
    """In steps of the sum."""
    sums: Array = (bias_lanes(call, weights) * np.array(call.constants, np.float64)).sum(1)
    return sums - (1 << call.layer.shift) // 2 if call.constants else sums


def _quiet_gain(step: "CoreStep", weights: "Sequence[Array]", peak: float) -> int:
    """Extra fraction bits for an input far below the calibrated ones, as the biases allow."""
    if step.is_exact or not 0 < peak < _QUIET_PEAK:
        return 0
    for number, call in enumerate(step.calls):
        bias = float(np.abs(_bias(call, weights[number])).max())
        peak = max(peak, bias / min(1 << call.layer.shift, _HIGHEST))
    return min(max(int(math.log2(_HIGHEST / peak)) - 2, 0), LARGEST_SHIFT)


def _drops(call: "Call", values: "Array") -> "Array | None":
    """The fraction bits that each group of a call's channels must give up to fit, if any must."""
    peaks = np.abs(values).reshape(call.groups, -1).max(1).astype(np.float64)
    drops: Array = np.ceil(np.log2(np.maximum(peaks / _HIGHEST, 1))).astype(int)
    return drops if drops.any() else None


def _run_call(
    step: "CoreStep",
    call: "Call",
    weights: "Array",
    values: "Array",
    drops: "Array | None",
    target: "Array",
    device: CoreAccess,
) -> "Overflow | None":
    """Fill `target`, calling again with a coarser output for as long as any value saturates."""
    layer, constants = call.layer, call.constants
    chosen = layer.in_precision, layer.w_precision, layer.out_precision
    step_sizes = _step_sizes(step.output, call.first_output, layer.chout) / 2**call.finer_bits
    if drops is not None:
        factors = 2.0**drops
        values = values / _by_channel(factors.repeat(call.inputs // call.groups))
        factors = factors.repeat(layer.chout // call.groups)
        step_sizes = step_sizes * _by_channel(factors)
        bias, weights = _bias(call, weights) / factors, weights.copy()
        constants = spread_bias(bias, layer.shift, bias_lanes(call, weights))
        chosen = precisions(chosen[0] - int(drops.max()), chosen[2] - int(drops.max()), layer.shift)
    if call.takes_low_bits:
        values = (values - np.rint(values)) * (1 << LOW_BITS)
    feature_in = _pack(step, call, values, constants, device.copy)
    output = device.core(call, chosen, feature_in, weights)
    unpack(output, target, device.copy)
    outputs = repeats = extra = 0
    if output.max() == _HIGHEST or (not layer.relu and output.min() == _LOWEST):
        unknown = target == _HIGHEST  # not in `output`, whose unused lanes may hold anything
        if call.adds or step.output.offsets or not step.host_relu:  # or else it ends as 0
            unknown |= target == _LOWEST
        outputs, coarse = int(np.count_nonzero(unknown)), np.empty_like(target)
        while unknown.any() and layer.shift + extra < _SHIFT_THAT_FITS:
            repeats, extra = repeats + 1, extra + _BITS_PER_REPEAT
            again = precisions(chosen[0], chosen[2] - extra, layer.shift + extra)
            unpack(device.core(call, again, feature_in, weights), coarse, device.copy)
            # The values that did fit keep their finer steps. The others get the middle of theirs.
            target[unknown] = (coarse[unknown] + 0.5) * (1 << extra) - 0.5
            unknown &= (coarse == _HIGHEST) | (coarse == _LOWEST)
    target *= step_sizes
    return Overflow(outputs=outputs, repeats=repeats) if outputs else None


def _pack(
    step: "CoreStep", call: "Call", values: "Array", constants: "Sequence[int]", copy: "Copy"
) -> "Array":
    lanes, (top, left), (_, rows, columns) = call.layer.lanes, step.margin, values.shape
    layer = call.layer
    packed = np.zeros((-(-layer.chin // lanes), layer.hin, layer.win, lanes), np.int16)
    if constants:
        word = np.array((0,) * (lanes - len(constants)) + tuple(constants), np.int16).tobytes()
        packed[-1].reshape(layer.hin, -1)[...] = np.frombuffer(word * layer.win, np.int16)
    inside = packed[:, top : top + rows, left : left + columns]
    for planes, words in pairs((values + _ROUNDER).view(np.int32), inside):
        copy(words, planes)
    return packed


def unpack(packed: "Array", maps: "Array", copy: "Copy") -> None:
    for planes, words in pairs(maps, packed):
        copy(planes, words)


def pairs(maps: "Array", packed: "Array") -> "Iterator[tuple[Array, Array]]":
    """Views of the same values in both layouts: the full bus words, and then the rest."""
    words = packed.transpose(0, 3, 1, 2)
    groups, rest = divmod(len(maps), words.shape[1])
    if groups:
        yield maps[: len(maps) - rest].reshape(words[:groups].shape), words[:groups]
    if rest:
        yield maps[None, -rest:], words[groups : groups + 1, :rest]
