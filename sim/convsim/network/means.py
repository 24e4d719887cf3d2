"""Makes a host step's means independent of the order of their sums.

Otherwise ONNX Runtime and a board's NumPy differ in the last bit. That can tip one rounding in the
next layer, which tips more in each later one.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import onnx
from onnx import TensorProto, helper

from convsim.network.graph import Graph
from convsim.network.onnx_file import attributes, operator, standard_opset

_OPSET_OF_AXES_AS_INPUT = 18


def with_double_means(nodes: Iterable[onnx.NodeProto], graph: Graph) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        is_mean = operator(node) in ("ReduceMean", "GlobalAveragePool")
        if not (is_mean and graph.types[node.output[0]].is_float and graph.shape(node.input[0])):
            yield node
            continue
        wide, mean, axes = (f"{node.output[0]}:{part}" for part in ("double", "mean", "axes"))
        more, settings = list(node.input[1:]), attributes(node)
        if node.op_type == "GlobalAveragePool":
            settings["axes"] = range(2, len(graph.shape(node.input[0]) or ()))
            if standard_opset(graph.model) >= _OPSET_OF_AXES_AS_INPUT:
                graph.add_constant(axes, np.array(settings.pop("axes"), np.int64))
                more = [axes]
        yield helper.make_node("Cast", node.input[:1], [wide], to=TensorProto.DOUBLE)
        yield helper.make_node("ReduceMean", [wide, *more], [mean], node.name, **settings)
        yield helper.make_node("Cast", [mean], node.output, to=TensorProto.FLOAT)
