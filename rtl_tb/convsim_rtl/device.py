"""The RTL as a device: builds it, and shares the cases out among simulator processes."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import NamedTuple

from convsim.support.errors import InputError, check_range
from convsim.support.process import job_count
from convsim.support.resources import check_memory
from convsim.vectors.case import Case
from convsim_rtl.compilers import COMPILERS, BenchBuild
from convsim_rtl.design import RtlDesign
from convsim_rtl.image import memory_words, paged_buffers
from convsim_rtl.memories import IDEAL_MEMORY, MemoryTiming
from convsim_rtl.result import RtlResult
from convsim_rtl.simulators import Simulator, choose_simulator
from convsim_rtl.worker import Waiting, Worker, wait_for
from convsim_rtl.workload import rough_cycles, share_out

_MOST_RUNAWAYS = 3
_MOST_RETRIES = 3  # in one share, of cases that may have failed through an earlier one


class _Pace(NamedTuple):
    """Rough figures, which only decide how work is shared."""

    cycles_per_start: int  # simulated in the time that it takes to start a process
    memory_overhead: int  # bytes of the host's memory for each simulated one


_PACE: dict[Simulator, _Pace] = {"verilator": _Pace(500_000, 1), "icarus": _Pace(5_000, 8)}
_Share = Generator[Connection | RtlResult, None, None]
_Start = Callable[[Path | None], Worker]  # takes the file for the waves


@dataclass(frozen=True)
class RtlDevice:
    """Runs cases through a design. `memory` may also be a function of the case."""

    design: RtlDesign
    simulator: Simulator | None = None
    memory: MemoryTiming | Callable[[Case], MemoryTiming] = IDEAL_MEMORY
    jobs: int | None = None  # at most; by default, one process for each core
    poll: bool = False  # poll ap_done, as well as waiting for the interrupt
    patience: int = 1  # multiplies the limits past which a call counts as hung
    waves: Path | None = None  # an FST file; all cases then run in one process
    most_cycles: int | None = None  # a call that takes longer is cut short
    timing_only: bool = False  # outputs will not be judged, and each buffer starts a 4 kB page

    def run(self, cases: Sequence[Case]) -> Iterator[RtlResult]:
        """One result for each case, in any order. The design is compiled before this returns."""
        if self.waves and self.waves.is_dir():
            raise InputError(f"{self.waves} is a folder, but the waves need a file name")
        shares = self.shares(cases)
        return self.run_shares(self.build(cases), shares)

    def shares(self, cases: Sequence[Case]) -> list[list[Case]]:
        """The cases of each process."""
        jobs = job_count(self.jobs)
        cycles = sum(rough_cycles(case.layer) for case in cases)
        worthwhile = 1 + cycles // _PACE[choose_simulator(self.simulator)].cycles_per_start
        return share_out(cases, 1 if self.waves else min(jobs, worthwhile))

    def run_shares(self, build: BenchBuild, shares: list[list[Case]]) -> Iterator[RtlResult]:
        start = self._compile(build, len(shares))
        results = _interleave([self._run_share(share, start) for share in shares])
        return until_runaways(results, [case for share in shares for case in share])

    @contextlib.contextmanager
    def session(self) -> Iterator["RtlSession"]:
        """One lasting process, for calls that are known only one at a time."""
        with RtlSession(self) as session:
            yield session

    def build(self, cases: Sequence[Case]) -> BenchBuild:
        self.design.check_fit(cases)
        words = max((memory_words(self.design, c.name, c.layer) for c in cases), default=0)
        return BenchBuild(design=self.design, words=words, waves=bool(self.waves))

    def _compile(self, build: BenchBuild, processes: int) -> _Start:
        simulator = choose_simulator(self.simulator)
        memory_bytes = build.capacity * self.design.interface.word_bytes
        check_memory("the simulation", memory_bytes * _PACE[simulator].memory_overhead * processes)
        command = [
            *COMPILERS[simulator](build),
            "+events_only",
            f"+patience={check_range('patience', self.patience, 1, 1 << 32)}",
            *(["+poll"] if self.poll else []),
        ]
        return functools.partial(Worker, command, build)

    def _options(self, case: Case) -> dict[str, object]:
        timing = self.memory(case) if callable(self.memory) else self.memory
        addresses = paged_buffers(case.layer) if self.timing_only else None
        return {"timing": timing, "addresses": addresses, "most_cycles": self.most_cycles}

    def _call(self, worker: Worker, case: Case) -> Waiting[RtlResult]:
        return worker.run(case, "", **self._options(case))

    def _run_share(self, cases: list[Case], start: _Start) -> _Share:
        """A new process takes over when the design has ended or frozen the last one."""
        remaining = iter(cases)
        retried: list[RtlResult] = []
        for attempt, first in enumerate(remaining, 1):
            with start(self._waves_file(attempt)) as worker:
                earlier: list[Case] = []
                for case in itertools.chain([first], remaining):
                    result = yield from self._call(worker, case)
                    is_judged = not (self.timing_only or result.cut_short or result.ran_away)
                    if earlier and worker.alive and is_judged and not result.is_right:
                        if len(retried) < _MOST_RETRIES:
                            result = yield from self._blame(result, earlier, start)
                            retried.append(result)
                        elif any(other.needs_first for other in retried):
                            result = replace(result, needs_first=_names(earlier))
                    yield result
                    earlier.append(case)
                    if not worker.alive:
                        break
                if self.waves:
                    worker.finish()

    def _waves_file(self, attempt: int) -> Path | None:
        if self.waves is None or attempt == 1:
            return self.waves
        return self.waves.with_stem(f"{self.waves.stem}-{attempt}")

    def _blame(self, result: RtlResult, earlier: list[Case], start: _Start) -> Waiting[RtlResult]:
        """Finds out whether a failure needs the calls before it."""
        for before in ([], earlier[-1:]):
            with start(None) as worker:
                for case in (*before, result.case):
                    again = yield from self._call(worker, case)
            if not again.is_right:
                break
        else:
            before = earlier
        if not before:
            return result
        note = (
            "it passes as the first call after power-up, so the core keeps state left from an "
            f"earlier call (the last was {earlier[-1].name})"
        )
        return replace(result, notes=(*result.notes, note), needs_first=_names(before))


class RtlSession(contextlib.ExitStack):
    """Call it with a case. The process starts again after a crash, or for a larger memory."""

    def __init__(self, device: RtlDevice) -> None:
        super().__init__()
        self._device, self._capacity, self._starts = device, 0, 0
        self._worker: Worker | None = None

    def __call__(self, case: Case, check: str = "", **options: object) -> RtlResult:
        """The options are those of `Worker.run`, and replace the device's own."""
        options = options if check else self._device._options(case) | options
        return wait_for(self.start(case).run(case, check, **options))

    def start(self, case: Case) -> Worker:
        """Has a process that can run `case` under way, and does not wait for it."""
        device = self._device
        build = device.build([case])
        if not (self._worker and self._worker.alive and build.words <= self._capacity):
            self.close()
            self._capacity, self._starts = build.capacity, self._starts + 1
            start = device._compile(build, 1)
            self._worker = self.enter_context(start(device._waves_file(self._starts)))
            if device.waves:
                self.callback(self._worker.finish)
        return self._worker


def _names(cases: list[Case]) -> tuple[str, ...]:
    return tuple(case.name for case in cases)


def until_runaways(
    results: Generator[RtlResult, None, None], cases: Sequence[Case]
) -> Iterator[RtlResult]:
    """A core that keeps running away would take minutes over each long case, so we give up."""
    waiting, runaways = dict.fromkeys(cases), 0
    with contextlib.closing(results):
        for result in results:
            waiting.pop(result.case, None)
            yield result
            if (runaways := runaways + result.ran_away) == _MOST_RUNAWAYS:
                break
    text = f"the run was given up after {_MOST_RUNAWAYS} calls that never ended"
    yield from (RtlResult(case=case, faults=(text,), cut_short=True) for case in waiting)


def _interleave(shares: list[_Share]) -> Generator[RtlResult, None, None]:
    """Advances each share until it has to wait, then sleeps until one of them can go on."""
    with contextlib.ExitStack() as stack:
        for share in shares:
            stack.callback(share.close)
        while shares:
            waiting = {}
            for share in shares:
                for step in share:
                    if isinstance(step, Connection):
                        waiting[share] = step
                        break
                    yield step
            if shares := list(waiting):
                wait(waiting.values(), timeout=1)
