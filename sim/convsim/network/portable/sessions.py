"""ONNX Runtime, set up alike in convsim and on a board that has it."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

import onnxruntime

from convsim.support.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    from convsim.core.arguments import Array

_FATAL_ONLY = 4  # other errors reach us as exceptions
_libraries: "list[str]" = []


@contextlib.contextmanager
def custom_operators(*libraries: "str | Path") -> "Iterator[None]":
    """Within the block, models may use the operators of these ONNX Runtime libraries."""
    paths = [str(Path(library).resolve(strict=True)) for library in libraries]
    for path in paths:
        with _refusals(f"{path} is not a library of ONNX Runtime operators"):
            onnxruntime.SessionOptions().register_custom_ops_library(path)
    before = list(_libraries)
    _libraries[:] = dict.fromkeys(before + paths)
    try:
        yield
    finally:
        _libraries[:] = before


def present_libraries() -> "list[str]":
    return list(_libraries)


@contextlib.contextmanager
def _refusals(problem: str = "ONNX Runtime cannot run the model") -> "Iterator[None]":
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # its errors have no narrower base class
        cause = str(error).strip()
        hint = "; give its library with --custom-ops" * ("is not a registered function/op" in cause)
        raise InputError(f"{problem}: {cause}{hint}") from None


class Session:
    """One serialised model, ready to run."""

    def __init__(self, model: bytes, *, threaded: bool = True, fused: bool = False) -> None:
        """If `fused`, it is optimised as ONNX Runtime does by default."""
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL_ONLY
        if not fused:
            # Higher levels change the memory layout, which does not pay in a short graph.
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
            # Its fusion of quantised operators would stop the model from being a float reference.
            options.add_session_config_entry("session.disable_quant_qdq", "1")
        options.intra_op_num_threads = 0 if threaded else 1
        # Threads that spin while idle would take the processor from the golden model.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        with _refusals():
            for library in _libraries:
                options.register_custom_ops_library(library)
            self._session = onnxruntime.InferenceSession(
                model, options, ["CPUExecutionProvider"], enable_fallback=False
            )
        self.values = [*self._session.get_inputs(), *self._session.get_outputs()]
        self.inputs = [value.name for value in self._session.get_inputs()]
        self.outputs = [value.name for value in self._session.get_outputs()]

    def run(self, tensors: "Mapping[str, Array]") -> "dict[str, Array]":
        with _refusals():
            values = self._session.run(None, {name: tensors[name] for name in self.inputs})
        return dict(zip(self.outputs, values))
