"""From an ONNX file and calibration data to a network that runs on the core."""

import difflib
import functools
import math
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from convsim.cores.conv.geometry import DEFAULT_LANES, check_lanes
from convsim.cores.conv.layer import NamedLayer
from convsim.network.accuracy import DEFAULT_TOLERANCE, Watch, varying_outputs
from convsim.network.batching import batch_axes
from convsim.network.fitting import Fitting
from convsim.network.graph import Graph, declared_shape, fix_shape
from convsim.network.lowering import CorePlan, lower
from convsim.network.onnx_file import read_model
from convsim.network.portable.cameras import RawFrames
from convsim.network.portable.files import files_by_input
from convsim.network.portable.inputs import Inputs
from convsim.network.preprocess import Preprocessing
from convsim.network.program import Network, Program
from convsim.network.quantised import replace_quantised
from convsim.network.rewrite import rewritten
from convsim.network.source import fix_sources
from convsim.network.storage import is_network_file, read_network
from convsim.network.transposed import replace_transposed
from convsim.support.errors import InputError, check_range

_MOST_HEADROOM = 8
_REWRITES = replace_quantised, replace_transposed


def core_calls(path: Path, lanes: int | None = None) -> list[NamedLayer]:
    """The calls of one run of an ONNX model or a compiled network, in order."""
    if is_network_file(path):
        program = read_network(path).program
        if lanes not in (None, program.lanes):
            raise InputError(f"{path} was compiled for {program.lanes} lanes, not for {lanes}")
        return _some_calls(path, program.named_layers())
    return calls_by_lanes(path)(DEFAULT_LANES if lanes is None else lanes)


def calls_by_lanes(path: Path) -> Callable[[int], list[NamedLayer]]:
    """The calls of an ONNX model at any K, which decides how groups and biases are packed."""
    model = read_model(path)
    for value in model.graph.input:
        if declared_shape(value):
            fix_shape(value)
    graph = rewritten(model, _REWRITES)

    @functools.cache
    def calls(lanes: int) -> list[NamedLayer]:
        plans = [plan for plan in lower(graph, check_lanes(lanes)) if isinstance(plan, CorePlan)]
        return _some_calls(path, [call for plan in plans for call in plan.step.named_layers()])

    return calls


def _some_calls(path: Path, calls: list[NamedLayer]) -> list[NamedLayer]:
    if not calls:
        raise InputError(f"{path} has no node that runs on the core; convsim compile shows why")
    return calls


def compile_network(
    model: str | Path,
    calibration: str | Path | Sequence[str | Path],
    *,
    preprocessing: Preprocessing | None = None,
    input_shape: Sequence[int] | None = None,
    crop: Sequence[int] | None = None,
    raw: RawFrames | None = None,
    lanes: int = DEFAULT_LANES,
    headroom: int = 1,
    host_bias: bool = False,
    tolerance: float = DEFAULT_TOLERANCE,
    host: Collection[str] = (),
    host_fallback: bool = True,
    watch: Watch = lambda batches, *_: batches,
) -> Network:
    """Lower and quantise a model. `calibration` is one or several paths, as `Inputs` takes.

    `input_shape`, or a picture's `crop` as rows and columns, fixes sizes that the model leaves
    open. Each tensor gets room for 2 ** `headroom` times its largest calibrated value.

    Layers are repaired until the error on the calibration data is within `tolerance` of the
    output's spread, or else ToleranceError is raised. The nodes named in `host` run there; with
    `host_fallback`, so do layers that nothing else repairs.
    """
    lanes = check_lanes(lanes)
    margin = 2.0 ** check_range("headroom", headroom, 0, _MOST_HEADROOM)
    if not 0 <= tolerance < math.inf:
        raise InputError(f"tolerance is {tolerance}, but it must be 0 or more, such as 0.01 for 1%")
    paths = [calibration] if isinstance(calibration, str | Path) else calibration
    onnx_model = read_model(Path(model))
    if not (names := [value.name for value in onnx_model.graph.input]):
        raise InputError(f"{model} has no input")
    files = files_by_input(paths, names, raw is not None)
    sources, open_batches = fix_sources(onnx_model, files, preprocessing, input_shape, crop)
    inputs = Inputs(paths, sources, raw)
    graph = rewritten(onnx_model, _REWRITES)
    for name in graph.outputs:
        if not graph.types[name].is_tensor:
            raise InputError(f"the output {name} is a {graph.types[name].element}, not a tensor")
    pinned = _pinned(host, graph)
    axes = batch_axes(graph, next(iter(inputs)).tensors, open_batches)
    fitting = Fitting(
        graph,
        lambda: read_model(Path(model)).SerializeToString(),
        inputs,
        lambda moved: lower(graph, lanes, host_bias=host_bias, pinned=pinned | moved),
        watch,
        lambda steps: Program(
            lanes=lanes,
            source=sources[0],
            more_sources=tuple(sources[1:]),
            outputs=tuple(graph.outputs),
            batch_axes=axes,
            varying_outputs=varying_outputs(graph),
            steps=steps,
        ),
    )
    return fitting.fit(margin, tolerance, may_move=host_fallback)


def _pinned(names: Collection[str], graph: Graph) -> dict[str, str]:
    known = [node.name for node in graph.nodes]
    for name in names:
        if name not in known:
            near = ", ".join(difflib.get_close_matches(name, known, cutoff=0))
            raise InputError(f"there is no node {name} to pin; the nearest names are {near}")
    return dict.fromkeys(names, "pinned to the host")
