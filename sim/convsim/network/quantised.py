"""Quantised convolutions and products, as sums of whole numbers with the scales applied after.

The core gives those sums exactly. Anything less would tip some values across the model's own
rounding, and each such step tips more in the next layer.
"""

from typing import NamedTuple

import numpy as np
import onnx

from convsim.network.graph import Graph
from convsim.network.onnx_file import attributes, operator
from convsim.network.rewrite import Replacement
from convsim.network.runtime import Array
from convsim.support.errors import InputError

_MARK = " by sums of 8-bit integers"
_LARGEST_WEIGHT = 255  # 8 bits, less a zero point
_ONE = np.ones((), np.float32)
# For each operator: its float form, and the places among its inputs of the source's, the
# weights' and the output's value, scale and zero point, and of the bias.
_NONE = None, None, None
_INTEGER = (0, None, 2), (1, None, 3), _NONE, None
_LINEAR = (0, 1, 2), (3, 4, 5), (None, 6, 7), 8
_OPERATORS = {
    "ConvInteger": ("Conv", *_INTEGER),
    "MatMulInteger": ("MatMul", *_INTEGER),
    "QLinearConv": ("Conv", *_LINEAR),
    "QLinearMatMul": ("MatMul", *_LINEAR),
    "com.microsoft.QGemm": ("Gemm", (0, 1, 2), (3, 4, 5), (None, 7, 8), 6),
}
# Each of their values is one of their first input's, or 0.
_MOVING_OPERATORS = (
    *("Identity", "Flatten", "Reshape", "Transpose", "Squeeze", "Unsqueeze"),
    *("Slice", "Split", "Gather", "MaxPool", "Relu"),
)


class _Operand(NamedTuple):
    """Tensor names, each empty if it is left out."""

    value: str = ""
    scale: str = ""
    zero: str = ""


class _Product(NamedTuple):
    kind: str
    source: _Operand
    weights: Array  # whole numbers, less their zero points
    scale: Array | None  # what a step of the sum is worth: one value, or one for each output
    bias: Array | None  # in steps of the sum
    output: _Operand  # its value is the tensor to give
    floats: str = ""  # the source's values, if they were moved after it was dequantised


def is_on_integers(node: onnx.NodeProto) -> bool:
    return bool(node.doc_string.endswith(_MARK))


def replace_quantised(new: Replacement) -> None:
    read = _from_operator if operator(new.node) in _OPERATORS else _from_qdq
    if product := read(new.node, new.graph):
        _add_nodes(new, product)


def _from_operator(node: onnx.NodeProto, graph: Graph) -> _Product | None:
    kind, *triples, bias_place = _OPERATORS[operator(node)]
    names: dict[int | None, str] = dict(enumerate(node.input))
    source, weights, output = (_Operand(*(names.get(i, "") for i in each)) for each in triples)
    bias, constants = names.get(bias_place, ""), graph.constants
    if not (
        _is_supported(source, graph)
        and all(name in constants for name in (*weights, bias) if name)
        and all(constants[name].ndim < 2 for name in weights[1:] if name)
        and constants[weights.value].ndim > 1
        and _is_byte(weights.value, graph)
        and _are_single(output[1:], graph)
    ):
        return None
    whole = constants[weights.value].astype(np.float32)
    if weights.zero:
        whole -= _along_outputs(constants[weights.zero], whole, kind, node)
    scale = (
        _sum_scale(node, constants[source.scale], constants[weights.scale])
        if source.scale
        else None
    )
    output = output._replace(value=node.output[0])
    return _Product(kind, source, whole, scale, constants.get(bias), output)


def _from_qdq(node: onnx.NodeProto, graph: Graph) -> _Product | None:
    """A float node whose factors both come from DequantizeLinear."""
    kind, settings, constants = operator(node), attributes(node), graph.constants
    if kind not in ("Conv", "ConvTranspose", "Gemm", "MatMul"):
        return None
    floats, kernel, addend = (*node.input, "")[:3]
    source, weights = _dequantised(floats, graph), _dequantised(kernel, graph)
    if not (source and weights and _is_supported(source, graph)):
        return None
    if not all(name in constants for name in (kernel, weights.scale, addend) if name):
        return None
    # Whatever their axis and zero points, the weights must be small multiples of their scales.
    sizes = np.where(constants[weights.scale] == 0, _ONE, constants[weights.scale]).ravel()
    if (values := constants[kernel]).ndim < 2:
        return None
    if sizes.size not in (1, values.shape[_output_axis(kind, node)]):
        return None
    whole = _whole(values / _along_outputs(sizes, values, kind, node))
    if kind == "ConvTranspose" and sizes.size > 1:  # its groups share their scales
        sizes = np.tile(sizes, settings.get("group", 1))
    scale = _sum_scale(node, constants[source.scale], sizes)
    if whole is None or np.abs(whole).max(initial=0) > _LARGEST_WEIGHT or not scale.all():
        return None
    bias = None
    if addend:
        steps = constants[addend] * settings.get("beta", 1) / scale.astype(np.float64)
        bias = steps if (rounded := _whole(steps)) is None else rounded
    is_moved = graph.makers[floats].op_type in _MOVING_OPERATORS
    return _Product(kind, source, whole, scale, bias, _output(node, graph), floats * is_moved)


def _dequantised(tensor: str, graph: Graph) -> _Operand | None:
    """What a float tensor's values were made from."""
    while (maker := graph.makers.get(tensor)) and operator(maker) in _MOVING_OPERATORS:
        tensor = maker.input[0]
    return _Operand(*maker.input) if maker and maker.op_type == "DequantizeLinear" else None


def _output(node: onnx.NodeProto, graph: Graph) -> _Operand:
    """With the QuantizeLinear after it, if nothing else needs the floats."""
    name = node.output[0]
    readers = graph.readers[name]
    if [each.op_type for each in readers] == ["QuantizeLinear"] and name not in graph.outputs:
        rounded = _Operand(readers[0].output[0], *readers[0].input[1:])
        if _is_byte(rounded.value, graph) and _are_single(rounded[1:], graph):
            return rounded
    return _Operand(name)


def _whole(values: Array) -> Array | None:
    """The nearest whole numbers, if only the rounding of floats lies between."""
    nearest: Array = np.rint(values)
    return nearest if np.allclose(values, nearest, rtol=1e-6, atol=1e-3) else None


def _sum_scale(node: onnx.NodeProto, source: Array, weights: Array) -> Array:
    scale: Array = np.float32(attributes(node).get("alpha", 1)) * source.reshape(()) * weights
    return scale


def _output_axis(kind: str, node: onnx.NodeProto) -> int:
    """Of the weights."""
    return {"Conv": 0, "ConvTranspose": 1}.get(kind, 0 if attributes(node).get("transB") else -1)


def _along_outputs(values: Array, weights: Array, kind: str, node: onnx.NodeProto) -> Array:
    shape = [1] * weights.ndim
    shape[_output_axis(kind, node)] = -1
    if values.size not in (1, outputs := weights.shape[shape.index(-1)]):
        raise InputError(f"{node.name} has {values.size} zero points, but {outputs} outputs")
    return values.reshape(shape)


def _is_byte(tensor: str, graph: Graph) -> bool:
    known = graph.constants[tensor] if tensor in graph.constants else graph.types[tensor]
    return known.dtype in (np.int8, np.uint8)


def _are_single(names: tuple[str, ...], graph: Graph) -> bool:
    return all(
        name in graph.constants and graph.constants[name].size == 1 for name in names if name
    )


def _is_supported(source: _Operand, graph: Graph) -> bool:
    return (
        source.value in graph.types
        and source.value not in graph.constants
        and _is_byte(source.value, graph)
        and _are_single((source.scale,), graph)
        and (graph.shape(source.zero) if source.zero else None) in (None, (), (1,))
    )


def _add_nodes(new: Replacement, product: _Product) -> None:
    """In ONNX Runtime's order of operations, so that each value rounds the same way."""
    kind, source, weights, scale, bias, output, floats = product
    constants, settings = new.graph.constants, attributes(new.node)

    def by_output(values: Array) -> Array:
        trailing = (1,) * (weights.ndim - 2)
        return (values.reshape(-1, *trailing) if "Conv" in kind else values).astype(np.float32)

    def zero_point(tensor: _Operand) -> Array:
        zero = np.zeros((), new.graph.types[tensor.value].dtype)
        return constants.get(tensor.zero, zero).reshape(())

    result = source.value
    if floats:  # this gives back the very integers
        result = new.add("QuantizeLinear", floats, source.scale, source.zero or zero_point(source))
    result = new.add("Cast", result, to=onnx.TensorProto.FLOAT)
    if source.zero:
        result = new.add("Sub", result, new.add("Cast", source.zero, to=onnx.TensorProto.FLOAT))
    settings = {name: value for name, value in settings.items() if name not in ("alpha", "beta")}
    result = new.add(kind, result, weights, is_main=True, **settings)
    new.nodes[-1].doc_string += _MARK
    new.result = output.value
    if scale is None:
        new.add("Cast", result, to=onnx.TensorProto.INT32)
        return
    if bias is not None:
        result = new.add("Add", result, by_output(bias))
    if not output.scale:
        new.add("Mul", result, by_output(scale))
        return
    result = new.add("Mul", result, by_output(scale / constants[output.scale].reshape(())))
    new.add("QuantizeLinear", result, _ONE, zero_point(output))
