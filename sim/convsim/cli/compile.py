"""convsim compile"""

import dataclasses
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from convsim.cli import _inference_options as shared
from convsim.cli._options import AsJson, Lanes
from convsim.cli._output import print_json, progress, say, warn
from convsim.cli._timing import Clock, CoreFile, ReadLatency, WriteLatency, load_system
from convsim.support.errors import InputError
from convsim.support.files import refuse_folder

if TYPE_CHECKING:
    from convsim.network import Preprocessing


def _picture_option(metavar: str | None, text: str, default: str | bool, *names: str) -> Any:
    return shared.option("Preprocessing", metavar, text, *names, show_default=default)


def command(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL.onnx", help="The model, float or quantised.")
    ],
    calibration: Annotated[
        list[Path],
        typer.Option(
            metavar="PATH",
            help="Typical inputs, such as a folder of pictures, to set precisions. Repeatable.",
        ),
    ],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="NET", help="The file to write.")
    ],
    resize: Annotated[
        str | None, _picture_option("N|HxW", "The shorter side, or both.", "cover the input")
    ] = None,
    crop: Annotated[
        str | None, _picture_option("N|HxW", "The centre that is kept.", "the model's size")
    ] = None,
    letterbox: Annotated[
        bool, _picture_option(None, "Fit the whole picture in a grey border.", False, "--letterbox")
    ] = False,
    interpolation: Annotated[
        Literal["nearest", "bilinear", "bicubic", "lanczos"] | None,
        _picture_option(None, "How to resize.", "bilinear"),
    ] = None,
    channel_order: Annotated[
        Literal["rgb", "bgr"] | None, _picture_option(None, "The order the model takes.", "rgb")
    ] = None,
    mean: Annotated[
        str | None, _picture_option("M[,M,M]", "In (x - mean) * scale, for x in 0..255.", "0")
    ] = None,
    scale: Annotated[
        str | None, _picture_option("S[,S,S]", "Numbers, or fractions such as 1/58.4.", "1/255")
    ] = None,
    imagenet: Annotated[
        bool, _picture_option(None, "Use ImageNet's mean and scale.", False, "--imagenet")
    ] = False,
    input_shape: Annotated[
        str | None, typer.Option(metavar="N,C,H,W", help="Fix sizes that the model leaves open.")
    ] = None,
    headroom: Annotated[
        int, typer.Option(metavar="BITS", help="Spare bits above the largest calibrated value.")
    ] = 1,
    bias: Annotated[
        Literal["lanes", "host"],
        typer.Option(help="Add biases through constant input lanes, or on the host."),
    ] = "lanes",
    tolerance: Annotated[
        str | None,
        typer.Option(
            metavar="SHARE",
            help="The largest error allowed, as a share of the output's spread: 0.01 or 1%.",
            show_default="0.25%",
        ),
    ] = None,
    host: Annotated[
        list[str] | None,
        typer.Option(metavar="NODE", help="Keep this ONNX node off the core. Repeatable."),
    ] = None,
    host_fallback: Annotated[
        bool, typer.Option(help="Move a layer that nothing else repairs to the host, or fail.")
    ] = True,
    raw: shared.Raw = None,
    width: shared.Width = None,
    height: shared.Height = None,
    stride: shared.Stride = None,
    full_range: shared.FullRange = False,
    custom_ops: shared.CustomOps = None,
    lanes: Lanes = None,
    read_latency: ReadLatency = None,
    write_latency: WriteLatency = None,
    clock: Clock = None,
    core: CoreFile = None,
    as_json: AsJson = False,
) -> None:
    """Fit an ONNX model to the core, check its accuracy, and show where each node runs."""
    from convsim.cli import _compile_report as report
    from convsim.network import ToleranceError, compile_network, custom_operators, write_network
    from convsim.network.accuracy import DEFAULT_TOLERANCE

    refuse_folder(output)
    system = load_system(core, read_latency, write_latency, clock)
    try:
        with custom_operators(*custom_ops or ()):
            network = compile_network(
                model,
                calibration,
                preprocessing=_preprocessing(
                    imagenet,
                    resize=_sizes("--resize", resize),
                    letterbox=letterbox or None,
                    interpolation=interpolation,
                    channel_order=channel_order,
                    mean=shared.numbers("--mean", mean),
                    scale=shared.numbers("--scale", scale),
                ),
                input_shape=_sizes("--input-shape", input_shape),
                crop=_sizes("--crop", crop),
                raw=shared.raw_frames(raw, width, height, stride, full_range),
                lanes=system.core.lanes if lanes is None else lanes,
                headroom=headroom,
                host_bias=bias == "host",
                tolerance=DEFAULT_TOLERANCE
                if tolerance is None
                else _share("--tolerance", tolerance),
                host=host or (),
                host_fallback=host_fallback,
                watch=progress,
            )
    except ToleranceError as failure:
        if as_json:
            print_json(report.failure_json(failure))
        else:
            say(f"FAIL: {failure}. Nothing was written.")
        raise typer.Exit(1) from None
    write_network(network, output)
    if as_json:
        print_json(report.as_json(network.program, system))
    else:
        report.print_summary(network.program, system)
        say(f"Wrote {output}")


def _sizes(option: str, text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    parts = re.split(r"[xX×,]", text)
    if not all(re.fullmatch(r"\s*[1-9][0-9]{0,8}\s*", part) for part in parts):
        raise InputError(f"{option} is {text!r}, but it takes sizes from 1 up, such as 224x224")
    return tuple(map(int, parts))


def _share(option: str, text: str) -> float:
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise InputError(
            f"{option} is {text!r}, but it takes a share, such as 0.01 or 1%"
        ) from None


def _preprocessing(imagenet: bool, **options: Any) -> "Preprocessing | None":
    from convsim.network import IMAGENET, Preprocessing

    given = {name: value for name, value in options.items() if value is not None}
    if not (given or imagenet):
        return None
    if 0 < max(given.get("mean", [0])) < 1:
        warn("--mean is below 1, but pixels run from 0 to 255: 0.485 of white is 123.675")
    return dataclasses.replace(IMAGENET if imagenet else Preprocessing(), **given)
