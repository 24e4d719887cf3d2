"""Runs a program's steps in order, now or in the background."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from PIL import Image

from convsim.network.portable.frames import as_shown
from convsim.network.portable.inputs import stacked
from convsim.network.portable.samples import prepare
from convsim.network.portable.spreads import largest_error, spread
from convsim.support.errors import InputError
from convsim.support.text import shape_text

if TYPE_CHECKING:
    from concurrent.futures import Future

    from convsim.core.arguments import Array
    from convsim.network.portable.driver import Overflow
    from convsim.network.program import CoreStep, Program
    from convsim.network.runner import CallRecord

    Request = Array | Image.Image | Mapping[str, Array | Image.Image]

_UNSEEN_ALLOWANCE = 2  # times the tolerance


class Trace(NamedTuple):
    """Everything that one batch gave."""

    tensors: "dict[str, Array]"  # the inputs and each step's results
    calls: "list[CallRecord]"
    overflows: "dict[str, Overflow]"  # by step name
    outputs: "dict[str, Array]"  # those among `tensors`, unless the core's were too far off
    is_from_floats: bool  # whether the outputs are the float model's


class StepRunner:
    """`hosts` has, for each host step, an object with `inputs` and `run(tensors)`."""

    def __init__(self, program: "Program", hosts: "Mapping[str, Any]") -> None:
        self.program, self._hosts = program, hosts
        self._last_read: dict[str, set[str]] = {}  # the tensors that no later step needs
        needed = {*program.outputs, *(name for name, _ in program.least_spreads)}
        needed.update(source.tensor for source in program.sources)
        for step in reversed(program.steps):
            read = {step.input.tensor} if step.place == "core" else {*hosts[step.name].inputs}
            self._last_read[step.name] = read - needed
            needed |= read
        self._preparer, self._worker = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    def run_on_core(
        self, step: "CoreStep", tensor: "Array"
    ) -> "tuple[Array, Overflow, list[CallRecord]]":
        raise NotImplementedError

    def run_floats(self, inputs: "dict[str, Array]") -> "dict[str, Array]":
        """The float model's outputs, and the tensors on which errors are measured."""
        raise NotImplementedError

    def run(self, request: "Request") -> "dict[str, Array]":
        """The outputs, by name, for a picture or a preprocessed batch; or for those by input."""
        return self.trace(request, whole=False).outputs

    def submit(self, request: "Request") -> "Future[dict[str, Array]]":
        """Start `run`, and return at once. Requests run in order, and their data are copied."""
        copies = {name: each.copy() for name, each in self._by_input(request).items()}
        tensors = self._preparer.submit(self._tensors, copies)
        return self._worker.submit(lambda: self.run(tensors.result()))

    def trace(self, request: "Request", *, whole: bool = True) -> Trace:
        """Unless `whole`, the calls and the inner tensors are let go, which is faster."""
        program, inputs = self.program, self._tensors(request)
        tensors, overflows = dict(inputs), {}
        calls: list[CallRecord] = []
        for step in program.steps:
            if step.place == "core":
                made = self.run_on_core(step, tensors[step.input.tensor])
                tensors[step.output.tensor], overflows[step.name] = made[:2]
                calls += made[2] * whole
            else:
                tensors.update(self._hosts[step.name].run(tensors))
            for name in () if whole else self._last_read[step.name]:
                del tensors[name]
        best = tensors
        if self._is_unusual(tensors, overflows):
            floats = {**inputs, **self.run_floats(inputs)}
            best = tensors if self._agrees(tensors, floats) else floats
        outputs = {name: best[name] for name in program.outputs}
        return Trace(tensors, calls, overflows, outputs, best is not tensors)

    def _is_unusual(self, tensors: "dict[str, Array]", overflows: "dict[str, Overflow]") -> bool:
        """Whether a run is so unlike the calibration data that 16 bits may not be enough."""
        is_loud = any(each.far_maps for each in overflows.values())
        return any(
            is_loud or spread(tensors[name]) < least for name, least in self.program.least_spreads
        )

    def _agrees(self, ours: "dict[str, Array]", floats: "dict[str, Array]") -> bool:
        assert self.program.accuracy
        limit = _UNSEEN_ALLOWANCE * self.program.accuracy.tolerance
        return all(
            largest_error(ours[name], floats[name]) <= limit * spread(floats[name])
            for name, _ in self.program.least_spreads
        )

    def _by_input(self, request: "Request") -> "dict[str, Array | Image.Image]":
        names = [source.tensor for source in self.program.sources]
        given = request if isinstance(request, Mapping) else {names[0]: request}
        if set(given) != set(names):
            raise InputError(
                f"the network's inputs are {', '.join(names)}, but {', '.join(given)} was given"
            )
        return {
            name: as_shown(each) if isinstance(each, Image.Image) else np.asarray(each)
            for name, each in given.items()
        }

    def _tensors(self, request: "Request") -> "dict[str, Array]":
        given, tensors = self._by_input(request), {}
        for source in self.program.sources:
            value = given[source.tensor]
            if isinstance(value, Image.Image):
                value = stacked([prepare(source, value, "the input")], source)
            if value.shape != source.shape or value.dtype != source.dtype:
                raise InputError(
                    f"the input is {shape_text(value.shape)} of {value.dtype}, but the network "
                    f"takes {shape_text(source.shape)} of {source.dtype} for {source.tensor}"
                )
            tensors[source.tensor] = value
        return tensors
