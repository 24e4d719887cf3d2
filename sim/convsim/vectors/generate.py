"""Makes cases, with a description's reference as the expected output."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from convsim.core.arguments import Array, Operands
from convsim.core.arithmetic import Arithmetic
from convsim.core.catalogue import STOCK_CORE, Ip, find_description
from convsim.core.description_file import mistake_in
from convsim.core.operation import Operation, Stimulus
from convsim.support.arrays import check_array
from convsim.support.errors import InputError
from convsim.vectors.case import Case, checked_inputs


def expected_output(layer: Operation, inputs: Operands) -> Array:
    """The reference's outputs, joined. They must have the shapes and types of the buffers."""
    outputs = layer.reference(inputs.read_only())
    shapes = layer.shapes()
    for field in shapes.keys() - inputs.keys():
        problem = f"shapes() has {field!r}, but the buffers' fields are {', '.join(inputs)}"
        raise mistake_in(type(layer), problem, "shapes")
    try:
        for buffer in layer.output_buffers:
            if not isinstance(outputs, Mapping) or buffer.field not in outputs:
                raise InputError(f"reference() must return a dict with the key {buffer.field!r}")
            name = f"the reference's {buffer.field}"
            check_array(name, outputs[buffer.field], buffer.dtype, shapes[buffer.field])
    except InputError as error:
        raise mistake_in(type(layer), str(error), "reference") from None
    return np.require(layer.join_outputs(outputs), requirements=["C", "W"])


def complete(stimulus: Stimulus, seed: int | None = None, expected: Array | None = None) -> Case:
    """The case of a stimulus. By default the description's reference gives what is expected."""
    name, layer, inputs = stimulus
    return Case(
        name=name,
        layer=layer,
        inputs={buffer.field: inputs[buffer.field] for buffer in layer.input_buffers},
        out_before=layer.join_outputs(inputs),
        expected=expected_output(layer, inputs) if expected is None else expected,
        arithmetic=inputs.arithmetic,
        seed=seed,
    )


def make_case(
    name: str,
    layer: Operation,
    *buffers: Array | None,
    arithmetic: Arithmetic | None = None,
    seed: int | None = None,
    **named: Array | None,
) -> Case:
    """A case from your buffers: the inputs in argument order, then `out_before` if not zeros.

    Each may also be given by its name.
    """
    fields = [*(buffer.field for buffer in layer.input_buffers), "out_before"]
    if len(buffers) > len(fields):
        raise InputError(f"{len(buffers)} buffers were given, but the case has {', '.join(fields)}")
    given = dict(zip(fields, buffers, strict=False)) | named
    if (before := given.pop("out_before", None)) is None:
        before = np.zeros(layer.out_shape, layer.out_dtype)
    check_array("out_before", before, layer.out_dtype, layer.out_shape)
    inputs = checked_inputs(layer, {f: a for f, a in given.items() if a is not None})
    # Copies, since the caller may go on to reuse its buffers.
    copies = {f: a.copy() for f, a in (inputs | layer.split_outputs(before)).items()}
    return complete(Stimulus(name, layer, Operands(copies, arithmetic or layer.ARITHMETIC)), seed)


def generate_case(
    name: str, layer: Operation, seed: int = 0, arithmetic: Arithmetic | None = None, **style: Any
) -> Case:
    """A case with random buffers. `style` goes to the description's `stimulus`."""
    inputs = layer.stimulus(name, seed, arithmetic or layer.ARITHMETIC, **style)
    return complete(Stimulus(name, layer, inputs), seed)


def default_suite(
    lanes: int | None = None,
    seed: int = 0,
    arithmetic: Arithmetic | None = None,
    *,
    ip: Ip = STOCK_CORE,
) -> list[Case]:
    description = find_description(ip)
    stimuli = description.suite(lanes, seed, arithmetic or description.ARITHMETIC)
    return [complete(stimulus, seed) for stimulus in stimuli]
