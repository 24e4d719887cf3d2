"""convsim csim: run vectors through HLS C++."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from convsim.cli._cases import select_cases
from convsim.cli._cluster import Scheduler, spread_over
from convsim.cli._options import (
    AsJson,
    Exclude,
    IpOption,
    Jobs,
    Junit,
    Lanes,
    Only,
    RandomLayers,
    Seed,
    Vectors,
)
from convsim.cli._run import Verbose, report_run, reporting_refusal
from convsim.support.errors import InputError

if TYPE_CHECKING:
    from convsim.core.operation import Operation
    from convsim.vectors import Case, Check, Result
    from convsim_hls import CsimDevice


def command(
    context: typer.Context,
    vectors: Vectors = None,
    source: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Your HLS project or source folder, its project file, or one C++ file.",
            show_default="convsim's own core",
        ),
    ] = None,
    ip: IpOption = None,
    top: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Your top function.", show_default="the project's, or Conv"
        ),
    ] = None,
    cflags: Annotated[
        str, typer.Option(metavar="FLAGS", help="More compiler flags for your sources.")
    ] = "",
    sanitize: Annotated[
        bool,
        typer.Option(
            "--sanitize",
            help="Run large cases unoptimised too, to catch unused stray reads. Slower.",
        ),
    ] = False,
    timeout: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            help="Processor time allowed to each case.",
            show_default="grows with the layer",
        ),
    ] = None,
    lanes: Lanes = None,
    seed: Seed = 0,
    only: Only = None,
    exclude: Exclude = None,
    random: RandomLayers = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    junit: Junit = None,
    verbose: Verbose = False,
    as_json: AsJson = False,
) -> None:
    """Run test cases through HLS C++, and check values, bounds and kept state."""
    from convsim.cores.conv.lookalike import with_width_check
    from convsim.vectors.select import choose_stimuli
    from convsim.vectors.shrinking import with_shrunk_failure
    from convsim_hls import CsimDevice, find_design, reference_cases
    from convsim_hls.project import split_flags

    if source is None and (top or cflags):
        raise InputError("--top and --cflags describe your own C++, so they need --source")
    notes: list[str] = []

    def chosen_cases(description: "type[Operation] | None") -> "list[Case]":
        built = device.lanes(description) if description and lanes is None else lanes
        if built and not (ip or lanes or device.signature().stated_lanes):
            notes.append(
                f"K = {built} follows from the bus type if its values are int16; "
                "if they are not, convsim init starts a description"
            )
        if not description or description.has_reference():
            return select_cases(
                vectors,
                lanes=lanes,
                seed=seed,
                only=only,
                exclude=exclude,
                random=random,
                long=True,
                default_lanes=built,
                ip=description or ip,
            )
        if not design:
            raise InputError(f"{ip} describes a core of your own, so give its C++ with --source")
        notes.append(f"{ip} has no reference(), so only bounds and carried state are checked")
        how = (description, built, seed, description.ARITHMETIC)
        stimuli = choose_stimuli(*how, only=only or (), exclude=exclude or (), random=random)
        return reference_cases(device, stimuli, seed, strict=False).cases

    outcomes: Iterable[Result | Check]
    with reporting_refusal(junit, "C simulation"):
        flags = split_flags(cflags, "--cflags")
        design = find_design(source, top=top, flags=flags) if source else None
        device = CsimDevice(design, sanitize=sanitize, timeout=timeout, jobs=jobs)
        spread = spread_over(scheduler, jobs)
        description = None if vectors else _description(device, ip)
        if not (vectors or description):
            if only or exclude or random or lanes:
                raise InputError(
                    "--case, --exclude, --random and --lanes need a description; give it with --ip"
                )
            cases, outcomes = [], _own_testbench(device, seed, notes)
        else:
            cases = chosen_cases(description)
            outcomes = (spread(device) if spread else device).run(cases)
            if design and not ip:
                outcomes = with_width_check(outcomes, device)
            if random and description and description.has_reference():
                outcomes = with_shrunk_failure(outcomes, cases, device.run, notes)

        title = "C simulation of convsim's core"
        facts: dict[str, object] = {
            "compiler": device.toolchain.version,
            "headers": str(device.toolchain.headers),
        }
        if design:
            paths = [str(path) for path, _ in design.sources]
            title = f"C simulation of {design.top} in {', '.join(paths)}"
            facts |= {"top": design.top, "sources": paths}
        if every_k := sorted({case.layer.lanes for case in cases if case.layer.built_for(1)}):
            title += f", K = {', '.join(map(str, every_k))}"
        report_run(
            outcomes,
            cases,
            title=title,
            as_json=as_json,
            junit=junit,
            verbose=verbose,
            context=context,
            facts=facts,
            notes=notes,
            messages=device.compiler_messages,
            repeat=lambda case: {"--case": [*device.companions.get(case, ()), case.name]},
        )


def _description(device: "CsimDevice", ip: str | None) -> "type[Operation] | None":
    from convsim.core.catalogue import STOCK_CORE, find_description
    from convsim_hls.design import DEFAULT_TOP
    from convsim_hls.matching import built_in_description
    from convsim_hls.preprocess import CompileError

    if ip or not device.design:
        return find_description(ip or STOCK_CORE)
    try:
        return built_in_description(device.signature())
    except CompileError:
        if device.design.top != DEFAULT_TOP:
            raise
        return find_description(STOCK_CORE)  # each of its cases then fails with the error


def _own_testbench(device: "CsimDevice", seed: int, notes: list[str]) -> "list[Check]":
    from convsim.core.catalogue import STOCK_CORE, find_description
    from convsim_hls.design import DEFAULT_TOP
    from convsim_hls.matching import bind
    from convsim_hls.own_testbench import check_recording
    from convsim_hls.recording import NoCallsError, record

    try:
        recording = record(device, seed, awaits_verdict=True)
    except NoCallsError as error:
        signature = device.signature()
        if signature.definition.name == DEFAULT_TOP:  # it may be meant as the stock core
            bind(signature, find_description(STOCK_CORE).ARGUMENTS)
        raise InputError(
            f"{signature.definition.name} is no built-in core, and {error}; describe it with "
            "convsim init, and give the file to --ip"
        ) from None
    notes.append(
        "this is no built-in core, so convsim checks its bounds but not its outputs; "
        "convsim init starts a description"
    )
    notes += recording.notes
    return check_recording(device, recording)
