"""Each layer's output against the float model in ONNX Runtime."""

import functools
import math
from dataclasses import dataclass

import numpy as np
import onnx

from convsim.network.accuracy import (
    SORTING_OPERATORS,
    Yardstick,
    downstream_of,
    measured_tensors,
)
from convsim.network.graph import RANDOM_OPERATORS, Graph
from convsim.network.matching import match_rows
from convsim.network.portable.results import class_scores
from convsim.network.portable.spreads import largest_error, spread
from convsim.network.portable.steps import Trace
from convsim.network.program import CoreStep, Network, Quantised, Step, is_worth_threads
from convsim.network.runner import run_on_core
from convsim.network.runtime import Array, exposing
from convsim.network.trial import FloatSteps, LayerTrial, Probe, Tensors

LOWEST_COSINE = 0.999
# Inside a sound MobileNet, rounding alone puts single values off by more than a tenth.
LARGEST_INNER_ERROR_SHARE = 0.2  # of the float model's largest value
LARGEST_ERROR_SHARE = 0.01  # of an output's spread, unless the network was allowed more
_UNSEEN_ALLOWANCE = 5  # times the tolerance that held on the calibration data
_HARMFUL_SHARE = 0.2  # of the largest effect that any one layer has on the outputs
_UNMATCHED_SHARE = 0.1  # of detections, as those on a threshold may fall either way


@dataclass
class LayerAgreement:
    """Sums over every input so far. Errors include those inherited from earlier layers."""

    step: Step
    tensor: str
    limit: float | None  # of the error as a share of the spread, for an output
    is_unordered: bool  # its rows are matched before they are compared
    added_error: float = 0.0  # the largest when the layer is given the float model's input
    effect: float = 0.0  # on the outputs, as a share of their spread; found with the culprit
    largest_error: float = 0.0
    largest_value: float = 0.0
    spread: float = 0.0
    matched: int = 0
    unmatched: int = 0
    _product: float = 0.0
    _our_energy: float = 0.0
    _their_energy: float = 0.0
    _overflowed: int = 0
    _converted: int = 0

    @property
    def name(self) -> str:
        return self.step.name if len(self.step.results) == 1 else self.tensor

    @property
    def cosine(self) -> float:
        norms = math.sqrt(self._our_energy) * math.sqrt(self._their_energy)
        return min(self._product / norms, 1.0) if norms else float(not self.largest_error)

    @property
    def error_share(self) -> float:
        return self.largest_error / (self.largest_value or 1)

    @property
    def added_share(self) -> float:
        return self.added_error / (self.largest_value or 1)

    @property
    def saturated_share(self) -> float:
        """Of the values that went into the core or came out, those that needed other precisions."""
        return self._overflowed / (self._converted or 1)

    @property
    def is_wrong(self) -> bool:
        if self.unmatched > max(_UNMATCHED_SHARE * self.matched, 1):
            return True
        if self.limit and self.largest_error > self.limit * (self.spread or self.largest_value):
            return True
        return self.cosine < LOWEST_COSINE or self.error_share > LARGEST_INNER_ERROR_SHARE

    def add(self, trace: Trace, theirs: Array) -> None:
        ours = trace.tensors[self.tensor]
        if self.is_unordered or ours.shape != theirs.shape:
            ours, theirs, unmatched = match_rows(ours, theirs)
            self.matched, self.unmatched = self.matched + len(ours), self.unmatched + unmatched
        self.spread = max(self.spread, spread(theirs))
        ours, theirs = _flatten(ours, theirs)
        self.largest_error = max(self.largest_error, float(np.abs(ours - theirs).max(initial=0)))
        self.largest_value = max(self.largest_value, float(np.abs(theirs).max(initial=0)))
        # einsum, because BLAS leaves threads spinning
        self._product += float(np.einsum("i,i", ours, theirs))
        self._our_energy += float(np.einsum("i,i", ours, ours))
        self._their_energy += float(np.einsum("i,i", theirs, theirs))
        if isinstance(step := self.step, CoreStep):
            self._overflowed += (
                trace.overflows[step.name].inputs + trace.overflows[step.name].outputs
            )
            self._converted += math.prod(step.input.shape) + math.prod(step.output.shape)


def _flatten(ours: Array, theirs: Array) -> Array:
    """Two rows of finite numbers, without the infinities on which they agree."""
    rows = np.array([np.nan_to_num(values).ravel() for values in (ours, theirs)], np.float64)
    rows[:, (np.abs(rows) >= np.finfo(np.float32).max).all(0) & (rows[0] == rows[1])] = 0
    return rows


class Comparison:
    def __init__(self, network: Network) -> None:
        self.program = program = network.program
        self._forms = {s.name: Quantised(s, network.weights[s.name]) for s in program.core_steps}
        self._graph = graph = Graph(onnx.load_model_from_string(network.reference))
        results = [(step, tensor) for step in program.steps for tensor in step.results]
        self._session = exposing(
            graph.model, [name for _, name in results], threaded=is_worth_threads(program.steps)
        )
        measured = measured_tensors(graph)
        self._measured = [name for _, name in results if name in measured]
        random = downstream_of(graph, RANDOM_OPERATORS)
        unordered = downstream_of(graph, SORTING_OPERATORS).union(program.varying_outputs)
        tolerance = program.accuracy.tolerance if program.accuracy else 0
        limit = max(LARGEST_ERROR_SHARE, _UNSEEN_ALLOWANCE * tolerance)
        compared = {name for name, known in graph.types.items() if known.is_float}
        compared |= {name for name in graph.outputs if name in unordered}  # such as labels
        self.layers = [
            LayerAgreement(step, name, limit if name in self._measured else None, name in unordered)
            for step, name in results
            if name in compared and name not in random
        ]
        self.samples = self.same_top_1 = 0  # both stay 0 unless the first output is class scores
        self._worst: tuple[float, Tensors] = -1.0, {}

    def add(self, trace: Trace, samples: int | None = None) -> None:
        """`samples` is how many of the batch are real, if not all."""
        first = self.program.outputs[0]
        reference = self._session.run(trace.tensors) | self._inputs(trace.tensors)
        for layer in self.layers:
            layer.add(trace, reference[layer.tensor])
            if form := self._forms.get(layer.step.name):
                alone = run_on_core(*form, reference[form.step.input.tensor])[0]
                added = largest_error(alone, reference[layer.tensor])
                layer.added_error = max(layer.added_error, added)
        ours, theirs = (
            class_scores(self.program, each[first]) for each in (trace.tensors, reference)
        )
        if ours is not None and theirs is not None:
            is_same = (ours.argmax(1) == theirs.argmax(1))[:samples]
            self.samples += len(is_same)
            self.same_top_1 += int(is_same.sum())
        error = self._yardstick(reference).error(trace.tensors, reference)
        if error > self._worst[0]:
            self._worst = error, reference
        self.__dict__.pop("culprit", None)

    def _inputs(self, tensors: Tensors) -> Tensors:
        return {source.tensor: tensors[source.tensor] for source in self.program.sources}

    def _yardstick(self, reference: Tensors) -> Yardstick:
        yardstick = Yardstick(self._measured)
        yardstick.add(reference)
        return yardstick

    @functools.cached_property
    def culprit(self) -> LayerAgreement | None:
        """The layer that adds the error, or None if every layer agrees.

        A large error may do no harm, and rounding harms only where a later layer magnifies it.
        So of the layers that alone move the outputs most, this is the one that itself errs most.
        """
        wrong = [layer for layer in self.layers if layer.is_wrong]
        on_core = [layer for layer in self.layers if layer.step.name in self._forms]
        if not (wrong and on_core):
            return next(iter(wrong), None)
        reference = self._worst[1]
        floats = FloatSteps(self._graph, self.program.steps)
        trial = LayerTrial(floats, self._yardstick(reference), [Probe(self._inputs(reference))])
        for layer in on_core:
            layer.effect = trial.effect(self._forms[layer.step.name])
        most = max(layer.effect for layer in on_core)
        return max(
            (each for each in on_core if each.effect >= _HARMFUL_SHARE * most),
            key=lambda e: e.added_share,
        )
