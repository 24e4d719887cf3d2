"""The usual mistakes in a convolution, each as a change to one of Layer's own steps.

So a description that changes one step is diagnosed with its change in place. Tests check that
the default suite exposes every mistake.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from convsim.core.altering import altered
from convsim.core.arguments import Array, Operands
from convsim.core.arithmetic import MAX_ACCUMULATOR_BITS, ROUNDINGS, Arithmetic, Rounding
from convsim.cores.conv.diagnosis.wrong_buffers import wrong_buffers
from convsim.cores.conv.geometry import PRECISION_FIELDS
from convsim.cores.conv.layer import Layer
from convsim.cores.conv.registers import MAX_PRECISION
from convsim.vectors.diagnosis.trial import Mistake

_ROUNDING_TEXT: dict[Rounding, str] = {
    "floor": "down (a floor)",
    "half_up": "to nearest, ties up",
    "half_even": "to nearest, ties to even",
    "half_away": "to nearest, ties away from zero",
    "toward_zero": "toward zero, as a division does",
}


def catalogue(layer: Layer, arithmetic: Arithmetic) -> Iterator[Mistake]:
    """The likelier mistakes come first, and within a kind the likelier variants."""
    yield _late("relu", "ReLU is missing", is_usual=True, relu=False)
    yield _late("relu", "ReLU is applied although it is off", is_usual=True, relu=True)
    if type(layer).activate is not Layer.activate:
        yield _late("relu", "a plain ReLU is applied, not this core's own", activate=Layer.activate)
    if layer.out_dtype.kind != "f":
        yield from _in_finishing(layer, arithmetic)
        yield from _in_shifts(layer)
        yield from _in_products()
    if "mode" in layer.ranges():
        same = partial(Mistake, "tensorflow_same")
        text, resized = "TensorFlow's SAME padding", partial(_tensorflow_same, resize=True)
        yield same(text, attributes=_tensorflow_same, is_usual=True)
        yield same(f"{text} and output size", attributes=resized, is_local=False)
    yield from wrong_buffers(layer)


def _late(kind: str, text: str, *, is_usual: bool = False, **attributes: Any) -> Mistake:
    """A mistake that comes after the sums."""
    return Mistake(kind, text, attributes=lambda _: attributes, is_usual=is_usual, is_late=True)


def _arithmetic(kind: str, text: str, is_usual: bool, **rules: Any) -> Mistake:
    def change(layer: Layer, inputs: Operands) -> Operands:
        return Operands(inputs, replace(inputs.arithmetic, **rules))

    return Mistake(kind, text, inputs=change, is_usual=is_usual, is_late=True)


def _in_finishing(layer: Layer, arithmetic: Arithmetic) -> Iterator[Mistake]:
    for rule in ROUNDINGS:
        if rule != arithmetic.rounding:
            text, is_usual = f"rounding {_ROUNDING_TEXT[rule]}", rule in ("floor", "half_up")
            yield _arithmetic("rounding", text, is_usual, rounding=rule)
    text = "rounding to nearest, by adding a half in the accumulator, where it can wrap"
    yield _late("rounding", text, is_usual=True, rescale=_half_added)

    limits, saturation = np.iinfo(layer.out_dtype), partial(_late, "saturation")
    low, high = limits.min, limits.max
    text = f"no saturation: the low {limits.bits} bits are kept"
    yield saturation(text, is_usual=True, saturate=lambda _, values: values)
    yield saturation("no saturation at the low end", saturate=lambda _, v: np.minimum(v, high))
    yield saturation("no saturation at the high end", saturate=lambda _, v: np.maximum(v, low))
    text = f"saturation at {low + 1}, not {low}"
    yield saturation(text, saturate=lambda _, values: np.clip(values, low + 1, high))

    right, unwrapped = arithmetic.accumulator_bits, MAX_ACCUMULATOR_BITS
    for bits in dict.fromkeys((32, unwrapped, 40, 36, right - 1, right + 1, 48, 24, 16)):
        text = f"a {bits}-bit accumulator"
        if bits == unwrapped:
            text = "an unwrapped accumulator: it is wider, and does not wrap"
        if bits != right:
            yield _arithmetic("accumulator", text, bits == 32, accumulator_bits=bits)
    yield _late(
        "relu",
        "ReLU is applied before the accumulator wraps",
        wrap=lambda call, sums, rules: type(call).wrap(
            call, type(call).activate(call, sums), rules
        ),
        activate=lambda _, sums: sums,
    )


def _half_added(call: Layer, sums: Array, arithmetic: Arithmetic) -> Array:
    raised = type(call).wrap(call, sums + (1 << call.shift >> 1), arithmetic)
    return type(call).rescale(call, raised, replace(arithmetic, rounding="floor"))


def _in_shifts(layer: Layer) -> Iterator[Mistake]:
    def wrong(text: str, shift: Callable[[Layer], int], is_usual: bool = False) -> Mistake:
        def rescale(call: Layer, sums: Array, arithmetic: Arithmetic) -> Array:
            return type(call).rescale(altered(call, shift=shift(call)), sums, arithmetic)

        return _late("shift", f"a wrong shift: {text}", is_usual=is_usual, rescale=rescale)

    def off_by(bits: int) -> Mistake:
        text = f"{abs(bits)} bit{'s' * (abs(bits) > 1)} too {'far' if bits > 0 else 'short'}"
        return wrong(text, lambda call: call.shift + bits, abs(bits) == 1)

    def ignoring(field: str, name: str) -> Mistake:
        return wrong(f"{name} is ignored", lambda call: altered(call, **{field: 0}).shift)

    def always(bits: int) -> Mistake:
        return wrong(f"it is {bits} bits; check the precision registers", lambda _: bits)

    yield from map(off_by, (1, -1))
    yield from (ignoring(s.field, s.name) for s in layer.scalars if s.field in PRECISION_FIELDS)
    yield from map(always, range(2 * MAX_PRECISION + 1))
    yield from (off_by(sign * bits) for bits in range(2, 9) for sign in (1, -1))
    yield _late("shift", "a wrong shift: it drops the sign", rescale=_logical_shift)


def _logical_shift(call: Layer, sums: Array, arithmetic: Arithmetic) -> Array:
    kept_bits = max(min(arithmetic.accumulator_bits - call.shift, MAX_ACCUMULATOR_BITS - 1), 0)
    return type(call).rescale(call, sums, arithmetic) & (1 << kept_bits) - 1


def _in_products() -> Iterator[Mistake]:
    def wrong(text: str, sums: Callable[..., Array], is_usual: bool = False) -> Mistake:
        return Mistake("unsigned", text, attributes=lambda _: {"sums": sums}, is_usual=is_usual)

    yield wrong("unsigned products", partial(_unsigned_sums, True, True), is_usual=True)
    yield wrong("unsigned features", partial(_unsigned_sums, True, False))
    yield wrong("unsigned weights", partial(_unsigned_sums, False, True))
    yield wrong("unsigned products: they are not sign-extended", _unextended_sums)


def _unsigned_sums(
    in_features: bool, in_weights: bool, call: Layer, features: Array, weights: Array
) -> Array:
    def parts(values: Array, is_unsigned: bool) -> Iterator[tuple[Array, int]]:
        yield values, 0
        if is_unsigned:  # a negative value read as unsigned is larger by 2**bits
            yield (values < 0).astype(values.dtype), 8 * values.itemsize

    total: Array = sum(
        type(call).sums(call, feature_part, weight_part) << feature_bits + weight_bits
        for feature_part, feature_bits in parts(features, in_features)
        for weight_part, weight_bits in parts(weights, in_weights)
    )  # type: ignore[assignment]
    return total


def _unextended_sums(call: Layer, features: Array, weights: Array) -> Array:
    """Each negative product gains 2**bits. The signs' products count them, twice over."""
    sums, signs = partial(type(call).sums, call), (np.sign(features), np.sign(weights))
    twice = sums(np.abs(signs[0]), np.abs(signs[1])) - sums(*signs)
    total: Array = sums(features, weights) + (
        twice << 8 * (features.itemsize + weights.itemsize) - 1
    )
    return total


def _tensorflow_same(layer: Layer, *, resize: bool = False) -> dict[str, int]:
    """An even kernel makes TensorFlow's output larger than this core's."""
    if layer.mode != "same":
        return {}
    hout, wout = -(-layer.hin // layer.sy), -(-layer.win // layer.sx)
    return {
        "pad_y": max((hout - 1) * layer.sy + layer.span_y - layer.hin, 0) // 2,
        "pad_x": max((wout - 1) * layer.sx + layer.span_x - layer.win, 0) // 2,
        "hout": hout if resize else layer.hout,
        "wout": wout if resize else layer.wout,
    }
