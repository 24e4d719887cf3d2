"""Fitting a board's memory latencies and per-call overhead to layers timed on it."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from convsim.cores.conv.layer import Layer
from convsim.support.errors import InputError
from convsim.timing.boards import FITTED_BOARD
from convsim.timing.builds import CallTimer, time_each
from convsim.timing.parameters import IDEAL, Core, Memory
from convsim.timing.system import System

Floats = NDArray[np.float64]

PARAMETERS = ("read_latency", "write_latency", "host_cycles")
_ADVICE = (
    "time a layer with a long inner loop (many input channels), one with a short inner loop "
    "and many outputs (1x1, few input channels), and a tiny one"
)
_POOR_RESIDUAL = 0.1
_LOOSE_ERROR = 0.25  # a standard error above this share of the value leaves it undecided
_TIMER_TOLERANCE = 0.02
_MOST_ROUNDS = 6
_STEP = 2  # of a latency, to find its slope
_HALF_AS_SLOW = (0.0005, -0.001, 0)  # one more equation, for timings that are one short


class BoardFit(NamedTuple):
    system: System
    predicted: list[int]  # cycles, for each run
    residuals: list[float]  # (predicted - measured) / measured
    standard_errors: dict[str, float]  # empty when no run is left over to judge the noise by
    doubts: list[str]


def fit_board(runs: Sequence[tuple[Layer, float]], system: System | None = None) -> BoardFit:
    """`system` with the memory and host cycles that best explain each (layer, cycles).

    Errors are weighed relative to each run, so small layers count as much as large ones.
    """
    ideal = replace(system or System(), memory=IDEAL, host_cycles=0, board=None)
    if not isinstance(core := ideal.core, Core):
        raise InputError("to fit a board to timings of a faster core, name its RTL with --rtl")
    _check_enough(runs)
    bounds = [ideal.estimate(layer) for layer, _ in runs]
    measured = np.array([cycles for _, cycles in runs], float)
    # Cycles are linear in the three: each stalled read, output and call pays for one.
    design = np.array([(b.stalled_reads + b.writes, b.writes, 1) for b in bounds], float)
    design /= measured[:, None]
    excess = 1 - np.array([bound.cycles for bound in bounds], float) / measured
    _check_separable(design)
    _check_possible(excess, ideal)

    read_extra, write_extra, host_cycles = _whole_solution(design, excess)
    read_latency = core.read_stall(IDEAL) + read_extra + core.consume_slots - core.read_adapter
    memory = Memory(read_latency if read_extra else 1, 1 + write_extra)
    fitted = replace(ideal, memory=memory, host_cycles=host_cycles)
    predicted = [fitted.estimate(layer).cycles for layer, _ in runs]
    return _judged(fitted, predicted, measured, design)


def fit_board_to_build(
    runs: Sequence[tuple[Layer, float]], stopwatch: CallTimer, system: System | None = None
) -> BoardFit:
    """As `fit_board`, for a build of any schedule. The port width of `system` is kept.

    Its cycles are linear in the latencies only in stretches, so the fit is repeated from where
    the last one ended.
    """
    _check_enough(runs)
    start = replace(system or System(), host_cycles=0, board=None)
    measured = np.array([cycles for _, cycles in runs], float)

    def on(read_latency: int, write_latency: int) -> System:
        return replace(start, memory=Memory(read_latency, write_latency, start.memory.port_bits))

    def cycles_on(*systems: System) -> Floats:
        timings = time_each([(layer, each) for each in systems for layer, _ in runs], stopwatch)
        return np.array([each.cycles for each in timings], float).reshape(len(systems), -1)

    _check_possible(1 - cycles_on(on(1, 1))[0] / measured, start)
    read, write = FITTED_BOARD.memory.read_latency, FITTED_BOARD.memory.write_latency
    fits: dict[tuple[int, int], BoardFit] = {}
    while (read, write) not in fits and len(fits) < _MOST_ROUNDS:
        here, *slower = cycles_on(on(read, write), on(read + _STEP, write), on(read, write + _STEP))
        slopes = [(cycles - here) / _STEP for cycles in slower]
        design = np.column_stack([*slopes, np.ones(len(runs))]) / measured[:, None]
        excess = 1 - here / measured
        host = round(_non_negative_solution(design[:, 2:], excess)[0])
        excess += design[:, :2] @ (read - 1, write - 1)
        notes = []
        if _tangled(design):  # as when bursts hide every write's latency
            design, excess = np.vstack([design, _HALF_AS_SLOW]), np.append(excess, 0)
            _check_separable(design)
            notes = ["these timings leave write_latency open, so it is about half of read_latency"]
        fitted = replace(on(read, write), host_cycles=host)
        fit = _judged(fitted, [round(each) + host for each in here], measured, design)
        fits[read, write] = fit._replace(doubts=notes + fit.doubts)
        read, write = (1 + extra for extra in _whole_solution(design, excess)[:2])
    # Of equally good ones, the last.
    return min(reversed(fits.values()), key=lambda fit: round(math.hypot(*fit.residuals), 9))


def _judged(fitted: System, predicted: list[int], measured: Floats, design: Floats) -> BoardFit:
    residuals = np.array(predicted, float) / measured - 1
    errors = _standard_errors(design, residuals)
    return BoardFit(
        fitted, predicted, residuals.tolist(), errors, _doubts(fitted, residuals, errors)
    )


def _check_enough(runs: Sequence[object]) -> None:
    if len(runs) < len(PARAMETERS):
        raise InputError(f"{len(runs)} timings cannot separate {', '.join(PARAMETERS)}: {_ADVICE}")


def _check_possible(excess: Floats, system: System) -> None:
    """`excess` is the share of each timing that ideal memory leaves unexplained."""
    if np.median(excess) < -_TIMER_TOLERANCE:
        raise InputError(
            f"most timings are faster than ideal memory allows at {system.clock_mhz:g} MHz; "
            "check the clock, the build's constants and the unit of the times"
        )


def _tangled(design: Floats) -> list[str]:
    _, strengths, directions = np.linalg.svd(_unit_columns(design)[0], full_matrices=False)
    unseen = directions[strengths < 1e-9]
    return list(itertools.compress(PARAMETERS, np.abs(unseen).max(axis=0, initial=0) > 1e-6))


def _check_separable(design: Floats) -> None:
    if tangled := _tangled(design):
        raise InputError(f"these layers cannot separate {' from '.join(tangled)}: {_ADVICE}")


def _unit_columns(design: Floats) -> tuple[Floats, Floats]:
    """The columns differ by many orders of magnitude, which would pass for a lack of rank."""
    lengths = np.linalg.norm(design, axis=0)
    lengths[lengths == 0] = 1
    return design / lengths, lengths


def _loss(design: Floats, target: Floats, solution: Floats | Sequence[int]) -> float:
    return float(np.linalg.norm(design @ solution - target))


def _non_negative_solution(design: Floats, target: Floats) -> Floats:
    """With three unknowns, trying each choice of those held at zero is exact and quick."""
    unit, lengths = _unit_columns(design)
    candidates = [
        np.linalg.lstsq(unit * free, target)[0] * free / lengths
        for free in itertools.product((0, 1), repeat=len(lengths))
    ]
    allowed = (candidate for candidate in candidates if candidate.min() >= 0)
    return min(allowed, key=lambda candidate: _loss(design, target, candidate))


def _whole_solution(design: Floats, target: Floats) -> list[int]:
    """Rounds one unknown at a time, both ways, and lets the later ones make up for it."""
    candidates: list[list[int]] = [[]]
    for fixed in range(design.shape[1]):
        rounded = []
        for known in candidates:
            value = _non_negative_solution(design[:, fixed:], target - design[:, :fixed] @ known)[0]
            rounded += [[*known, math.floor(value)], [*known, math.ceil(value)]]
        candidates = rounded
    return min(candidates, key=lambda candidate: _loss(design, target, candidate))


def _standard_errors(design: Floats, residuals: Floats) -> dict[str, float]:
    spare_runs = len(residuals) - len(PARAMETERS)
    if not spare_runs:
        return {}
    unit, lengths = _unit_columns(design)
    noise = np.linalg.norm(residuals) / math.sqrt(spare_runs)
    errors = noise * np.linalg.norm(np.linalg.pinv(unit), axis=1) / lengths
    return dict(zip(PARAMETERS, errors.tolist(), strict=True))


def fitted_values(system: System) -> dict[str, int]:
    values = (system.memory.read_latency, system.memory.write_latency, system.host_cycles)
    return dict(zip(PARAMETERS, values, strict=True))


def _doubts(system: System, residuals: Floats, errors: dict[str, float]) -> list[str]:
    doubts = []
    if not errors:
        doubts.append("three timings always fit three parameters; time more layers to test the fit")
    values = fitted_values(system)
    if loose := [name for name in errors if errors[name] > max(1, _LOOSE_ERROR * values[name])]:
        doubts.append(
            f"at this noise the timings cannot separate {', '.join(loose)} from the rest: {_ADVICE}"
        )
    if (worst := np.abs(residuals).max()) > _POOR_RESIDUAL:
        doubts.append(
            f"the fit misses one timing by {worst:.0%}; check that the board's clock is "
            f"{system.clock_mhz:g} MHz, and look for a disturbed run"
        )
    return doubts
