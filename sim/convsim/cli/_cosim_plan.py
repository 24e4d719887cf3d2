"""Which cases cosim runs, on which RTL, and which it leaves out."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from convsim.cli._cases import select_cases
from convsim.core.catalogue import Ip
from convsim.cores.conv.geometry import DEFAULT_LANES
from convsim.cores.conv.layer import Layer
from convsim.support.errors import InputError, ToolError
from convsim.timing import System

if TYPE_CHECKING:
    from convsim.vectors import Case
    from convsim.vectors.shrinking import Complete
    from convsim_rtl import RtlDesign, RtlResult

SHORT_CASE_CYCLES = 20_000  # longer ones take minutes in Icarus, and make huge waves
RECORDED_CALL_CYCLES = 50_000_000  # about a minute


@dataclass
class CosimPlan:
    design: "RtlDesign | None"  # None for the reference RTL
    cases: list["Case"]
    system: System
    notes: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    most_cycles: int | None = None  # for calls whose length cannot be predicted
    shard: int = 1
    ordered: bool = False  # a case may need those before it
    origin: str | None = None  # of the expected outputs, if not a description or vectors
    complete: "Complete | None" = None  # gives a shrunk case its expected output
    _reasons: dict[str, list[str]] = field(default_factory=dict)

    def predict(self, case: "Case") -> int | None:
        return self.system.core_cycles(case.layer)

    def leave_out(self, result: "RtlResult") -> None:
        reason = result.faults[0] if result.cut_short else "an earlier call was left out"
        self.cases.remove(result.case)
        self.left_out.append(result.case.name)
        self._reasons.setdefault(reason, []).append(result.case.name)

    @property
    def is_broken(self) -> bool:
        """Whether the calls to come lack one that they may need."""
        return self.ordered and bool(self._reasons)

    def narrow(self, max_cycles: int | None, shard: str | None) -> None:
        from convsim_rtl.workload import share_out

        if max_cycles:
            # Others that prove longer are stopped at the limit.
            long = [c for c in self.cases if self.system.least_cycles(c.layer) > max_cycles]
            if self.ordered and long:
                long = self.cases[self.cases.index(long[0]) :]
            if len(long) == len(self.cases):
                raise InputError(
                    f"--max-cycles is {max_cycles}, but every case is predicted to be longer"
                )
            self.notes += [
                f"{len(long)} cases of over {max_cycles:,} cycles are left out (--max-cycles 0 "
                f"runs them): {', '.join(case.name for case in long)}"
            ] * bool(long)
            self.left_out += [case.name for case in long]
            self.cases[:] = [case for case in self.cases if case not in long]
            self.most_cycles = None if all(map(self.predict, self.cases)) else max_cycles
        if shard is not None:
            if self.ordered:
                raise InputError("--shard cannot split calls that depend on those before them")
            match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", shard)
            if not (match and 1 <= int(match[1]) <= int(match[2])):
                raise InputError(
                    f"--shard is {shard!r}, but it must be I/N with I from 1 to N, as in 2/4"
                )
            self.shard = int(match[1])
            if self.shard > len(self.cases):
                raise InputError(
                    f"shard {shard} would check nothing: there are only {len(self.cases)} cases"
                )
            self.cases[:] = share_out(self.cases, int(match[2]))[self.shard - 1]

    def groups(self) -> list[tuple["RtlDesign", list["Case"]]]:
        from convsim_rtl.references import reference_designs

        if self.design:
            self.design.check_fit(self.cases)
        return [(self.design, [*self.cases])] if self.design else reference_designs(self.cases)

    def finish(self) -> None:
        """Names the calls that were stopped. A run that checked nothing does not pass."""
        stopped = [
            f"{len(names)} cases are left out, as {reason}: {', '.join(names)}"
            for reason, names in self._reasons.items()
        ]
        if not self.cases:
            raise InputError(f"nothing was checked: {stopped[0]}; raise --max-cycles")
        self.notes += stopped


class Choice(NamedTuple):
    """The options that choose cases."""

    vectors: Path | None
    lanes: int | None
    seed: int
    only: list[str]
    exclude: list[str]
    random: int | None


class CppOptions(NamedTuple):
    """The options that name the user's C++."""

    source: Path
    top: str | None
    cflags: str


def plan_described(
    design: "RtlDesign | None", ip: str | None, choice: Choice, system: System
) -> CosimPlan:
    """The user's RTL sets K for the default suite; the cases set it for the reference RTL."""
    plan = CosimPlan(design, [], system, list(design.notes) if design else [])
    description: Ip | None = ip
    if design:
        _check_lanes(design, choice)
        if not choice.vectors:
            description = design.require_description()
        if description is Layer and design.lanes != DEFAULT_LANES and not (ip or choice.lanes):
            plan.notes.append(
                f"K = {design.lanes} assumes int16 data on the {design.interface.data_bits}-bit "
                "bus; for other data, describe the core with --ip"
            )
    default_lanes = design.lanes if design else None
    plan.cases = select_cases(**choice._asdict(), default_lanes=default_lanes, ip=description)
    return plan


def _check_lanes(design: "RtlDesign", choice: Choice) -> None:
    if design.lanes is not None and choice.lanes not in (None, design.lanes):
        raise InputError(
            f"--lanes is {choice.lanes}, but the RTL in {design.folder} has K = {design.lanes}"
        )


def plan_from_cpp(
    design: "RtlDesign",
    ip: str | None,
    project: CppOptions,
    choice: Choice,
    system: System,
    max_cycles: int,
) -> CosimPlan:
    """The C++ gives the expected outputs: of the description's cases, or else of its own calls."""
    from convsim.vectors.select import choose_stimuli, matching
    from convsim_hls import CsimDevice, find_design, project_cases, reference_cases
    from convsim_hls.project import split_flags

    flags = split_flags(project.cflags, "--cflags")
    if choice.vectors:
        raise InputError("VECTORS have their own expected outputs, so give either them or --source")
    plan = CosimPlan(design, [], system, list(design.notes), origin=f"the C++ in {project.source}")
    _check_lanes(design, choice)
    try:
        device = CsimDevice(find_design(project.source, top=project.top, flags=flags))
        arguments = device.signature().arguments()
    except (InputError, ToolError):
        if ip:
            raise  # otherwise the vendor's own vectors may stand in
    else:
        design.bind(arguments, "the C++")
    if ip:
        description = design.require_description()
        how = (description, design.lanes, choice.seed, description.ARITHMETIC)
        chosen = choose_stimuli(
            *how, only=choice.only, exclude=choice.exclude, random=choice.random
        )
        plan.cases, notes = reference_cases(device, chosen, choice.seed)
        plan.complete = lambda stimulus, seed: reference_cases(device, [stimulus], seed).cases[0]
        plan.notes += notes
        return plan
    if choice.random:
        raise InputError("--random needs a description; give it with --ip")
    found = project_cases(
        project.source,
        top=project.top,
        flags=flags,
        seed=choice.seed,
        most_steps=max_cycles or None,
        near=design.folder,
    )
    left_out = [f"{name} is left out: {why}" for name, why in found.left_out.items()]
    if not found.cases:
        raise InputError("\n".join(["nothing can be checked:", *left_out, *found.notes]))
    plan.cases = matching(found.cases, choice.only, choice.exclude)
    if found.ordered:
        plan.cases = found.cases[: found.cases.index(plan.cases[-1]) + 1]
    plan.notes += [*left_out, *found.notes]
    plan.left_out += found.left_out
    plan.ordered, plan.origin = found.ordered, found.origin
    return plan
