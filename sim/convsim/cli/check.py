"""convsim check"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from convsim.cli._options import AsJson, Exclude, IpOption, Junit, Only
from convsim.cli._output import print_json, say, warn
from convsim.cli._run import Verbose, report_run, reporting_refusal
from convsim.support.errors import InputError
from convsim.support.plotting import check_plot_path, save_figure
from convsim.support.text import command_line, printable

if TYPE_CHECKING:
    from convsim.vectors import Result, RunVerdict, Verdict


def _integer(text: str) -> int:
    return int(text, 0)


def command(
    context: typer.Context,
    vectors: Annotated[Path, typer.Argument(help="One case's folder, or a folder of cases.")],
    dump: Annotated[
        Path,
        typer.Argument(
            help="The output buffer as text, raw binary or .npy; or a folder of them, each named "
            "after its case."
        ),
    ],
    strict: Annotated[
        bool,
        typer.Option("--strict", help="Also fail on differences in lanes that hold no channel."),
    ] = False,
    offset: Annotated[
        int | None,
        typer.Option(
            parser=_integer, metavar="BYTES", help="Where the output starts in a larger dump."
        ),
    ] = None,
    form: Annotated[
        Literal["hex", "decimal", "bits", "bytes", "packed", "CHW", "HWC"] | None,
        typer.Option(help="The radix or layout of a dump that could be read in two ways."),
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Draw a mismatch map (in a set, the worst): PNG, SVG or PDF."
        ),
    ] = None,
    ip: IpOption = None,
    only: Only = None,
    exclude: Exclude = None,
    junit: Junit = None,
    verbose: Verbose = False,
    as_json: AsJson = False,
) -> None:
    """Check outputs saved from any simulator or board, and say where and why they are wrong."""
    from convsim.vectors import Result, find_dumps, judge_run, read_case, read_cases, read_dump
    from convsim.vectors.junit import write_junit
    from convsim.vectors.select import matching

    if plot:
        check_plot_path(plot)
    title = f"{dump} against {vectors}"
    if not dump.is_dir():
        if only or exclude:
            raise InputError("--case and --exclude choose from a set, so give a folder of dumps")
        with reporting_refusal(junit, title, "files"):
            case = read_case(vectors, ip, read_only=True)
            run = judge_run([read_dump(dump, case, offset, form)], strict=strict)
        _report_one(run, vectors, as_json)
        if junit:
            write_junit(run, title, junit)
        (verdict,) = run.verdicts
        passed, verdict = run.passed, replace(verdict, result=Result(case=case))
        del run  # and with it the dump, to make room for Matplotlib
        _draw(verdict, plot)
        raise typer.Exit(0 if passed else 1)

    with reporting_refusal(junit, title, "files"):
        cases = matching(read_cases(vectors, ip, read_only=True), only or (), exclude or ())
        dumps, unreadable = find_dumps(dump, cases), []

    def results() -> Iterator["Result"]:
        for case, paths in dumps.items():
            if not paths:
                yield Result(case=case, faults=("there is no dump; --exclude leaves a case out",))
            for path in paths:
                try:
                    yield read_dump(path, case, offset, form)
                except InputError as error:
                    unreadable.append(path)
                    yield Result(case=case, faults=(str(error),))

    def conclude(run: "RunVerdict") -> None:
        _draw(max(run.verdicts, key=lambda v: (v.mismatches, v.wrong is not None)), plot)
        if unreadable:
            raise InputError(
                f"{len(unreadable)} of the dumps cannot be read, such as {unreadable[0]}"
            )

    report_run(
        results(),
        cases,
        title=f"The dumps in {dump}, against {vectors}",
        as_json=as_json,
        junit=junit,
        verbose=verbose,
        strict=strict,
        simulated=False,
        context=context,
        conclude=conclude,
    )


def _report_one(run: "RunVerdict", folder: Path, as_json: bool) -> None:
    from convsim.cores.conv.layer import Layer

    (verdict,) = run.verdicts
    case, lines = verdict.result.case, verdict.lines()
    if as_json:
        print_json(verdict.as_json() | {"causes": [cause.as_json() for cause in run.causes]})
        return
    if verdict.passed:
        lines = [f"all {case.layer.outputs:,} outputs match", *lines, *verdict.result.notes]
    elif verdict.mismatches and type(case.layer) is Layer:
        words = ["convsim", "explain", folder, *[*verdict.listed[0].place.values()][:3]]
        lines.append(f"follow the first one with: {command_line(words)}")
    heading = f"{printable(case.name)} ({case.layer.describe()})"
    say("\n  ".join([f"{'PASS' if verdict.passed else 'FAIL'} {heading}", *lines]))


def _draw(worst: "Verdict", plot: Path | None) -> None:
    if plot and worst.wrong is None:
        warn(f"{plot} was not drawn, because the dump is not whole")
    elif plot:
        from convsim.cores.conv.diagnosis.plot import plot_mismatches

        save_figure(plot_mismatches(worst).figure, plot)
