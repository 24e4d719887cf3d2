"""Chooses the axes along which a layer is sliced."""

import itertools
import math
from collections.abc import Iterator, Sequence

from convsim.timing.slicing.inquiries import Counts, Inquiry, SliceRun, bytes_read, together
from convsim.timing.slicing.periods import SlicedAxis, Subject, find_axis, goes_on, reaches

FIELDS = ("chout", "hin")
GridPoint = tuple[int, ...]  # the periods along each axis
_PROBE_SHARE = 0.05  # of a layer's cycles, for the search along each axis
_MOST_COST = 0.7  # of all slices together, as a share of the whole layer
_COARSER = (1, 4, 16)
_ABOUT_ONCE = 1.4
_ANY_STEP = 8  # along an axis with no period


def find_axes(subject: Subject, smallest_cycles: int) -> Inquiry[list[SlicedAxis]]:
    """Probes with one input channel and one column show the periods for next to nothing.

    `smallest_cycles` is roughly what a slice of one filter and one row takes.
    """
    thin = subject.shrunk("chin", "win")
    corner, *arms = yield [thin.shrunk(*FIELDS).run(), *(_probe(thin, f).run() for f in FIELDS)]
    rough_cycles = smallest_cycles * math.prod(arm["cycles"] / corner["cycles"] for arm in arms)
    budget = _PROBE_SHARE * rough_cycles
    found = yield from together(find_axis(_probe(thin, field), field, budget) for field in FIELDS)
    axes = [axis for axis in found if axis]
    lasting = yield from together(goes_on(_probe(thin, axis.field), axis) for axis in axes)
    axes = list(itertools.compress(axes, lasting))
    if not any(attempts(subject, axes)):
        return []

    # What a build keeps on the chip always fits in a thin probe, but may not in the layer.
    keeps_both = not (yield from _reads_again(thin, axes))

    def at_full_size(axis: SlicedAxis) -> Inquiry[SlicedAxis | None]:
        probe = _probe(subject, axis.field)
        is_kept = keeps_both or (yield from _keeps_rows(_probe(thin, axis.field), axis))
        if not is_kept or (yield from reaches(probe, axis, axis.repeats)):
            return axis
        return (yield from find_axis(probe, axis.field, budget))

    return [axis for axis in (yield from together(map(at_full_size, axes))) if axis]


def _probe(subject: Subject, field: str) -> Subject:
    return subject.shrunk(*(other for other in FIELDS if other != field))


def _keeps_rows(probe: Subject, axis: SlicedAxis) -> Inquiry[bool]:
    """Whether more rows are read only about once, although the windows of outputs overlap."""
    if axis.field != "hin":
        return False
    runs = [probe.run(hin=axis.at(periods)) for periods in (1, 2)]
    fewer, more = yield runs
    short, tall = (probe.as_call(run.layer) for run in runs)
    sizes = zip(tall.buffers, short.buffer_bytes, tall.buffer_bytes, strict=True)
    return any(
        0 < more.get(name, 0) - fewer.get(name, 0) < _ABOUT_ONCE * (large - small)
        for buffer, small, large in sizes
        if not buffer.is_output
        for name in [f"{buffer.field}.read_bytes"]
    )


def _reads_again(thin: Subject, axes: Sequence[SlicedAxis]) -> Inquiry[bool]:
    """Whether the features are read again for more filters, or the weights for more rows."""
    ends = {field: (thin.lowest(field), thin.lowest(field) + _ANY_STEP) for field in FIELDS}
    ends |= {axis.field: (axis.at(0), axis.at(1)) for axis in axes}
    corners = [dict(zip(ends, sizes, strict=True)) for sizes in itertools.product(*ends.values())]
    if not all(thin.allows(**sizes) for sizes in corners):
        return False
    counts = yield [thin.run(**sizes) for sizes in corners]
    # An output that is read back grows with both axes in any build.
    outputs = tuple(name.removesuffix("written_bytes") for name in _written(counts[0]))
    least, taller, deeper, both = (
        bytes_read({name: n for name, n in each.items() if not name.startswith(outputs)})
        for each in counts
    )
    return both - deeper > taller - least


def _written(counts: Counts) -> list[str]:
    return [name for name, count in counts.items() if name.endswith(".written_bytes") and count]


def _cost(axes: Sequence[SlicedAxis]) -> float:
    """As a share of the whole layer. With two axes, half of the grid of slices is run."""
    return math.prod(axis.cost for axis in axes) / len(axes)


def attempts(subject: Subject, axes: Sequence[SlicedAxis]) -> Iterator[tuple[SlicedAxis, ...]]:
    """Ever more simulation, while all of it together costs less than the whole layer."""
    choices = {
        chosen
        for factor in (0, *_COARSER)
        for count in (1, 2)
        for chosen in itertools.combinations(
            [a.coarser(factor) if factor else a for a in axes], count
        )
        if all(axis.repeats > 2 for axis in chosen)
    }
    spent = 0.0
    for attempt in sorted(choices, key=lambda choice: (_cost(choice), choice)):
        if (spent := spent + _cost(attempt)) > _MOST_COST:
            return
        points = itertools.product(range(3), repeat=len(attempt))
        if all(subject.allows(**sizes_at(attempt, point)) for point in points):
            yield attempt


def sizes_at(axes: Sequence[SlicedAxis], point: GridPoint) -> dict[str, int]:
    return {axis.field: axis.at(periods) for axis, periods in zip(axes, point, strict=True)}


def runs_at(
    subject: Subject, axes: Sequence[SlicedAxis], points: Sequence[GridPoint]
) -> list[SliceRun]:
    return [subject.run(**sizes_at(axes, point)) for point in points]
