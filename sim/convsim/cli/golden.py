"""convsim golden"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from convsim.cli._cases import too_long
from convsim.cli._layers import load_layers
from convsim.cli._options import LAYERS_HELP, AsJson, Exclude, IpOption, Lanes, Only, Seed
from convsim.cli._output import print_json, print_table, progress, say, warn
from convsim.core.arithmetic import Arithmetic, Rounding, UnusedLanes
from convsim.core.catalogue import STOCK_CORE, find_description
from convsim.core.operation import Operation
from convsim.cores.conv.geometry import PRECISION_FIELDS, Mode
from convsim.cores.conv.layer import Layer
from convsim.support.errors import InputError, check_choice
from convsim.support.text import UniqueNames

if TYPE_CHECKING:
    from convsim.vectors import Case

_LAYER_OPTIONS = list(Layer.ranges())


def _own(text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Your own tensors", **more)


def _core(text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="A changed core", **more)


def command(
    context: typer.Context,
    layers: Annotated[
        str | None, typer.Argument(help=LAYERS_HELP, show_default="the default suite")
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="Where the case folders go.")
    ] = Path("vectors"),
    seed: Seed = 0,
    lanes: Lanes = None,
    only: Only = None,
    exclude: Exclude = None,
    max_cycles: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Leave out cases predicted to take over N cycles."),
    ] = None,
    coe: Annotated[bool, typer.Option("--coe", help="Also write Xilinx .coe files.")] = False,
    as_json: AsJson = False,
    ip: IpOption = None,
    source: Annotated[
        Path | None,
        _core("C++ to compute the outputs, if the --ip file has no reference().", metavar="DIR"),
    ] = None,
    top: Annotated[str | None, _core("Its top function.", metavar="NAME")] = None,
    settings: Annotated[
        list[str] | None,
        _core(
            "A register or buffer that the stock core lacks: dilation=2, bias=b.npy.",
            "--set",
            metavar="FIELD=VALUE",
        ),
    ] = None,
    accumulator_bits: Annotated[
        int | None, _core("The accumulator's width.", show_default="40")
    ] = None,
    rounding: Annotated[
        Rounding | None, _core("How the shift rounds.", show_default="floor")
    ] = None,
    unused_lanes: Annotated[
        UnusedLanes | None,
        _core("What becomes of output lanes that hold no channel.", show_default="keep"),
    ] = None,
    features: Annotated[
        Path | None, _own("Features: .npy (float or int16), or packed .bin or .hex.", "--input")
    ] = None,
    weights: Annotated[Path | None, _own("Weights, likewise.")] = None,
    name: Annotated[str | None, _own("The case's name.", show_default="the input's")] = None,
    input_layout: Annotated[Literal["CHW", "HWC"], _own("Axes of .npy features.")] = "CHW",
    weights_layout: Annotated[Literal["OIHW", "HWIO"], _own("Axes of .npy weights.")] = "OIHW",
    chin: Annotated[int | None, _own("Input channels, for packed files.")] = None,
    hin: Annotated[int | None, _own("Input height, for packed files.")] = None,
    win: Annotated[int | None, _own("Input width, for packed files.")] = None,
    chout: Annotated[int | None, _own("Output channels, for packed files.")] = None,
    kx: Annotated[int | None, _own("Kernel width, for packed files.", show_default="3")] = None,
    ky: Annotated[int | None, _own("Kernel height, for packed files.", show_default="3")] = None,
    sx: Annotated[int | None, _own("Stride across.", show_default="1")] = None,
    sy: Annotated[int | None, _own("Stride down.", show_default="1")] = None,
    mode: Annotated[
        Mode | None, _own("Padding.", show_default="same", case_sensitive=False)
    ] = None,
    relu: Annotated[bool | None, _own("Apply ReLU.", show_default="on")] = None,
    in_precision: Annotated[int | None, _own("Fraction bits: chosen for floats, else 12.")] = None,
    w_precision: Annotated[int | None, _own("Fraction bits: chosen for floats, else 14.")] = None,
    out_precision: Annotated[int | None, _own("Fraction bits: chosen for floats, else 10.")] = None,
) -> None:
    """Write test cases with expected outputs: the default suite, your layers or your tensors."""
    description = find_description(ip or STOCK_CORE)
    arithmetic = replace(description.ARITHMETIC, **_given(context, vars(description.ARITHMETIC)))
    fields = _given(context, _LAYER_OPTIONS)
    _check_combination(layers, features, weights, [*fields, *["name"] * (name is not None)])
    if source and description.has_reference():
        raise InputError(f"--source is not needed: {description.__name__} has its own reference")
    registers, files = _parse_settings(description, settings or [], layers, features)

    from convsim.cores.conv.coverage import coverage
    from convsim.cores.conv.fitting import as_described
    from convsim.cores.conv.tensors import import_case
    from convsim.vectors import choose_cases, generate_case, write_cases
    from convsim.vectors.select import matching
    from convsim.vectors.store import check_writable

    report: dict[str, Any] = {"folder": str(output), "seed": seed, "cases": []}
    group = "generated"
    cases: Iterable[Case]
    named: list[tuple[str, Operation]] = []
    if layers is not None:
        names = UniqueNames()  # repeats are numbered first, since stimulus depends on the name
        for row, layer in load_layers(layers, lanes):
            try:
                call = as_described(_convolution(description), layer)
                named.append((names.claim(row), replace(call, **registers) if registers else call))
            except InputError as error:
                raise InputError(f"{layers}, layer {row}: {error}") from None
        named = matching(named, only or (), exclude or (), name=itemgetter(0))
        left_out = too_long(named, max_cycles)
        named = [row for row in named if row[0] not in left_out]
        cases = (generate_case(*row, seed, arithmetic) for row in named)
    else:
        if features and weights:
            case, report["saturated"] = import_case(
                name or features.stem,
                {"feature_in": features, "weights": weights, **files},
                fields | registers | description.built_for(lanes),
                description=_convolution(description),
                feature_layout=input_layout,
                weight_layout=weights_layout,
                arithmetic=arithmetic,
                seed=seed,
            )
            # Each such case is its own group, so that making one never removes another.
            cases, group = matching([case], only or (), exclude or ()), f"tensors/{case.name}"
        elif source:
            cases = _from_cpp(source, top, description, lanes, seed, arithmetic, only, exclude)
        else:
            cases = choose_cases(
                lanes, seed, arithmetic, ip=description, only=only or (), exclude=exclude or ()
            )
        left_out = too_long(((case.name, case.layer) for case in cases), max_cycles)
        cases = [case for case in cases if case.name not in left_out]
        named = [(case.name, case.layer) for case in cases]
        if not features and (points := coverage(cases)):
            report["coverage"] = [row._asdict() for row in points]
    report |= {"max_cycles": max_cycles, "left_out": left_out}

    check_writable(named, output, coe=coe)
    tracked = progress(_summarised(cases, report["cases"]), len(named), "Writing vectors")
    folders = write_cases(tracked, output, group=group, coe=coe)
    for entry, folder in zip(report["cases"], folders, strict=True):
        entry["folder"] = str(folder)
    if as_json:
        print_json(report)
    else:
        _print(report, named)


def _from_cpp(
    source: Path,
    top: str | None,
    description: type[Operation],
    lanes: int | None,
    seed: int,
    arithmetic: Arithmetic,
    only: list[str] | None,
    exclude: list[str] | None,
) -> list["Case"]:
    from convsim.vectors.select import choose_stimuli
    from convsim_hls import CsimDevice, find_design, reference_cases

    device = CsimDevice(find_design(source, top=top))
    how = description, lanes or device.lanes(description), seed, arithmetic
    stimuli = choose_stimuli(*how, only=only or (), exclude=exclude or ())
    cases, notes = reference_cases(device, stimuli, seed)
    for note in notes:
        warn(note)
    return cases


def _given(context: typer.Context, options: Iterable[str]) -> dict[str, Any]:
    return {key: context.params[key] for key in options if context.params[key] is not None}


def _convolution(description: type[Operation]) -> type[Layer]:
    if not issubclass(description, Layer):
        raise InputError(
            f"LAYERS and --input describe convolutions, but {description.__name__} does not "
            "derive from Layer; leave them out for its default suite"
        )
    return description


def _parse_settings(
    description: type[Operation], settings: list[str], layers: str | None, features: Path | None
) -> tuple[dict[str, Any], dict[str, Path]]:
    """The values of added registers, and the files of added buffers."""
    if settings and layers is None and not features:
        raise InputError(
            "--set goes with LAYERS or --input; the default suite varies every register"
        )
    buffers = [f for f in description.dtypes() if f not in Layer.dtypes() and features]
    registers = [field for field in description.ranges() if field not in _LAYER_OPTIONS]
    values = dict(setting.partition("=")[::2] for setting in settings)
    for field, value in values.items():
        check_choice("the field of --set", field, [*registers, *buffers])
        if field in registers and not value.removeprefix("-").isdecimal():
            raise InputError(f"--set {field} is {value!r}, but it must be a whole number")
    if absent := [field for field in buffers if field not in values]:
        raise InputError(f"the core also reads {absent[0]}; give it as --set {absent[0]}=FILE.npy")
    numbers = {field: int(values[field]) for field in registers if field in values}
    return numbers, {field: Path(values[field]) for field in buffers}


def _check_combination(
    layers: str | None, features: Path | None, weights: Path | None, settings: list[str]
) -> None:
    if (features is None) != (weights is None):
        raise InputError("--input and --weights go together")
    if features and layers is not None:
        raise InputError("give either LAYERS, or --input and --weights")
    if settings and not features:
        option = settings[0].replace("_", "-")
        raise InputError(f"--{option} goes with --input and --weights; LAYERS has a column for it")


def _summarised(cases: Iterable["Case"], entries: list[dict[str, Any]]) -> Iterator["Case"]:
    for case in cases:
        entries.append({"name": case.name, "layer": vars(case.layer), **case.shares()._asdict()})
        yield case


def _cell(value: int) -> str:
    return ("on" if value else "off") if isinstance(value, bool) else str(value)


def _print(report: dict[str, Any], named: list[tuple[str, Operation]]) -> None:
    ranges = named[0][1].ranges()
    columns = {"ReLU": ["relu"], "precisions": PRECISION_FIELDS}
    columns = {title: fields for title, fields in columns.items() if ranges.keys() >= {*fields}}
    print_table(
        ("case", "layer", *columns, "in range", "zero"),
        (
            (
                name,
                layer.describe(),
                *(
                    ", ".join(_cell(getattr(layer, f)) for f in fields)
                    for fields in columns.values()
                ),
                f"{entry['in_range']:.1%}",
                f"{entry['zero']:.1%}",
            )
            for (name, layer), entry in zip(named, report["cases"], strict=True)
        ),
        text_columns=(0, 1, 2),
    )
    say()
    if "coverage" in report:
        print_table(("coverage", "cases", "outputs"), ([*r.values()] for r in report["coverage"]))
        say()
    for source, count in report.get("saturated", {}).items():
        (warn if count else say)(f"{source}: {count:,} values saturated in conversion")
    if report["left_out"]:
        say(f"Left out, as over {report['max_cycles']:,} cycles: {', '.join(report['left_out'])}")
    outputs = [layer.outputs for _, layer in named]
    inside = sum(n * entry["in_range"] for n, entry in zip(outputs, report["cases"], strict=True))
    say(
        f"Wrote {len(named):,} case{'s' * (len(named) != 1)} to {report['folder']}; "
        f"{inside / sum(outputs):.1%} of the outputs are inside the range."
    )
