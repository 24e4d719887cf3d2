"""The verdict on a whole run: its cases, and the checks that are not cases."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from convsim.core.operation import Operation
from convsim.support.errors import InputError
from convsim.vectors.case import Case, Result
from convsim.vectors.compare import Cause, Verdict, compare
from convsim.vectors.diagnosis.search import Finding, needs, search
from convsim.vectors.diagnosis.shared import shared_traits
from convsim.vectors.diagnosis.trial import Trial


@dataclass(frozen=True)
class Check:
    """A test of something other than one case's output, such as a reset during a call."""

    name: str
    passed: bool | None  # None if it could not be run; `text` then says why
    text: str = ""  # what went wrong, with the main point on the first line; else what was tried
    seconds: float | None = None
    cycles: int | None = None
    repeat: Mapping[str, object] = field(default_factory=dict)  # options that run it again

    def as_json(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "repeat"}


@dataclass(frozen=True, kw_only=True, eq=False)
class RunVerdict:
    verdicts: tuple[Verdict, ...]
    checks: tuple[Check, ...] = ()
    causes: tuple[Cause, ...] = ()  # together they reproduce the outputs of the failing cases
    leads: tuple[Cause, ...] = ()  # with no causes: these reproduce most, and not the others
    shared: tuple[str, ...] = ()  # what sets the failures that are left apart from other cases
    ran_out_of_time: bool = False  # before all the usual mistakes were tried

    @property
    def failures(self) -> list[Verdict]:
        """The failing cases, the smallest first."""
        failing = [verdict for verdict in self.verdicts if not verdict.passed]
        return sorted(failing, key=lambda verdict: _size(verdict.result.case.layer))

    @property
    def failed_checks(self) -> list[Check]:
        return [check for check in self.checks if check.passed is False]

    @property
    def passed(self) -> bool:
        return not (self.failures or self.failed_checks)


def _size(call: Operation) -> int:
    return call.steps() + sum(call.buffer_bytes) // (call.lanes * call.out_dtype.itemsize)


def judge(result: Result, strict: bool = True) -> Verdict:
    """Compare and diagnose. Unless `strict`, unused lanes are counted but cannot fail."""
    return judge_run([result], strict=strict).verdicts[0]


def judge_run(
    outcomes: Iterable[Result | Check],
    cases: Sequence[Case] = (),
    strict: bool = True,
    *,
    simulated: bool = False,
) -> RunVerdict:
    """Judge a device's results together. Any of `cases` that has no result fails.

    A simulated device has no cache, so none is blamed.
    """
    judged: dict[Case, Verdict | None] = dict.fromkeys(cases)
    checks = []
    for outcome in outcomes:
        if isinstance(outcome, Check):
            checks.append(outcome)
        elif (earlier := judged.get(outcome.case)) is None or earlier.passed:
            # A later pass cannot undo a failure.
            judged[outcome.case] = compare(outcome, strict, simulated=simulated)
    if not judged and all(check.passed is None for check in checks):
        raise InputError("there are no cases to run")
    verdicts = tuple(verdict or compare(Result(case=c), strict) for c, verdict in judged.items())
    run = RunVerdict(verdicts=verdicts, checks=tuple(checks))
    return _diagnosed(run, simulated) if run.failures else run


def _diagnosed(run: RunVerdict, simulated: bool) -> RunVerdict:
    trials = {verdict: trial for verdict in run.verdicts if (trial := _trial(verdict))}
    wrong = {v: trial for v, trial in trials.items() if v.listed}
    right = [trial for v, trial in trials.items() if not v.listed]
    finding = search(list(wrong.values()), right, simulated=simulated)
    causes = _causes(finding, list(wrong.values()))
    verdicts = []
    for verdict in run.verdicts:
        if verdict in wrong:
            own = tuple(cause for cause in causes if verdict.result.case.name in cause.cases)
            is_unexplained = bool(verdict.mismatches) and not (own or finding.ran_out_of_time)
            verdict = replace(verdict, causes=own, is_unexplained=is_unexplained)
        verdicts.append(verdict)
    left = [verdict for verdict in verdicts if not (verdict.passed or verdict.causes)]
    others = [verdict.result.case for verdict in verdicts if verdict not in left]
    # A call that crashed or hung may have left any output, so it refutes nothing.
    is_whole = finding.is_whole or all(verdict.faults for verdict in left)
    return replace(
        run,
        verdicts=tuple(verdicts),
        causes=causes if is_whole else (),
        leads=() if is_whole else causes,
        shared=tuple(shared_traits([verdict.result.case for verdict in left], others)),
        ran_out_of_time=finding.ran_out_of_time,
    )


def _trial(verdict: Verdict) -> Trial | None:
    """None unless every result is there to compare."""
    case, output, unknown = verdict.result.case, verdict.result.output, verdict.result.unknown
    if output is None or verdict.wrong is None:
        return None
    places = np.flatnonzero(False if unknown is None else unknown)
    if places.size and (not verdict.mismatches or verdict.wrong.ravel()[places].any()):
        return None
    return (case.layer.trial_type() or Trial)(
        case, output, strict=verdict.strict and not places.size
    )


def _causes(finding: Finding, wrong: Sequence[Trial]) -> tuple[Cause, ...]:
    causes = []
    for mistake in finding.mistakes:
        names = tuple(trial.case.name for trial in wrong if needs(trial, finding.mistakes, mistake))
        rivals = [r for r in finding.rivals if all(other.kind != mistake.kind for other in r)]
        kinds = {other.kind for other in finding.mistakes}
        alternatives = dict.fromkeys(m for rival in rivals for m in rival if m.kind not in kinds)
        causes.append(Cause(mistake.kind, mistake.text, names, tuple(alternatives)))
    return tuple(causes)
