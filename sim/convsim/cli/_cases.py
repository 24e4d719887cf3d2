"""Choosing the cases that a command runs."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from convsim.support.errors import InputError

if TYPE_CHECKING:
    from convsim.core.catalogue import Ip
    from convsim.core.operation import Operation
    from convsim.vectors import Case


def select_cases(
    vectors: Path | None,
    *,
    lanes: int | None,
    seed: int,
    only: list[str] | None,
    exclude: list[str] | None = None,
    random: int | None = None,
    long: bool = False,
    default_lanes: int | None = None,
    ip: "Ip | None" = None,
) -> list["Case"]:
    """The cases in `vectors`, or random ones, or the default suite.

    With `long`, the whole suite has its long cases too. Whoever narrows it must name them.
    """
    from convsim.core.catalogue import STOCK_CORE
    from convsim.vectors import choose_cases, read_cases
    from convsim.vectors.select import matching

    if vectors is None:
        cases = choose_cases(
            default_lanes if lanes is None else lanes,
            seed,
            ip=ip or STOCK_CORE,
            only=only or (),
            exclude=exclude or (),
            random=random,
            long=long and not (only or exclude),
        )
    elif random:
        raise InputError("--random makes its own cases, so give either it or VECTORS")
    else:
        cases = matching(read_cases(vectors, ip), only or (), exclude or ())
    if lanes is not None and (other := [case for case in cases if case.layer.lanes != lanes]):
        raise InputError(f"--lanes is {lanes}, but {other[0].name} has K = {other[0].layer.lanes}")
    return cases


def too_long(named: Iterable[tuple[str, "Operation"]], max_cycles: int | None) -> list[str]:
    """The names of the calls that are predicted to take more cycles, under ideal memory."""
    from convsim.timing import System

    if not max_cycles:
        return []
    cycles = {name: System().least_cycles(call) for name, call in named}
    left_out = [name for name, count in cycles.items() if count > max_cycles]
    if cycles and len(left_out) == len(cycles):
        raise InputError(f"--max-cycles is {max_cycles}, but every case is predicted to be longer")
    return left_out
