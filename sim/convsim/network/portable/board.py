"""An exported network on a PYNQ board."""

import importlib.util
import json
import threading
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
import pynq

from convsim.network.portable.driver import CoreAccess, run_step
from convsim.network.portable.numpy_operators import NumpyStep
from convsim.network.portable.pynq_cores import ConvCore, find_pool
from convsim.network.portable.steps import StepRunner, Trace
from convsim.support.arrays import map_npy
from convsim.support.errors import InputError, ToolError

if TYPE_CHECKING:
    from convsim.core.arguments import Array
    from convsim.network.portable.driver import Overflow
    from convsim.network.portable.steps import Request
    from convsim.network.program import CoreStep

_CORES_IN_USE = threading.Lock()  # by any thread, for any network


class BoardRunner(StepRunner):
    """Loads the bitstream, or takes a loaded overlay, and copies the weights to the core's memory.

    `ip`, `pool_ip` and `dma` are names in the block design, needed only where it has several.
    """

    def __init__(
        self,
        folder: Path,
        bitstream: Any,
        ip: "str | None" = None,
        pool_ip: "str | None" = None,
        dma: "str | None" = None,
    ) -> None:
        text = (folder / "network.json").read_text(encoding="utf-8")
        stored = json.loads(text, object_hook=lambda fields: SimpleNamespace(**fields))
        program = stored.program
        for source in program.sources:
            source.shape = tuple(source.shape)
        program.source, program.batch_axes = program.sources[0], dict(program.batch_axes)
        program.core_steps = [step for step in program.steps if step.place == "core"]
        host_steps = [step for step in program.steps if step.place == "host"]
        hosts = {step.name: _host(folder, step) for step in host_steps if step.model}
        self._folder, self._float_model = folder, stored.float_model
        self._floats: Any = None  # loaded when an input first needs it

        is_loaded = hasattr(bitstream, "ip_dict")
        overlay = bitstream if is_loaded else pynq.Overlay(str(bitstream))
        weights = np.asarray(map_npy(folder / "weights.npy"))
        if weights.size != stored.core.weight_values:
            raise InputError(f"{folder} holds the weights of another network; export it again")
        with _CORES_IN_USE:
            self._core = ConvCore(overlay, stored.core, weights, ip)
        has_pools = any(node.pool for step in host_steps for node in step.nodes)
        self.pool = find_pool(overlay, stored.pool, pool_ip, dma) if has_pools else None
        for step in program.core_steps:
            step.weights = list(map(self._core.keep_weights, step.calls))
            for port in step.input, step.output:
                port.step_sizes = np.array(port.step_sizes, np.float32)
        hosts.update({s.name: _host(folder, s, self.pool) for s in host_steps if not s.model})
        super().__init__(program, hosts)

    def trace(self, request: "Request", *, whole: bool = True) -> Trace:
        with _CORES_IN_USE:
            return super().trace(request, whole=whole)

    def run_on_core(self, step: "CoreStep", tensor: "Array") -> "tuple[Array, Overflow, list[Any]]":
        output, overflow = run_step(step, vars(step)["weights"], tensor, CoreAccess(self._core))
        return output, overflow, []

    def run_floats(self, inputs: "dict[str, Array]") -> "dict[str, Array]":
        self._floats = self._floats or _host(self._folder, self._float_model)
        return dict(self._floats.run(inputs))


def _host(folder: Path, step: Any, pool: Any = None) -> Any:
    if not step.model:
        with np.load(str(folder / "constants.npz")) as stored:
            return NumpyStep(step, {name: stored[key] for name, key in step.constants}, pool)
    if not importlib.util.find_spec("onnxruntime"):
        user = "an input so unlike the calibration data" if step.is_whole else "this network"
        raise ToolError(
            f"{user} needs ONNX Runtime, which is not installed, for {', '.join(step.needs)}"
        )
    from convsim.network.portable.sessions import Session

    return Session((folder / step.model).read_bytes())
