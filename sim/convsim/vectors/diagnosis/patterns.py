"""What the wrong values of one output have in common, whatever the core."""

from collections.abc import Callable, Iterator

import numpy as np

from convsim.core.arguments import Array
from convsim.vectors.case import Case, differing
from convsim.vectors.diagnosis.mistakes import CACHE_LINES, any_in_lines, is_scattered
from convsim.vectors.diagnosis.parts import OutputPart, is_telling
from convsim.vectors.masks import Mask, blocks, unused_mask

_FLOAT_ROUNDING = 1e-4


def in_values(case: Case, actual: Array, wrong: Mask, count: int) -> Iterator[str]:
    wrong, arrays = wrong.ravel(), [a.ravel() for a in (actual, case.expected, case.out_before)]

    def every(test: Callable[[Array, Array, Array], Array]) -> bool:
        parts = ([a[block][wrong[block]] for a in arrays] for block in blocks(wrong.size))
        return all(test(*part).all() for part in parts)

    first, wanted, _ = (array[wrong.argmax()] for array in arrays)
    if every(lambda got, _, before: ~differing(before, got)):
        yield "every wrong output still holds its value from before the call"
    elif count > 1 and every(lambda got, *_: ~differing(np.full_like(got, first), got)):
        yield f"every wrong output is {first!s}"
    if actual.dtype.kind == "f":
        if every(lambda got, expected, _: np.isclose(got, expected, _FLOAT_ROUNDING, 0)):
            yield "every wrong output is nearly right, as when sums are added in another order"
        return

    error = int(first) - int(wanted)
    is_constant = every(lambda got, expected, _: got.astype(np.int64) - expected == error)
    if every(lambda got, expected, _: abs(got.astype(np.int64) - expected) == 1):
        yield "every wrong output is off by one" + f" ({error:+})" * is_constant
    elif count > 1 and is_constant:
        yield f"every wrong output is off by {error:+}"
    flipped = int(first ^ wanted) % (1 << 8 * actual.itemsize)
    is_one_bit = flipped > 1 and flipped.bit_count() == 1
    if is_one_bit and every(lambda got, expected, _: got ^ expected == first ^ wanted):
        yield f"only bit {flipped.bit_length() - 1} differs"
    if count > 1 and every(lambda _, right, __: ~is_telling(right) & (right != 0) & (~right != 0)):
        yield "only outputs that reach the limits of the range are wrong"
    elif count > 3 and every(lambda _, expected, __: expected < 0):
        yield "only negative outputs are wrong"


def in_cache_lines(case: Case, actual: Array, wrong: Mask) -> Iterator[str]:
    """A stale line may hold anything, such as the zeros or results of an earlier run."""
    whole, wrong = OutputPart(case, actual, unused_mask(case.layer)), wrong.ravel()
    for size in CACHE_LINES:
        per_line = size // actual.itemsize
        bad = np.concatenate([any_in_lines(wrong[span], per_line) for span in blocks(wrong.size)])
        is_full = 4 * np.count_nonzero(wrong) > per_line * np.count_nonzero(bad)
        if not (is_full and is_scattered(bad)):
            continue
        right = (whole.around(span).telling & ~wrong[span] for span in blocks(wrong.size))
        good = np.concatenate([any_in_lines(mask, per_line) for mask in right])
        if good.any() and not (bad & good).any():
            yield (
                f"the wrong outputs fill whole aligned {size}-byte lines, as stale ones do when a "
                "cache flush or invalidate is missing"
            )
            return
