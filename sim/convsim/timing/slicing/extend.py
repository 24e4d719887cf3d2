"""Extends slices of a layer, with few filters and few rows, to the whole of it.

A slice keeps the layer's input channels, width and kernel, since bursts hide latency in steps
along those. Its counts are linear in the periods of filters, and in the periods of rows.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from convsim.timing.slicing.axes import FIELDS, GridPoint, attempts, find_axes, runs_at, sizes_at
from convsim.timing.slicing.inquiries import Counts, Inquiry, bytes_read
from convsim.timing.slicing.passes import from_one_pass
from convsim.timing.slicing.periods import SlicedAxis, Subject

TOLERANCE = 0.0005  # of a layer's cycles
_SHORT_CYCLES = 50_000  # slicing a layer as short as this saves nothing
_SAMPLE_SIZE = 16  # input channels and columns that show whether cycles depend on the data
# A cost that does not grow along an axis can hide one that does, if the two overlap in time.
# A check goes far enough for the growing part to be this many times the rest.
_OUTGROWN = 4


class Sliced(NamedTuple):
    counts: Counts
    axes: tuple[SlicedAxis, ...] = ()  # none if the whole layer was simulated
    depends_on_data: bool = False
    check_error: float = 0.0  # the largest miss of a confirming run, scaled to the layer

    @property
    def method(self) -> str:
        if self.depends_on_data:
            return "whole, on random data: cycles depend on the data"
        periods = ", ".join(f"{axis.field} by {axis.period}" for axis in self.axes)
        return f"slices ({periods}), confirmed" if periods else "whole"


def whole_layer(subject: Subject) -> Inquiry[Sliced]:
    (counts,) = yield [subject.run()]
    return Sliced(counts)


def slice_layer(subject: Subject) -> Inquiry[Sliced]:
    """The counts of a layer: from slices if another run confirms them, else from all of it."""
    smallest = subject.shrunk(*FIELDS)
    for sample in (smallest.shrunk("chin", "win", down_to=_SAMPLE_SIZE), smallest):
        drawn, zeros = yield [sample.run(), sample.run()._replace(zeros=True)]
        if not (difference := abs(drawn["cycles"] - zeros["cycles"])):
            break
    depends_on_data = difference > TOLERANCE * drawn["cycles"]
    most_cycles = drawn["cycles"] * subject.layer.macs // sample.layer.macs
    if not depends_on_data and most_cycles > _SHORT_CYCLES:
        smallest_cycles = drawn["cycles"] * smallest.layer.macs // sample.layer.macs
        axes = yield from find_axes(subject, smallest_cycles)
        for attempt in attempts(subject, axes):
            if sliced := (yield from _extend(subject, attempt)):
                return sliced
    whole = yield from whole_layer(subject)
    return whole._replace(depends_on_data=depends_on_data)


def _extend(subject: Subject, axes: Sequence[SlicedAxis]) -> Inquiry[Sliced | None]:
    points = list(itertools.product((0, 1), repeat=len(axes)))
    whole = tuple(axis.repeats for axis in axes)
    checked: dict[GridPoint, Counts] = {}
    if fit := (yield from from_one_pass(subject, axes)):
        corners, checks = fit
    else:
        beyond = (2,) * len(axes)
        *fitted, checked[beyond] = yield runs_at(subject, axes, [*points, beyond])
        corners, checks = dict(zip(points, fitted, strict=True)), []
        if (error := _error(corners, beyond, checked[beyond], whole)) > TOLERANCE:
            return None
        # One miss says little of the next. Those along two axes can also cancel, above all if a
        # slice holds no whole tile.
        if error > TOLERANCE / 10 or (len(axes) == 2 and _is_partial(subject, axes)):
            checks += [(2, 0), (0, 2)] if len(axes) == 2 else [(3,)]
    checks += _far_points(subject, axes, corners)
    if not all(subject.allows(**sizes_at(axes, point)) for point in checks):
        return None
    checked.update(zip(checks, (yield runs_at(subject, axes, checks)), strict=True))
    if whole in checked:
        return Sliced(checked[whole])
    error = max((_error(corners, *check, whole) for check in checked.items()), default=0.0)
    if error > TOLERANCE:
        return None
    counts = _predict(corners, whole)
    if len(axes) == 1 and checked:  # the mean of several steps has less jitter than the first
        last = max(checked)
        grown = {name: checked[last][name] - n for name, n in corners[0,].items()}
        counts = {name: n + grown[name] * whole[0] // last[0] for name, n in corners[0,].items()}
    # Jitter in a small count, such as a few cycles of computing, can extend below zero.
    counts = {name: max(count, 0) for name, count in counts.items()}
    return Sliced(counts, tuple(axes), check_error=error)


def _is_partial(subject: Subject, axes: Sequence[SlicedAxis]) -> bool:
    return any(axis.start - subject.lowest(axis.field) + 1 < axis.period for axis in axes)


def _predict(corners: dict[GridPoint, Counts], point: GridPoint) -> Counts:
    total: dict[str, int] = {}
    for corner, counts in corners.items():
        weight = math.prod(n if high else 1 - n for high, n in zip(corner, point, strict=True))
        for name, count in counts.items():
            total[name] = total.get(name, 0) + weight * count
    return total


def _error(
    corners: dict[GridPoint, Counts], point: GridPoint, measured: Counts, whole: GridPoint
) -> float:
    """What the miss at `point` would grow to in the whole layer, as a share of that."""
    predicted, total = _predict(corners, point), _predict(corners, whole)
    # At worst the miss arose wholly in the periods beyond the fitted slices.
    growth = math.prod(
        (end - 1) / (n - 1) if n > 1 else (end + 1) / (n + 1)
        for n, end in zip(point, whole, strict=True)
    )
    if total["cycles"] <= 0:
        return math.inf
    return growth * max(
        abs(predicted["cycles"] - measured["cycles"]) / total["cycles"],
        abs(bytes_read(predicted) - bytes_read(measured)) / max(bytes_read(total), 1),
    )


def _far_points(
    subject: Subject, axes: Sequence[SlicedAxis], corners: dict[GridPoint, Counts]
) -> Iterator[GridPoint]:
    for place, axis in enumerate(axes):
        points = [tuple(n if a is axis else 1 for a in axes) for n in (0, 1)]
        first, second = (corners[point]["cycles"] for point in points)
        short, long = (subject.run(**sizes_at(axes, point)).layer.macs for point in points)
        step = max(second - first, 1)
        fixed = first - step * math.ceil(short / max(long - short, 1))
        if (periods := min(math.ceil(_OUTGROWN * fixed / step) - 1, axis.repeats)) > 2:
            yield (*points[0][:place], periods, *points[0][place + 1 :])
