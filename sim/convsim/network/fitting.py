"""Calibrates a lowered model, then measures and repairs it until it is within tolerance."""

import contextlib
import heapq
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from convsim.network.accuracy import (
    ToleranceError,
    Watch,
    Yardstick,
    chosen_tensors,
    least_spreads,
    measured_tensors,
    share_text,
)
from convsim.network.calibration import calibrate
from convsim.network.graph import Graph
from convsim.network.lowering import CorePlan, HostPlan, StepPlan
from convsim.network.means import with_double_means
from convsim.network.mixtures import LOUDNESS, Measured, mixtures
from convsim.network.portable.inputs import Inputs
from convsim.network.portable.sessions import Session
from convsim.network.program import Accuracy, Network, Program, Step, is_worth_threads
from convsim.network.repair import Repairs
from convsim.network.runner import Runner, run_on_core
from convsim.network.runtime import Array, exposing
from convsim.network.trial import FloatSteps, LayerTrial, Probe
from convsim.support.errors import InputError

_TRIAL_BATCHES = 3  # the worst of the calibration data, on which repairs are tried
_KEPT_BYTES = 200_000_000  # of calibration data and its outputs; more is read and run again


@dataclass
class Fitting:
    graph: Graph
    original: Callable[[], bytes]  # the model before any rewriting
    inputs: Inputs
    lower: Callable[[dict[str, str]], list[StepPlan]]  # takes nodes for the host, with the reasons
    watch: Watch
    program: Callable[[tuple[Step, ...]], Program]

    def fit(self, margin: float, tolerance: float, *, may_move: bool) -> Network:
        plans = self.lower({})
        core_plans = [plan for plan in plans if isinstance(plan, CorePlan)]
        chosen = chosen_tensors(self.graph)
        alone = [p.step.output.tensor for p in core_plans if p.step.input.tensor in chosen]
        yardstick = Yardstick(measured_tensors(self.graph), alone)
        ports = [port.tensor for plan in core_plans for port in (plan.step.input, plan.step.output)]
        steps = [plan.step for plan in plans]
        session = exposing(
            self.graph.model, ports + yardstick.tensors, threaded=is_worth_threads(steps)
        )

        # What the core gets first may be quiet too, once the model has taken off its offsets.
        entering = Yardstick(dict.fromkeys([*(s.tensor for s in self.inputs.sources), *ports[:1]]))
        needed = yardstick.tensors + [name for name in ports if name in chosen]
        kept: list[Probe] = []

        def float_runs() -> Iterator[dict[str, Array]]:
            for batch in self.watch(self.inputs, len(self.inputs), "Calibrating"):
                tensors = session.run(batch.tensors) | batch.tensors
                yardstick.add(tensors)
                entering.add(tensors)
                reference = {name: tensors[name] for name in needed}
                size = sum(each.nbytes for each in (batch.tensors | reference).values())
                if size * len(self.inputs) <= _KEPT_BYTES:
                    kept.append(Probe(batch.tensors, reference=reference))
                yield tensors

        layers = calibrate(core_plans, float_runs())
        repairs = Repairs(layers, margin, self.graph.outputs, may_move=may_move)
        floats = FloatSteps(self.graph, steps)
        while True:
            network = self._assemble(plans, repairs)
            is_kept = len(kept) == len(self.inputs)
            probes = kept if is_kept else (Probe(batch.tensors) for batch in self.inputs)
            error, worst = self._measure(network, probes, session, yardstick)
            if worst[0][0] <= tolerance:
                break
            trial = LayerTrial(floats, yardstick, (probe for _, probe in worst))
            if not (repairs.on_core and repairs.improve(trial, tolerance)):
                raise _failure(repairs, plans[-1].step.name, worst[0], tolerance)
            if repairs.moved:
                added = {name: share_text(repairs.effects[name]) for name in repairs.moved}
                plans = self.lower(
                    {n: f"on the core it adds {e} of error" for n, e in added.items()}
                )
        calls = (call.layer for form in repairs.moved.values() for call in form.step.named_layers())
        accuracy = Accuracy(
            tolerance=tolerance,
            error=error,
            moved=tuple(repairs.moved),
            moved_calls=tuple(calls),
            runtime_difference=self._runtime_difference(network, yardstick),
            least_spreads=least_spreads(self.graph, network.program, entering, yardstick),
        )
        program = replace(network.program, accuracy=accuracy)
        return replace(network, program=program, reference=self.graph.model.SerializeToString())

    def _runtime_difference(self, network: Network, yardstick: Yardstick) -> float | None:
        """Only reported, since ONNX Runtime's own settings disagree on a quantised model."""
        program = network.program
        if program.is_quantised and set(program.outputs) & set(yardstick.tensors):
            with contextlib.suppress(InputError):  # it refuses some files that we mend
                session, runner = Session(self.original(), fused=True), Runner(network)
                difference = max(
                    yardstick.error(runner.run(batch.tensors), session.run(batch.tensors))
                    for batch in self.watch(self.inputs, len(self.inputs), "Comparing")
                )
                return difference if math.isfinite(difference) else None
        return None

    def _assemble(self, plans: list[StepPlan], repairs: Repairs) -> Network:
        forms = repairs.on_core
        steps = (forms[p.step.name].step if isinstance(p, CorePlan) else p.step for p in plans)
        return Network(
            program=self.program(tuple(steps)),
            weights={name: form.weights for name, form in forms.items()},
            host_models={
                plan.step.name: self.graph.extract(
                    list(with_double_means(plan.nodes, self.graph)), plan.results
                )
                for plan in plans
                if isinstance(plan, HostPlan)
            },
            reference=b"",
        )

    def _measure(
        self, network: Network, probes: Iterable[Probe], session: Session, yardstick: Yardstick
    ) -> tuple[float, list[Measured]]:
        """The largest error on the calibration data, and the probes that are worst."""
        runner, program = Runner(network), network.program
        alone = [step for step in program.core_steps if step.output.tensor in yardstick.alone]
        ports = [port.tensor for step in program.core_steps for port in (step.input, step.output)]

        def error(probe: Probe) -> float:
            batch, failure = probe.tensors, 0.0  # a mixture may be no input for this model at all
            with contextlib.suppress(InputError):
                reference = probe.reference or session.run(batch) | batch
                if probe.reference or all(np.isfinite(reference[name]).all() for name in ports):
                    failure = math.inf  # as from the root of a value that rounding made negative
                    ours = runner.trace(batch).tensors
                    for step in alone:
                        weights, source = network.weights[step.name], reference[step.input.tensor]
                        ours[step.output.tensor] = run_on_core(step, weights, source)[0]
                    return yardstick.error(ours, reference) / probe.allowance
            return failure

        real = self.watch(probes, len(self.inputs), "Measuring")
        worst = _worst((error(probe), probe) for probe in real)
        mixed = _worst(mixtures(program, self.inputs, error))
        return worst[0][0], _worst(worst + mixed)


def _worst(measured: Iterable[Measured]) -> list[Measured]:
    return heapq.nlargest(_TRIAL_BATCHES, measured, key=lambda pair: pair[0])


def _failure(repairs: Repairs, last: str, worst: Measured, tolerance: float) -> ToleranceError:
    """With nothing left on the core, the model magnifies even the rounding of floats."""
    error, allowance = worst[0], worst[1].allowance
    name = max(repairs.on_core or repairs.effects, key=repairs.effects.__getitem__, default=last)
    added = repairs.effects[name] if repairs.on_core else error
    data = f"inputs {LOUDNESS} times louder than " * (allowance > 1) + "the calibration data"
    return ToleranceError(name, added * allowance, error * allowance, tolerance * allowance, data)
