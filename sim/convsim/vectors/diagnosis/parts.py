"""The part of an output on which a mistake is being tried."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from convsim.core.arguments import Array
from convsim.core.operation import Operation
from convsim.vectors.case import Case, differing
from convsim.vectors.masks import Mask


def is_telling(values: Array) -> Mask:
    """Zero, -1 and the ends of the range come of too many causes to point at one."""
    if values.dtype.kind == "f":
        finite: Mask = np.isfinite(values) & (values != 0)
        return finite
    limits = np.iinfo(values.dtype)
    telling: Mask = (values != 0) & (~values != 0) & (values != limits.min) & (values != limits.max)
    return telling


@dataclass(frozen=True, eq=False)
class OutputPart:
    """Its arrays are flat. By default it is the whole output."""

    case: Case
    output: Array  # all that the device gave
    unused: Mask  # of the whole output
    index: tuple[slice, ...] = (slice(None),)  # one slice of the flat output, or one for each axis
    call: Operation | None = None  # whose whole output has the shape of this part
    sound: Mask | None = None  # the values that the cut does not change

    def around(self, span: slice, margin: int = 0) -> "OutputPart":
        """A span of the flat output, with as much on each side to move values in from."""
        start, stop = max(span.start - margin, 0), min(span.stop + margin, self.output.size)
        sound = np.zeros(stop - start, bool)
        sound[span.start - start : span.stop - start] = True
        return replace(self, index=(slice(start, stop),), sound=sound)

    @property
    def layer(self) -> Operation:
        return self.call or self.case.layer

    def index_of(self, place: int) -> int:
        """In the whole flat output."""
        shape = self._shaped(self.output).shape
        inside = np.unravel_index(place, self._shaped(self.output)[self.index].shape)
        at = [n + (span.start or 0) for n, span in zip(inside, self.index, strict=True)]
        return int(np.ravel_multi_index(at, shape))

    def _shaped(self, whole: Array) -> Array:
        return whole.reshape(self.case.expected.shape if self.index[1:] else -1)

    def _cut(self, whole: Array) -> Array:
        return self._shaped(whole)[self.index].ravel()

    @functools.cached_property
    def actual(self) -> Array:
        return self._cut(self.output)

    @functools.cached_property
    def expected(self) -> Array:
        return self._cut(self.case.expected)

    @functools.cached_property
    def before(self) -> Array:
        return self._cut(self.case.out_before)

    @functools.cached_property
    def used(self) -> Mask:
        return ~self._cut(self.unused)

    @functools.cached_property
    def telling(self) -> Mask:
        return is_telling(self.actual) & self.used

    @functools.cached_property
    def spoilt_lanes(self) -> Mask:
        return differing(self.expected, self.actual) & ~self.used
