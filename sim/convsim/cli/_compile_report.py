"""Where each node of a compiled network runs, with its precisions, repairs and cycles."""

import collections
import dataclasses
import math
from typing import Any

from convsim.cli._output import print_table, say
from convsim.cores.conv.geometry import PRECISION_FIELDS
from convsim.network.accuracy import ToleranceError, share_text
from convsim.network.program import LOW_BIT_CALLS, CoreStep, Program
from convsim.support.text import shape_text
from convsim.timing import System
from convsim.timing.units import time_text


def _cycles(step: CoreStep, system: System) -> int:
    return step.batch * sum(system.estimate(call.layer).cycles for call in step.calls)


def _repair_cycles(step: CoreStep, system: System) -> int:
    return step.batch * sum(system.estimate(call.layer).cycles for call in step.calls if call.adds)


def failure_json(failure: ToleranceError) -> dict[str, Any]:
    error = failure.error if math.isfinite(failure.error) else None
    return {"passed": False, "layer": failure.layer, "error": error, "tolerance": failure.tolerance}


def _accuracy(program: Program, system: System) -> dict[str, Any]:
    facts: dict[str, Any] = {
        "passed": True,
        "core_share": program.core_share,
        "repair_cycles": sum(_repair_cycles(step, system) for step in program.core_steps),
    }
    if accuracy := program.accuracy:
        facts |= {
            "error": accuracy.error,
            "tolerance": accuracy.tolerance,
            "runtime_difference": accuracy.runtime_difference,
            "moved_to_host": accuracy.moved,
            "moved_cycles": sum(system.estimate(layer).cycles for layer in accuracy.moved_calls),
        }
    return facts


def _nodes(program: Program, system: System) -> list[dict[str, Any]]:
    nodes = []
    for step in program.steps:
        for node in step.nodes:
            facts: dict[str, Any] = {"name": node.name, "op": node.operator, "where": step.place}
            if step.place == "host":
                facts["reason"] = node.reason or None
            elif node is not step.nodes[0]:
                facts["fused_into"] = step.name
            else:
                facts |= {field: getattr(step.calls[0].layer, field) for field in PRECISION_FIELDS}
                facts |= {
                    "in_exponent": step.input.exponent,
                    "out_exponent": step.output.exponent,
                    "in_lifts": step.input.lifts,
                    "out_lifts": step.output.lifts,
                    "repairs": step.repairs,
                    "repair_cycles": _repair_cycles(step, system),
                    "cycles": _cycles(step, system),
                    "calls": [{"name": n, **vars(layer)} for n, layer in step.named_layers()],
                }
            nodes.append(facts)
    return nodes


def as_json(program: Program, system: System) -> dict[str, Any]:
    total = sum(_cycles(step, system) for step in program.core_steps)
    return (
        {
            "nodes": _nodes(program, system),
            "input": dataclasses.asdict(program.source),
            "inputs": [dataclasses.asdict(source) for source in program.sources],
            "outputs": program.outputs,
            "total_calls": len(program.named_layers()),
            "total_cycles": total,
            "total_seconds": system.seconds(total),
            "host_time_included": False,
        }
        | _accuracy(program, system)
        | system.as_json(layer for _, layer in program.named_layers())
    )


def _core_cells(step: CoreStep, system: System) -> tuple[object, ...]:
    layer, calls = step.calls[0].layer, [call for call in step.calls if not call.adds]
    choices = [{getattr(call.layer, field) for call in calls} for field in PRECISION_FIELDS]
    precisions = ", ".join("-".join(map(str, sorted({min(c), max(c)}))) for c in choices)
    notes = [layer.describe()]
    if step.calls[0].constants:
        notes.append("bias in lanes")
    if (layer.hin, layer.win) != step.input.maps[2:]:
        notes.append("padded by the host")
    if (step.input.exponent, step.output.exponent) != (layer.in_precision, layer.out_precision):
        notes.append(f"steps worth 2^{-step.input.exponent} in, 2^{-step.output.exponent} out")
    if step.is_exact:
        notes.append("exact sums of the model's integers")
    notes += step.repairs
    return precisions, step.batch * len(step.calls), _cycles(step, system), "; ".join(notes)


def explain_quantised(program: Program) -> None:
    if not program.is_quantised:
        return
    say("The model's own scales are kept, and its integer sums are exact.")
    if program.accuracy and (difference := program.accuracy.runtime_difference):
        say(
            "By default ONNX Runtime sums some layers in floats, so a few values round the other "
            "way, and later layers magnify that. On the calibration data, that makes it differ "
            f"from this network by up to {share_text(difference)} of the output's spread."
        )


def _print_accuracy(program: Program, system: System) -> None:
    facts = _accuracy(program, system)
    say(
        f"Error on the calibration data: {share_text(facts['error'])} of the output's spread, "
        f"within the tolerance of {share_text(facts['tolerance'])}."
    )
    explain_quantised(program)
    repairs = collections.Counter(repair for step in program.core_steps for repair in step.repairs)
    for repair, count in repairs.items():
        cost = f"{facts['repair_cycles']:,} more cycles" if repair == LOW_BIT_CALLS else "no cycles"
        say(f"Repaired in {count:,} layer{'s' * (count != 1)}: {repair}, for {cost}.")
    if moved := facts["moved_to_host"]:
        say(
            f"Moved to the host, as no repair was enough: {', '.join(moved)}. "
            f"That takes {facts['moved_cycles']:,} cycles off the core."
        )


def print_summary(program: Program, system: System) -> None:
    if not program.core_steps:
        say("Nothing in this model runs on the core. The host runs all of it.\n")
    rows: list[tuple[object, ...]] = []
    for step in program.steps:
        for node in step.nodes:
            cells: tuple[object, ...] = ("", "", "", node.reason)
            if step.place == "core":
                first = node is step.nodes[0]
                cells = (
                    _core_cells(step, system) if first else ("", "", "", f"fused into {step.name}")
                )
            rows.append((node.name, node.operator, step.place, *cells))
    layers = [layer for _, layer in program.named_layers()]
    total = sum(_cycles(step, system) for step in program.core_steps)
    header = ("node", "operator", "runs on", "precisions in, w, out", "calls", "cycles", "")
    rows.append(("total", "", "", "", len(layers), total, ""))
    print_table(header, rows, text_columns=(0, 1, 2, 3, 6))
    source = program.source
    say()
    if layers:
        say(
            f"{time_text(system.seconds(total))} on the core for an input of "
            f"{shape_text(source.shape)}, with {share_text(program.core_share)} of the "
            "multiply-adds. Host time is not included."
        )
        say(f"Assumed: {system.describe(layers)}")
    _print_accuracy(program, system)
    steps = (
        source.preprocessing.describe() if source.preprocessing else "none; give float .npy files"
    )
    say(f"Preprocessing: {steps}")
