"""What a network gave: classes, boxes, accuracy, saturation, and each layer's error."""

from typing import TYPE_CHECKING, Any

from convsim.cli._output import print_json, print_table, say
from convsim.network.portable.detection import Detector
from convsim.network.portable.results import Results
from convsim.network.traffic import CallMismatchError, CheckedCalls
from convsim.network.truth import Evaluation
from convsim.support.text import shape_text

if TYPE_CHECKING:  # it loads onnx, which a plain run does without
    from convsim.network.compare import Comparison


def print_results(results: Results, top: int) -> None:
    names = results.inputs.names
    if results.detector:
        _print_detections(results, results.detector)
    if ranks := results.best(top):
        rows = [
            (name if rank == 1 else "", rank, str(index), _score_text(score), label or "")
            for name, best in zip(names, ranks, strict=True)
            for rank, (index, score, label) in enumerate(best, 1)
        ]
        header = ("input", "rank", "class", "output", "label" if results.labels else "")
        print_table(header, rows, text_columns=(0, 4))
    for name, values in list(results.outputs.items())[bool(ranks) :]:
        if results.varies(name):
            parts = results.parts[name]
            inputs = (
                names if len(parts) == len(names) else [f"batch {i}" for i in range(len(parts))]
            )
            shapes = zip(inputs, (shape_text(part.shape) for part in parts), strict=True)
            print_table(("input", f"output {name}"), shapes, text_columns=(0, 1))
        else:
            say(f"Output {name}: {shape_text(values.shape)}")
    if saturated := results.saturated:
        values_count = sum(each.inputs + each.outputs for each in saturated)
        say(
            f"Values beyond the calibrated range: {values_count:,}, in {len(saturated):,} of the "
            "layers. None was clipped. Calls repeated with other precisions: "
            f"{sum(each.repeats for each in saturated):,}."
        )
    if results.from_floats:
        say(results.float_note)


def _print_detections(results: Results, detector: Detector) -> None:
    rows: list[tuple[object, ...]] = []
    for name, found in zip(results.inputs.names, results.detections, strict=True):
        rows += [
            (
                "" if rank else name,
                str(index),
                f"{score:.3f}",
                *map("{:.1f}".format, box),
                label or "",
            )
            for rank, (box, score, index, label) in enumerate(found)
        ] or [(name, "none", *[""] * 6)]
    header = "input", "class", "score", "left", "top", "right", "bottom"
    print_table((*header, "label" if results.labels else ""), rows, text_columns=(0, 7))
    say(
        f"Read as {detector.layout}, with a confidence of {detector.confidence:g} "
        f"and an IoU of {detector.iou:g}."
    )


def accuracy_json(evaluation: Evaluation) -> dict[str, Any]:
    def figures(name: str) -> dict[str, Any]:
        pairs = sorted(evaluation.confusion(name).items())
        confusion = [{"true": true, "found": found, "samples": n} for (true, found), n in pairs]
        return evaluation.hits(name)._asdict() | {"confusion": confusion}

    return {
        "accuracy": {"samples": len(evaluation.truth)} | {n: figures(n) for n in evaluation.best}
    }


def print_accuracy(evaluation: Evaluation) -> None:
    total = len(evaluation.truth)
    say()
    print_table(
        (f"accuracy on {total:,}", "top-1", "top-5"),
        [
            (title, *(f"{hits:,} ({hits / total:.1%})" for hits in evaluation.hits(name)))
            for name, title in (("core", "core"), ("float", "float model"))
        ],
    )


def device_json(checked: CheckedCalls, name: str) -> dict[str, Any]:
    figures = {"name": name, "calls": checked.calls, "cycles": checked.cycles or None}
    return {"device": figures, "first_wrong_call": None}


def print_device(checked: CheckedCalls, name: str) -> None:
    cycles = f", in {checked.cycles:,} cycles with an ideal memory" * bool(checked.cycles)
    say(f"PASS: all {checked.calls:,} calls of {name} equal the golden model{cycles}.")


def show_mismatch(error: CallMismatchError, device: str, sample: str, as_json: bool) -> None:
    if as_json:
        call = {"number": error.number, "input": sample} | error.verdict.as_json()
        print_json({"device": {"name": device}, "first_wrong_call": call})
    else:
        say(f"FAIL: on {device}, for {sample}, {error}")
        say("To study it in csim or cosim, run this input on the golden model with --vectors DIR.")


def _score_text(score: float | None) -> str:
    return "not finite" if score is None else f"{score:#.5g}"


def comparison_json(comparison: "Comparison") -> dict[str, Any]:
    figures = ("name", "cosine", "added_error", "largest_error", "largest_value", "saturated_share")
    wrong = comparison.culprit
    return {
        "layers": [
            {figure: getattr(layer, figure) for figure in figures}
            | {"where": layer.step.place, "passed": not layer.is_wrong}
            | (
                {"matched": layer.matched, "unmatched": layer.unmatched}
                if layer.is_unordered
                else {}
            )
            for layer in comparison.layers
        ],
        "first_wrong_layer": wrong.name if wrong else None,
        "same_top_1": comparison.same_top_1 if comparison.samples else None,
    }


def print_comparison(comparison: "Comparison") -> None:
    from convsim.cli._compile_report import explain_quantised  # these two load ONNX, slowly
    from convsim.network.accuracy import share_text

    say()
    print_table(
        ("layer", "runs on", "cosine", "adds", "largest error", "largest value", "saturated", ""),
        [
            (
                layer.name,
                layer.step.place,
                f"{layer.cosine:.7f}",
                f"{layer.added_error:#.3g}" if layer.step.place == "core" else "",
                f"{layer.largest_error:#.3g}",
                f"{layer.largest_value:#.4g}",
                f"{100 * layer.saturated_share:.3g}%" if layer.step.place == "core" else "",
                "wrong" * layer.is_wrong,
            )
            for layer in comparison.layers
        ],
        text_columns=(0, 1, 7),
    )
    say()
    if comparison.samples:
        say(f"Same top-1 as ONNX Runtime: {comparison.same_top_1:,} of {comparison.samples:,}")
    for layer in comparison.layers:
        if layer.is_unordered:
            counts = f"{layer.matched:,} match, and {layer.unmatched:,} do not"
            say(f"Rows of {layer.tensor}, in any order: {counts}")
    if wrong := comparison.culprit:
        say(
            f"The layer that adds the error is {wrong.name}: with only this layer on the core, the "
            f"outputs are off by {share_text(wrong.effect)} of their spread.\n"
            "Compile again with these inputs among the calibration data, or pin it with --host."
        )
    else:
        say("Every layer agrees with ONNX Runtime.")
    explain_quantised(comparison.program)
