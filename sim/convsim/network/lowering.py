"""Decides where each node runs and what calls the core gets. It looks at shapes only."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper

from convsim.cores.conv.geometry import MODES, Mode, padding
from convsim.cores.conv.layer import Layer
from convsim.network.accuracy import measured_tensors
from convsim.network.fusion import fuse
from convsim.network.graph import Graph
from convsim.network.onnx_file import reads
from convsim.network.operators import Convolution, HostOnly, as_convolution, multiply_adds
from convsim.network.program import Call, CoreStep, HostStep, Node
from convsim.network.rewrite import users_operator
from convsim.support.errors import InputError


class CorePlan(NamedTuple):
    step: CoreStep  # its precisions are still to be chosen
    convolution: Convolution


@dataclass
class HostPlan:
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    described: list[Node] = field(default_factory=list)
    results: list[str] = field(default_factory=list)

    @property
    def step(self) -> HostStep:
        nodes = tuple(self.described)
        return HostStep(name=nodes[-1].name, nodes=nodes, results=tuple(self.results))


StepPlan = CorePlan | HostPlan


def lower(
    graph: Graph, lanes: int, *, host_bias: bool = False, pinned: Mapping[str, str] | None = None
) -> list[StepPlan]:
    """`pinned` holds the names of nodes that must run on the host, each with the reason."""
    pinned = pinned or {}
    plans: list[StepPlan] = []
    absorbed: set[str] = set()

    def on_host(node: onnx.NodeProto, reason: str = "") -> None:
        if not (plans and isinstance(host := plans[-1], HostPlan)):
            plans.append(host := HostPlan())
        host.nodes.append(node)
        host.described.append(_describe(node, graph, reason))

    for node in [*graph.nodes, *_constant_outputs(graph)]:
        if node.name in absorbed:
            continue
        try:
            if node.name in pinned:
                raise HostOnly(pinned[node.name])
            if (convolution := as_convolution(node, graph)) is None:
                on_host(node)
                continue
            fuse(convolution, graph, pinned, host_bias=host_bias)
            additions = _host_additions(convolution, graph, host_bias)
            plans.append(CorePlan(_core_step(convolution, graph, lanes), convolution))
        except HostOnly as reason:
            on_host(node, str(reason))
            continue
        absorbed.update(each.name for each in convolution.nodes)
        for addition in additions:
            on_host(addition)
    _find_results(plans, graph)
    return plans


def _describe(node: onnx.NodeProto, graph: Graph, reason: str = "") -> Node:
    return Node(node.name, users_operator(node), reason, multiply_adds(node, graph))


def _constant_outputs(graph: Graph) -> list[onnx.NodeProto]:
    """Nodes for the outputs that do not depend on the input, so that a step gives them too."""
    return [
        helper.make_node(
            "Constant", [], [name], f"{name}:value", value=onnx.numpy_helper.from_array(values)
        )
        for name in graph.outputs
        if (values := graph.constants.get(name)) is not None
    ]


def _find_results(plans: list[StepPlan], graph: Graph) -> None:
    needed_later = {*graph.outputs, *measured_tensors(graph)}
    for plan in reversed(plans):
        if isinstance(plan, CorePlan):
            needed_later.add(plan.step.input.tensor)
        else:
            plan.results = [n for node in plan.nodes for n in node.output if n in needed_later]
            needed_later.update(name for node in plan.nodes for name in reads(node))


def _host_additions(
    convolution: Convolution, graph: Graph, host_bias: bool
) -> list[onnx.NodeProto]:
    """Nodes for what the host adds to the core's output, which gets a name of its own."""
    name, output = convolution.nodes[0].name, convolution.output
    addend, factor = f"{name}:addend", f"{name}:factor"
    nodes = []
    if host_bias and convolution.bias is not None:
        axes = range(len(output.shape))
        shape = [-1 if axis == convolution.channel_axis else 1 for axis in axes]
        graph.add_constant(addend, convolution.bias.astype(np.float32).reshape(shape))
        convolution.bias, convolution.has_host_bias = None, True
    elif convolution.addend:
        tensor, beta = convolution.addend
        graph.add_constant(factor, np.array(beta, np.float32))
        nodes.append(helper.make_node("Mul", [tensor, factor], [addend], f"{name}:beta"))
    else:
        return []
    product = f"{name}:product"
    convolution.output = replace(output, tensor=product)
    # The float model must give the new tensor too, for calibration and comparison.
    undo = helper.make_node("Sub", [output.tensor, addend], [product], product)
    if product not in graph.types:  # as it is when a model is lowered again
        graph.types[product] = graph.types[output.tensor]
        graph.model.graph.node.extend([*nodes, undo])
    return [*nodes, helper.make_node("Add", [product, addend], [output.tensor], f"{name}:bias")]


def _native_mode(convolution: Convolution) -> Mode | None:
    """The mode whose windows are ONNX's own, if there is one."""
    axes = list(
        zip(
            convolution.input.maps[2:],
            convolution.output.maps[2:],
            convolution.kernel,
            convolution.strides,
            convolution.pads[:2],
            strict=True,
        )
    )
    for mode in MODES:
        if all(
            before == padding(kernel, mode) and (size + 2 * before - kernel) // stride + 1 == out
            for size, out, kernel, stride, before in axes
        ):
            return mode
    return None


def _core_step(convolution: Convolution, graph: Graph, lanes: int) -> CoreStep:
    mode = _native_mode(convolution)
    top, left, bottom, right = (0, 0, 0, 0) if mode else convolution.pads
    _, channels, rows, columns = convolution.input.maps
    groups = convolution.groups
    group_inputs, group_outputs = channels // groups, len(convolution.weights) // groups
    together = max(lanes // group_inputs, 1)  # groups that share one bus word share one call
    name = convolution.nodes[0].name
    calls = []
    for number, first in enumerate(range(0, groups, together)):
        count = min(together, groups - first)
        inputs = count * group_inputs
        # The bias takes what is left of the last bus word, or a new one: a part costs as much.
        bias_lanes = 0 if convolution.bias is None else lanes - inputs % lanes
        try:
            layer = Layer(
                chin=inputs + bias_lanes,
                hin=top + rows + bottom,
                win=left + columns + right,
                chout=count * group_outputs,
                ky=convolution.kernel[0],
                kx=convolution.kernel[1],
                sy=convolution.strides[0],
                sx=convolution.strides[1],
                mode=mode or "valid",
                relu=convolution.relu,
                lanes=lanes,
            )
        except InputError as error:
            raise HostOnly(str(error)) from None
        calls.append(
            Call(
                name=f"{name}.g{number}" if groups > together else name,
                layer=layer,
                first_input=first * group_inputs,
                inputs=inputs,
                first_output=first * group_outputs,
                constants=(0,) * bias_lanes,
                groups=count,
            )
        )
    return CoreStep(
        nodes=tuple(_describe(node, graph) for node in convolution.nodes),
        input=convolution.input,
        output=convolution.output,
        margin=(top, left),
        calls=tuple(calls),
        is_exact=convolution.is_exact,
    )
