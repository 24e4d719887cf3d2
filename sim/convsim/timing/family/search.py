"""Finds the fastest members that fit a budget, without trying them all."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from convsim.cores.conv.family import Member, Resources, channel_counts, longest_burst
from convsim.support.errors import InputError
from convsim.timing.family.calls import Calls
from convsim.timing.family.resources import estimate_resources
from convsim.timing.parameters import Memory

_BURST = 64
_FINALISTS = 8
# The values to try. A smaller buffer would still take whole block RAMs.
_BUFFERS = {
    "overlap": (True, False),
    "weight_words": (256, 512, 1024),
    "line_words": (512, 1024, 2048, 4096, 8192, 16384),
    "sum_words": (512, 1024, 2048),
}
_MIDDLING = [  # in the order of preference
    {"line_words": words, "overlap": overlap}
    for words, overlap in ((2048, True), (1024, True), (512, True), (512, False))
]
_EVERY_SIZE = [dict(zip(_BUFFERS, v, strict=True)) for v in itertools.product(*_BUFFERS.values())]


class Candidate(NamedTuple):
    member: Member
    cycles: int  # of all the layers
    resources: Resources


class MemberSearch:
    """Of one network, given its calls at each K. `fixed` holds the parameters that are set."""

    def __init__(
        self, calls: Mapping[int, Calls], memory: Memory, fixed: dict[str, Any], ultrascale: bool
    ) -> None:
        self._calls, self._memory, self._fixed, self._ultrascale = calls, memory, fixed, ultrascale
        self._costed: dict[Member, Candidate] = {}
        self.arrays = self._arrays()

    def cost(self, member: Member) -> Candidate:
        if member not in self._costed:
            cycles = self._calls[member.lanes].cycles(member, self._memory)
            self._costed[member] = Candidate(member, cycles, self._resources(member))
        return self._costed[member]

    def within(self, budget: Resources) -> list[Candidate]:
        """Fastest first. Every array is tried with middling buffers, and the best with all."""
        found: list[Candidate] = []
        for array in self.arrays:
            found += itertools.islice(self._fitting(array, _MIDDLING, budget), 1)
        for finalist in sorted(found, key=_by_cycles)[:_FINALISTS]:
            found += self._fitting(finalist.member, _EVERY_SIZE, budget)
        return sorted(set(found), key=_by_cycles)

    def _arrays(self) -> list[Member]:
        """Each K, with each number of channels that saves some layer a pass over its input."""
        arrays: dict[tuple[int, ...], Member] = {}
        refusals = []
        for lanes, calls in self._calls.items():
            chouts = {layer.chout for layer in calls.counts}
            burst = min(_BURST, longest_burst(lanes))
            for channels in channel_counts(lanes):
                try:
                    array = self._vary(Member(), lanes=lanes, channels=channels, burst=burst)
                except InputError as error:
                    refusals.append(error)
                else:
                    passes = [chout // -array.channels for chout in chouts]
                    arrays.setdefault((array.lanes, *passes), array)
        if not arrays:
            raise refusals[0]
        return list(arrays.values())

    def _vary(self, member: Member, **changes: Any) -> Member:
        return replace(member, **changes | self._fixed)

    def _fitting(
        self, array: Member, buffers: Iterable[Mapping[str, Any]], budget: Resources
    ) -> Iterator[Candidate]:
        members = (self._vary(array, **sizes) for sizes in buffers)
        return (self.cost(member) for member in members if self._resources(member).fits(budget))

    def _resources(self, member: Member) -> Resources:
        return estimate_resources(member, ultrascale=self._ultrascale)


def _by_cycles(candidate: Candidate) -> tuple[int, Resources, str]:
    return candidate.cycles, candidate.resources, repr(candidate.member)
