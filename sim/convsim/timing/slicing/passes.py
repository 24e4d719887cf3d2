"""A short cut for builds in which each period of filters is a pass that repeats the first.

A call is then its passes and an overhead, which a thin probe shows as well as the layer does. Every
test here is exact to the cycle.
"""

import itertools
from collections.abc import Sequence

from convsim.timing.slicing.axes import GridPoint, runs_at, sizes_at
from convsim.timing.slicing.inquiries import Counts, Inquiry, bytes_read
from convsim.timing.slicing.periods import SlicedAxis, Subject


def from_one_pass(
    subject: Subject, axes: Sequence[SlicedAxis]
) -> Inquiry[tuple[dict[GridPoint, Counts], list[GridPoint]] | None]:
    """The counts at the corners of the grid, and the points that are still to be checked."""
    if axes[0].field != "chout" or axes[0].start != axes[0].period:
        return None
    points = list(itertools.product((0, 1), repeat=len(axes)))
    half, has_rows = len(points) // 2, len(axes) == 2  # the first half have one pass
    narrow = subject.shrunk("win")
    thin = narrow.shrunk("chin") if has_rows else narrow.shrunk("chin", "hin")
    if not all(each.allows(**sizes_at(axes, p)) for each in (narrow, thin) for p in points):
        return None
    probed = yield runs_at(thin, axes, points)
    overhead, *others = map(_twice_less, probed[:half], probed[half:])
    if not all(_agree(overhead, other) for other in others):
        return None

    once = yield runs_at(subject, axes, points[:half])
    witness, first = subject, once[0]
    if has_rows and not subject.layer.pad_y:  # padding sets the first rows apart
        # If what is left without the rows does not depend on the width, then the rows are alike
        # and none overlaps the next pass. One column then does to test a second pass.
        narrow_once = yield runs_at(narrow, axes, points[:half])
        if _agree(_twice_less(*once), _twice_less(*narrow_once)):
            witness, first = narrow, narrow_once[0]
    (twice,) = yield runs_at(witness, axes, [points[half]])
    if not _agree(_twice_less(first, overhead), twice):
        return None
    doubled = [_twice_less(counts, overhead) for counts in once]
    checks: list[GridPoint] = [(0, 2)] if has_rows and witness is subject else []
    return dict(zip(points, once + doubled, strict=True)), checks


def _twice_less(counts: Counts, less: Counts) -> Counts:
    return {name: 2 * count - less.get(name, 0) for name, count in counts.items()}


def _agree(first: Counts, second: Counts) -> bool:
    return (first["cycles"], bytes_read(first)) == (second["cycles"], bytes_read(second))
