"""convsim run"""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import typer

from convsim.cli import _inference_options as shared
from convsim.cli._device import DeviceOption, RtlOption, SourceOption, open_device
from convsim.cli._inference_options import option
from convsim.cli._options import AsJson
from convsim.cli._output import print_json, progress, say, warn
from convsim.support.errors import InputError
from convsim.support.files import atomic_write, read_text, refuse_folder

_ACCURACY, _DETECTORS = "Accuracy", "Detectors"
Layout = Literal["yolov2", "yolov3", "yolov5", "yolov8", "yolov10", "yolox"]


def command(
    network_file: Annotated[Path, typer.Argument(metavar="NET", help="From convsim compile.")],
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...", help="Pictures, videos, folders, .npy or .npz files, or NAME=PATH."
        ),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "-o", "--output", metavar="OUT.npy", help="Write the float output; .npz takes several."
        ),
    ] = None,
    top: Annotated[int, typer.Option(metavar="N", min=0, help="Best classes to show.")] = 5,
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Class names, one a line.")
    ] = None,
    compare: Annotated[
        bool, typer.Option("--compare", help="Compare each layer with ONNX Runtime.")
    ] = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Compare, and draw it as PNG, SVG or PDF.")
    ] = None,
    vectors: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each call of the core as a case.")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option("--layer", metavar="NAME", help="Write only this node's calls. Repeatable."),
    ] = None,
    device: DeviceOption = None,
    sources: SourceOption = None,
    rtls: RtlOption = None,
    accuracy: Annotated[
        bool | None,
        option(
            _ACCURACY,
            None,
            "Take each input's true class from its folder's name.",
            show_default="when the folders are named in --labels",
        ),
    ] = None,
    truth: Annotated[
        Path | None, option(_ACCURACY, "FILE", "The true classes: in order, or by file name.")
    ] = None,
    confusion: Annotated[
        Path | None, option(_ACCURACY, "FILE", "Draw the confusion plot as PNG, SVG or PDF.")
    ] = None,
    detect: Annotated[
        bool, option(_DETECTORS, None, "List the boxes of a YOLO-style detector.", "--detect")
    ] = False,
    draw: Annotated[
        Path | None, option(_DETECTORS, "DIR", "Detect, and write the pictures with their boxes.")
    ] = None,
    layout: Annotated[
        Layout | None, option(_DETECTORS, None, "Of the output.", show_default="recognised")
    ] = None,
    confidence: Annotated[
        float | None, option(_DETECTORS, "SCORE", "The lowest to keep.", show_default="0.25")
    ] = None,
    iou: Annotated[
        float | None,
        option(_DETECTORS, "SHARE", "The overlap that drops the worse box.", show_default="0.45"),
    ] = None,
    anchors: Annotated[
        str | None, option(_DETECTORS, "W,H,...", "For the raw maps of yolov2 and yolov3.")
    ] = None,
    raw: shared.Raw = None,
    width: shared.Width = None,
    height: shared.Height = None,
    stride: shared.Stride = None,
    full_range: shared.FullRange = False,
    custom_ops: shared.CustomOps = None,
    as_json: AsJson = False,
) -> None:
    """Run a compiled network bit-exactly on pictures, videos or arrays."""
    from convsim import network as nets
    from convsim.cli import _inference_report as report
    from convsim.cores.conv.layer import Layer
    from convsim.network.portable.results import Results, labels_in
    from convsim.network.portable.steps import Trace
    from convsim.network.truth import find_truth
    from convsim.support.folder import replace_files
    from convsim.support.plotting import check_plot_path, save_figure

    if only and not vectors:
        raise typer.BadParameter("it chooses what --vectors writes", param_hint="--layer")
    for path in filter(None, (plot, confusion)):
        check_plot_path(path)
        refuse_folder(path)
    if output:
        refuse_folder(output)
    network = nets.read_network(network_file)
    program = network.program
    names = labels_in(read_text(labels)) if labels else None
    settings = layout, confidence, iou, shared.numbers("--anchors", anchors)
    detector = None
    if detect or draw or any(each is not None for each in settings):
        detector = nets.Detector(program, names, *settings)
        if accuracy or truth or confusion:
            raise InputError("accuracy is that of a classifier, so it cannot go with --detect")
    frames = shared.raw_frames(raw, width, height, stride, full_range)
    inputs = nets.Inputs(paths, program.sources, frames, keeps_pictures=bool(detector))
    classes = None if detector else find_truth(inputs, names, truth, bool(confusion) or accuracy)

    cases = []
    with contextlib.ExitStack() as stack:
        stack.enter_context(nets.custom_operators(*custom_ops or ()))
        drawn = stack.enter_context(replace_files(draw, "drawn")) if draw else None
        results = Results(program, inputs, names, detector, drawn, keeps_outputs=bool(output))
        comparison = nets.Comparison(network) if compare or plot else None
        evaluation = nets.Evaluation(network, classes, names) if classes else None
        runner, checked, device_name = nets.Runner(network), None, ""
        if device not in (None, "golden") or sources or rtls:
            if not program.core_steps:
                raise InputError("no node of this network runs on the core, so no device is used")
            lasting = stack.enter_context(open_device(device, sources, rtls))
            device_name = lasting.name_for(Layer)
            lasting.check_all_used([Layer])
            runner.compute = checked = nets.CheckedCalls(lasting)

        def traces() -> Iterator[Trace]:
            traced = runner.traces(inputs, whole=bool(comparison or vectors))
            try:
                for batch, trace in progress(traced, len(inputs), "Running"):
                    results.add(trace, batch)
                    if comparison:
                        comparison.add(trace, batch.samples)
                    if evaluation:
                        evaluation.add(trace, batch)
                    yield trace
            except nets.CallMismatchError as error:
                report.show_mismatch(error, device_name, inputs.names[results.samples], as_json)
                raise typer.Exit(1) from None

        if vectors:
            cases = nets.write_calls(program, traces(), len(inputs), vectors, only or ())
        else:
            for _ in traces():
                pass
        culprit = comparison and comparison.culprit
    if output:
        with atomic_write(output) as scratch, scratch.open("wb") as file:
            left_out = results.save(file, output.name)
        for name in left_out:
            warn(f"{output} holds only the first output, not {name}; a .npz name takes them all")
    if comparison and plot:
        save_figure(nets.plot_comparison(comparison).figure, plot)
    if evaluation and confusion:
        save_figure(nets.plot_confusion(evaluation), confusion)

    if as_json:
        print_json(
            results.as_json(top)
            | {"cases": list(map(str, cases))}
            | (report.comparison_json(comparison) if comparison else {})
            | (report.device_json(checked, device_name) if checked else {})
            | (report.accuracy_json(evaluation) if evaluation else {})
        )
    else:
        report.print_results(results, top)
        if comparison:
            report.print_comparison(comparison)
        if evaluation:
            report.print_accuracy(evaluation)
        if checked:
            report.print_device(checked, device_name)
        for path in filter(None, (output, plot, confusion, draw)):
            say(f"Wrote {path}")
        if vectors:
            say(f"Wrote {len(cases):,} case{'s' * (len(cases) != 1)} to {vectors}")
    if culprit:
        raise typer.Exit(1)
