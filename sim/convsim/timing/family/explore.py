"""Chooses the member for a network and a board, and says what holds it back."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from convsim.cores.conv.family import RESOURCE_LABELS, Member, Resources
from convsim.cores.conv.geometry import LANE_COUNTS, check_lanes
from convsim.cores.conv.layer import Layer
from convsim.support.errors import InputError, check_choice
from convsim.timing.boards import FITTED_BOARD, Board, find_board
from convsim.timing.family.calls import Calls
from convsim.timing.family.search import Candidate, MemberSearch
from convsim.timing.parameters import MEASURED_BUILD, ByLanes, check_some
from convsim.timing.system import System

# The share of a part that a design may take. The rest is for routing and the logic around it.
USABLE = (0.9, 0.8, 0.7)
MEMORY_PORT = "the memory port"
_AS_FAST = 1.02  # a design within this of the fastest is chosen if it is smaller


class Exploration(NamedTuple):
    layers: Sequence[Layer]  # at the chosen K
    system: System  # the chosen member on the board
    chosen: Candidate
    candidates: list[Candidate]  # all that were tried and fit, fastest first
    stock_cycles: int
    stock_lanes: int
    gains: dict[str, float]  # the speed-up from twice as much of each thing, greatest first

    @property
    def board(self) -> Board:
        return find_board(self.system.board or FITTED_BOARD.name)

    @property
    def limit(self) -> str:
        return next(iter(self.gains))

    @property
    def speedup(self) -> float:
        return self.stock_cycles / self.chosen.cycles

    def frames_per_second(self, cycles: int) -> float:
        return 1 / self.system.seconds(cycles)

    def trade_offs(self, resource: str = "dsps") -> list[Candidate]:
        """The designs that are faster than all that take less of this resource, smallest first."""
        best: list[Candidate] = []
        for candidate in self.candidates:
            if not best or getattr(candidate.resources, resource) < getattr(
                best[-1].resources, resource
            ):
                best.append(candidate)
        return best[::-1]


def usable(board: Board) -> Resources:
    return Resources(
        *(int(has * share) for has, share in zip(board.resources, USABLE, strict=True))
    )


def explore(
    layers: Sequence[Layer],
    board: str | System = FITTED_BOARD.name,
    *,
    by_lanes: ByLanes | None = None,
    **fixed: Any,
) -> Exploration:
    """The smallest member that is about as fast as any that fits. Keywords fix its parameters.

    `board` is a name, or a System on a board whose memory or clock was changed.
    `by_lanes` gives the layers at each K, if they differ in more than their `lanes`.
    """
    check_some(layers)
    system = board if isinstance(board, System) else System.on_board(board)
    if system.board is None:
        raise InputError("the system names no board; make it with System.on_board")
    part = find_board(system.board)
    budget, memory = usable(part), system.memory
    by_lanes = by_lanes or functools.cache(lambda k: [replace(each, lanes=k) for each in layers])
    for name in fixed:
        check_choice("the parameter", name, vars(Member()))
    tried = [check_lanes(fixed["lanes"])] if "lanes" in fixed else LANE_COUNTS
    calls = {lanes: Calls(by_lanes(lanes), memory) for lanes in tried}
    search = MemberSearch(calls, memory, fixed, part.ultrascale)
    if not (candidates := search.within(budget)):
        settings = ", ".join(f"{name} {value}" for name, value in fixed.items())
        raise InputError(
            f"no member with {settings} fits in the {budget.dsps} DSPs, {budget.block_rams} block "
            f"RAMs and {budget.luts:,} LUTs that are usable on {part.name}"
        )
    fastest, lanes = candidates[0].cycles, max(layer.lanes for layer in layers)
    chosen = min(
        (each for each in candidates if each.cycles <= _AS_FAST * fastest),
        # At another K, every buffer would have to be packed again.
        key=lambda each: (each.member.lanes != lanes, each.resources, each.cycles),
    )
    while "burst" not in fixed and chosen.member.burst > 1:  # long bursts hold up other masters
        shorter = search.cost(replace(chosen.member, burst=chosen.member.burst // 2))
        if shorter.cycles > _AS_FAST * fastest:
            break
        chosen = shorter

    def gain(search: MemberSearch, budget: Resources) -> float:
        return max(fastest / search.within(budget)[0].cycles, 1.0)

    gains = {
        label: gain(search, budget._replace(**{name: 2 * getattr(budget, name)}))
        for name, label in RESOURCE_LABELS.items()
    }
    faster = memory.with_half_the_latency().with_twice_the_port()
    gains[MEMORY_PORT] = gain(MemberSearch(calls, faster, fixed, part.ultrascale), budget)
    stock = replace(system, core=MEASURED_BUILD, host_cycles=0)
    return Exploration(
        by_lanes(chosen.member.lanes),
        replace(stock, core=chosen.member),
        chosen,
        candidates,
        sum(stock.estimate(layer).cycles for layer in layers),
        lanes,
        dict(sorted(gains.items(), key=lambda item: -item[1])),
    )
