"""Plans: generators that ask for runs, are sent their counts, and return a conclusion.

Plans for many layers advance side by side, so that their runs can share the processor's cores.
"""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from convsim.cores.conv.layer import Layer
from convsim.timing.parameters import Memory

Conclusion = TypeVar("Conclusion")
# What one call did at the ports: "cycles", "reading", "writing", and "<buffer>.<count>".
Counts = Mapping[str, int]


class Run(NamedTuple):
    layer: Layer
    memory: Memory
    zeros: bool = False  # the buffers hold zeros, not random values


Plan = Generator[list[Run], list[Counts], Conclusion]


def bytes_read(counts: Counts) -> int:
    return sum(count for name, count in counts.items() if name.endswith(".read_bytes"))


def agree(first: Counts, second: Counts) -> bool:
    return (first["cycles"], bytes_read(first)) == (second["cycles"], bytes_read(second))


def together(plans: Iterable[Plan[Conclusion]]) -> Plan[list[Conclusion]]:
    active = dict(enumerate(plans))
    answers: dict[int, list[Counts]] = {}
    conclusions = {}
    while True:
        asked = {}
        for place, plan in active.items():
            try:
                asked[place] = plan.send(answers[place]) if place in answers else next(plan)
            except StopIteration as stop:
                conclusions[place] = stop.value
        if not asked:
            return [conclusions[place] for place in sorted(conclusions)]
        active = {place: active[place] for place in asked}
        counts = iter((yield [run for runs in asked.values() for run in runs]))
        answers = {place: [next(counts) for _ in runs] for place, runs in asked.items()}


def carry_out(
    plans: Iterable[Plan[Conclusion]], measure: Callable[[Sequence[Run]], Iterable[Counts]]
) -> list[Conclusion]:
    """Each plan's conclusion. No run is measured twice."""
    known: dict[Run, Counts] = {}
    plan = together(plans)
    try:
        runs = next(plan)
        while True:
            if new := [run for run in dict.fromkeys(runs) if run not in known]:
                known.update(zip(new, measure(new), strict=True))
            runs = plan.send([known[run] for run in runs])
    except StopIteration as stop:
        conclusions: list[Conclusion] = stop.value
        return conclusions
