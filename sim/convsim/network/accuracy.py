"""What counts as the error of a network."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import numpy as np

from convsim.network.graph import RANDOM_OPERATORS, Graph
from convsim.network.onnx_file import reads, subgraphs
from convsim.network.portable.spreads import extremes, largest_error, spread
from convsim.network.program import Program
from convsim.network.runtime import Array

# Shows progress: it gives back the batches, and is told their number and the name of the task.
Watch = Callable[[Iterable[Any], int, str], Iterable[Any]]
DEFAULT_TOLERANCE = 0.0025
# Of the usual spread. An output with a quarter has an error of at most four times the tolerance.
_LEAST_INPUT_SHARE, _LEAST_OUTPUT_SHARE = 1 / 8, 1 / 4
_SQUASHING_OPERATORS = ("Softmax", "Sigmoid")  # where their outputs are small, so are their errors
SORTING_OPERATORS = ("TopK", "NonMaxSuppression")
_FILTERING_OPERATORS = ("NonMaxSuppression", "NonZero", "Compress", "Unique")
_CHOOSING_OPERATORS = ("TopK", "ArgMax", "ArgMin", "Hardmax", *_FILTERING_OPERATORS)


class ToleranceError(Exception):
    """No repair brings a network within tolerance. Errors are shares of the output's spread."""

    def __init__(self, layer: str, added: float, error: float, tolerance: float, data: str) -> None:
        super().__init__(
            f"the error on {data} is {share_text(error)} of the output's spread, but the tolerance "
            f"is {share_text(tolerance)}; {layer} adds the most, {share_text(added)}"
        )
        self.layer, self.error, self.tolerance = layer, error, tolerance


def share_text(share: float) -> str:
    return f"{float(f'{100 * share:.3g}'):g}%"


def downstream_of(graph: Graph, operators: tuple[str, ...]) -> set[str]:
    """The tensors that depend on an operator whose name starts like one of these."""
    found: set[str] = set()
    for node in graph.nodes:
        inner = [each for body in subgraphs(node) for each in body.node]
        is_one = any(each.op_type.startswith(operators) for each in (node, *inner))
        if is_one or found.intersection(reads(node)):
            found.update(node.output)
    return found


def varying_outputs(graph: Graph) -> tuple[str, ...]:
    """Those whose shape depends on the data."""
    filtered = downstream_of(graph, _FILTERING_OPERATORS)
    return tuple(name for name in graph.outputs if name in filtered and not graph.shape(name))


def chosen_tensors(graph: Graph) -> set[str]:
    """Those that depend on a choice, which the smallest error can tip, or on chance."""
    return downstream_of(graph, _CHOOSING_OPERATORS + RANDOM_OPERATORS)


def measured_tensors(graph: Graph) -> list[str]:
    """The outputs; or, for one that is chosen or is not a float, the floats that it comes from."""
    chosen = chosen_tensors(graph)
    wanted, measured = set(graph.outputs), []
    for node in reversed(graph.nodes):
        for name in filter(wanted.__contains__, node.output):
            if name not in chosen and graph.types[name].is_float:
                measured.append(name)
            else:
                wanted.update(reads(node))
    return measured[::-1]


class Yardstick:
    """Errors as a share of each batch's own spread, or of the usual spread if that is larger."""

    def __init__(self, tensors: Collection[str], alone: Collection[str] = ()) -> None:
        """`alone` are outputs of layers that are measured on the float model's own input."""
        self.alone, tensors = alone, [*tensors, *alone]
        self._seen: dict[str, list[tuple[float, float]]] = {name: [] for name in tensors}
        self._usual: dict[str, float] = {}
        self.tensors = list(tensors)

    def add(self, reference: Mapping[str, Array]) -> None:
        self._usual.clear()
        for name, seen in self._seen.items():
            seen.append(extremes(reference[name]))

    def median_spread(self, name: str) -> float:
        return float(np.median(np.ptp(self._seen[name], axis=1)))

    def usual_spread(self, name: str) -> float:
        """The median batch's; or, for one value a batch, that of all batches together."""
        if name not in self._usual:
            seen = np.array(self._seen[name])
            sizes = self.median_spread(name), np.ptp(seen), np.abs(seen).max(), 1
            self._usual[name] = float(next(filter(None, sizes)))
        return self._usual[name]

    def error(self, ours: Mapping[str, Array], reference: Mapping[str, Array]) -> float:
        shares = (
            largest_error(ours[name], reference[name])
            / max(spread(reference[name]), self.usual_spread(name))
            for name in self.tensors
            if name in ours  # that of a layer that has moved to the host is not
        )
        return max(shares, default=0.0)


def least_spreads(
    graph: Graph, program: Program, inputs: Yardstick, outputs: Yardstick
) -> tuple[tuple[str, float], ...]:
    """For each of their tensors, the spread below which a run is unlike the calibration data."""
    if all(step.is_exact for step in program.core_steps):
        return ()
    squashed = {node.output[0] for node in graph.nodes if node.op_type in _SQUASHING_OPERATORS}
    return tuple(
        (name, 0.0 if name in squashed else share * yardstick.median_spread(name))
        for yardstick, share in ((inputs, _LEAST_INPUT_SHARE), (outputs, _LEAST_OUTPUT_SHARE))
        for name in yardstick.tensors
        if name in program.tensors and name not in yardstick.alone
    )
