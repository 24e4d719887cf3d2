"""convsim calibrate"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from convsim.cli._builds import SimulatorOption, check_layers, open_builds, refuse_options
from convsim.cli._options import AsJson, IpOption, Jobs, Lanes
from convsim.cli._output import print_json, print_table, say, warn
from convsim.cli._timing import Clock, CoreFile, PortBits, load_system
from convsim.cores.conv.layer import NamedLayer
from convsim.support.errors import InputError
from convsim.support.files import refuse_folder
from convsim.timing import write_system
from convsim.timing.units import time_text

if TYPE_CHECKING:
    from convsim.layers.timings import TimedLayer
    from convsim.timing.fit_board import BoardFit


def command(
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="FILE", help="The file to write, for other commands' --core."
        ),
    ],
    rtl: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The build to measure, or that was timed.")
    ] = None,
    timings: Annotated[
        Path | None,
        typer.Option(metavar="CSV", help="Fit a board: a layer CSV with a seconds column."),
    ] = None,
    ip: IpOption = None,
    simulator: SimulatorOption = None,
    jobs: Jobs = None,
    clock: Clock = None,
    port_bits: PortBits = None,
    core: CoreFile = None,
    lanes: Lanes = None,
    as_json: AsJson = False,
) -> None:
    """Fit latency's constants to your RTL, or its memory to your board's timings.

    With both --rtl and --timings, the timings may be of any build.
    """
    of_both = {"--ip": ip, "--jobs": jobs, "--port-bits": port_bits}
    if not timings:
        if not rtl:
            raise InputError("give --rtl DIR, --timings CSV, or both")
        refuse_options(
            "without --timings", {"--clock": clock, "--core": core, "--lanes": lanes} | of_both
        )
        from convsim.cli._calibrate_rtl import calibrate_rtl

        calibrate_rtl(rtl, output, simulator=simulator, as_json=as_json)
        return

    from convsim.layers import read_timings
    from convsim.timing.fit_board import fit_board, fit_board_to_build

    refuse_folder(output)
    system = load_system(core, clock=clock, port_bits=port_bits)
    if rtl:
        refuse_options("with --rtl", {"--lanes": lanes})
        with open_builds([rtl], ip, simulator, jobs) as builds:
            (stopwatch,) = builds.values()
            runs = read_timings(timings, system.clock_mhz, stopwatch.lanes)
            check_layers(stopwatch, timings, [NamedLayer(run.name, run.layer) for run in runs])
            fit = fit_board_to_build([(run.layer, run.cycles) for run in runs], stopwatch, system)
    else:
        refuse_options("without --rtl", {"--sim": simulator} | of_both)
        runs = read_timings(
            timings, system.clock_mhz, system.core.lanes if core and lanes is None else lanes
        )
        lanes, *others = sorted({run.layer.lanes for run in runs})
        if others:
            raise InputError(f"{timings} has lanes {lanes} and {others[0]}, but a board has one K")
        system = replace(system, core=system.core.changed(lanes=lanes))
        fit = fit_board([(run.layer, run.cycles) for run in runs], system)
    write_system(fit.system, output)
    _report(fit, runs, output, of_rtl=bool(rtl), as_json=as_json)


def _report(
    fit: "BoardFit", runs: Sequence["TimedLayer"], output: Path, *, of_rtl: bool, as_json: bool
) -> None:
    from convsim.timing.fit_board import fitted_values

    system, layers = fit.system, [run.layer for run in runs]
    rows = list(zip(runs, fit.predicted, fit.residuals, strict=True))
    values = fitted_values(fit.system)
    for doubt in fit.doubts:
        warn(doubt)
    if as_json:
        listed = [
            {
                "name": run.name,
                "measured_cycles": run.cycles,
                "cycles": cycles,
                "residual": residual,
            }
            for run, cycles, residual in rows
        ]
        notes = {"standard_errors": fit.standard_errors, "warnings": fit.doubts, "layers": listed}
        print_json(values | notes | (system.board_json() if of_rtl else system.as_json(layers)))
        return
    print_table(
        ("layer", "measured", "measured cycles", "fitted cycles", "residual"),
        [
            (
                run.name,
                time_text(system.seconds(run.cycles)),
                round(run.cycles),
                cycles,
                f"{r:+z.2%}",
            )
            for run, cycles, r in rows
        ],
    )
    say()
    errors = {name: f"{error:,.1f}" for name, error in fit.standard_errors.items()}
    print_table(
        ("fitted", "cycles", "standard error"),
        [(name, value, errors.get(name, "unknown")) for name, value in values.items()],
    )
    assumed = system.describe_board() if of_rtl else system.describe(layers)
    say(f"\nAssumed: {assumed}\nWrote {output}; pass it as --core" + ", with --rtl" * of_rtl)
