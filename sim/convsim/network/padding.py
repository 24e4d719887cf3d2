"""Restates a node's padding where ONNX Runtime would refuse it, or would infer a wrong shape."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from convsim.network.onnx_file import attributes, operator

ShapeOf = Callable[[str], tuple[int, ...] | None]


def trim_last_window(node: onnx.NodeProto, graph: onnx.GraphProto, shape: ShapeOf) -> bool:
    """Whether a pool with `ceil_mode` was changed, so that its inferred shape is its real one.

    No window starts beyond the input, but inference counts one that would. So the values that
    only that window would see are cut off: first from the padding, and then from the input.
    """
    settings = attributes(node) if operator(node).endswith("Pool") else {}
    if not settings.get("ceil_mode") or settings.get("auto_pad", b"").startswith(b"SAME"):
        return False
    if not (sizes := np.array((shape(node.input[0]) or ())[2:])).size:
        return False
    before, after = np.reshape(settings.get("pads", [0, 0] * len(sizes)), (2, -1))
    reach = np.subtract(settings["kernel_shape"], 1) * settings.get("dilations", 1) + 1
    strides = settings.get("strides", 1)
    last, rest = np.divmod(sizes + before + after - reach, strides)
    if not (cut := rest * ((last + 1) * strides >= sizes + before)).any():
        return False
    if (cut > after).any() and any(node.output[1:]):
        return False  # its indices count places in the whole input
    if after.any():
        pads = [*before.tolist(), *np.maximum(after - cut, 0).tolist()]
        _set_attributes(node, settings | {"pads": pads})
    if (cut > after).any():
        name, ends = f"{node.name}:trim", sizes - np.maximum(cut - after, 0)
        spans = {"starts": 0 * ends, "ends": ends, "axes": 2 + np.arange(len(ends))}
        bounds = [
            numpy_helper.from_array(v.astype(np.int64), f"{name}:{k}") for k, v in spans.items()
        ]
        graph.initializer.extend(bounds)
        trim = helper.make_node("Slice", [node.input[0], *(b.name for b in bounds)], [name], name)
        node.input[0] = name
        graph.node.insert(list(graph.node).index(node), trim)
    return True


def _set_attributes(node: onnx.NodeProto, settings: dict[str, Any]) -> None:
    del node.attribute[:]
    node.attribute.extend(helper.make_attribute(*setting) for setting in settings.items())


def spell_out_padding(node: onnx.NodeProto, shape: ShapeOf) -> bool:
    """Turn a Conv's auto_pad into pads. ONNX Runtime refuses it together with dilation."""
    if operator(node) != "Conv":
        return False
    settings = attributes(node)
    source, weights = shape(node.input[0]), shape(node.input[1])
    if not settings.get("auto_pad", b"").startswith(b"SAME") or not source or not weights:
        return False
    ones = [1] * len(source[2:])
    size, kernel = np.array(source[2:]), np.array(weights[2:])
    stride, dilation = settings.get("strides", ones), settings.get("dilations", ones)
    total = np.maximum((kernel - 1) * dilation - (size - 1) % stride, 0)
    before = (total + (settings.pop("auto_pad") == b"SAME_LOWER")) // 2
    settings["pads"] = [*before.tolist(), *(total - before).tolist()]
    _set_attributes(node, settings)
    return True


def drop_unused_pads(node: onnx.NodeProto) -> None:
    """Exporters write zero pads beside auto_pad, which ONNX Runtime refuses."""
    found = {attribute.name: attribute for attribute in node.attribute}
    is_automatic = "auto_pad" in found and found["auto_pad"].s not in (b"", b"NOTSET")
    if is_automatic and "pads" in found and not any(found["pads"].ints):
        node.attribute.remove(found["pads"])
