"""Small random models, many of them badly scaled. As a script: random_graphs.py COUNT [FIRST]."""

import collections
import sys
import tempfile
from pathlib import Path

import numpy as np

from convsim.network import Runner, ToleranceError
from network.models import build, float_outputs, make

LOUDNESS = 1, 12, 1e4, 0.01, 0.001  # of unseen samples, against the calibration data
ACTIVATIONS = ("Relu", "Relu", "LeakyRelu", "HardSwish", "Sigmoid", "Tanh", "Abs", "Softplus")


class RandomGraph:
    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.constants, self.lines, self.tensor = {}, [], "x"
        self.channels, self.side = int(rng.integers(1, 12)), int(rng.integers(3, 9))
        self.shape = (self.channels, self.side, self.side)
        self.units = self.uneven(self.channels, 1, 1) * 10 ** rng.uniform(-2, 2)
        self.offset = (
            self.units * rng.choice([0, 0, 0, 3, 1000]) * rng.normal(size=self.units.shape)
        )
        if rng.random() < 0.5:  # a model trained on such data undoes its units
            self.add("Sub", self.offset)
            self.add("Div", self.units)
        self.conv()
        for _ in range(rng.integers(1, 7)):
            rng.choice([self.conv, self.conv, self.activation, self.activation, self.other])()
        if rng.random() < 0.5:
            self.add("Flatten")
            inputs = self.channels * self.side**2
            self.add("Gemm", rng.normal(size=(inputs, 10)) / inputs**0.5, rng.normal(size=10))
            if rng.random() < 0.2:
                self.add("Softmax")
        body = " ".join([*self.lines, f"y = Identity({self.tensor})"])
        self.model = make(("N", *self.shape), body, **self.constants)

    def samples(self, count, loudness=1):
        noise = self.rng.normal(size=(count, *self.shape))
        return (self.offset + loudness * self.units * noise).astype(np.float32)

    def uneven(self, *shape):
        return 10 ** (self.rng.choice([0, 0, 1, 3]) * self.rng.uniform(-0.5, 0.5, shape))

    def add(self, operator, *operands):
        names = [self.tensor]
        for operand in operands:
            names.append(operand if isinstance(operand, str) else f"c{len(self.constants)}")
            if not isinstance(operand, str):
                self.constants[names[-1]] = np.asarray(operand, np.float32)
        self.tensor = f"t{len(self.lines)}"
        self.lines.append(f"{self.tensor} = {operator}({', '.join(names)})")

    def conv(self, outputs=None):
        rng, is_free = self.rng, outputs is None
        groups = self.channels if rng.random() < 0.3 else 1
        outputs = outputs or (self.channels if groups > 1 else int(rng.integers(1, 14)))
        kernel, stride = int(rng.choice([1, 3])), int(rng.integers(1, 2 + is_free))
        pad = kernel // 2 if not is_free or self.side < kernel or rng.random() < 0.6 else 0
        weights = rng.normal(size=(outputs, self.channels // groups, kernel, kernel))
        weights *= self.uneven(outputs, 1, 1, 1) * self.uneven(weights.shape[1], 1, 1)
        bias = [rng.normal(size=outputs) * self.uneven(outputs)] * int(rng.random() < 0.8)
        settings = f"group={groups}, strides={[stride] * 2}, pads={[pad] * 4}"
        self.add(f"Conv<{settings}>", weights / weights[0].size ** 0.5, *bias)
        self.channels, self.side = outputs, (self.side + 2 * pad - kernel) // stride + 1

    def activation(self):
        if self.rng.random() < 0.2:
            self.add("Clip", 0, 6)
        else:
            self.add(self.rng.choice(ACTIVATIONS))

    def other(self):
        rng, kind, before = self.rng, self.rng.integers(5), self.tensor
        if kind == 0:
            scale, offset, mean = rng.normal(size=(3, self.channels))
            self.add("BatchNormalization", scale, offset, mean, self.uneven(self.channels))
        elif kind == 1:
            self.add("MaxPool<kernel_shape=[2,2], strides=[2,2], pads=[0,0,1,1]>")
            self.side = (self.side + 1) // 2
        elif kind == 2:
            self.add("ConvTranspose<strides=[2,2]>", rng.normal(size=(self.channels, 3, 3, 3)))
            self.channels, self.side = 3, 2 * self.side + 1
        else:
            self.conv(self.channels)
            self.activation()
            self.add("Add" if kind == 3 else "Mul", before)


def try_graph(seed, folder, loudness=(1,)):
    """The program, and its error as a share of the spread for unseen inputs of each loudness."""
    graph = RandomGraph(seed)
    network = build(graph.model, graph.samples(8), folder)
    runner, errors = Runner(network), []
    for each in loudness:
        unseen = graph.samples(8, each)
        ours = np.concatenate([runner.run(sample[None])["y"] for sample in unseen])
        (theirs,) = float_outputs(graph.model, unseen)
        errors.append(np.abs(ours - theirs).max() / (np.ptp(theirs) or 1))
    return network.program, errors


def main(count, first=0):
    counts, errors = collections.Counter(), {}
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(first, first + count):
            try:
                program, errors[seed] = try_graph(seed, Path(folder), LOUDNESS)
            except ToleranceError:
                counts["refused"] += 1
                continue
            counts.update(repair for step in program.core_steps for repair in step.repairs)
            counts.update(on_core=len(program.core_steps), moved=len(program.accuracy.moved))
    print(dict(counts))
    for column, loudness in enumerate(LOUDNESS):
        found = {seed: float(each[column]) for seed, each in errors.items()}
        wrong = {seed: round(error, 4) for seed, error in found.items() if not error <= 0.01}
        print(f"{loudness:g}x: largest error {max(found.values()):.2%}; above 1%: {wrong}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
