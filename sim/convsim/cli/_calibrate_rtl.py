"""convsim calibrate --rtl: times a build in a simulator and writes its core file."""

from collections.abc import Sequence
from dataclasses import asdict, astuple, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import typer

from convsim.cli._output import print_json, print_table, progress, say, warn
from convsim.cli._run import report_run
from convsim.cores.conv.layer import Layer
from convsim.cores.conv.lookalike import with_width_check
from convsim.support.errors import InputError
from convsim.support.files import refuse_folder
from convsim.timing import write_core
from convsim.timing.fit_build import Calibration, Experiment, Measurement, calibrate
from convsim.timing.parameters import CONSTANTS
from convsim.vectors import generate_case
from convsim_rtl import FixedMemory, RtlDesign, RtlDevice, find_design
from convsim_rtl.simulators import Simulator, choose_simulator

_OTHERWISE = "convsim latency LAYERS --rtl DIR gives the cycles of any build."


def calibrate_rtl(rtl: Path, output: Path, *, simulator: str | None, as_json: bool) -> None:
    """Exits with status 1, and writes nothing, unless every run ends, in the predicted cycles."""
    design = find_design(rtl)
    try:
        design.bind(Layer.ARGUMENTS, "the stock core")
    except InputError as error:
        raise InputError(f"{error}\n{_OTHERWISE}") from None
    design = replace(design, description=Layer)
    assert design.lanes is not None
    refuse_folder(output)
    if not design.counts_cycles:
        raise InputError(
            f"{design.top} in {design.folder} has no interrupt port, so its cycles cannot be "
            "counted; calibrate a build that has one"
        )
    for note in design.notes:
        warn(note)
    chosen = choose_simulator(cast("Simulator | None", simulator))
    if not as_json:
        say(f"Calibrating {design.top} (K = {design.lanes}) from {design.folder} in {chosen}\n")
    facts = {"rtl": str(design.folder), "simulator": chosen}
    calibration = calibrate(design.lanes, partial(_measure, design, chosen, as_json, facts))

    passed = not calibration.misses
    if passed:
        write_core(calibration.core, output)
    if as_json:
        core = asdict(calibration.core) if passed else None
        print_json({"passed": passed, **facts, "core": core, "cases": _entries(calibration)})
    else:
        _print(calibration, output)
    if not passed:
        raise typer.Exit(1)


def _measure(
    design: RtlDesign,
    simulator: Simulator,
    as_json: bool,
    facts: dict[str, str],
    experiments: Sequence[Experiment],
) -> list[Measurement]:
    experiment_of = {
        generate_case(experiment.name, experiment.layer): experiment for experiment in experiments
    }
    cases = list(experiment_of)
    memories = {case: astuple(experiment.memory) for case, experiment in experiment_of.items()}
    device = RtlDevice(design, simulator, lambda case: FixedMemory(*memories[case]))
    running = with_width_check(device.run(cases), RtlDevice(design, simulator))
    results = list(progress(running, len(cases), "Timing"))
    if any(result.faults for result in results):
        title = "The build fails these layers, so it was not calibrated and no file was written."
        report_run(iter(results), cases, title=title, as_json=as_json, junit=None, facts=facts)
    if not all(result.is_right for result in results):
        warn(
            "the outputs are not those of the stock arithmetic. Only cycles are measured here; "
            "convsim cosim checks values"
        )
    cycles = {result.case: result.cycles for result in results if result.cycles is not None}
    return [Measurement(experiment, cycles[case]) for case, experiment in experiment_of.items()]


def _entries(calibration: Calibration) -> list[dict[str, Any]]:
    return [
        {
            "name": run.experiment.name,
            "layer": run.experiment.layer.describe(),
            "role": role,
            "read_latency": run.experiment.memory.read_latency,
            "write_latency": run.experiment.memory.write_latency,
            "cycles": run.cycles,
            "predicted_cycles": calibration.predicted(run),
            "residual": run.cycles - calibration.predicted(run),
        }
        for role, runs in (("fit", calibration.probes), ("check", calibration.checks))
        for run in runs
    ]


def _print(calibration: Calibration, output: Path) -> None:
    entries = _entries(calibration)
    print_table(
        ("case", "layer", "role", "R", "B", "cycles", "predicted", "residual"),
        [list(entry.values()) for entry in entries],
        text_columns=(0, 1, 2),
    )
    say()
    if misses := calibration.misses:
        say(
            f"The build does not follow the cycle law: the closest constants miss {len(misses)} "
            f"of {len(entries)} runs. No file was written.\n" + _OTHERWISE
        )
        return
    print_table(
        ("constant", "value"), [(name, getattr(calibration.core, name)) for name in CONSTANTS]
    )
    say(
        f"\nExact on all {len(calibration.checks)} layers that were not fitted. Some constants "
        f"are only seen as sums; their split is a convention.\nWrote {output}; pass it as --core"
    )
