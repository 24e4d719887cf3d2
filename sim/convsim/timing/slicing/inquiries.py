"""An inquiry is a generator that asks for runs, is sent their counts, and returns a conclusion.

Those of many layers advance side by side, so that their runs can share the processor's cores.
"""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from convsim.cores.conv.layer import Layer
from convsim.timing.parameters import Memory

Conclusion = TypeVar("Conclusion")
# What one call did at the ports: "cycles", "reading", "writing", and "<buffer>.<count>".
Counts = Mapping[str, int]


class SliceRun(NamedTuple):
    layer: Layer
    memory: Memory
    zeros: bool = False  # the buffers hold zeros, not random values


Inquiry = Generator[list[SliceRun], list[Counts], Conclusion]


def bytes_read(counts: Counts) -> int:
    return sum(count for name, count in counts.items() if name.endswith(".read_bytes"))


def together(inquiries: Iterable[Inquiry[Conclusion]]) -> Inquiry[list[Conclusion]]:
    active = dict(enumerate(inquiries))
    answers: dict[int, list[Counts]] = {}
    conclusions = {}
    while True:
        asked = {}
        for place, inquiry in active.items():
            try:
                asked[place] = inquiry.send(answers[place]) if place in answers else next(inquiry)
            except StopIteration as stop:
                conclusions[place] = stop.value
        if not asked:
            return [conclusions[place] for place in sorted(conclusions)]
        active = {place: active[place] for place in asked}
        counts = iter((yield [run for runs in asked.values() for run in runs]))
        answers = {place: [next(counts) for _ in runs] for place, runs in asked.items()}


def carry_out(
    inquiries: Iterable[Inquiry[Conclusion]],
    measure: Callable[[Sequence[SliceRun]], Iterable[Counts]],
) -> list[Conclusion]:
    """Each inquiry's conclusion. No run is measured twice."""
    known: dict[SliceRun, Counts] = {}
    inquiry = together(inquiries)
    try:
        runs = next(inquiry)
        while True:
            if new := [run for run in dict.fromkeys(runs) if run not in known]:
                known.update(zip(new, measure(new), strict=True))
            runs = inquiry.send([known[run] for run in runs])
    except StopIteration as stop:
        conclusions: list[Conclusion] = stop.value
        return conclusions
