"""Finds after how many filters, or rows, a build repeats itself.

A build that works on four filters at once has a period of 4 in `chout`. One with tiles of 26 rows
has a period of 26 in `hin`, or of 52 at stride 2.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from convsim.core.operation import Operation
from convsim.cores.conv.layer import Layer
from convsim.support.errors import InputError
from convsim.timing.parameters import Memory
from convsim.timing.slicing.inquiries import Counts, Inquiry, SliceRun

# A probe's steps are short, so the few cycles of a burst that is split at 4 kB weigh more.
_PROBE_TOLERANCE = 0.003
_LONGEST_PERIOD = 128
_FEWEST_TILES = 4  # three slices of fewer would be the whole layer
_LONGEST_LEAD_IN = 8  # beyond two periods


@dataclass(frozen=True)
class Subject:
    """A layer on a memory, and which of its relatives the build can run."""

    layer: Layer
    memory: Memory
    as_call: Callable[[Layer], Operation]  # raises InputError if the build cannot run the layer

    def run(self, **sizes: Any) -> SliceRun:
        return SliceRun(replace(self.layer, **sizes), self.memory)

    def allows(self, **sizes: int) -> bool:
        try:
            self.as_call(self.run(**sizes).layer)
        except InputError:
            return False
        return True

    def lowest(self, field: str, down_to: int = 1) -> int:
        size: int = getattr(self.layer, field)
        return next((n for n in range(down_to, size) if self.allows(**{field: n})), size)

    def shrunk(self, *fields: str, down_to: int = 1) -> "Subject":
        """With each of these fields as low as the build allows."""
        subject = self
        for field in fields:
            size = subject.lowest(field, down_to)
            subject = replace(subject, layer=subject.run(**{field: size}).layer)
        return subject


class SlicedAxis(NamedTuple):
    """From `start` on, each `period` more of `field` costs the same, up to the layer's `size`.

    `start` leaves the same remainder as `size`, so a slice ends in the same partial tile.
    """

    field: str
    size: int
    start: int
    period: int
    cost: float  # of three slices along this axis, as a share of its whole length

    @property
    def repeats(self) -> int:
        return (self.size - self.start) // self.period

    def at(self, periods: int) -> int:
        return self.start + periods * self.period

    def coarser(self, factor: int) -> "SlicedAxis":
        """Starts later and takes longer steps, which passes a lead-in and evens out jitter."""
        period = factor * self.period
        start = self.start + (self.size - self.start - 1) % period + 1
        growth = (start + period) / (self.start + self.period)
        return SlicedAxis(self.field, self.size, start, period, self.cost * growth)


def find_axis(probe: Subject, field: str, most_cycles: float) -> Inquiry[SlicedAxis | None]:
    """The shortest slices of `probe` that predict a run of its full length.

    None if there are none, or if the search has simulated `most_cycles`.
    """
    size: int = getattr(probe.layer, field)
    spent: dict[int, int] = {}
    tile = yield from _tile_size(probe, field)
    for start, period in _candidates(size, probe.lowest(field)):
        sizes = (start, start + period, start + 2 * period)
        if period % tile or not all(probe.allows(**{field: each}) for each in sizes):
            continue
        first, second, full = yield [probe.run(**{field: n}) for n in (*sizes[:2], size)]
        if _steps_to((first, second), (size - start) // period, first, full):
            (third,) = yield [probe.run(**{field: sizes[2]})]
            if _steps_to((first, second), 1, second, third) and (
                yield from _holds_at_every_remainder(probe, field, start, period, tile)
            ):
                cost = sum(each["cycles"] for each in (first, second, third)) / full["cycles"]
                return SlicedAxis(field, size, start, period, cost)
        spent |= {start: first["cycles"], start + period: second["cycles"]}
        if sum(spent.values()) > most_cycles:
            break
    return None


def _tile_size(probe: Subject, field: str) -> Inquiry[int]:
    """If a buffer is read afresh for each tile along `field`, the size of that tile. Else 1."""
    size, lowest = getattr(probe.layer, field), probe.lowest(field)
    least, full = yield [probe.run(**{field: n}) for n in (lowest, size)]
    times = {name: full[name] / least[name] for name in _reads(least) if least[name]}
    for name, tiles in times.items():
        smallest = math.ceil((size - lowest + 1) / max(tiles, 1))
        if tiles < _FEWEST_TILES or tiles % 1 or smallest == 1:
            continue
        for tile in range(smallest, min((size - lowest) // int(tiles - 1), _LONGEST_PERIOD) + 1):
            edges = [{field: lowest + n} for n in (tile - 1, tile, 2 * tile - 1, 2 * tile)]
            if not all(probe.allows(**edge) for edge in edges):
                continue
            (after,) = yield [probe.run(**edges[1])]
            if after[name] > least[name]:
                counts = yield [probe.run(**edge) for edge in edges]
                if [each[name] / least[name] for each in counts] == [1, 2, 2, 3]:
                    return tile
                break
    return 1


def _reads(counts: Counts) -> list[str]:
    return [name for name in counts if name.endswith(".read_bytes")]


def goes_on(probe: Subject, axis: SlicedAxis) -> Inquiry[bool]:
    """False if the layer only seems to repeat because it lies within one large tile.

    Loading and computing often overlap in a tile, and which is slower changes with its size.
    """
    beyond = range(axis.repeats + 1, (_LONGEST_PERIOD - axis.start) // axis.period + 3)
    periods = next((n for n in reversed(beyond) if probe.allows(**{axis.field: axis.at(n)})), None)
    return periods is None or (yield from reaches(probe, axis, periods))


def reaches(probe: Subject, axis: SlicedAxis, periods: int) -> Inquiry[bool]:
    """Whether the first two slices of `probe` predict the one that is so many periods long."""
    *step, later = yield [probe.run(**{axis.field: axis.at(n)}) for n in (0, 1, periods)]
    return _steps_to(step, periods, step[0], later)


def _holds_at_every_remainder(
    probe: Subject, field: str, start: int, period: int, tile: int
) -> Inquiry[bool]:
    """Steps of 36 also meet one more tile of 32 each, for a while, but not the same part of one."""
    pairs = [(size, size + period) for size in range(start, start + period, tile)]
    allowed = [pair for pair in pairs if all(probe.allows(**{field: size}) for size in pair)]
    counts = yield [probe.run(**{field: size}) for pair in allowed for size in pair]
    return all(
        _steps_to(counts[:2], 1, lower, upper)
        for lower, upper in zip(counts[::2], counts[1::2], strict=True)
    )


def _candidates(size: int, lowest: int) -> Iterator[tuple[int, int]]:
    """Starts and periods, the shortest slices first."""
    for second in range(lowest + 1, min((size + lowest) // 2, lowest + 2 * _LONGEST_PERIOD) + 1):
        for period in range(1, min(second - lowest, _LONGEST_PERIOD) + 1):
            start = second - period
            if (
                (size - start) % period == 0
                and start <= lowest + 2 * period + _LONGEST_LEAD_IN
                and second + period < size
            ):
                yield start, period


def _steps_to(step: Sequence[Counts], periods: int, origin: Counts, later: Counts) -> bool:
    """Whether `later` is `origin` and so many times the change between the two runs of `step`."""
    return all(
        abs(origin[name] + periods * (step[1][name] - step[0][name]) - later[name])
        <= _PROBE_TOLERANCE * later[name]
        for name in ("cycles", *_reads(later))
    )
