"""Runs a compiled network: the golden model for the core's steps, ONNX Runtime for the rest."""

import collections
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from convsim.core.arguments import Array, Operands
from convsim.cores.conv.layer import Layer
from convsim.cores.conv.layout import Int16Array
from convsim.cores.conv.sums import hurry_kernel, kernel_pays
from convsim.network.lane_copy import copy_lanes
from convsim.network.portable.driver import CoreAccess, Overflow, run_step
from convsim.network.portable.inputs import Batch, Inputs
from convsim.network.portable.sessions import Session, custom_operators, present_libraries
from convsim.network.portable.steps import StepRunner, Trace
from convsim.network.program import Call, CoreStep, Network, is_worth_threads

# Starting threads costs more than they save, unless a host step has one of these.
_HEAVY_OPERATORS = ("Conv", "Gemm", "MatMul", "Einsum", "Attention", "LSTM", "GRU", "RNN")
_MOST_AT_ONCE = 4  # batches; each holds its own tensors
_BATCHES_FOR_KERNEL = 100  # with more, even a small network ends sooner if Numba is loaded at once


class CallRecord(NamedTuple):
    """What the core was given in one call."""

    step: str
    name: str
    layer: Layer
    feature_in: Int16Array
    weights: Int16Array


def golden(call: CallRecord) -> Int16Array:
    """A few small calls are over before Numba could start."""
    if kernel_pays(layer := call.layer):
        from convsim.cores.conv.model import conv  # it loads while the first pictures are read

        return conv(layer, call.feature_in, call.weights)
    output = np.zeros(layer.out_shape, np.int16)
    buffers = {"feature_in": call.feature_in, "weights": call.weights, "feature_out": output}
    return layer.reference(Operands(buffers, layer.ARITHMETIC))["feature_out"]


Compute = Callable[[CallRecord], Int16Array]  # gives a call's packed output


def run_on_core(
    step: CoreStep, weights: Sequence[Int16Array], tensor: Array, compute: Compute = golden
) -> tuple[Array, Overflow, list[CallRecord]]:
    """One step's output, what did not fit its precisions, and the calls that it made."""
    records: list[CallRecord] = []
    made: collections.Counter[str] = collections.Counter()
    latest: tuple[Int16Array | None, int] = None, 0  # an input, and how often it was repeated

    def core(
        call: Call, precisions: tuple[int, int, int], feature_in: Int16Array, weights: Int16Array
    ) -> Int16Array:
        nonlocal latest
        layer = call.layer_with(precisions)
        repeat = latest[1] + 1 if latest[0] is feature_in else 0
        latest = feature_in, repeat
        made[call.name] += not repeat
        name = step.call_name(call, made[call.name] - 1) + f".repeat{repeat}" * bool(repeat)
        records.append(CallRecord(step.name, name, layer, feature_in, weights))
        return compute(records[-1])

    return *run_step(step, weights, tensor, CoreAccess(core, copy_lanes)), records


class Runner(StepRunner):
    def __init__(self, network: Network, compute: Compute = golden) -> None:
        self.network, self.compute = network, compute
        self._is_large = is_worth_threads(network.program.steps)
        if self._is_large:
            hurry_kernel()
        sessions = {
            step.name: Session(
                network.host_models[step.name],
                threaded=any(
                    n.reason or n.operator.startswith(_HEAVY_OPERATORS) for n in step.nodes
                ),
            )
            for step in network.program.host_steps
        }
        super().__init__(network.program, sessions)
        self._libraries, self._one_at_a_time = present_libraries(), threading.Lock()

    def traces(self, batches: Inputs, *, whole: bool) -> Iterator[tuple[Batch, Trace]]:
        """In order. On the golden model a few run at once, as host steps use only one core."""
        if len(batches) > _BATCHES_FOR_KERNEL:
            hurry_kernel()
        if self._is_large and self.compute is golden:
            return self._side_by_side(batches, whole)
        return ((batch, self.trace(batch.tensors, whole=whole)) for batch in batches)

    def _side_by_side(self, batches: Inputs, whole: bool) -> Iterator[tuple[Batch, Trace]]:
        from convsim.cores.conv.kernel.threads import limit_threads, thread_limit

        threads = thread_limit()
        at_once = min(threads, len(batches), _MOST_AT_ONCE)
        waiting: collections.deque[tuple[Batch, Future[Trace]]] = collections.deque()
        with ThreadPoolExecutor(at_once, "", limit_threads, (threads // at_once,)) as pool:
            for batch in batches:
                waiting.append((batch, pool.submit(self.trace, batch.tensors, whole=whole)))
                if len(waiting) > at_once:
                    batch, trace = waiting.popleft()
                    yield batch, trace.result()
            yield from ((batch, trace.result()) for batch, trace in waiting)

    def run_on_core(
        self, step: CoreStep, tensor: Array
    ) -> tuple[Array, Overflow, list[CallRecord]]:
        return run_on_core(step, self.network.weights[step.name], tensor, self.compute)

    def run_floats(self, inputs: dict[str, Array]) -> dict[str, Array]:
        with self._one_at_a_time:
            return self._float_model.run(inputs)

    @functools.cached_property
    def _float_model(self) -> Session:
        import onnx  # most runs do without it

        from convsim.network.runtime import exposing

        model = onnx.load_model_from_string(self.network.reference)
        with custom_operators(*self._libraries):
            return exposing(model, self.program.measured_tensors, threaded=False)
