"""Writes a folder that runs a compiled network on a PYNQ board."""

import ast
import dataclasses
import importlib
import inspect
import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from convsim.cores.conv.layer import Layer
from convsim.cores.pool.stream import Pool
from convsim.network import portable
from convsim.network.export_host import Hosts
from convsim.network.program import Call, CoreStep, Network, TensorMaps
from convsim.network.runtime import Array
from convsim.support.errors import InputError
from convsim.support.folder import replace_files
from convsim.vectors.generate import generate_case
from convsim_hls.export.boards import TEMPLATES, in_registers, timeout_milliseconds

SCRIPT, PACKAGE = "run_network.py", "convsim_board"
_ALIGNMENT = 128  # values, which is more than any bus word
_MOST_LANES = 64  # that a wrong core may have without reaching beyond the buffers
_LAYER_PROPERTIES = "shift", "pad_x", "pad_y"
_SUPPORT_IMPORT = re.compile(r"^from (convsim\.support\.\w+) import (.+)$", re.MULTILINE)
_SUPPORT_HEAD = "import importlib.util\nimport tokenize\n\nimport numpy as np"


class Exported(NamedTuple):
    needs_runtime: list[str]  # the operators for which the board must have ONNX Runtime
    pools: list[str]  # the nodes that a pool core can take
    memory_bytes: int  # contiguous, for the weights and the convolution's buffers


def export_network(network: Network, folder: str | Path) -> Exported:
    program = network.program
    if not program.core_steps:
        raise InputError("no node of this network runs on the core; convsim compile shows why")
    weights, hosts = _Weights(), Hosts(network)
    steps = [
        _core_step(step, network.weights[step.name], weights)
        if isinstance(step, CoreStep)
        else hosts.steps[step.name]
        for step in program.steps
    ]
    core = _core(network, weights)
    description = {
        "program": {
            "sources": [dataclasses.asdict(s) | {"batch": s.batch} for s in program.sources],
            "outputs": program.outputs,
            "batch_axes": list(program.batch_axes.items()),
            "varying_outputs": program.varying_outputs,
            "least_spreads": program.least_spreads,
            "accuracy": program.accuracy and {"tolerance": program.accuracy.tolerance},
            "steps": steps,
        },
        "float_model": hosts.float_model,
        "core": core,
        "pool": {"lanes": program.lanes, "arguments": _arguments(Pool(channels=1, hin=2, win=2))},
    }
    with replace_files(Path(folder), "export-network") as stage:
        (stage / "network.json").write_text(json.dumps(description), encoding="utf-8")
        np.save(stage / "weights.npy", np.concatenate(weights.parts).astype("<i2"))
        np.savez(stage / "constants.npz", allow_pickle=False, **hosts.constants)
        for name, data in (hosts.models | _code()).items():
            (stage / name).parent.mkdir(exist_ok=True)
            (stage / name).write_bytes(data)
    return Exported(hosts.needs, hosts.pools, 2 * (weights.size + sum(core["largest_values"])))


class _Weights:
    """Those of every call, as they will lie in the board's memory."""

    def __init__(self) -> None:
        self.parts: list[Array] = []
        self.size = 0

    def add(self, values: Array) -> int:
        start = self.size
        self.parts.append(np.pad(values.ravel(), (0, -values.size % _ALIGNMENT)))
        self.size += self.parts[-1].size
        return start


def _arguments(call: Layer | Pool) -> list[str]:
    return [argument.name for argument in in_registers(call)]


def _for_core(layer: Layer, weights_start: int) -> dict[str, Any]:
    return {
        "registers": layer.registers(),
        "timeout_seconds": timeout_milliseconds(layer) / 1000,
        "weights_start": weights_start,
        "weights_shape": layer.weights_shape,
        "out_shape": layer.out_shape,
    }


def _fields(value: Any, *properties: str) -> dict[str, Any]:
    names = *(field.name for field in dataclasses.fields(value)), *properties
    return {name: getattr(value, name) for name in names}


def _core_step(step: CoreStep, packed: list[Array], weights: _Weights) -> dict[str, Any]:
    def port(port: TensorMaps) -> dict[str, Any]:
        return _fields(port) | {"step_sizes": port.step_sizes.tolist() if port.lifts else []}

    def call(call: Call, values: Array) -> dict[str, Any]:
        layer = {"layer": _fields(call.layer, *_LAYER_PROPERTIES)}
        return _fields(call) | layer | _for_core(call.layer, weights.add(values))

    parts = {"input": port(step.input), "output": port(step.output)}
    return _fields(step, "name") | parts | {"calls": list(map(call, step.calls, packed))}


def _core(network: Network, weights: _Weights) -> dict[str, Any]:
    lanes = network.program.lanes
    layer = Layer(chin=2 * lanes, hin=2, win=2, chout=lanes, kx=1, ky=1, relu=False, lanes=lanes)
    case = generate_case("check", layer)
    check = _for_core(layer, weights.add(case.weights)) | {
        "precisions": (layer.in_precision, layer.w_precision, layer.out_precision),
        "feature_in": case.feature_in.tolist(),
        "expected": case.expected.tolist(),
    }
    spare = _MOST_LANES * max(layer.chin, layer.hin * layer.win)
    weights.add(np.zeros(spare, np.int16))
    layers = [layer, *(each for _, each in network.program.named_layers())]
    sizes = np.max([each.buffer_bytes for each in layers], 0) // 2
    return {
        "lanes": lanes,
        "arguments": _arguments(layer),
        "check": check,
        "weight_values": weights.size,
        "largest_values": np.maximum(sizes, spare).tolist(),  # input, weights and output
    }


def _code() -> dict[str, bytes]:
    """convsim's own portable modules, importing each other under the board's package name."""
    paths = *sorted(Path(portable.__file__).parent.glob("*.py")), TEMPLATES / "pynq_driver.py"
    texts = {path.name: path.read_text(encoding="utf-8") for path in paths}
    texts["support.py"] = _support("\n".join(texts.values()))
    files = {}
    for name, text in texts.items():
        text = _SUPPORT_IMPORT.sub(rf"from {PACKAGE}.support import \2", text)
        text = re.sub(r"convsim\.network\.portable|convsim_hls\.export\.templates", PACKAGE, text)
        files[name if name == SCRIPT else f"{PACKAGE}/{name}"] = text.encode()
    return files


def _support(code: str) -> str:
    """The few definitions that `code` imports from convsim.support, less their annotations."""
    imported = {(m, n) for m, names in _SUPPORT_IMPORT.findall(code) for n in names.split(", ")}
    definitions = []
    for module, name in sorted(imported):
        tree = ast.parse(inspect.getsource(getattr(importlib.import_module(module), name)))
        for node in ast.walk(tree):
            if isinstance(node, ast.arg):
                node.annotation = None
            elif isinstance(node, ast.FunctionDef):
                node.returns = None
        definitions.append(ast.unparse(tree))
    return "\n\n\n".join([_SUPPORT_HEAD, *definitions]) + "\n"
