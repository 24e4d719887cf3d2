"""Times calls of a design without judging their outputs, and remembers every figure."""

import contextlib
import functools
import json
import queue
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from convsim.core.arguments import Operands
from convsim.core.operation import Operation, Stimulus
from convsim.cores.conv.layer import Layer
from convsim.cores.conv.lookalike import check_value_width
from convsim.support.cache import cache_root, content_key
from convsim.support.errors import InputError
from convsim.support.files import write_text
from convsim.support.lazy import np
from convsim.support.process import job_count
from convsim.vectors.case import Case
from convsim.vectors.generate import complete
from convsim_rtl.design import RtlDesign
from convsim_rtl.device import RtlDevice, RtlSession
from convsim_rtl.memories import FixedMemory
from convsim_rtl.result import RtlResult
from convsim_rtl.simulators import Simulator, choose_simulator
from convsim_rtl.workload import LONG_CYCLES, rough_cycles

_HARNESS = Path(__file__).parent / "harness"
_Counts = dict[str, int]
_Run = tuple[Operation, FixedMemory, bool]


class _Latencies(Protocol):
    """A FixedMemory, or the cycle model's Memory."""

    @property
    def read_latency(self) -> int: ...
    @property
    def write_latency(self) -> int: ...
    @property
    def port_bits(self) -> int | None: ...


class Stopwatch(contextlib.ExitStack):
    """Use it in a `with` block, as it keeps a simulator running for each of its `jobs`.

    `track` may wrap each batch of finished runs, given their number, to show progress.
    `spread` may turn its device into one that runs elsewhere, such as a ClusterDevice.
    """

    def __init__(
        self,
        design: RtlDesign,
        simulator: Simulator | None = None,
        jobs: int | None = None,
        track: Callable[[Iterable[Any], int], Iterable[Any]] = lambda runs, count: runs,
        spread: Callable[[RtlDevice], Any] | None = None,
    ) -> None:
        super().__init__()
        if not design.counts_cycles:
            raise InputError(
                f"{design.top} in {design.folder} has no interrupt port, so its cycles cannot be "
                "counted; time a build that has one"
            )
        self.design, self.description = design, design.require_description()
        self.lanes = design.lanes
        self.runs = self.cached_runs = self.simulated_cycles = 0
        self._track, self._spread = track, spread
        jobs = job_count(jobs)
        device = self._device = RtlDevice(design, simulator, timing_only=True)
        self._threads = self.enter_context(ThreadPoolExecutor(jobs))
        # The last one used is taken first, so that no more processes start than are needed.
        self._idle: queue.LifoQueue[RtlSession] = queue.LifoQueue()
        for _ in range(jobs):
            self._idle.put(self.enter_context(device.session()))
        self.callback(self._threads.shutdown, wait=False, cancel_futures=True)

    def refuse_lookalike(self) -> None:
        """For a design that was taken for the stock core. No timed call would show the mistake."""
        checked = self._folder / "int16"
        if self.description is Layer and self.lanes and not checked.exists():
            check_value_width(self, self.lanes)
            write_text(checked, "")

    def run(self, cases: Sequence[Case]) -> Iterator[RtlResult]:
        """As a device, in the simulators that it already has."""
        return (self._simulate(case, FixedMemory()) for case in cases)

    def measure(self, calls: Sequence[tuple[Operation, _Latencies, bool]]) -> list[_Counts]:
        """What each call did at the ports. Its buffers are random, or zeros if its flag is set."""
        runs = [
            (call, FixedMemory(memory.read_latency, memory.write_latency, memory.port_bits), zeros)
            for call, memory, zeros in calls
        ]
        paths = [self._folder / f"{_key(*run)}.json" for run in runs]
        known = {path: counts for path in paths if (counts := _recall(path))}
        new = {path: run for path, run in zip(paths, runs, strict=True) if path not in known}
        self.cached_runs += len(known)
        for path, result in self._track(self._results(new), len(new)) if new else ():
            counts = known[path] = self._counts(new[path][0], result)
            write_text(path, json.dumps([counts, _seal(counts)]))
            self.runs += 1
            self.simulated_cycles += counts["cycles"]
        return [known[path] for path in paths]

    @functools.cached_property
    def _folder(self) -> Path:
        harness = (path.read_bytes() for path in sorted(_HARNESS.iterdir()) if path.is_file())
        return cache_root() / "cycles" / content_key([self.design.key, *harness])

    def _results(self, runs: Mapping[Path, _Run]) -> Iterator[tuple[Path, RtlResult]]:
        # Slicing asks for many short runs, which end here before a simulator starts elsewhere.
        cycles = sum(rough_cycles(call) for call, _, _ in runs.values())
        if self._spread and cycles * 4 > LONG_CYCLES[choose_simulator(self._device.simulator)]:
            paths = {_case(call, zeros): path for path, (call, _, zeros) in runs.items()}
            device = self._spread(replace(self._device, memory=lambda case: runs[paths[case]][1]))
            return ((paths[result.case], result) for result in device.run(list(paths)))
        longest_first = sorted(runs, key=lambda path: -runs[path][0].steps())
        started = {self._threads.submit(self._time, *runs[p]): p for p in longest_first}
        return ((started[future], future.result()) for future in as_completed(started))

    def _time(self, call: Operation, memory: FixedMemory, zeros: bool) -> RtlResult:
        return self._simulate(_case(call, zeros), memory)

    def _simulate(self, case: Case, memory: FixedMemory) -> RtlResult:
        session = self._idle.get()
        try:
            return session(case, timing=memory)
        finally:
            self._idle.put(session)

    def _counts(self, call: Operation, result: RtlResult) -> _Counts:
        if result.faults or result.cycles is None or result.activity is None:
            raise InputError(
                f"{self.design.top} in {self.design.folder} fails on {call.describe()}: "
                f"{'; '.join(result.faults)}. Check the build with convsim cosim. If it is not "
                "meant to run that call, add the limit to its description, or use --whole"
            )
        reading, writing, _, buffers = result.activity
        return {"cycles": result.cycles, "reading": reading, "writing": writing} | {
            f"{field}.{name}": count
            for field, traffic in buffers.items()
            for name, count in traffic._asdict().items()
        }


def _key(call: Operation, memory: FixedMemory, zeros: bool) -> str:
    return content_key([repr((call.arguments, call.registers(), call.buffer_bytes, memory, zeros))])


def _seal(counts: object) -> str:
    return content_key([json.dumps(counts)])


def _recall(path: Path) -> _Counts | None:
    """None if the run is new, or its file is damaged."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        counts, seal = json.loads(path.read_bytes())
        if seal == _seal(counts):
            return dict(counts)
    return None


def _case(call: Operation, zeros: bool) -> Case:
    name = call.describe()
    # Plain random values: a convolution's own stimulus computes the layer to scale its data.
    inputs = Operation.stimulus(call, name, 0, call.ARITHMETIC)
    if zeros:
        inputs = Operands({field: np.zeros_like(a) for field, a in inputs.items()}, call.ARITHMETIC)
    return complete(Stimulus(name, call, inputs), expected=call.join_outputs(inputs))
