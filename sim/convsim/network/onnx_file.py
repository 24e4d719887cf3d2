"""Reads an ONNX file into the one form that the rest of the package expects."""

import graphlib
import heapq
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import (
    TensorProto,
    external_data_helper,
    helper,
    inliner,
    numpy_helper,
    shape_inference,
    version_converter,
)

from convsim.network.runtime import OLDEST_OPSET, make_model, newest_opset
from convsim.support.errors import InputError
from convsim.support.files import read_bytes
from convsim.support.guard import note_inputs
from convsim.support.text import byte_size

LARGEST_MODEL_BYTES = 2_000_000_000  # protobuf holds no more
STANDARD_DOMAINS = ("", "ai.onnx")
_ONNX_ERRORS = (
    *(ValueError, TypeError, RuntimeError, onnx.checker.ValidationError),
    *(shape_inference.InferenceError, version_converter.ConvertError),
)


def _parse(path: Path) -> onnx.ModelProto:
    try:
        return onnx.load_model_from_string(read_bytes(path, LARGEST_MODEL_BYTES))
    except DecodeError:
        raise InputError(f"{path} is not an ONNX model, or it is damaged") from None


def read_model(path: Path) -> onnx.ModelProto:
    """The model with its weights loaded, functions inlined, floats 32-bit and nodes in order."""
    model = _parse(path)
    if not model.graph.output:
        raise InputError(f"{path} is not an ONNX model with an output")
    if model.graph.sparse_initializer:
        raise InputError(f"{path} has sparse weights; export it with dense ones")
    entries = (entry for tensor in model.graph.initializer for entry in tensor.external_data)
    note_inputs(path.parent / entry.value for entry in entries if entry.key == "location")
    try:
        _load_weights(model, path.parent)
        if model.functions:
            model = inliner.inline_local_functions(model, convert_version=True)
        keep_needed_nodes(model.graph)
        model = _supported_opset(model)
        _drop_annotations(model.graph)
        _use_float32(model.graph)
    except _ONNX_ERRORS as error:
        raise InputError(f"{path}: {error}") from None
    return make_model(model.graph, model.opset_import)


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def operator(node: onnx.NodeProto) -> str:
    """The operator's name, with its domain unless it is a standard one."""
    return node.op_type if node.domain in STANDARD_DOMAINS else f"{node.domain}.{node.op_type}"


def subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    """The bodies of an If, Loop or Scan, and the bodies within those."""
    bodies = [attribute.g for attribute in node.attribute if attribute.HasField("g")]
    return bodies + [deep for body in bodies for inner in body.node for deep in subgraphs(inner)]


def reads(node: onnx.NodeProto) -> list[str]:
    """The tensors that a node needs, with those that its bodies take from outside."""
    names = list(node.input)
    local = {""}
    for body in subgraphs(node):
        names += [name for inner in body.node for name in inner.input]
        names += [value.name for value in body.output]
        local.update(value.name for value in body.input)
        local.update(tensor.name for tensor in body.initializer)
        local.update(name for inner in body.node for name in inner.output)
    return [n for n in dict.fromkeys(names) if n and (n not in local or n in node.input)]


def needed_nodes(nodes: Sequence[onnx.NodeProto], tensors: set[str]) -> list[onnx.NodeProto]:
    """Those of some sorted nodes that `tensors` depend on."""
    wanted, kept = set(tensors), []
    for node in reversed(nodes):
        if wanted.intersection(node.output):
            kept.append(node)
            wanted.update(reads(node))
    return kept[::-1]


def _all_graphs(graph: onnx.GraphProto) -> list[onnx.GraphProto]:
    return [graph, *(body for node in graph.node for body in subgraphs(node))]


def _load_weights(model: onnx.ModelProto, folder: Path) -> None:
    size = sum(
        external_data_helper.ExternalDataInfo(tensor).length or 0
        for tensor in model.graph.initializer
        if external_data_helper.uses_external_data(tensor)
    )
    if size > LARGEST_MODEL_BYTES:
        raise InputError(
            f"its weights hold {byte_size(size)}, but the limit is {byte_size(LARGEST_MODEL_BYTES)}"
        )
    onnx.load_external_data_for_model(model, str(folder))


def _in_order(nodes: Sequence[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """As near to the file's order as running allows. Graph editors often leave nodes unsorted."""
    maker = {name: index for index, node in enumerate(nodes) for name in node.output}
    sorter = graphlib.TopologicalSorter(
        {index: [maker[n] for n in reads(node) if n in maker] for index, node in enumerate(nodes)}
    )
    sorter.prepare()
    ready: list[int] = []
    while sorter.is_active():
        for index in sorter.get_ready():
            heapq.heappush(ready, index)
        index = heapq.heappop(ready)
        sorter.done(index)
        yield nodes[index]


def keep_needed_nodes(graph: onnx.GraphProto) -> None:
    nodes = needed_nodes(list(_in_order(graph.node)), {value.name for value in graph.output})
    del graph.node[:]
    graph.node.extend(nodes)


def standard_opset(model: onnx.ModelProto) -> int:
    versions = (opset.version for opset in model.opset_import if opset.domain in STANDARD_DOMAINS)
    return next(versions, OLDEST_OPSET)


def _supported_opset(model: onnx.ModelProto) -> onnx.ModelProto:
    version = standard_opset(model)
    supported = min(max(version, OLDEST_OPSET), newest_opset())
    if version > supported:  # operators that are too new are defined in terms of older ones
        schemas = onnx.defs.get_all_schemas()
        too_new = [(each.domain, each.name) for each in schemas if each.since_version > supported]
        typed = shape_inference.infer_shapes(model)
        model = inliner.inline_selected_functions(typed, too_new, inline_schema_functions=True)
    return model if version == supported else version_converter.convert_version(model, supported)


def _drop_annotations(graph: onnx.GraphProto) -> None:
    """Weights listed as inputs become constants. Shapes noted for another input size go."""
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in weights]
    del graph.input[:]
    graph.input.extend(inputs)
    del graph.value_info[:]
    for value in graph.output:
        value.ClearField("type")


def _use_float32(graph: onnx.GraphProto) -> None:
    """ONNX Runtime has no Conv for doubles, and half floats are coarser than the core."""
    others = {TensorProto.FLOAT16, TensorProto.BFLOAT16}
    if any(value.type.tensor_type.elem_type == TensorProto.DOUBLE for value in graph.input):
        others.add(TensorProto.DOUBLE)
    for part in _all_graphs(graph):
        attributes = [attribute for node in part.node for attribute in node.attribute]
        for value in (*part.input, *part.output, *part.value_info):
            if value.type.tensor_type.elem_type in others:
                value.type.tensor_type.elem_type = TensorProto.FLOAT
        for attribute in attributes:
            if attribute.name in ("to", "dtype") and attribute.i in others:
                attribute.i = TensorProto.FLOAT
        for tensor in (*part.initializer, *(attribute.t for attribute in attributes)):
            if tensor.data_type in others:
                values = numpy_helper.to_array(tensor).astype(np.float32)
                tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
