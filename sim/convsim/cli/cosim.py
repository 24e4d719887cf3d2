"""convsim cosim: run vectors through RTL."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from convsim.cli._cluster import Scheduler, spread_over
from convsim.cli._cosim_plan import (
    RECORDED_CALL_CYCLES,
    SHORT_CASE_CYCLES,
    Choice,
    CppOptions,
    plan_described,
    plan_from_cpp,
)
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
from convsim.cli._timing import (
    BoardOption,
    CoreFile,
    PortBits,
    ReadLatency,
    WriteLatency,
    load_system,
)
from convsim.support.errors import InputError


def command(
    context: typer.Context,
    vectors: Vectors = None,
    rtl: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="An HLS project or solution, or a folder of Verilog.",
            show_default="convsim's own RTL",
        ),
    ] = None,
    source: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Check the RTL against this HLS project's own C++."),
    ] = None,
    top: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The C++'s top function.", show_default="the project's"),
    ] = None,
    cflags: Annotated[
        str, typer.Option(metavar="FLAGS", help="More compiler flags for the C++.")
    ] = "",
    ip: IpOption = None,
    sim: Annotated[
        Literal["verilator", "icarus"] | None,
        typer.Option(help="The simulator.", show_default="verilator"),
    ] = None,
    core: CoreFile = None,
    memory: Annotated[
        Literal["fixed", "random", "awkward"],
        typer.Option(
            help="Fixed latency; or, by --seed, random stalls or an awkward but legal timing."
        ),
    ] = "fixed",
    board: BoardOption = None,
    read_latency: ReadLatency = None,
    write_latency: WriteLatency = None,
    port_bits: PortBits = None,
    lanes: Lanes = None,
    seed: Seed = 0,
    only: Only = None,
    exclude: Exclude = None,
    random: RandomLayers = None,
    max_cycles: Annotated[
        int | None,
        typer.Option(
            min=0,
            metavar="N",
            help="Leave out cases of more than N cycles; 0 keeps all.",
            show_default=f"0; {SHORT_CASE_CYCLES} with Icarus or waves; "
            f"{RECORDED_CALL_CYCLES} for a testbench's calls",
        ),
    ] = None,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Run the Ith of N parts, counting from 1.")
    ] = None,
    no_checks: Annotated[
        bool,
        typer.Option(
            "--no-checks", help="Run only the cases, not the stall, control and reset checks."
        ),
    ] = False,
    save_cycles: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save each case's cycles, if all pass.")
    ] = None,
    against: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Fail if a case is slower than in these saved cycles."),
    ] = None,
    tolerance: Annotated[
        float, typer.Option(min=0, metavar="PERCENT", help="How much slower --against allows.")
    ] = 0,
    poll: Annotated[
        bool, typer.Option("--poll", help="Poll ap_done instead of waiting for the interrupt.")
    ] = False,
    patience: Annotated[
        int, typer.Option(min=1, metavar="N", help="Wait N times longer before reporting a hang.")
    ] = 1,
    waves: Annotated[
        bool, typer.Option("--waves", help="Write the waveforms to cosim.fst.")
    ] = False,
    waves_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Like --waves, to this file.", show_default="cosim.fst"),
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    junit: Junit = None,
    verbose: Verbose = False,
    as_json: AsJson = False,
) -> None:
    """Run test cases through RTL, and check values, bus behaviour, control and cycles."""
    from convsim.cli._cosim_run import CosimRun
    from convsim.cores.conv.lookalike import with_width_check
    from convsim_rtl import AwkwardMemory, FixedMemory, RandomMemory, RtlDevice, find_design
    from convsim_rtl.cycles import SavedCycles
    from convsim_rtl.simulators import choose_simulator

    is_fixed = memory == "fixed"
    for_fixed = {read_latency, write_latency, port_bits, board, save_cycles, against}
    if not is_fixed and for_fixed != {None}:
        raise InputError(
            "--read-latency, --write-latency, --port-bits, --board, --save-cycles and --against "
            "need --memory fixed"
        )
    if tolerance and not (against and tolerance < float("inf")):
        raise InputError("--tolerance takes a finite share, and needs --against")
    if (top or cflags) and not source:
        raise InputError("--top and --cflags describe your own C++, so they need --source")
    if source and not rtl:
        raise InputError("--source needs --rtl, the RTL that was made from it")
    system = load_system(core, read_latency, write_latency, board=board, port_bits=port_bits)
    stalling = (RandomMemory if memory == "random" else AwkwardMemory)(seed)
    timing = FixedMemory(**asdict(system.memory)) if is_fixed else stalling
    waves_file = waves_file or (Path("cosim.fst") if waves else None)
    choice = Choice(vectors, lanes, seed, only or [], exclude or [], random)

    with reporting_refusal(junit, "Co-simulation"):
        saved = SavedCycles.read(against) if against else None
        is_whole_suite = max_cycles is None and not (vectors or only)
        if is_whole_suite and not waves_file:
            sim = sim or "verilator"  # Icarus would leave cases out, which has to be asked for
        simulator, spread = choose_simulator(sim), spread_over(scheduler, jobs)
        if is_whole_suite and (simulator == "icarus" or waves_file):
            max_cycles = SHORT_CASE_CYCLES
        elif max_cycles is None and source and not ip:
            max_cycles = RECORDED_CALL_CYCLES
        design = find_design(rtl, ip) if rtl else None
        if design and source:
            project = CppOptions(source, top, cflags)
            plan = plan_from_cpp(design, ip, project, choice, system, max_cycles or 0)
        else:
            plan = plan_described(design, ip, choice, system)
        plan.narrow(max_cycles, shard)
        groups, jobs = plan.groups(), 1 if plan.ordered else jobs
        run = CosimRun(
            plan=plan,
            groups=groups,
            device=RtlDevice(
                groups[0][0], simulator, timing, jobs, poll, patience, waves_file, plan.most_cycles
            ),
            memory_kind=memory,
            has_checks=not no_checks,
            cycles_must_match=is_fixed and (rtl is None or core is not None),
            saved=saved,
            tolerance=tolerance,
            save_to=save_cycles,
            spread=spread,
        )
        outcomes = run.outcomes(shrinks=bool(random))
        if design and not ip:
            outcomes = with_width_check(outcomes, RtlDevice(design, simulator))
        report_run(
            outcomes,
            plan.cases,
            title=run.title(),
            as_json=as_json,
            junit=junit,
            verbose=verbose,
            context=context,
            facts=run.facts(),
            notes=plan.notes,
            left_out=plan.left_out,
            predict=plan.predict if is_fixed and any(map(plan.predict, plan.cases)) else None,
            repeat=run.repeat,
        )
