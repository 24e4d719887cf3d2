"""Runs some layers on the core and the others as floats, to find what each adds to the error."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from convsim.network.accuracy import Yardstick
from convsim.network.graph import Graph
from convsim.network.onnx_file import needed_nodes
from convsim.network.portable.sessions import Session
from convsim.network.program import Quantised, Step
from convsim.network.runner import run_on_core
from convsim.network.runtime import Array
from convsim.support.errors import InputError

Tensors = dict[str, Array]


class Probe(NamedTuple):
    """A batch on which to measure. Its errors are divided by `allowance`."""

    tensors: Tensors
    allowance: int = 1
    reference: Tensors | None = None  # what the float model gave, if that is known


class FloatSteps:
    """Each step of a program as the float model computes it."""

    def __init__(self, graph: Graph, steps: Sequence[Step]) -> None:
        self._graph, self.steps = graph, steps
        self._sessions: dict[str, Session] = {}

    def run(self, step: Step, tensors: Mapping[str, Array]) -> Tensors:
        if step.name not in self._sessions:
            graph, earlier = self._graph, self.steps[: self.steps.index(step)]
            known = {name for each in earlier for name in each.results} | graph.constants.keys()
            nodes = [n for n in graph.model.graph.node if not known.issuperset(n.output)]
            model = graph.extract(needed_nodes(nodes, set(step.results)), step.results)
            self._sessions[step.name] = Session(model, threaded=False)
        return self._sessions[step.name].run(tensors)


class LayerTrial:
    """A few batches on which to try layers on the core, while the others stay floats."""

    def __init__(self, floats: FloatSteps, yardstick: Yardstick, probes: Iterable[Probe]) -> None:
        self._floats, self._yardstick = floats, yardstick
        self._references = [(dict(probe.tensors), probe.allowance) for probe in probes]
        for tensors, _ in self._references:
            for step in floats.steps:
                tensors |= floats.run(step, tensors)

    def effect(self, form: Quantised) -> float:
        """The error of the outputs when only this layer runs on the core."""
        return self.error({form.step.name: form})

    def error(self, on_core: Mapping[str, Quantised]) -> float:
        try:
            return max(
                self._error(on_core, each) / allowance for each, allowance in self._references
            )
        except InputError:  # such as the root of a value that rounding made negative
            return math.inf

    def _error(self, on_core: Mapping[str, Quantised], reference: Tensors) -> float:
        tensors, has_started = dict(reference), False
        for step in self._floats.steps:
            if form := on_core.get(step.name):
                has_started = True
                is_alone = form.step.output.tensor in self._yardstick.alone
                source = (reference if is_alone else tensors)[form.step.input.tensor]
                tensors[form.step.output.tensor] = run_on_core(*form, source)[0]
            elif has_started:
                tensors |= self._floats.run(step, tensors)
        return self._yardstick.error(tensors, reference)
