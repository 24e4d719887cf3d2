"""Turns host steps into lists of NumPy operators, where those give what ONNX Runtime does."""

import contextlib
import itertools
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from convsim.cores.pool.stream import Pool
from convsim.network.graph import Graph
from convsim.network.onnx_file import attributes, operator, reads, standard_opset
from convsim.network.portable.numpy_operators import OPERATORS, NumpyStep
from convsim.network.portable.spreads import largest_error
from convsim.network.program import Network
from convsim.network.runner import Runner
from convsim.network.runtime import Array, exposing
from convsim.network.trial import Tensors
from convsim.support.errors import InputError
from convsim_hls.export.boards import timeout_milliseconds

_NEAR = 1e-4  # of a tensor's largest value
_SIGMOID_ERROR = 1e-6  # ONNX Runtime's, however small the value
_OPSET_OF_RESIZE, _OPSET_OF_SOFTMAX = 11, 13  # from which they have their present meaning


class Hosts:
    """A network's host steps, and its float model, as the board runs them."""

    def __init__(self, network: Network) -> None:
        program = network.program
        self.constants: dict[str, Array] = {}
        self.models: dict[str, bytes] = {}  # for ONNX Runtime, by file name
        self.pools: list[str] = []
        self._tensors, self._numbers = _probe(network), itertools.count()
        self.steps = {  # as JSON
            step.name: self._describe(step.name, network.host_models[step.name], program.lanes)
            for step in program.host_steps
        }
        self.needs = sorted({name for step in self.steps.values() for name in step["needs"]})
        self.float_model = None
        if program.least_spreads:
            graph = Graph(onnx.load_model_from_string(network.reference))
            results = dict.fromkeys([*program.outputs, *program.measured_tensors])
            self.float_model = self._describe("floats", graph.extract(graph.nodes, results), None)

    def _describe(self, name: str, stored: bytes, lanes: int | None) -> dict[str, Any]:
        """Without `lanes` it is the whole float model, whose pools stay on the host."""
        number, model = next(self._numbers), onnx.load_model_from_string(stored)
        graph = model.graph
        opset = standard_opset(model)
        constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        session = exposing(model, (made for node in graph.node for made in node.output if made))
        known = constants | self._tensors | (session.run(self._tensors) if self._tensors else {})
        nodes = [_node(node, opset) for node in graph.node]
        needs = sorted({node["operator"] for node in nodes if not _agrees(node, known)})
        results = [value.name for value in graph.output]
        step: dict[str, Any] = {
            "place": "host",
            "name": name,
            "inputs": session.inputs,
            "outputs": results,
        }
        step["is_whole"] = lanes is None
        if needs:
            self.models[file := f"host/{number}.onnx"] = stored
            return step | {"model": file, "needs": needs, "nodes": [], "constants": []}
        for node in nodes:
            node["pool"] = _pool_call(node, known, lanes) if lanes else None
            self.pools += [node["name"]] * bool(node["pool"])
        _pool_first(nodes, set(results))
        _note_last_reads(nodes, set(results))
        keys = {tensor: f"{number}_{index}" for index, tensor in enumerate(constants)}
        self.constants |= {keys[tensor]: values for tensor, values in constants.items()}
        return step | {"model": None, "needs": [], "nodes": nodes, "constants": [*keys.items()]}


def _probe(network: Network) -> Tensors:
    """Every step's tensors for some input, or none if the model refuses each that is tried."""
    rng, runner = np.random.default_rng(0), Runner(network)
    for low, high in (-1, 1), (0, 1), (1, 2):
        inputs = {
            source.tensor: np.asarray(
                rng.uniform(low, high, source.shape) * (200 if source.dtype == "uint8" else 1)
            ).astype(source.dtype)
            for source in network.program.sources
            if low >= 0 or source.dtype.startswith("float")
        }
        with contextlib.suppress(InputError):
            return runner.trace(inputs).tensors
    return {}


def _node(node: onnx.NodeProto, opset: int) -> dict[str, Any]:
    kind = operator(node)
    settings = {
        k: v.decode("latin-1") if isinstance(v, bytes) else v for k, v in attributes(node).items()
    }
    if kind == "Cast":
        settings["to"] = helper.tensor_dtype_to_np_dtype(int(settings["to"])).name
    elif kind == "Split":
        settings["num_outputs"] = len(node.output)
    elif kind == "Resize" and opset < _OPSET_OF_RESIZE:
        kind = "Upsample"
    elif kind.endswith("Softmax") and opset < _OPSET_OF_SOFTMAX:
        settings.setdefault("axis", 1)
    return {
        "name": node.name,
        "operator": kind,
        "inputs": list(node.input) if kind in OPERATORS else reads(node),
        "outputs": list(node.output),
        "attributes": settings,
    }


def _agrees(node: dict[str, Any], known: Tensors) -> bool:
    """Whether NumPy gives this node's outputs from the inputs that ONNX Runtime gave it."""
    alone = SimpleNamespace(**node, pool=None, last_read=[])
    alone.attributes = SimpleNamespace(**node["attributes"])
    wanted = list(filter(None, node["outputs"]))
    try:
        ours = NumpyStep(SimpleNamespace(inputs=[], outputs=wanted, nodes=[alone]), {}).run(
            {name: known[name] for name in node["inputs"] if name}
        )
        return all(
            ours[name].dtype == known[name].dtype
            and largest_error(ours[name], known[name])
            <= _NEAR * _peak(known[name]) + _SIGMOID_ERROR
            for name in wanted
        )
    except (LookupError, TypeError, ValueError, AttributeError, NotImplementedError):
        return False


def _peak(values: Array) -> float:
    return float(np.abs(values[np.isfinite(values)]).max(initial=0)) * (values.dtype.kind == "f")


def _pool_call(node: dict[str, Any], known: Tensors, lanes: int) -> dict[str, Any] | None:
    """The pool core's call for a node, if it has the same windows."""
    settings = node["attributes"]
    if node["operator"] != "MaxPool" or len(settings["kernel_shape"]) != 2:
        return None
    ky, kx = settings["kernel_shape"]
    batch, channels, rows, columns = known[node["inputs"][0]].shape
    strides, dilations = (settings.get(name, [1, 1]) for name in ("strides", "dilations"))
    is_tiled = strides == [ky, kx] and dilations == [1, 1]
    is_whole = known[node["outputs"][0]].shape[2:] == (rows // ky, columns // kx)
    if is_tiled and is_whole and not any(settings.get("pads", [])[:2]):
        with contextlib.suppress(InputError):
            pool = Pool(channels=batch * channels, hin=rows, win=columns, kx=kx, ky=ky, lanes=lanes)
            return {
                "registers": pool.registers(),
                "timeout_seconds": timeout_milliseconds(pool) / 1000,
            }
    return None


def _pool_first(nodes: list[dict[str, Any]], results: set[str]) -> None:
    """A LeakyRelu keeps values in order, so a pool may come first, while they are still int16."""
    for index, (first, second) in enumerate(itertools.pairwise(list(nodes))):
        between = first["outputs"][0]
        if (
            first["operator"] == "LeakyRelu"
            and first["attributes"].get("alpha", 0) >= 0
            and second["pool"]
            and between not in results
            and [node for node in nodes if between in node["inputs"]] == [second]
        ):
            for key in "inputs", "outputs":
                first[key], second[key] = second[key], first[key]
            nodes[index : index + 2] = second, first


def _note_last_reads(nodes: list[dict[str, Any]], results: set[str]) -> None:
    """So that a board with little memory can let each tensor go."""
    needed = {"", *results}
    for node in reversed(nodes):
        node["last_read"] = sorted(set(node["inputs"]) - needed)
        needed.update(node["inputs"])
