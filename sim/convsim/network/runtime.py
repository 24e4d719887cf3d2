"""ONNX Runtime, which runs everything that the core does not."""

import contextlib
import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper

from convsim.network.portable.sessions import Session
from convsim.support.errors import InputError

Array = NDArray[Any]
OLDEST_OPSET = 7


class TensorType(NamedTuple):
    element: str  # in ONNX Runtime's words, such as "tensor(float)"
    shape: tuple[int, ...] | None  # None when it is a scalar or depends on the data

    @property
    def is_tensor(self) -> bool:
        return self.element.startswith("tensor")

    @property
    def code(self) -> int:
        """ONNX's number for the type of the innermost elements."""
        scalar = self.element.rstrip(")").rpartition("(")[2]
        return int(onnx.TensorProto.DataType.Value(scalar.upper()))

    @property
    def dtype(self) -> "np.dtype[Any]":
        return np.dtype(helper.tensor_dtype_to_np_dtype(self.code))

    @property
    def is_float(self) -> bool:
        return self.element == "tensor(float)"


def tensor_types(session: Session) -> dict[str, TensorType]:
    """What is known about each input and output before anything runs."""
    return {v.name: TensorType(v.type, _known_shape(v.shape)) for v in session.values}


def _known_shape(shape: list[Any]) -> tuple[int, ...] | None:
    return tuple(shape) if shape and all(isinstance(size, int) for size in shape) else None


def exposing(model: onnx.ModelProto, tensors: Iterable[str], *, threaded: bool = True) -> Session:
    """A session of `model` that also gives these inner tensors."""
    outputs = model.graph.output
    count = len(outputs)
    present = {value.name for value in outputs}
    noted = {value.name: value for value in model.graph.value_info}
    added = (name for name in dict.fromkeys(tensors) if name not in present)
    outputs.extend(noted.get(name, onnx.ValueInfoProto(name=name)) for name in added)
    try:
        return Session(model.SerializeToString(), threaded=threaded)
    finally:
        del outputs[count:]  # cheaper than copying every weight


def make_model(
    graph: onnx.GraphProto, opsets: Iterable[onnx.OperatorSetIdProto]
) -> onnx.ModelProto:
    """A model with the oldest file version that will do, since ONNX Runtime lags behind onnx."""
    opsets = list(opsets)
    needed = helper.find_min_ir_version_for(opsets, ignore_unknown=True)
    version = max(needed, onnx.IR_VERSION_2019_1_22)  # from which a weight need not be an input
    return helper.make_model(graph, opset_imports=opsets, ir_version=version)


@functools.cache
def newest_opset() -> int:
    """The newest opset that this ONNX Runtime accepts. Only trying tells."""
    output = onnx.ValueInfoProto(name="y")
    node = helper.make_node("Constant", [], ["y"], value_int=0)
    graph = helper.make_graph([node], "probe", [], [output])
    for opset in range(onnx.defs.onnx_opset_version(), OLDEST_OPSET, -1):
        with contextlib.suppress(InputError):
            Session(make_model(graph, [helper.make_opsetid("", opset)]).SerializeToString())
            break
    return opset
