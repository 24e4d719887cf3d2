"""Reporting what a device made of some cases."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from convsim.cli._output import clipped, print_json, progress, say
from convsim.cli._repeat import repeat_command
from convsim.cli._run_text import RunText
from convsim.support.errors import InputError, ToolError
from convsim.support.text import printable

if TYPE_CHECKING:
    from convsim.vectors import Case, Check, Result, RunVerdict, Verdict

Verbose = Annotated[
    bool, typer.Option("--verbose", "-v", help="Report every case, not only the causes.")
]
_TITLE_LINES, _NOTE_LINES, _MESSAGE_LINES = 3, 6, 8


def report_run(
    outcomes: Iterable["Result | Check"],
    cases: Sequence["Case"],
    *,
    title: str,
    as_json: bool,
    junit: Path | None,
    verbose: bool = False,
    strict: bool = True,
    simulated: bool = True,
    context: typer.Context | None = None,
    facts: Mapping[str, object] = {},
    notes: Sequence[str] = (),
    left_out: Sequence[str] = (),
    messages: str = "",
    predict: Callable[["Case"], int | None] | None = None,
    repeat: Callable[["Case"], Mapping[str, object]] = lambda case: {},
    conclude: Callable[["RunVerdict"], None] = lambda run: None,
) -> None:
    """Judge and report, in one screen unless `verbose`. Exits with status 1 unless all pass.

    `messages` are a compiler's, and `left_out` names the cases that could not be run.
    `cases`, `facts`, `notes` and `left_out` may change while `outcomes` runs.
    With a `context`, a failure gets the running command with --case, changed as `repeat` says.
    """
    from convsim.vectors import judge_run
    from convsim.vectors.junit import write_junit

    def fit(text: str, most: int) -> list[str]:
        return text.splitlines() if verbose else clipped(text.splitlines(), most)

    warnings, heading = fit(messages.expandtabs(), _MESSAGE_LINES), fit(title, _TITLE_LINES)
    for line in warnings:
        print(printable(line), file=sys.stderr)
    if not as_json:
        say("\n".join(heading))
    finished = list(progress(outcomes, len(cases), "Running"))
    run = judge_run(finished, cases, strict, simulated=simulated)

    commands: dict[str, str] = {}
    check_commands: dict[str, str] = {}
    if context:
        for case in (verdict.result.case for verdict in run.failures):
            commands[case.name] = repeat_command(context, {"--case": case.name, **repeat(case)})
        check_commands = {c.name: repeat_command(context, c.repeat) for c in run.failed_checks}
    entries = [_entry(verdict, predict, commands) for verdict in run.verdicts]
    if as_json:
        about = {"complete": not left_out, "notes": list(notes), **facts}
        print_json(_document(run, about, entries, check_commands))
    else:
        remarks = fit("\n".join(f"note: {note}" for note in notes), _NOTE_LINES)
        text = RunText(run, entries, commands, check_commands, len(left_out))
        used = len(warnings) + len(heading) + len(remarks)
        say("\n".join([*remarks, *(text.whole() if verbose else text.short(used))]))
    if junit:  # last, so that a bad path does not lose the results
        write_junit(run, "; ".join(title.splitlines()), junit, left_out)
    conclude(run)
    if not run.passed:
        raise typer.Exit(1)


@contextlib.contextmanager
def reporting_refusal(junit: Path | None, title: str, subject: str = "design") -> Iterator[None]:
    """CI that finds no report may show an older one."""
    from convsim.vectors import Check, judge_run
    from convsim.vectors.junit import write_junit

    try:
        yield
    except (InputError, ToolError, OSError) as error:
        if junit:
            write_junit(judge_run([Check(subject, False, str(error))]), title, junit)
        raise


def _document(
    run: "RunVerdict",
    facts: Mapping[str, object],
    entries: list[dict[str, Any]],
    check_commands: Mapping[str, str],
) -> dict[str, Any]:
    return {
        "passed": run.passed,
        "failed": len(run.failures),
        "failed_checks": len(run.failed_checks),
        **facts,
        "causes": [cause.as_json() for cause in run.causes],
        "leads": [lead.as_json() for lead in run.leads],
        "shared": run.shared,
        "smallest_failure": next((verdict.result.case.name for verdict in run.failures), None),
        "checks": [check.as_json() | _repeat(check.name, check_commands) for check in run.checks],
        "cases": entries,
    }


def _entry(
    verdict: "Verdict", predict: Callable[["Case"], int | None] | None, commands: Mapping[str, str]
) -> dict[str, Any]:
    result = verdict.result
    entry = verdict.as_json() | {"seconds": result.seconds}
    if predict or result.cycles is not None:
        entry["cycles"] = result.cycles
    if predict:
        entry["predicted_cycles"] = predict(result.case)
    return entry | _repeat(result.case.name, commands)


def _repeat(name: str, commands: Mapping[str, str]) -> dict[str, str]:
    return {"repeat": commands[name]} if name in commands else {}
