"""Deals cases out to processes, so that state which one call leaves for another shows."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from convsim.core.operation import Operation
from convsim.vectors import Case
from convsim_hls.build import Optimisation

_LITERAL_EFFORT = 80_000  # for all the cases that run unoptimised
_REPEATED_EFFORT = 10_000  # of a chain's own cases
_CHAIN_EFFORT = {Optimisation.LITERAL: 20_000, Optimisation.FAST: 200_000}
_CHAIN_CASES = 8
_CHAIN_PER_COMPANION = 8


class Chain(NamedTuple):
    """The work of one process."""

    optimisation: Optimisation
    cases: list[Case]  # those that it gives results for
    calls: list[Case]
    spot_check: Case | None = None  # also begin this one unoptimised


def effort(layer: Operation) -> float:
    """Steps at K = 8, since ap_int takes longer over a wider word."""
    lanes = layer.lanes
    return (layer.steps() + sum(layer.buffer_bytes) / (2 * lanes)) * lanes * (1 + lanes // 8) / 16


def chains(cases: Sequence[Case], all_literal: bool) -> list[Chain]:
    """Small cases first, to fail early; then the longest, so that none is left to run alone.

    Every case follows another call and is followed by one, however few and large the cases are.
    """
    efforts = {case: effort(case.layer) for case in cases}
    ordered = sorted(efforts, key=efforts.__getitem__)
    small = _within(ordered, efforts, _LITERAL_EFFORT)
    for_large = Optimisation.LITERAL if all_literal else Optimisation.FAST
    least = _CHAIN_PER_COMPANION * efforts[ordered[0]]
    # They take turns, since any one of them might leave the state as it found it.
    companions = itertools.cycle(small[:_CHAIN_CASES] or ordered[:1])
    planned: list[Chain] = []
    for optimisation, group in (
        (Optimisation.LITERAL, small),
        (for_large, ordered[len(small) :][::-1]),
    ):
        while group:
            fitting = _within(
                group[:_CHAIN_CASES], efforts, max(least, _CHAIN_EFFORT[optimisation])
            )
            own, group = group[: len(fitting) or 1], group[len(fitting) or 1 :]
            companion = next(companions)
            repeats = _within(sorted(own, key=efforts.__getitem__), efforts, _REPEATED_EFFORT)
            rest = [case for case in own if case is not companion]
            calls = [companion, *rest, *(c for c in repeats[::-1] if c is not companion), companion]
            planned.append(Chain(optimisation, own, calls))
    if not (small or all_literal):
        planned[-1] = planned[-1]._replace(spot_check=ordered[0])
    return planned


def _within(cases: list[Case], efforts: dict[Case, float], most: float) -> list[Case]:
    totals = itertools.accumulate(efforts[case] for case in cases)
    return [case for case, total in zip(cases, totals, strict=True) if total <= most]
