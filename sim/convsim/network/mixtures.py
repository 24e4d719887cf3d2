"""More inputs to measure a small model on: mixtures of its samples, and louder ones.

A Tanh or a Clip on large values magnifies a sliver of their range, and a few samples of a small
model may all miss it. A large model has values enough in each sample.
"""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from convsim.network.portable.inputs import Inputs
from convsim.network.program import NetworkInput, Program
from convsim.network.runtime import Array
from convsim.network.trial import Probe, Tensors

Measured = tuple[float, Probe]  # with its error

LOUDNESS = 12
_LOUD_ALLOWANCE = 3  # times the tolerance
_MOST_BATCHES = 256
_RANDOM_SHARE = 0.7
_MOST_VALUES = 1 << 21  # that go into the core and come out of it, in all batches together
_EVEN_OPERATORS = {  # they treat an error alike wherever the value lies
    *("Add", "Sub", "Sum", "Neg", "Abs", "Relu", "LeakyRelu", "PRelu", "BatchNormalization"),
    *("MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool", "ReduceMean", "Resize"),
    *("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Concat", "Split", "Slice"),
    *("Gather", "Pad", "Identity", "Conv", "Gemm", "MatMul"),
}


def mixtures(
    program: Program, inputs: Inputs, error: Callable[[Probe], float]
) -> Iterator[Measured]:
    if not (count := _affordable_batches(program)):
        return
    batches = [batch.tensors for batch in itertools.islice(inputs, count)]
    rng = np.random.default_rng(0)

    def search(loudness: int, allowance: int) -> Iterator[Measured]:
        draws = {s.tensor: _draws(s, batches, loudness, rng) for s in program.sources}
        worst = -1.0, Probe(batches[0])
        for number in range(count):
            tensors = {name: next(each) for name, each in draws.items()}
            if number >= _RANDOM_SHARE * count:  # climb to the steepest part of a sliver
                tensors = _towards(worst[1].tensors, tensors, 10 ** rng.uniform(-2.5, -0.3))
            measured = error(probe := Probe(tensors, allowance)), probe
            worst = max(worst, measured, key=lambda pair: pair[0])
            yield measured

    if len(inputs) < count:
        yield from search(1, 1)
    if any(map(_is_unbounded, program.sources)):
        yield from search(LOUDNESS, _LOUD_ALLOWANCE)


def _affordable_batches(program: Program) -> int:
    """Or 0, if the model has nothing to find."""
    rounded = [step for step in program.core_steps if not step.is_exact]
    operators = {node.operator for step in program.host_steps for node in step.nodes}
    if not rounded or operators <= _EVEN_OPERATORS:
        return 0
    values = sum(math.prod(step.input.shape) + math.prod(step.output.shape) for step in rounded)
    values += sum(math.prod(source.shape) for source in program.sources)
    return min(_MOST_BATCHES, _MOST_VALUES // values)


def _is_unbounded(source: NetworkInput) -> bool:
    """Pixels and integers have a range of their own."""
    return np.dtype(source.dtype).kind == "f" and not source.preprocessing


def _draws(
    source: NetworkInput, batches: list[Tensors], loudness: int, rng: np.random.Generator
) -> Iterator[Array]:
    """Batches in which each value comes from the same place in a random sample."""
    samples = np.reshape([each[source.tensor] for each in batches], (-1, *source.shape[1:]))
    middle = samples.mean(0)
    while True:
        mixed = rng.permuted(samples, axis=0)
        if samples.dtype.kind == "f" and (samples == samples[0]).all():  # nothing to mix
            sizes = samples.std(-1, keepdims=True)
            mixed = rng.normal(samples, np.where(sizes > 0, sizes, 1))
        if loudness > 1 and _is_unbounded(source):
            mixed = middle + (mixed - middle) * loudness
        for batch in np.split(mixed.astype(samples.dtype), len(batches)):
            yield batch.reshape(source.shape)


def _towards(start: Tensors, end: Tensors, share: float) -> Tensors:
    return {
        name: np.asarray(old + (end[name] - old) * share if old.dtype.kind == "f" else end[name])
        for name, old in start.items()
    }
