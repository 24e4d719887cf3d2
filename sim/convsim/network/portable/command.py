"""The command line of an exported network."""

import argparse
import contextlib
import json
import re
import sys
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from convsim.network.portable.cameras import RAW_FORMATS, RawFrames
from convsim.network.portable.detection import Detector
from convsim.network.portable.inputs import Inputs
from convsim.network.portable.layouts import LAYOUTS
from convsim.network.portable.results import Results, labels_in
from convsim.support.errors import InputError
from convsim.support.text import printable, shape_text

if TYPE_CHECKING:
    from collections.abc import Callable

    from convsim.network.portable.steps import StepRunner

_OWN_ARRAYS = "weights.npy", "constants.npz"
_EMPTY_OR_ARRAYS = rb"(?s)\Z|\x93NUMPY|PK.{28}[^\0]*\.npy"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Run the network on pictures or arrays.")
    add = parser.add_argument
    add("bitstream", type=_bitstream, help="the .bit file, with its .hwh beside it")
    add("inputs", nargs="+", metavar="INPUT", help="pictures, folders, .npy files or NAME=PATH")
    add("-o", "--output", type=Path, help="write the float output; .npz takes several")
    add("--top", type=int, default=5, help="best classes to show")
    add("--labels", type=Path, help="class names in UTF-8, one a line")
    add("--json", action="store_true", help="print one JSON object and nothing else")
    add("--ip", help="the core's name in the block design, if there are several")
    add("--pool-ip", help="likewise, the stream pool's")
    add("--dma", help="likewise, that of the pool's AXI DMA")
    add("--custom-ops", action="append", default=[], help="a library of ONNX Runtime operators")
    add("--raw", choices=RAW_FORMATS, help="read files of raw frames")
    for name in "width", "height", "stride":
        add(f"--{name}", type=int, help="of a raw frame")
    add("--full-range", action="store_true", help="NV12 and NV21 run from 0 to 255")
    add("--detect", action="store_true", help="list the boxes of a YOLO-style detector")
    add("--draw", type=Path, metavar="DIR", help="detect, and write the pictures with their boxes")
    add("--layout", choices=LAYOUTS, help="of the detector's output")
    add("--confidence", type=float, help="the lowest score to keep")
    add("--iou", type=float, help="the overlap that drops the worse box")
    add("--anchors", type=_numbers, metavar="W,H,...", help="for raw maps")
    return parser


def _bitstream(text: str) -> str:
    if Path(text).suffix.lower() not in (".bit", ".bin", ".xsa"):
        raise argparse.ArgumentTypeError(f"{text} is not a .bit file; give that before the inputs")
    return text


def _check_replaceable(output: Path, inputs: "list[Path]") -> None:
    """Only an earlier output may be replaced."""
    own = [path for path in Path(__file__).parents[1].iterdir() if path.name in _OWN_ARRAYS]
    if any(map(output.samefile, inputs + own)):
        raise InputError(f"{output} is an input, so it will not be overwritten; name another")
    with output.open("rb") as file:
        if not re.match(_EMPTY_OR_ARRAYS, file.read(4096)):
            raise InputError(f"{output} is no NumPy file, so it will not be overwritten")


def _read_labels(path: Path) -> "list[str]":
    try:
        return labels_in(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as that") from None


def _numbers(text: str) -> "list[float]":
    return [float(part) for part in text.split(",")]


def _run(runner: "StepRunner", options: argparse.Namespace) -> None:
    frame = options.raw, options.width, options.height, options.stride, options.full_range
    inputs = Inputs(
        options.inputs, runner.program.sources, RawFrames(*frame) if any(frame) else None
    )
    output, detector = options.output, None
    if output and output.exists():
        _check_replaceable(output, inputs.files)
    labels = _read_labels(options.labels) if options.labels else None
    settings = options.layout, options.confidence, options.iou, options.anchors
    if options.detect or options.draw or any(each is not None for each in settings):
        detector = Detector(runner.program, labels, *settings)
    for folder in filter(None, (options.draw, output and output.parent)):
        folder.mkdir(parents=True, exist_ok=True)
    results = Results(runner.program, inputs, labels, detector, options.draw, bool(output))
    for number, batch in enumerate(inputs, 1):
        results.add(runner.trace(batch.tensors, whole=False), batch)
        if sys.stderr.isatty():
            print(f"{number} of {len(inputs)}", end="\r", file=sys.stderr, flush=True)
    document = results.as_json(max(options.top, 0))  # which may refuse, before anything is written
    if output:
        with output.open("wb") as file:
            for name in results.save(file, output.name):
                print(f"warning: only a .npz name would take {name} too", file=sys.stderr)
    if results.from_floats:
        print(f"note: {printable(results.float_note)}", file=sys.stderr)
    print(json.dumps(document, indent=2) if options.json else "\n".join(_lines(document)))


def _lines(document: Any) -> "list[str]":
    lines = []
    for sample in document["inputs"]:
        lines.append(sample["name"])
        for each in sample.get("detections", sample["top"]):
            score = "not finite" if each["score"] is None else f"{each['score']:#.5g}"
            box = "".join(f"{side:8.1f}" for side in each.get("box", ()))
            lines.append(f"{each['class_index']:8}{score:>12}{box}  {each['label'] or ''}".rstrip())
    lines += [f"Output {each['name']}: {shape_text(each['shape'])}" for each in document["outputs"]]
    encoding = sys.stdout.encoding or "ascii"  # which it often is under sudo
    return [printable(s).encode(encoding, "backslashreplace").decode(encoding) for s in lines]


def main(load: "Callable[..., StepRunner]") -> int:
    options = _parser().parse_args()
    try:
        with contextlib.ExitStack() as stack:
            if options.custom_ops:
                from convsim.network.portable.sessions import custom_operators

                stack.enter_context(custom_operators(*options.custom_ops))
            with contextlib.redirect_stdout(sys.stderr):  # its notes are no part of the results
                runner = load(options.bitstream, options.ip, options.pool_ip, options.dma)
            _run(runner, options)
    except (ValueError, OSError, RuntimeError, ImportError, zipfile.BadZipFile) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0
