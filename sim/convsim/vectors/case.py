"""A test case, and what a device made of it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from convsim.core.arguments import Array, Operands
from convsim.core.arithmetic import Arithmetic
from convsim.core.operation import Operation
from convsim.support.arrays import check_array
from convsim.support.errors import InputError
from convsim.vectors.masks import blocks


@dataclass(frozen=True, init=False, eq=False)
class Case:
    """One call of a core, with its buffers and the output that it must give.

    Input buffers are keywords and attributes, by their fields: `case.feature_in`.
    """

    name: str
    layer: Operation
    inputs: Mapping[str, Array]
    out_before: Array  # several output buffers are joined; see Operation.split_outputs
    expected: Array
    arithmetic: Arithmetic
    seed: int | None  # None when nothing in the case is random

    def __init__(
        self,
        *,
        name: str,
        layer: Operation,
        out_before: Array,
        expected: Array,
        arithmetic: Arithmetic | None = None,
        seed: int | None = None,
        inputs: Mapping[str, Array] = {},
        **buffers: Array,
    ) -> None:
        inputs = checked_inputs(layer, {**inputs, **buffers})
        for field, array in (("out_before", out_before), ("expected", expected)):
            check_array(field, array, layer.out_dtype, layer.out_shape)
        vars(self).update(
            name=name,
            layer=layer,
            inputs=inputs,
            out_before=out_before,
            expected=expected,
            arithmetic=arithmetic or layer.ARITHMETIC,
            seed=seed,
        )

    def __getattr__(self, field: str) -> Array:
        inputs: Mapping[str, Array] = vars(self).get("inputs", {})
        if field not in inputs:
            raise AttributeError(f"the case has no attribute or input buffer {field!r}")
        return inputs[field]

    @property
    def before(self) -> Operands:
        """Every buffer as the call finds it."""
        return Operands(
            {**self.inputs, **self.layer.split_outputs(self.out_before)}, self.arithmetic
        )

    def shares(self) -> "Shares":
        return shares_of(self.layer, self.expected)


def checked_inputs(layer: Operation, inputs: Mapping[str, Array]) -> dict[str, Array]:
    """The input buffers in argument order. Nothing is cast or reshaped."""
    shapes, fields = layer.shapes(), [buffer.field for buffer in layer.input_buffers]
    if sorted(inputs) != sorted(fields):
        raise InputError(
            f"the input buffers are {', '.join(fields)}, but the case has "
            f"{', '.join(inputs) or 'none'}"
        )
    for buffer in layer.input_buffers:
        check_array(buffer.field, inputs[buffer.field], buffer.dtype, shapes[buffer.field])
    return {field: inputs[field] for field in fields}


class Shares(NamedTuple):
    """How much a case's outputs can show: a saturated or zeroed one hides a wrong sum."""

    in_range: float
    zero: float


def shares_of(layer: Operation, output: Array) -> Shares:
    def counts(values: Array) -> Array:
        if values.dtype.kind == "f":
            stuck = ~np.isfinite(values)
        else:
            limits = np.iinfo(values.dtype)
            stuck = (values == (limits.min or limits.max)) | (values == limits.max)
        return np.array([np.count_nonzero(stuck), values.size - np.count_nonzero(values)])

    unused = layer.unused()
    every = np.sum([counts(output.ravel()[block]) for block in blocks(output.size)], axis=0)
    saturated, zero = (every - (counts(output[unused]) if unused else 0)) / layer.outputs
    return Shares(float(1 - saturated), float(zero))


def differing(expected: Array, actual: Array) -> NDArray[np.bool_]:
    """Floats must have the same bits, but processors and cores each have their own NaN."""
    if expected.dtype.kind != "f":
        differs: NDArray[np.bool_] = actual != expected
        return differs
    bits = f"u{expected.itemsize}"
    return differing(expected.view(bits), actual.view(bits)) & ~(
        np.isnan(expected) & np.isnan(actual)
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class Result:
    """What a device left in the output buffer."""

    case: Case
    output: Array | None = None  # shaped like `expected`; None when there is none
    unknown: NDArray[np.bool_] | None = None  # where the output is X or Z
    cycles: int | None = None
    seconds: float | None = None
    faults: tuple[str, ...] = ()  # any fault fails the case
    notes: tuple[str, ...] = ()  # shown with a failure, but not one themselves

    @property
    def is_right(self) -> bool:
        """Whether a device's output is the expected one, without the cost of a diagnosis."""
        if self.faults or self.output is None or (self.unknown is not None and self.unknown.any()):
            return False
        expected = self.case.expected
        if (self.output.size, self.output.dtype) != (expected.size, expected.dtype):
            return False
        return not differing(expected, self.output.reshape(expected.shape)).any()


class Device(Protocol):
    def run(self, cases: Sequence[Case]) -> Iterator[Result]:
        """One result for each case, in any order."""
