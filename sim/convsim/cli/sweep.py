"""convsim sweep"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from convsim.cli._builds import SimulatorOption, Whole, open_builds, refuse_options
from convsim.cli._csv import STDOUT, CsvFile, check_csv, write_csv
from convsim.cli._layers import layers_by_lanes
from convsim.cli._options import LAYERS_HELP, AsJson, IpOption, Jobs, Lanes
from convsim.cli._output import print_json, print_table, say, warn
from convsim.cli._sweep_settings import hold, parse_settings
from convsim.cli._timing import (
    BoardOption,
    Clock,
    CoreFile,
    PortBits,
    ReadLatency,
    WriteLatency,
    load_layers_for,
    load_system,
)
from convsim.cores.conv.layer import Layer, NamedLayer
from convsim.support.errors import InputError, check_choice
from convsim.timing import Sweep, System, sweep
from convsim.timing.build_sweeps import check_not_of_build
from convsim.timing.sweeps import PARAMETERS, Point, vary_layer, vary_system
from convsim.timing.units import time_text

EXAMPLE = Layer(chin=32, hin=28, win=28, chout=32)
_LONG_TABLE = 100  # rows; a longer one is printed only when no file takes the figures


def command(
    source: Annotated[
        str | None,
        typer.Argument(metavar="[LAYERS]", help=LAYERS_HELP, show_default=EXAMPLE.describe()),
    ] = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUES",
            help="A parameter and its values, as in chin=1:64, size=8:64:8 or lanes=4,8,16. "
            f"Repeat it for a grid. Names: {', '.join(PARAMETERS)}.",
        ),
    ] = None,
    fix: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Hold a parameter at one value."),
    ] = None,
    only: Annotated[
        str | None, typer.Option("--layer", metavar="NAME", help="Use only this layer of LAYERS.")
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Draw one parameter as lines, or two as a heat map: PNG, SVG or PDF.",
        ),
    ] = None,
    lines: Annotated[
        bool, typer.Option("--lines", help="Draw a second parameter as a line for each value.")
    ] = False,
    roofline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the layers on a roofline.")
    ] = None,
    rtl: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR", help="Time this build in its RTL. Repeat it to compare builds."
        ),
    ] = None,
    ip: IpOption = None,
    reports: Annotated[
        list[Path] | None,
        typer.Option(
            "--report",
            metavar="FILE",
            help="The synthesis report of each --rtl, in order; - for one that is beside its RTL.",
        ),
    ] = None,
    board: BoardOption = None,
    read_latency: ReadLatency = None,
    write_latency: WriteLatency = None,
    port_bits: PortBits = None,
    clock: Clock = None,
    core: CoreFile = None,
    lanes: Lanes = None,
    whole: Whole = False,
    simulator: SimulatorOption = None,
    jobs: Jobs = None,
    csv: CsvFile = None,
    as_json: AsJson = False,
) -> None:
    """Show how the cycles of some layers change with any layer, core or memory parameter."""
    axes, fixed = parse_settings(vary or [], fix or [])
    if not (axes or rtl) and (plot or csv or not roofline):
        raise InputError("give a parameter, as in --vary chin=1:64, or only --roofline FILE")
    check_csv(csv, prints=as_json)
    system = load_system(core, read_latency, write_latency, clock, board=board, port_bits=port_bits)
    if rtl:
        refuse_options("with --rtl", {"--lanes": lanes, "--roofline": roofline})
        check_not_of_build([*axes, *fixed])
    else:
        options = {"--ip": ip, "--report": reports or None, "--sim": simulator, "--jobs": jobs}
        refuse_options("without --rtl", options | {"--whole": whole})
    system = hold(vary_system, system, fixed, axes)
    of_model = layers_by_lanes(source, only) if source else None
    if of_model and "lanes" in fixed:
        lanes = int(fixed["lanes"])
    if source:
        named = load_layers_for(system, source, lanes=lanes, core=core)
    else:
        example = vary_layer(EXAMPLE, {"lanes": system.core.lanes if lanes is None else lanes})
        named = [NamedLayer("example", example)]
    if only is not None:
        check_choice("--layer", only, [name for name, _ in named])
    named = [
        NamedLayer(name, hold(vary_layer, layer, fixed, axes))
        for name, layer in named
        if only in (None, name)
    ]
    layers, name = [layer for _, layer in named], _subject(source, named)
    by_lanes = None
    if of_model:

        def by_lanes(lanes: int) -> list[Layer]:
            return [hold(vary_layer, layer, fixed, axes) for layer in of_model(lanes)]

    if rtl:
        from convsim.cli._sweep_rtl import Outputs, sweep_of_builds

        outputs = Outputs(name, plot, lines, csv, as_json)
        with open_builds(rtl, ip, simulator, jobs) as builds:
            sweep_of_builds(
                layers, builds, reports, system, axes, outputs, whole=whole, by_lanes=by_lanes
            )
        return
    result = sweep(layers, system, by_lanes=by_lanes, **axes) if axes else None
    if result and result.refusals:
        warn(f"left out {result.refusals:,} points that cannot run; first: {result.first_refusal}")

    if plot or roofline:
        _draw(result, named, system, name, plot=plot, lines=lines, roofline=roofline)
    if result and csv:
        write_csv(csv, list(next(_records(result))), (row.values() for row in _records(result)))
    written = [path for path in (plot, roofline, csv) if path]
    if as_json:
        print_json(_document(result) if result else system.as_json(layers))
    elif csv != STDOUT:
        if result:
            _print_points(result, extremes_only=bool(written) and len(result.points) > _LONG_TABLE)
        say(f"Layers: {name}\nAssumed: {system.describe(layers, axes)}")
        for path in written:
            say(f"Wrote {path}")


def _subject(source: str | None, named: list[NamedLayer]) -> str:
    if source:
        return Path(source).stem + (f" {named[0].name}" if len(named) == 1 else "")
    return named[0].layer.describe()


def _draw(
    result: Sweep | None,
    named: list[NamedLayer],
    system: System,
    name: str,
    *,
    plot: Path | None,
    lines: bool,
    roofline: Path | None,
) -> None:
    from convsim.support.plotting import check_plot_path, save_figure
    from convsim.timing.plots import plot_heat_map, plot_lines, plot_roofline

    for path in filter(None, (plot, roofline)):
        check_plot_path(path)
    if result and plot:
        draw = plot_lines if lines or len(result.axes) == 1 else plot_heat_map
        save_figure(draw(result, name=name).figure, plot)
    if roofline:
        save_figure(plot_roofline(named, system, name=name).figure, roofline)


def _records(result: Sweep) -> Iterator[dict[str, Any]]:
    columns = (*result.axes, "seconds", *Point._fields)
    for key, point in result.points.items():
        yield dict(zip(columns, (*key, point.seconds, *point), strict=True))


def _document(result: Sweep) -> dict[str, Any]:
    return {
        "parameters": list(result.axes),
        "points": list(_records(result)),
        "left_out": result.refusals,
        "assumed": result.describe().splitlines(),
    }


def _print_points(result: Sweep, *, extremes_only: bool) -> None:
    points = list(result.points.items())
    if extremes_only:
        say(f"The fastest and the slowest of {len(points):,} points:")
        points = [pick(points, key=lambda item: item[1].seconds) for pick in (min, max)]
    rows = [
        (*key, p.cycles, time_text(p.seconds), p.trip_count_estimate, "projection" * p.projection)
        for key, p in points
    ]
    print_table((*result.axes, "cycles", "time", "trip-count estimate", ""), rows, text_columns=())
