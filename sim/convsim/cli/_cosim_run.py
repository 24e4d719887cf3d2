"""One run of cosim: its results and checks in turn, and what its report says about it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from convsim.cli._cosim_plan import CosimPlan
from convsim.support.errors import InputError
from convsim.vectors import Case, Check, Result
from convsim.vectors.generate import complete
from convsim.vectors.shrinking import with_shrunk_failure
from convsim_rtl import FixedMemory, RtlDesign, RtlDevice, RtlResult
from convsim_rtl.checks import run_with_checks
from convsim_rtl.cycles import SavedCycles, check_predicted
from convsim_rtl.simulators import choose_simulator, simulator_version


@dataclass(kw_only=True)
class CosimRun:
    plan: CosimPlan
    groups: list[tuple[RtlDesign, list[Case]]]
    device: RtlDevice  # for the first group
    memory_kind: str
    has_checks: bool
    cycles_must_match: bool
    saved: SavedCycles | None
    tolerance: float
    save_to: Path | None
    spread: Callable[[RtlDevice], Any] | None  # puts a device on a cluster
    _results: dict[Case, RtlResult] = field(default_factory=dict)

    def __post_init__(self) -> None:
        design, memory = self.device.design, self.device.memory
        if self.device.waves and len(self.groups) > 1:
            raise InputError("--waves needs cases of one K; choose some with --case")
        if (self.save_to or self.saved) and not design.counts_cycles:
            raise InputError(f"{design.top} has no interrupt port, so its cycles cannot be counted")
        if self.saved and isinstance(memory, FixedMemory):
            self.saved.check_comparable(self.plan.cases, memory)

    def outcomes(self, shrinks: bool) -> Iterator[Result | Check]:
        plan, run = self.plan, replace(self.device, waves=None).run
        if not shrinks:
            return self._outcomes()
        finish = plan.complete or complete
        return with_shrunk_failure(self._outcomes(), plan.cases, run, plan.notes, finish)

    def _outcomes(self) -> Iterator[RtlResult | Check]:
        plan, all_passed = self.plan, True
        for outcome in self._simulated():
            if isinstance(outcome, Check):
                all_passed &= outcome.passed is not False
            elif outcome.cut_short or plan.is_broken:
                plan.leave_out(outcome)
                continue
            else:
                if self.cycles_must_match and (predicted := plan.predict(outcome.case)):
                    outcome = check_predicted(outcome, predicted)
                self._results[outcome.case] = outcome
                all_passed &= outcome.is_right
            yield outcome
        plan.finish()
        if self.saved:
            yield (verdict := self.saved.check(self._results.values(), self.tolerance))
            all_passed &= bool(verdict.passed)
        if self.save_to and isinstance(self.device.memory, FixedMemory):
            if all_passed:
                SavedCycles.of(self._results.values(), self.device.memory).write(self.save_to)
            plan.notes.append(f"cycles: {self.save_to}" if all_passed else "no cycles were saved")
        if self.device.waves:
            plan.notes.append(f"waves: {self.device.waves}")

    def _simulated(self) -> Iterator[RtlResult | Check]:
        for number, (design, cases) in enumerate(self.groups):
            device = replace(self.device, design=design)
            results = (self.spread(device) if self.spread else device).run(cases)
            if self.has_checks and not number and self.plan.shard == 1:
                yield from run_with_checks(
                    device, cases, ordered=self.plan.ordered, results=results
                )
            else:
                yield from results

    def repeat(self, case: Case) -> dict[str, object]:
        first = self._results[case].needs_first if case in self._results else ()
        jobs = 1 if first else None
        return {"--sim": self.device.simulator, "--jobs": jobs, "--case": [*first, case.name]}

    @property
    def _lane_counts(self) -> list[int]:
        return sorted({design.lanes for design, _ in self.groups if design.lanes})

    @property
    def _memory(self) -> dict[str, int]:
        return {name: n for name, n in vars(self.device.memory).items() if n is not None}

    def title(self) -> str:
        design, simulator = self.plan.design, choose_simulator(self.device.simulator)
        rtl = f"{design.top} in {design.folder}" if design else "the reference RTL (not HLS output)"
        lanes = f", K = {', '.join(map(str, self._lane_counts))}" if self._lane_counts else ""
        origin = f"Expected outputs: {self.plan.origin}\n" if self.plan.origin else ""
        speed = ", ".join(f"{name.replace('_', ' ')} {n}" for name, n in self._memory.items())
        return (
            f"RTL: {rtl}{lanes}\n{origin}"
            f"{simulator} {simulator_version(simulator)}, {self.memory_kind} memory, {speed}"
        )

    def facts(self) -> dict[str, object]:
        design, simulator = self.device.design, choose_simulator(self.device.simulator)
        return {
            "rtl": str(design.folder),
            "top": design.top,
            "lanes": self._lane_counts[0] if len(self._lane_counts) == 1 else None,
            "simulator": simulator,
            "simulator_version": simulator_version(simulator),
            "memory": {"kind": self.memory_kind, **self._memory},
            "expected_from": self.plan.origin,
            "notes": self.plan.notes,
            "left_out": self.plan.left_out,
            "waves": str(self.device.waves) if self.device.waves else None,
        }
