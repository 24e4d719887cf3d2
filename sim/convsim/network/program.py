"""A compiled network: steps that run in order, each on the core or on the host."""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Annotated, Literal, NamedTuple

import numpy as np
import pydantic

from convsim.core.arguments import Array
from convsim.cores.conv.fixed import VALUE_MAX
from convsim.cores.conv.layer import Layer, NamedLayer
from convsim.cores.conv.layout import Int16Array
from convsim.network.portable.driver import LARGEST_SHIFT
from convsim.network.preprocess import Preprocessing
from convsim.support.errors import InputError

_MACS_FOR_THREADS = 20_000_000  # of a run; with fewer, handing work over costs more than it saves
LOW_BIT_CALLS = "more calls for the low bits"


class Node(NamedTuple):
    """A node of the ONNX graph."""

    name: str
    operator: str
    reason: str = ""  # why the host runs a kind of node that is usually the core's
    macs: int = 0  # the multiply-adds of a convolution or a matrix product in one run


@dataclass(frozen=True, kw_only=True)
class TensorMaps:
    """An ONNX tensor, seen as a batch of feature maps."""

    tensor: str
    shape: tuple[int, ...]
    maps: tuple[int, int, int, int]  # batch, channels, rows, columns
    channels_last: bool = False
    # A step of the int16 values is worth 2 ** -exponent. It equals the precision register,
    # except for values too large or too small for that.
    exponent: int = 0
    lifts: tuple[int, ...] = ()  # added to the exponent, by channel; seldom needed
    offsets: tuple[float, ...] = ()  # what a value of 0 is worth, by channel; seldom needed

    def __post_init__(self) -> None:
        lengths = {len(self.lifts), len(self.offsets)}
        if math.prod(self.shape) != math.prod(self.maps) or lengths - {0, self.maps[1]}:
            raise InputError(f"{self.tensor} does not fit its feature maps")

    @functools.cached_property
    def step_sizes(self) -> Array:
        """What a step is worth in each channel."""
        ones = np.ones(self.maps[1], np.float32)
        return np.ldexp(ones, -np.add(self.exponent, self.lifts or 0))

    @property
    def has_offsets(self) -> bool:
        """Beyond the half step that makes up for the core's floor."""
        return bool((np.abs(self.offsets or 0) > self.step_sizes).any())


@dataclass(frozen=True, kw_only=True)
class Call:
    """One call of the core. It is repeated for each map of the batch."""

    name: str
    layer: Layer
    first_input: int
    inputs: int  # the layer's other input channels are constant, and carry the bias
    first_output: int
    constants: tuple[int, ...]  # what those other channels hold
    groups: int = 1  # sets of channels that do not affect each other
    adds: bool = False  # to what earlier calls gave, as it carries low bits
    takes_low_bits: bool = False  # its input is what rounding the step's input left over
    finer_bits: int = 0  # that its output has beyond the step's

    def layer_with(self, precisions: tuple[int, int, int]) -> Layer:
        layer = self.layer
        if precisions == (layer.in_precision, layer.w_precision, layer.out_precision):
            return layer
        first, second, third = precisions
        return replace(layer, in_precision=first, w_precision=second, out_precision=third)


@dataclass(frozen=True, kw_only=True)
class CoreStep:
    """A Conv, Gemm or MatMul, then the nodes that were folded into it."""

    place: Literal["core"] = "core"
    nodes: tuple[Node, ...]
    input: TensorMaps
    output: TensorMaps
    margin: tuple[int, int] = (0, 0)  # zero rows above the input, and zero columns to its left
    calls: tuple[Call, ...]
    host_relu: bool = False  # the ReLU must wait for an offset, or for the sum of several calls
    is_exact: bool = False  # whole numbers in, and their exact sums out

    def __post_init__(self) -> None:
        # A stored program may have been edited.
        covered = [
            channel
            for call in self.calls
            if not call.adds
            for channel in range(call.first_output, call.first_output + call.layer.chout)
        ]
        whole = self.nodes and covered == list(range(self.output.maps[1]))
        if not (whole and all(map(self._holds, self.calls))):
            raise InputError(f"a call on {self.input.tensor} does not fit its tensors")

    def _holds(self, call: Call) -> bool:
        layer, (top, left) = call.layer, self.margin
        batch, channels, rows, columns = self.input.maps
        return (
            0 <= call.first_input <= channels - call.inputs
            and 0 < call.inputs == layer.chin - len(call.constants)
            and 0 <= call.first_output <= self.output.maps[1] - layer.chout
            and call.groups > 0
            and call.inputs % call.groups == layer.chout % call.groups == 0
            and 0 <= call.finer_bits <= LARGEST_SHIFT
            and len(call.constants) <= layer.lanes
            and all(0 <= constant <= VALUE_MAX for constant in call.constants)
            and 0 <= top <= layer.hin - rows
            and 0 <= left <= layer.win - columns
            and (batch, layer.hout, layer.wout) == (self.output.maps[0], *self.output.maps[2:])
        )

    @property
    def name(self) -> str:
        return self.nodes[0].name

    @property
    def batch(self) -> int:
        return self.input.maps[0]

    @property
    def results(self) -> tuple[str, ...]:
        return (self.output.tensor,)

    @property
    def repairs(self) -> list[str]:
        """What the compiler did to keep this step accurate."""
        ports = self.input, self.output
        made = {
            "scales for each channel": any(port.lifts for port in ports),
            "offset removed": any(port.has_offsets for port in ports),
            LOW_BIT_CALLS: any(call.adds for call in self.calls),
        }
        return [repair for repair, is_made in made.items() if is_made]

    def call_name(self, call: Call, index: int) -> str:
        return f"{call.name}.n{index}" if self.batch > 1 else call.name

    def named_layers(self) -> list[NamedLayer]:
        """Every call that is really made, in order."""
        return [
            NamedLayer(self.call_name(call, index), call.layer)
            for index in range(self.batch)
            for call in self.calls
        ]


class Quantised(NamedTuple):
    step: CoreStep
    weights: list[Int16Array]  # packed, for each call


@dataclass(frozen=True, kw_only=True)
class HostStep:
    """Neighbouring nodes that ONNX Runtime runs as one model."""

    place: Literal["host"] = "host"
    name: str
    nodes: tuple[Node, ...]
    results: tuple[str, ...]


Step = CoreStep | HostStep


def is_worth_threads(steps: Iterable[Step]) -> bool:
    return sum(node.macs for step in steps for node in step.nodes) >= _MACS_FOR_THREADS


@dataclass(frozen=True, kw_only=True)
class NetworkInput:
    """An input of the network, and how to make it from pixels."""

    tensor: str
    shape: tuple[int, ...]
    dtype: str
    preprocessing: Preprocessing | None  # None when only ready tensors were calibrated

    @property
    def batch(self) -> int:
        return self.shape[0] if self.shape else 1


@dataclass(frozen=True, kw_only=True)
class Accuracy:
    """The largest error on the calibration data, as a share of the output's spread."""

    tolerance: float
    error: float
    moved: tuple[str, ...] = ()  # the layers that only the host gets right
    moved_calls: tuple[Layer, ...] = ()  # what those would have been
    # For a quantised model: from ONNX Runtime's default run of the user's own file.
    runtime_difference: float | None = None
    # The tensors on which the error is measured, and the inputs. Below its spread here, the
    # measurement says too little of one, and the run is checked against the float model.
    least_spreads: tuple[tuple[str, float], ...] = ()


@dataclass(frozen=True, kw_only=True)
class Program:
    lanes: int
    source: NetworkInput
    outputs: tuple[str, ...]
    batch_axes: dict[str, int | None]  # of the outputs that show theirs; None where samples mix
    steps: tuple[Annotated[Step, pydantic.Discriminator("place")], ...]
    varying_outputs: tuple[str, ...] = ()  # whose shape depends on the data
    accuracy: Accuracy | None = None  # format 1 did not measure it
    more_sources: tuple[NetworkInput, ...] = ()  # the inputs after the first

    def __post_init__(self) -> None:
        needed = {*self.outputs, *(step.input.tensor for step in self.core_steps)}
        if missing := needed.union(self.measured_tensors) - self.tensors:
            raise InputError(f"nothing gives {min(missing)}")

    @property
    def sources(self) -> tuple[NetworkInput, ...]:
        return self.source, *self.more_sources

    @property
    def tensors(self) -> set[str]:
        """The inputs, and all that the steps give."""
        results = {name for step in self.steps for name in step.results}
        return results.union(source.tensor for source in self.sources)

    @property
    def core_steps(self) -> list[CoreStep]:
        return [step for step in self.steps if isinstance(step, CoreStep)]

    @property
    def host_steps(self) -> list[HostStep]:
        return [step for step in self.steps if isinstance(step, HostStep)]

    @property
    def is_quantised(self) -> bool:
        """Whether the model rounds to integers of its own."""
        operators = (node.operator for step in self.host_steps for node in step.nodes)
        is_exact = any(step.is_exact for step in self.core_steps)
        return is_exact or any(each.endswith("QuantizeLinear") for each in operators)

    @property
    def least_spreads(self) -> tuple[tuple[str, float], ...]:
        return self.accuracy.least_spreads if self.accuracy else ()

    @property
    def measured_tensors(self) -> list[str]:
        """Those of `least_spreads` that are not inputs."""
        inputs = {source.tensor for source in self.sources}
        return [name for name, _ in self.least_spreads if name not in inputs]

    @property
    def core_share(self) -> float:
        """Of the model's multiply-adds."""
        total = sum(node.macs for step in self.steps for node in step.nodes)
        return sum(step.nodes[0].macs for step in self.core_steps) / (total or 1)

    def named_layers(self) -> list[NamedLayer]:
        return [named for step in self.core_steps for named in step.named_layers()]


@dataclass(frozen=True, kw_only=True, eq=False)
class Network:
    """A program with everything that it needs to run."""

    program: Program
    weights: dict[str, list[Int16Array]]  # packed for each call, by step name
    host_models: dict[str, bytes]  # ONNX, by step name
    reference: bytes  # the whole float model, as ONNX
