"""A model at one input size: every tensor's shape is known, and constants are worked out."""

import collections
import contextlib
import math
from collections.abc import Iterable, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from convsim.network.onnx_file import attributes, needed_nodes, operator, reads, subgraphs
from convsim.network.padding import drop_unused_pads, spell_out_padding, trim_last_window
from convsim.network.portable.sessions import Session
from convsim.network.runtime import Array, exposing, make_model, tensor_types
from convsim.support.errors import InputError
from convsim.support.text import UniqueNames, shape_text

RANDOM_OPERATORS = ("Random", "Bernoulli", "Multinomial")  # how their names start
_MOST_PROBED_VALUES = 1 << 28


def declared_shape(value: onnx.ValueInfoProto) -> list[int | None]:
    """None stands for a size that the model leaves open."""
    return [d.dim_value if d.dim_value > 0 else None for d in value.type.tensor_type.shape.dim]


def fix_shape(value: onnx.ValueInfoProto, given: Sequence[int | None] | None = None) -> None:
    """Close an input's open sizes from `given`. An open batch is 1."""
    sizes = declared_shape(value) or [None] * len(given or ())
    described = f"the input {value.name} is {shape_text(size or '?' for size in sizes)}"
    if given is not None:
        if len(given) != len(sizes) or any(
            old and new and old != new for old, new in zip(sizes, given, strict=True)
        ):
            raise InputError(f"{described}, so it cannot be {shape_text(s or '?' for s in given)}")
        sizes = [old or new for old, new in zip(sizes, given, strict=True)]
    if not sizes or None in sizes[1:]:
        raise InputError(
            f"{described}, but the core's calls need fixed sizes; "
            "give them to convsim compile with --input-shape"
        )
    shape = [sizes[0] or 1, *sizes[1:]]
    value.type.CopyFrom(helper.make_tensor_type_proto(value.type.tensor_type.elem_type, shape))


class Graph:
    """`nodes` are those that depend on the input, in order, each with a name of its own."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = model
        self.outputs = [value.name for value in model.graph.output]
        names = UniqueNames()
        for node in model.graph.node:
            node.name = names.claim(node.name or next(filter(None, node.output)))
            drop_unused_pads(node)
        session = self._infer_types()
        # Each change of a shape may call for another, further on.
        while self._note_custom_shapes(session) or any(
            trim_last_window(node, model.graph, self.shape) for node in model.graph.node
        ):
            session = self._infer_types()
        if [node for node in model.graph.node if spell_out_padding(node, self.shape)]:
            session = self._infer_types()
        self._correct_shapes(session)
        self.nodes = self._fold_constants()
        self.makers = {name: node for node in model.graph.node for name in node.output if name}
        self.readers = collections.defaultdict(list)
        for node in self.nodes:
            for name in reads(node):
                self.readers[name].append(node)

    def _infer_types(self) -> Session:
        """Returns a session that gives every tensor."""
        graph = self.model.graph
        session = exposing(
            self.model, (name for node in graph.node for name in node.output if name)
        )
        self.constants = {t.name: numpy_helper.to_array(t) for t in graph.initializer}
        self.types = tensor_types(session)
        return session

    def shape(self, tensor: str) -> tuple[int, ...] | None:
        if tensor in self.constants:
            return self.constants[tensor].shape
        return self.types[tensor].shape

    def add_constant(self, name: str, values: Array) -> None:
        if name not in self.constants:
            self.constants[name] = values
            self.model.graph.initializer.append(numpy_helper.from_array(values, name))

    def extract(self, nodes: Sequence[onnx.NodeProto], outputs: Iterable[str]) -> bytes:
        """Some of the nodes as a serialised model of their own."""
        outputs = list(outputs)
        made = {name for node in nodes for name in node.output}
        used = dict.fromkeys([*(name for node in nodes for name in reads(node)), *outputs])
        outside = [name for name in used if name not in made]
        graph = helper.make_graph(
            nodes,
            "host",
            [self._declare(name) for name in outside if name not in self.constants],
            [onnx.ValueInfoProto(name=name) for name in outputs],
            [numpy_helper.from_array(self.constants[n], n) for n in outside if n in self.constants],
        )
        serialised: bytes = make_model(graph, self.model.opset_import).SerializeToString()
        return serialised

    def _declare(self, tensor: str) -> onnx.ValueInfoProto:
        known = self.types[tensor]
        declared = helper.make_tensor_type_proto(known.code, known.shape)
        wrap = {"seq": helper.make_sequence_type_proto, "optional": helper.make_optional_type_proto}
        for container in reversed(known.element.split("(")[:-2]):
            declared = wrap[container](declared)
        return helper.make_value_info(tensor, declared)

    def _probe(self, session: Session, value: int = 0) -> dict[str, Array]:
        """Every tensor for inputs that hold only this value, where that can be had."""
        inputs = {name: self.types[name] for name in session.inputs}
        values = sum(math.prod(each.shape) for each in self.types.values() if each.shape)
        if values <= _MOST_PROBED_VALUES and all(each.is_tensor for each in inputs.values()):
            with contextlib.suppress(InputError):  # a model may refuse such inputs
                return session.run(
                    {name: np.full(t.shape or (), value, t.dtype) for name, t in inputs.items()}
                )
        return {}

    def _note_custom_shapes(self, session: Session) -> bool:
        """Custom operators seldom give their shapes, which the layers after them need."""
        graph = self.model.graph
        noted = {value.name for value in graph.value_info}.union(self.outputs, [""])
        custom = (n for node in graph.node if operator(node) != node.op_type for n in node.output)
        unknown = [
            n for n in custom if n not in noted and self.types[n].is_float and not self.shape(n)
        ]
        zeros, ones = (self._probe(session, value) if unknown else {} for value in (0, 1))
        steady = [n for n in unknown if zeros and ones and zeros[n].shape == ones[n].shape]
        graph.value_info.extend(
            helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, zeros[n].shape) for n in steady
        )
        return bool(steady)

    def _correct_shapes(self, session: Session) -> None:
        """Take shapes from a run, since those inferred are wrong for some pools."""
        for name, tensor in self._probe(session).items():
            if self.types[name].is_tensor and self.types[name].shape:
                self.types[name] = self.types[name]._replace(shape=tensor.shape)

    def _fold_constants(self) -> list[onnx.NodeProto]:
        """Work out weights that an exporter left as arithmetic, and sums on known shapes."""
        known = set(self.constants)
        folded, live = [], []
        for node in self.model.graph.node:
            if operator(node) == "CastLike" and self.types[node.output[0]].is_float:
                node.op_type = "Cast"  # it needs only the type of its second input
                del node.input[1:]
                node.attribute.append(helper.make_attribute("to", onnx.TensorProto.FLOAT))
            if (value := self._measure(node)) is not None:
                self.constants[node.output[0]] = value
            elif known.issuperset(reads(node)) and self._is_foldable(node):
                folded.append(node)
            else:
                live.append(node)
                continue
            known.update(node.output)
        live = needed_nodes(live, set(self.outputs))
        wanted = {name for node in live for name in reads(node)}.union(self.outputs)
        # The scales of quantised weights, which exporters often leave as nodes.
        wanted.update(node.input[1] for node in folded if node.op_type == "DequantizeLinear")
        if pending := sorted((wanted & known) - self.constants.keys()):
            self.constants |= Session(self.extract(needed_nodes(folded, wanted), pending)).run({})
        return live

    def _is_foldable(self, node: onnx.NodeProto) -> bool:
        inner = [each for body in subgraphs(node) for each in body.node]
        return not any(
            each.op_type.startswith(RANDOM_OPERATORS) for each in (node, *inner)
        ) and all(self.types[name].is_tensor for name in node.output if name)

    def _measure(self, node: onnx.NodeProto) -> Array | None:
        """The result of a Shape or Size, where the input size decides it."""
        if operator(node) not in ("Shape", "Size") or not (shape := self.shape(node.input[0])):
            return None
        if node.op_type == "Size":
            return np.array(math.prod(shape), np.int64)
        span = attributes(node)
        return np.array(shape[span.get("start") : span.get("end")], np.int64)
