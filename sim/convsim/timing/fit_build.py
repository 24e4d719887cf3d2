"""A build's constants, from cycle counts measured at its ports.

Once the memory is slow enough that reads stall, cycles are linear in four sums of the constants.
A fifth number, the reads in flight, decides how many reads stall, and is found by search.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from convsim.cores.conv.layer import Layer
from convsim.timing.model import estimate
from convsim.timing.parameters import MEASURED_BUILD, READS_PER_ITERATION, Core, Memory
from convsim.timing.schedule import count_work

MOST_CONSUME_SLOTS = 250
# No pipeline hides these latencies. Their difference counts the stalls.
_SLOW = Memory(read_latency=MOST_CONSUME_SLOTS)
_SLOWER = Memory(read_latency=MOST_CONSUME_SLOTS + 10)
_LONG_KERNEL_SIDES = (4, 16, 64, 255)


class Experiment(NamedTuple):
    name: str
    layer: Layer
    memory: Memory


class Measurement(NamedTuple):
    experiment: Experiment
    cycles: int


class Calibration(NamedTuple):
    core: Core
    probes: list[Measurement]  # what the core was fitted to
    checks: list[Measurement]  # what it was not

    def predicted(self, run: Measurement) -> int:
        return estimate(run.experiment.layer, run.experiment.memory, self.core).cycles

    @property
    def misses(self) -> list[Measurement]:
        return [run for run in self.probes + self.checks if self.predicted(run) != run.cycles]


def calibrate(
    lanes: int, measure: Callable[[Sequence[Experiment]], list[Measurement]]
) -> Calibration:
    """Fit a build that `measure` times. A deep pipeline is given longer probes."""
    shortest, *longer = _LONG_KERNEL_SIDES
    checks = check_experiments(lanes)
    runs = measure([*_short_probes(lanes), *_long_probes(lanes, shortest), *checks])
    probes = [run for run in runs if run.experiment not in checks]
    for side in longer:
        in_flight = _reads_in_flight(probes)
        reads = max(count_work(run.experiment.layer, in_flight).pipeline_reads for run in probes)
        # From this many reads on, one more in flight always means fewer stalls.
        if reads >= in_flight * (in_flight + 1):
            break
        probes += measure(_long_probes(lanes, side))
    return Calibration(fit_build(probes), probes, [run for run in runs if run.experiment in checks])


def fit_build(probes: Sequence[Measurement]) -> Core:
    """The valid build nearest to runs whose memory is slow enough to stall it.

    Constants that are only seen as a sum are split as in the measured build.
    """
    in_flight = _reads_in_flight(probes)
    sums, _ = _solve(probes, in_flight)
    per_call, per_output, ii, stall_offset = (round(value) for value in sums.tolist())
    per_call, per_output, ii = max(per_call, 0), max(per_output, 0), max(ii, 1)

    iterations, reads = divmod(in_flight, READS_PER_ITERATION)
    consume_slots = iterations * ii + reads
    port_overhead = min(MEASURED_BUILD.port_overhead, per_call)
    write_adapter = min(MEASURED_BUILD.write_adapter, per_output)
    depth_and_overhead = per_output - write_adapter + ii + 1
    stages_after_reads = MEASURED_BUILD.depth - MEASURED_BUILD.consume_slots
    depth = min(consume_slots + stages_after_reads, depth_and_overhead)
    return Core(
        lanes=probes[0].experiment.layer.lanes,
        ii=ii,
        depth=depth,
        output_overhead=depth_and_overhead - depth,
        call_overhead=per_call - port_overhead,
        consume_slots=consume_slots,
        read_adapter=max(stall_offset + consume_slots, 0),
        write_adapter=write_adapter,
        port_overhead=port_overhead,
        calibrated=True,
    )


def _reads_in_flight(probes: Sequence[Measurement]) -> int:
    """The best fit, and the largest of equally good ones."""
    candidates = range(MOST_CONSUME_SLOTS * READS_PER_ITERATION, 0, -1)
    return min(candidates, key=lambda in_flight: round(_solve(probes, in_flight)[1], 3))


def _solve(probes: Sequence[Measurement], in_flight: int) -> tuple[NDArray[np.float64], float]:
    """The cycles per call, output, iteration and stall beyond the memory's own; and the misfit."""
    counts, targets = [], []
    for (_, layer, memory), cycles in probes:
        work = count_work(layer, in_flight)
        stalls = work.stalled_reads + work.outputs  # each output's own read stalls too
        counts.append((work.calls, work.outputs, work.iterations, stalls))
        targets.append(cycles - stalls * memory.read_latency - work.outputs * memory.write_latency)
    matrix = np.array(counts, np.float64)
    sums = np.linalg.lstsq(matrix, targets)[0].astype(np.float64)
    return sums, float(np.linalg.norm(matrix @ sums - targets))


def _short_probes(lanes: int) -> list[Experiment]:
    def pixel(chout: int, side: int) -> Layer:
        return Layer(chin=lanes, hin=1, win=1, chout=chout, kx=side, ky=side, lanes=lanes)

    return [
        Experiment("one_output", pixel(chout=1, side=1), _SLOW),
        Experiment("two_outputs", pixel(chout=2, side=1), _SLOW),
        Experiment("padding_taps", pixel(chout=1, side=3), _SLOW),  # slots with no reads give II
    ]


def _long_probes(lanes: int, side: int) -> list[Experiment]:
    layer = Layer(
        chin=2 * lanes, hin=side, win=side, chout=1, kx=side, ky=side, mode="valid", lanes=lanes
    )
    return [
        Experiment(f"long_{side}", layer, _SLOW),
        Experiment(f"long_{side}_slower", layer, _SLOWER),
    ]


def check_experiments(lanes: int) -> list[Experiment]:
    """Layers and memories unlike the probes', the ideal memory among them."""

    def experiment(name: str, read: int, write: int, groups: int, **fields: Any) -> Experiment:
        layer = Layer(chin=groups * lanes - lanes // 2, lanes=lanes, **fields)
        return Experiment(name, layer, Memory(read, write))

    return [
        experiment("same_3x3", 1, 1, groups=1, hin=4, win=5, chout=2),
        experiment("valid_3x3", 2, 9, groups=2, hin=4, win=4, chout=3, mode="valid", relu=False),
        experiment("pointwise", 1, 1, groups=3, hin=1, win=2, chout=lanes + 1, kx=1, ky=1),
        experiment("strided_5x5", 7, 3, groups=1, hin=6, win=7, chout=1, kx=5, ky=5, sx=2, sy=3),
        experiment("even_kernel", 20, 10, groups=3, hin=3, win=4, chout=1, kx=4, ky=2, relu=False),
        experiment("wide_padding", 45, 2, groups=2, hin=2, win=2, chout=1, kx=7, ky=7),
        experiment("column", 3, 30, groups=5, hin=5, win=1, chout=2, kx=1, ky=3, relu=False),
        experiment("dense", 1, 1, groups=37, hin=3, win=3, chout=2, mode="valid", relu=False),
        experiment(
            "dense_slow", 100, 40, groups=29, hin=2, win=2, chout=1, kx=2, ky=2, mode="valid"
        ),
    ]
