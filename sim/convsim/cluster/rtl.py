"""Co-simulation on workers. Each batch of cases runs in one simulator process."""

import functools
import itertools
import math
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from convsim.cluster.parcels import check_same
from convsim.cluster.scheduler import Cluster
from convsim.support.cache import cached_build
from convsim.support.errors import InputError, require_extra
from convsim.vectors.case import Case
from convsim_rtl import RtlDevice, RtlResult
from convsim_rtl.compilers import BenchBuild
from convsim_rtl.compilers.staging import key_parts
from convsim_rtl.device import until_runaways
from convsim_rtl.memories import IDEAL_MEMORY, MemoryTiming
from convsim_rtl.simulators import choose_simulator, simulator_version
from convsim_rtl.workload import LONG_CYCLES, rough_cycles, share_out

_MOST_COMPANIONS = 8
_CYCLES_PER_COMPANION_CYCLE = 8


class RtlBatch(NamedTuple):
    cases: list[Case]
    companions: list[Case]  # run first, only to leave behind whatever state they leave


def batches(device: RtlDevice, cases: Sequence[Case]) -> list[RtlBatch]:
    """The longest first. Short cases share processes as in a local run, while that is quick."""
    if device.jobs == 1:  # a case may need those before it
        return [RtlBatch(share, []) for share in device.shares(cases)]
    cycles = {case: rough_cycles(case.layer) for case in cases}
    long = LONG_CYCLES[choose_simulator(device.simulator)]
    short = [case for case in cases if cycles[case] < long]
    count = max(len(device.shares(short)), math.ceil(sum(map(cycles.__getitem__, short)) / long))
    planned = [RtlBatch(share, []) for share in share_out(short, count)]
    shortest = [] if device.timing_only else sorted(cases, key=cycles.__getitem__)
    for case in (case for case in cases if cycles[case] >= long):
        others = [other for other in shortest[:_MOST_COMPANIONS] if other is not case]
        totals = itertools.accumulate(cycles[other] for other in others)
        cheap = sum(total * _CYCLES_PER_COMPANION_CYCLE <= cycles[case] for total in totals)
        planned.append(RtlBatch([case], others[: cheap or 1]))
    return sorted(planned, key=lambda batch: -sum(map(cycles.__getitem__, batch.cases)))


class ShippedRtl:
    """A device with the contents of its design's files, which are read at once."""

    def __init__(self, device: RtlDevice) -> None:
        if device.waves:
            raise InputError("waves are not written on a cluster; run that case on this machine")
        design, simulator = device.design, choose_simulator(device.simulator)
        self._device = replace(device, simulator=simulator)
        self._version = simulator_version(simulator)
        paths = (*design.files, *design.data_files)
        self._files = {str(path.relative_to(design.folder)): path.read_bytes() for path in paths}

    def run(self, cluster: Cluster, cases: Sequence[Case]) -> Iterator[RtlResult]:
        device = self._device
        words = device.build(cases).words  # of the largest case, so that one build serves all
        plain = replace(device, design=replace(device.design, description=None))
        plain = replace(plain, memory=IDEAL_MEMORY)
        work = functools.partial(_run, plain, self._files, self._version, words)

        def results() -> Generator[RtlResult, None, None]:
            works = (functools.partial(work, b, self._memories(b)) for b in batches(device, cases))
            for answer in cluster.run(works):
                yield from answer

        return until_runaways(results(), cases)

    def _memories(self, batch: RtlBatch) -> dict[Case, MemoryTiming]:
        memory = self._device.memory
        return {c: memory(c) if callable(memory) else memory for c in itertools.chain(*batch)}


def _run(
    device: RtlDevice,
    files: dict[str, bytes],
    version: str | None,
    words: int,
    batch: RtlBatch,
    memories: dict[Case, MemoryTiming],
) -> list[RtlResult]:
    require_extra("cosim", "cocotb")
    simulator = choose_simulator(device.simulator)
    check_same(simulator, simulator_version(simulator), version)
    sources, folder = device.design.sources, _unpacked(files)

    def here(paths: Sequence[Path]) -> tuple[Path, ...]:
        return tuple(folder / path.relative_to(sources.folder) for path in paths)

    def with_clients_names(*texts: str) -> tuple[str, ...]:
        return tuple(text.replace(str(folder), str(sources.folder)) for text in texts)

    copy = replace(
        sources, folder=folder, files=here(sources.files), data_files=here(sources.data_files)
    )
    design = replace(device.design, sources=copy)
    device = replace(device, design=design, memory=memories.__getitem__)
    try:
        share = [*batch.companions, *batch.cases]
        results = list(device.run_shares(BenchBuild(design=design, words=words), [share]))
    except InputError as error:
        raise InputError(*with_clients_names(str(error))) from None
    return [
        replace(r, faults=with_clients_names(*r.faults), notes=with_clients_names(*r.notes))
        for r in results[len(batch.companions) :]
    ]


def _unpacked(files: dict[str, bytes]) -> Path:
    def write(folder: Path) -> None:
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)

    return cached_build("shipped", key_parts(files), write)
