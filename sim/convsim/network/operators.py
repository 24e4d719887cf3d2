"""Conv, Gemm and MatMul as one kind of thing: a float convolution of feature maps."""

import math
from dataclasses import dataclass, replace

import numpy as np
import onnx

from convsim.cores.conv.geometry import MAX_SIDE
from convsim.network.graph import Graph
from convsim.network.onnx_file import attributes, operator, subgraphs
from convsim.network.program import TensorMaps
from convsim.network.quantised import is_on_integers
from convsim.network.runtime import Array
from convsim.support.errors import InputError

# Other forms of the last five have been rewritten as Conv or MatMul.
_OTHER_CONVOLUTIONS = {
    "DeformConv": "the core has no DeformConv",
    "ConvTranspose": "its weights or the size of its input depend on the data, or it is 3-D",
} | dict.fromkeys(
    ("ConvInteger", "QLinearConv", "MatMulInteger", "QLinearMatMul"),
    "its weights or scales depend on the data, or its values are not 8-bit integers",
)


class HostOnly(Exception):
    """The core cannot run a node. The message says why."""


@dataclass(kw_only=True, eq=False)
class Convolution:
    nodes: list[onnx.NodeProto]
    input: TensorMaps
    output: TensorMaps
    channel_axis: int | None  # of the output tensor; None when it has no such axis
    weights: Array  # OIHW
    bias: Array | None = None
    relu: bool = False
    groups: int = 1
    strides: tuple[int, ...] = (1, 1)  # rows first, here and below
    dilations: tuple[int, ...] = (1, 1)
    pads: tuple[int, ...] = (0, 0, 0, 0)  # top, left, bottom, right
    has_host_bias: bool = False  # the host adds what was `bias`
    addend: tuple[str, float] | None = None  # a tensor and its factor, which the host must add

    @property
    def is_exact(self) -> bool:
        """Whether it works on the whole numbers of a quantised model."""
        return is_on_integers(self.nodes[0])

    @property
    def kernel(self) -> tuple[int, int]:
        """With the zeros that dilation puts between the taps."""
        rows, columns = (np.subtract(self.weights.shape[2:], 1) * self.dilations + 1).tolist()
        return rows, columns

    def per_channel(self, values: Array) -> Array | None:
        """One number for each output channel, if that is how `values` broadcast."""
        rank = len(self.output.shape)
        shape = (1,) * (rank - values.ndim) + values.shape
        varying = {axis for axis, size in enumerate(shape) if size != 1}
        channels = len(self.weights)
        if values.ndim > rank or varying - {self.channel_axis} or values.size not in (1, channels):
            return None
        return np.broadcast_to(values.ravel().astype(np.float64), channels)


def as_convolution(node: onnx.NodeProto, graph: Graph) -> Convolution | None:
    """None for a node that is no business of the core's. Raises HostOnly for one that could be."""
    readers = {"Conv": _conv, "Gemm": _matrix_product, "MatMul": _matrix_product}
    if operator(node) in _OTHER_CONVOLUTIONS:
        raise HostOnly(_OTHER_CONVOLUTIONS[node.op_type])
    if any(operator(inner) in readers for body in subgraphs(node) for inner in body.node):
        raise HostOnly("convolutions and products inside control flow stay on the host")
    if operator(node) not in readers:
        return None
    if not graph.types[node.output[0]].is_float:
        raise HostOnly(f"it works on {graph.types[node.output[0]].element}, not on floats")
    if not all(graph.shape(name) for name in node.input[:2]):
        raise HostOnly("the size of its input depends on the data")
    convolution = readers[operator(node)](node, graph)
    if 0 in convolution.input.shape + convolution.output.shape:
        raise HostOnly("its tensors are empty")
    return convolution


def multiply_adds(node: onnx.NodeProto, graph: Graph) -> int:
    """Of a convolution or a matrix product whose sizes are known; otherwise 0."""
    if operator(node) not in ("Conv", "ConvTranspose", "Gemm", "MatMul"):
        return 0
    left, right, output = (_shape(graph, name) for name in (*node.input[:2], node.output[0]))
    if not (left and right and output):
        return 0
    if node.op_type.startswith("Conv"):
        return math.prod(output if node.op_type == "Conv" else left) * math.prod(right[1:])
    return math.prod(output) * left[0 if attributes(node).get("transA") else -1]


def _shape(graph: Graph, tensor: str) -> tuple[int, ...]:
    return graph.shape(tensor) or ()


def _conv(node: onnx.NodeProto, graph: Graph) -> Convolution:
    source, weights, bias = (*node.input, "")[:3]
    if weights not in graph.constants or (bias and bias not in graph.constants):
        raise HostOnly("its weights or bias are computed from the input")
    axes = len(_shape(graph, source)) - 2
    if axes > 2:
        raise HostOnly(f"it is a {axes}-D convolution, and the core's are 2-D")
    row = (1,) * (2 - axes)  # a 1-D signal is one row

    def port(tensor: str) -> TensorMaps:
        shape = _shape(graph, tensor)
        rows = shape[2] if axes == 2 else 1
        return TensorMaps(tensor=tensor, shape=shape, maps=(shape[0], shape[1], rows, shape[-1]))

    settings = attributes(node)
    pads = settings.get("pads", [0] * 2 * axes)
    kernel = graph.constants[weights]
    groups = settings.get("group", 1)
    fits = _shape(graph, source)[1] == groups * kernel.shape[1] and len(kernel) % groups == 0
    if not fits or (bias and graph.shape(bias) != kernel.shape[:1]):
        raise InputError(f"the weights or bias of {node.name} do not fit its channels and groups")
    return Convolution(
        nodes=[node],
        input=port(source),
        output=port(node.output[0]),
        channel_axis=1,
        weights=kernel if axes == 2 else kernel[:, :, None],
        bias=graph.constants[bias].astype(np.float64) if bias else None,
        groups=groups,
        strides=(*row, *settings.get("strides", [1] * axes)),
        dilations=(*row, *settings.get("dilations", [1] * axes)),
        pads=tuple(pads) if axes == 2 else (0, pads[0], 0, pads[1]),
    )


def _as_plane(count: int) -> tuple[int, int]:
    """Rows and columns for `count` positions: one column, unless that would be too tall."""
    fewest = max(-(-count // MAX_SIDE), 1)
    columns = next((n for n in range(fewest, MAX_SIDE + 1) if count % n == 0), 1)
    return count // columns, columns


def _matrix_product(node: onnx.NodeProto, graph: Graph) -> Convolution:
    """A 1x1 convolution. The summed axis is the channels, and the other axes are positions."""
    settings = attributes(node)
    left, right, addend = (*node.input, "")[:3]
    flipped = [bool(settings.get(name)) for name in ("transA", "transB")]
    on_right = right in graph.constants
    source, constant = (left, right) if on_right else (right, left)
    source_flipped, constant_flipped = flipped if on_right else flipped[::-1]
    if source in graph.constants:
        raise HostOnly("both factors are constants")
    if constant not in graph.constants:
        raise HostOnly("neither factor is a constant")
    matrix = graph.constants[constant]
    if math.prod(matrix.shape[:-2]) != 1:
        raise HostOnly("its constant is a stack of matrices")
    is_vector = matrix.ndim == 1
    matrix = matrix.reshape(1, -1) if is_vector else matrix.reshape(matrix.shape[-2:])
    if not is_vector and on_right != constant_flipped:
        matrix = matrix.T
    weights = matrix[:, :, None, None] * np.float32(settings.get("alpha", 1))
    outputs, inputs = weights.shape[:2]

    shape, out_shape = _shape(graph, source), _shape(graph, node.output[0])
    channels_last = on_right != source_flipped or len(shape) == 1
    batch = 1 if channels_last else math.prod(shape[:-2])
    plane = _as_plane(math.prod(shape[:-1]) if channels_last else shape[-1])
    port = TensorMaps(
        tensor=source, shape=shape, maps=(batch, inputs, *plane), channels_last=channels_last
    )
    output_last = on_right or len(shape) == 1
    convolution = Convolution(
        nodes=[node],
        input=port,
        output=replace(
            port,
            tensor=node.output[0],
            shape=out_shape,
            maps=(batch, outputs, *plane),
            channels_last=output_last,
        ),
        channel_axis=None if is_vector else len(out_shape) - (1 if output_last else 2),
        weights=weights,
    )
    if addend and (beta := settings.get("beta", 1.0)):
        if addend in graph.constants:
            convolution.bias = convolution.per_channel(graph.constants[addend] * beta)
        if convolution.bias is None:
            convolution.addend = addend, beta
    return convolution
