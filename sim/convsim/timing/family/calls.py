"""The cycles of all of a network's calls, on one member after another."""

import functools
from collections import Counter
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

from convsim.cores.conv.family import Member
from convsim.cores.conv.layer import Layer
from convsim.support.lazy import np
from convsim.timing.family.cycles import count_cycles
from convsim.timing.family.tiling import ONE_LAYER, Choices, TileSteps, plan_steps
from convsim.timing.parameters import Memory

_FEWEST_IN_A_BATCH = 16  # for fewer layers, arrays save less time than NumPy takes to load
_SIZES = ("in_groups", "hin", "win", "chout", "hout", "wout", "kx", "ky", "sx", "sy")


class Calls:
    """At one K, on memories that are no slower than `slowest`."""

    def __init__(self, layers: Iterable[Layer], slowest: Memory) -> None:
        self.counts = Counter(layers)
        self._choices = ONE_LAYER
        self._batches: list[tuple[Any, Any]] = list(self.counts.items())
        if len(self.counts) >= _FEWEST_IN_A_BATCH:
            self._choices = Choices(*(getattr(np, name) for name in Choices._fields))
            self._batches = [_as_arrays(self.counts, slowest)]
        self._plan = functools.lru_cache(4)(self._plan_steps)

    def cycles(self, member: Member, memory: Memory) -> int:
        plans = self._plan(member.weight_words, member.line_words, member.sum_words)
        total: Any = sum(
            calls * count_cycles(layer, steps, member, memory, self._choices).total
            for (layer, calls), steps in zip(self._batches, plans, strict=True)
        )
        return int(total if self._choices is ONE_LAYER else total.sum())

    def _plan_steps(self, weight_words: int, line_words: int, sum_words: int) -> list[TileSteps]:
        member = Member(weight_words=weight_words, line_words=line_words, sum_words=sum_words)
        return [plan_steps(layer, member, self._choices) for layer, _ in self._batches]


def _as_arrays(counts: Counter[Layer], memory: Memory) -> tuple[Any, Any]:
    # No member moves 32 words for a product, and no word costs more than both latencies and 100.
    products = sum(calls * layer.macs for layer, calls in counts.items())
    fits = products * 32 * (memory.read_latency + memory.write_latency + 100) < 2**63
    dtype = np.int64 if fits else object
    sizes = {name: np.array([getattr(each, name) for each in counts], dtype) for name in _SIZES}
    return SimpleNamespace(**sizes), np.array(list(counts.values()), dtype)
