"""convsim latency"""

from pathlib import Path
from typing import Annotated

import typer

from convsim.cli import _latency_report as report
from convsim.cli._builds import SimulatorOption, Whole, open_builds, refuse_options
from convsim.cli._cluster import Scheduler
from convsim.cli._csv import STDOUT, CsvFile, check_csv
from convsim.cli._layers import layers_by_lanes
from convsim.cli._options import LAYERS_HELP, AsJson, IpOption, Jobs, Lanes
from convsim.cli._output import print_json, say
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
from convsim.support.errors import InputError
from convsim.timing import loop_trip_counts, what_if


def command(
    source: Annotated[str, typer.Argument(metavar="LAYERS", help=LAYERS_HELP)],
    rtl: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Time this RTL by simulating parts of each layer."),
    ] = None,
    ip: IpOption = None,
    board: BoardOption = None,
    read_latency: ReadLatency = None,
    write_latency: WriteLatency = None,
    port_bits: PortBits = None,
    clock: Clock = None,
    core: CoreFile = None,
    lanes: Lanes = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw stacked bars as PNG, SVG or PDF.")
    ] = None,
    rank_changes: Annotated[
        bool, typer.Option("--what-if", help="Rank changes to the core and its memory.")
    ] = False,
    pragmas: Annotated[
        bool, typer.Option("--pragmas", help="Print LOOP_TRIPCOUNT pragmas for these layers.")
    ] = False,
    whole: Whole = False,
    simulator: SimulatorOption = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    csv: CsvFile = None,
    as_json: AsJson = False,
) -> None:
    """Give the cycles of each layer of a network, and what they are spent on.

    They are those of the built-in convolution, or with --rtl those of your own.
    """
    check_csv(csv, prints=as_json or rank_changes or pragmas)
    system = load_system(core, read_latency, write_latency, clock, board=board, port_bits=port_bits)
    if rtl:
        refuse_options(
            "with --rtl", {"--lanes": lanes, "--what-if": rank_changes, "--pragmas": pragmas}
        )
        from convsim.cli._latency_rtl import latency_of_build

        with open_builds([rtl], ip, simulator, jobs, scheduler) as builds:
            latency_of_build(
                source, builds, system, whole=whole, plot=plot, csv=csv, as_json=as_json
            )
        return
    refuse_options(
        "without --rtl",
        {
            "--ip": ip,
            "--whole": whole,
            "--sim": simulator,
            "--jobs": jobs,
            "--scheduler": scheduler,
        },
    )
    named = load_layers_for(system, source, lanes=lanes, core=core)
    layers = [layer for _, layer in named]
    if excess := system.excess(max(layer.lanes for layer in layers)):
        raise InputError(f"{excess}; choose another core with convsim explore, or another --board")
    results = [(name, system.estimate(layer)) for name, layer in named]
    if plot:
        from convsim.support.plotting import check_plot_path, save_figure
        from convsim.timing.plots import plot_latency

        check_plot_path(plot)
        save_figure(plot_latency(named, system, name=Path(source).stem).figure, plot)
    if csv:
        report.write_figures(csv, results, system)

    outcomes = what_if(layers, system, by_lanes=layers_by_lanes(source)) if rank_changes else []
    loops = loop_trip_counts(layers) if pragmas else []
    if as_json:
        extras = {
            "what_if": [outcome._asdict() for outcome in outcomes],
            "pragmas": [loop._asdict() | {"pragma": loop.pragma} for loop in loops],
        }
        print_json(report.as_json(results, system) | {k: v for k, v in extras.items() if v})
    elif csv != STDOUT:
        report.print_summary(results, system)
        if outcomes:
            report.print_what_if(outcomes, system)
        if loops:
            report.print_pragmas(loops)
        for path in filter(None, (plot, csv)):
            say(f"Wrote {path}")
