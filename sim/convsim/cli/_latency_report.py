"""The figures of `convsim latency`, for people and for programs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from convsim.cli._csv import write_csv
from convsim.cli._output import print_table, say
from convsim.timing import Breakdown, Estimate, System
from convsim.timing.advice import LoopTripCount, WhatIf
from convsim.timing.boards import FITTED_BOARD
from convsim.timing.model import BREAKDOWN_LABELS
from convsim.timing.units import number_text, time_text

NamedEstimates = Sequence[tuple[str, Estimate]]


def _figures(name: str, each: Estimate, system: System) -> dict[str, Any]:
    return {
        "name": name,
        "cycles": each.cycles,
        "seconds": system.seconds(each.cycles),
        "trip_count_estimate": each.trip_count_estimate,
        "reads": each.reads,
        "writes": each.writes,
        "bytes_read": each.bytes_read,
        "bytes_written": each.bytes_written,
        "lane_utilisation": each.lane_utilisation,
        "projection": system.is_projection([each.layer]),
    }


def _total_breakdown(results: NamedEstimates) -> Breakdown:
    return Breakdown(*map(sum, zip(*(each.breakdown for _, each in results), strict=True)))


def as_json(results: NamedEstimates, system: System) -> dict[str, Any]:
    breakdown = _total_breakdown(results)
    seconds = system.seconds(sum(breakdown))
    return {
        "layers": [
            _figures(name, each, system)
            | {
                "breakdown": each.breakdown._asdict(),
                "trip_counts": each.trip_counts._asdict(),
                "layer": vars(each.layer),
            }
            for name, each in results
        ],
        "total_cycles": sum(breakdown),
        "total_trip_count_estimate": sum(each.trip_count_estimate for _, each in results),
        "total_seconds": seconds,
        "frames_per_second": 1 / seconds,
        "breakdown": breakdown._asdict(),
    } | system.as_json(each.layer for _, each in results)


def assumed_columns(system: System) -> dict[str, Any]:
    memory: dict[str, Any] = system.settings()["memory"]
    return memory | {
        "lower_bound": system.memory.is_ideal,
        "clock_mhz": system.clock_mhz,
        "host_cycles": system.host_cycles,
    }


def timing_cells(cycles: int, total: int, system: System) -> tuple[int, str, str]:
    return cycles, time_text(system.seconds(cycles)), f"{cycles / total:.1%}"


def print_causes(causes: Mapping[str, int], system: System) -> None:
    total = sum(causes.values())
    rows = [(cause, *timing_cells(cycles, total, system)) for cause, cycles in causes.items()]
    print_table(("spent on", "cycles", "time", "share"), rows)


def write_figures(path: Path, results: NamedEstimates, system: System) -> None:
    assumed = assumed_columns(system)
    rows = [
        _figures(name, each, system) | each.breakdown._asdict() | vars(each.layer) | assumed
        for name, each in results
    ]
    write_csv(path, list(rows[0]), (row.values() for row in rows))


def print_summary(results: NamedEstimates, system: System) -> None:
    breakdown = _total_breakdown(results)
    total = sum(breakdown)
    reported = sum(each.trip_count_estimate for _, each in results)
    rows: list[Sequence[object]] = [
        (
            name,
            e.layer.describe(),
            *timing_cells(e.cycles, total, system),
            e.trip_count_estimate,
            f"{e.lane_utilisation:.0%}",
        )
        for name, e in results
    ]
    rows.append(("total", "", *timing_cells(total, total, system), reported, ""))
    header = ("layer", "shape", "cycles", "time", "share", "trip-count estimate", "lanes used")
    print_table(header, rows, text_columns=(0, 1))
    say()
    print_causes(dict(zip(BREAKDOWN_LABELS.values(), breakdown, strict=True)), system)
    say(
        f"\nThe trip-count estimate is {1 - reported / total:.0%} low: "
        "it leaves out the read stalls and the output read and write."
    )
    say(f"{number_text(1 / system.seconds(total))} frames per second, counting core calls only.")
    if system.memory.is_ideal:
        board = System.on_board(FITTED_BOARD.name, core=system.core, host_cycles=system.host_cycles)
        cycles = sum(board.estimate(each.layer).cycles for _, each in results)
        on_board = board.excess(max(each.layer.lanes for _, each in results)) or (
            f"with --board {board.board} this takes "
            f"{time_text(board.seconds(cycles))} at {board.clock_mhz:g} MHz"
        )
        say(f"No board has ideal memory: {on_board}.")
    say(f"Assumed: {system.describe(each.layer for _, each in results)}")


def print_what_if(outcomes: Sequence[WhatIf], system: System) -> None:
    say()
    rows = [
        (change, cycles, time_text(system.seconds(cycles)), f"{speedup:.2f}x", "projection" * guess)
        for change, cycles, speedup, guess in outcomes
    ]
    print_table(("what if", "cycles", "time", "speed-up", ""), rows, text_columns=(0, 4))


def print_pragmas(loops: Sequence[LoopTripCount]) -> None:
    say()
    for loop in loops:
        say(f"// in the {loop.loop} loop\n{loop.pragma}")
