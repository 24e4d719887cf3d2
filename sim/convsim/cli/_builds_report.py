"""The figures of builds that were timed in their RTL, for people and for programs."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from convsim.cli._csv import write_csv
from convsim.cli._latency_report import assumed_columns, print_causes, timing_cells
from convsim.cli._output import print_table, say
from convsim.cores.conv.family import Resources
from convsim.support.text import byte_size
from convsim.timing import System
from convsim.timing.build_sweeps import BUILD, BuildSweep
from convsim.timing.builds import SPENT_LABELS, BufferUse, Timed, total_buffers, total_spent
from convsim.timing.units import number_text, resources_text, time_text

if TYPE_CHECKING:
    from convsim_rtl.stopwatch import Stopwatch

NamedTimings = Sequence[tuple[str, Timed]]


def _figures(name: str, each: Timed, system: System) -> dict[str, Any]:
    return {
        "name": name,
        "cycles": each.cycles,
        "seconds": system.seconds(each.cycles),
        "method": each.method,
        "check_error": each.check_error,
        "bytes_read": sum(use.read_bytes for use in each.buffers.values()),
        "bytes_written": sum(use.written_bytes for use in each.buffers.values()),
    }


def _uses(buffers: Mapping[str, BufferUse]) -> dict[str, dict[str, float]]:
    return {
        name: use._asdict() | {"times_read": use.times_read, "mean_burst": use.mean_burst}
        for name, use in buffers.items()
    }


def build_facts(stopwatch: "Stopwatch", resources: Resources | None) -> dict[str, Any]:
    return {
        "rtl": str(stopwatch.design.folder),
        "top": stopwatch.design.top,
        "resources": resources._asdict() if resources else None,
        "runs": stopwatch.runs,
        "cached_runs": stopwatch.cached_runs,
        "simulated_cycles": stopwatch.simulated_cycles,
    }


def as_json(results: NamedTimings, system: System) -> dict[str, Any]:
    timings = [each for _, each in results]
    spent = total_spent(timings)
    seconds = system.seconds(sum(spent))
    layers = [
        _figures(name, each, system)
        | {"breakdown": each.spent._asdict(), "buffers": _uses(each.buffers)}
        | {"layer": vars(each.layer)}
        for name, each in results
    ]
    return {
        "layers": layers,
        "total_cycles": sum(spent),
        "total_seconds": seconds,
        "frames_per_second": 1 / seconds,
        "breakdown": spent._asdict(),
        "buffers": _uses(total_buffers(timings)),
    } | system.board_json()


def write_figures(path: Path, results: NamedTimings, system: System) -> None:
    rows = [
        _figures(name, each, system)
        | each.spent._asdict()
        | {f"{b}.{key}": n for b, use in _uses(each.buffers).items() for key, n in use.items()}
        | vars(each.layer)
        | assumed_columns(system)
        | {"projection": system.is_unfitted}
        for name, each in results
    ]
    write_csv(path, list(rows[0]), (row.values() for row in rows))


def print_summary(
    results: NamedTimings, system: System, stopwatch: "Stopwatch", resources: Resources | None
) -> None:
    timings = [each for _, each in results]
    spent = total_spent(timings)
    total = sum(spent)
    rows = [
        (name, each.layer.describe(), *timing_cells(each.cycles, total, system), each.method)
        for name, each in results
    ]
    rows.append(("total", "", *timing_cells(total, total, system), ""))
    header = ("layer", "shape", "cycles", "time", "share", "simulated")
    print_table(header, rows, text_columns=(0, 1, 5))
    say()
    causes = dict(zip(SPENT_LABELS.values(), spent, strict=True))
    print_causes({cause: n for cause, n in causes.items() if n or cause != "host"}, system)
    say()
    print_table(
        ("buffer", "size", "read", "times read", "written", "mean burst"),
        [
            (
                name,
                byte_size(use.size_bytes),
                byte_size(use.read_bytes),
                f"{use.times_read:,.1f}",
                byte_size(use.written_bytes),
                f"{use.mean_burst:.1f}",
            )
            for name, use in total_buffers(timings).items()
        ],
    )
    say(f"\n{number_text(1 / system.seconds(total))} frames per second, counting core calls only.")
    reported = f"; its report says {resources_text(resources)}" if resources else ""
    say(f"Build: {stopwatch.design.top} in {stopwatch.design.folder}{reported}")
    say(f"{effort([stopwatch])}\nAssumed: {system.describe_board()}")


def effort(stopwatches: Iterable["Stopwatch"]) -> str:
    counts = ((each.simulated_cycles, each.runs, each.cached_runs) for each in stopwatches)
    return "Simulated {:,} cycles in {:,} runs, and took {:,} runs from the cache.".format(
        *map(sum, zip(*counts, strict=True))
    )


def sweep_records(result: BuildSweep, resources: Mapping[str, Resources]) -> list[dict[str, Any]]:
    unknown = dict.fromkeys(Resources._fields)
    return [
        dict(zip(result.axes, key, strict=True))
        | {"seconds": point.seconds, "cycles": point.cycles, "method": point.method}
        | point.spent._asdict()
        | vars(point.system.memory)
        | {"clock_mhz": point.system.clock_mhz, "projection": point.system.is_unfitted}
        | (resources[key[-1]]._asdict() if key[-1] in resources else unknown)
        for key, point in result.points.items()
    ]


def print_points(result: BuildSweep) -> None:
    """A speed-up is over the first build, at the same point."""
    first, rows = result.axes[BUILD][0], []
    for key, point in result.points.items():
        base = result.points.get((*key[:-1], first))
        gain = f"{base.cycles / point.cycles:.2f}x" if base else "-"
        shares = (f"{cycles / point.cycles:.0%}" for cycles in point.spent[:3])
        rows.append((*key, point.cycles, time_text(point.seconds), gain, *shares, point.method))
    figures = ("cycles", "time", "speed-up", "computing", "reads", "writes", "simulated")
    header = (*result.axes, *figures)
    print_table(header, rows, text_columns=(len(result.axes) - 1, len(header) - 1))


def print_resources(names: Iterable[str], resources: Mapping[str, Resources]) -> None:
    unknown = ("-", "-", "-")
    rows = [
        (name, dsps, rams if rams == "-" else f"{rams:g}", luts)
        for name in names
        for dsps, rams, luts in [resources.get(name, unknown)]
    ]
    say()
    print_table(("build's report", "DSPs", "BRAM36", "LUTs"), rows)
