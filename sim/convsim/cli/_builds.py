"""The options that name builds to be timed in their RTL."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from convsim.cli._cluster import spread_over
from convsim.cli._output import progress, warn
from convsim.cores.conv.family import Resources
from convsim.cores.conv.layer import NamedLayer
from convsim.support.errors import InputError

if TYPE_CHECKING:
    from convsim_rtl.simulators import Simulator
    from convsim_rtl.stopwatch import Stopwatch

NO_REPORT = Path("-")
SimulatorOption = Annotated[
    str | None, typer.Option("--sim", metavar="NAME", help="For --rtl: verilator or icarus.")
]
Whole = Annotated[
    bool, typer.Option("--whole", help="For --rtl: simulate each layer in full. Slower.")
]


def refuse_options(reason: str, options: Mapping[str, object]) -> None:
    for option, value in options.items():
        if value is not None and value is not False:
            raise InputError(f"{option} has no effect {reason}; leave it out")


@contextlib.contextmanager
def open_builds(
    folders: Sequence[Path],
    ip: str | None,
    simulator: str | None,
    jobs: int | None,
    scheduler: str | None = None,
) -> Iterator[dict[str, "Stopwatch"]]:
    """A stopwatch for each build, by a short name."""
    from convsim_rtl import find_design
    from convsim_rtl.stopwatch import Stopwatch

    spread = spread_over(scheduler, jobs)
    with contextlib.ExitStack() as stack:
        builds = {}
        for name, folder in zip(_short_names(folders), folders, strict=True):
            design = find_design(folder, ip)
            for note in design.notes:
                warn(note)
            track = partial(progress, description=f"Simulating {name}")
            stopwatch = Stopwatch(design, cast("Simulator | None", simulator), jobs, track, spread)
            builds[name] = stack.enter_context(stopwatch)
            if not ip:
                stopwatch.refuse_lookalike()
        yield builds


def _short_names(folders: Sequence[Path]) -> list[str]:
    """The first parts of the paths that tell them apart."""
    paths = [Path(os.path.abspath(folder)) for folder in folders]  # noqa: PTH100 (keeps links' names)
    if len(set(paths)) < len(paths):
        raise InputError("--rtl names the same folder twice")
    shared = len(Path(os.path.commonpath([path.parent for path in paths])).parts)
    end = shared + 1
    while len({path.parts[shared:end] for path in paths}) < len(paths):
        end += 1
    return ["/".join(path.parts[shared:end]) for path in paths]


def check_layers(stopwatch: "Stopwatch", source: str | Path, named: Sequence[NamedLayer]) -> None:
    from convsim.timing.builds import as_call

    for name, layer in named:
        try:
            as_call(stopwatch, layer)
        except InputError as error:
            raise InputError(f"{source}, layer {name}: {error}") from None


def reported_resources(
    builds: Mapping[str, "Stopwatch"], reports: Sequence[Path] | None
) -> dict[str, Resources]:
    """From --report, or else from each build's own solution, if that has a report."""
    from convsim.timing.hls_resources import read_resources, report_beside

    if reports and len(reports) != len(builds):
        raise InputError(
            f"there are {len(builds)} builds, but {len(reports)} --report options; give one for "
            f"each --rtl, in the same order, and {NO_REPORT} to look beside the RTL"
        )
    resources = {}
    for (name, build), given in zip(
        builds.items(), reports or [NO_REPORT] * len(builds), strict=True
    ):
        if given != NO_REPORT:
            resources[name] = read_resources(given)
        elif found := report_beside(build.design.folder, build.design.top):
            try:
                resources[name] = read_resources(found)
            except InputError as error:
                warn(str(error))
    return resources
