"""The board's contiguous memory, as the processor and as the cores see it."""

import bisect
import enum
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from convsim.board.faults import BoardFault, script_place
from convsim.core.arguments import Array

_FIRST_ADDRESS, _END_ADDRESS = 0x1000_0000, 0x4000_0000
_PAGE_BYTES = 4096


def _room(size: int) -> int:
    """Whole pages, and an empty one before the next buffer."""
    return -(-size // _PAGE_BYTES) * _PAGE_BYTES + _PAGE_BYTES


class Mark(enum.IntFlag):
    """What is special about a byte."""

    BUSY = 1  # hardware is still to write it
    STALE = 2  # hardware has written it, and the processor's cache may hold the old value
    DIRTY = 4  # the processor has written it, and memory may not have it yet
    FREED = 8


class Allocation:
    """One buffer. If it is cacheable, the script sees `cached` and the cores see `stored`."""

    def __init__(self, address: int, size: int, cacheable: bool) -> None:
        self.address, self.size, self.cacheable = address, size, cacheable
        self.made, self.freed = script_place().partition(", called")[0], ""
        self.cached = np.zeros(size, np.uint8)
        self.host_address = self.cached.ctypes.data
        self.stored = np.zeros(size, np.uint8) if cacheable else self.cached
        self.synced = np.zeros(size, np.uint8) if cacheable else self.cached  # `cached`, last time
        self.marks = np.zeros(size, np.uint8)
        self.writer = ""  # the hardware that last wrote it, or is about to

    def __str__(self) -> str:
        return f"the buffer allocated at {self.made}"


class Span(NamedTuple):
    """Some bytes of one buffer."""

    allocation: Allocation
    part: slice

    def has(self, mark: Mark) -> bool:
        return bool((self.allocation.marks[self.part] & mark.value).any())

    def meets(self, other: "Span") -> bool:
        mine, its = self.part, other.part
        return (
            self.allocation is other.allocation and mine.start < its.stop and its.start < mine.stop
        )

    def check_kept(self, at_start: Array, what: str, until: str) -> None:
        """Hardware may read its input at any time until it is done."""
        whole, part = self
        if whole.freed or not np.array_equal(whole.stored[part], at_start):
            kind, fate = ("freed", "freed") if whole.freed else ("before_done", "changed")
            raise BoardFault(kind, f"{what} was {fate} before {until} was done")

    def unflushed(self) -> Array:
        whole, part = self
        changed: Array = whole.cached[part] != whole.synced[part]
        changed |= whole.marks[part] & Mark.DIRTY.value != 0
        return changed

    def hardware_read(self, what: str) -> Array:
        """A copy of what the hardware finds, which must be what the script has put there."""
        if self.allocation.cacheable and self.unflushed().any():
            raise BoardFault(
                "not_flushed",
                f"{what} is {self.allocation}, which is cacheable and was written but not "
                "flushed; call its flush() first",
            )
        if self.has(Mark.BUSY):
            raise BoardFault(
                "before_done",
                f"{what} is {self.allocation}, but {self.allocation.writer} is not done writing it",
            )
        return self.allocation.stored[self.part].copy()


class Dram:
    """`on_watch` is told whenever there come to be bytes that the script must not read, or none."""

    SIZE = _END_ADDRESS - _FIRST_ADDRESS

    def __init__(self, on_watch: Callable[[], None]) -> None:
        self._by_address: list[Allocation] = []
        self._next = _FIRST_ADDRESS
        self._on_watch = on_watch
        self.living: set[Allocation] = set()  # those that the script can still reach
        self.watched: set[Allocation] = set()

    def allocate(self, size: int, cacheable: bool) -> Allocation:
        """Addresses are used again as late as can be, so that one of a freed buffer is known."""
        room = _room(size)
        ends = (a.address + _room(a.size) for a in self._by_address if not a.freed)
        for start in (self._next, _FIRST_ADDRESS, *ends):
            clashes = [a for a in self._by_address if start - a.size < a.address < start + room]
            if start + room <= _END_ADDRESS and all(a.freed for a in clashes):
                break
        else:
            raise RuntimeError("Failed to allocate Memory!")
        self._next, allocation = start + room, Allocation(start, size, cacheable)
        for old in clashes:
            self._by_address.remove(old)
        bisect.insort(self._by_address, allocation, key=lambda a: a.address)
        self.living.add(allocation)
        return allocation

    def free(self, allocation: Allocation) -> None:
        if not allocation.freed:
            if (allocation.marks & Mark.BUSY.value).any():
                raise BoardFault(
                    "freed", f"{allocation} is freed before {allocation.writer} is done"
                )
            allocation.freed = f"at {script_place()}"
            self._mark(Span(allocation, slice(None)), Mark.FREED, ~Mark.FREED)

    def forget(self, allocation: Allocation) -> None:
        """The script holds no reference to it any more, so PYNQ frees it."""
        allocation.freed = allocation.freed or "when the script let go of its array"
        self.living.discard(allocation)
        empty = np.zeros(0, np.uint8)
        allocation.cached = allocation.stored = allocation.synced = allocation.marks = empty
        self._rewatch(allocation)

    def holder(self, address: int) -> Allocation | None:
        place = bisect.bisect(self._by_address, address, key=lambda a: a.address) - 1
        found = self._by_address[place] if place >= 0 else None
        return found if found and address < found.address + found.size else None

    def span(self, what: str, address: int, size: int, alignment: int = 1) -> Span:
        """The bytes that hardware is to use, which must all lie in one buffer."""
        if not (allocation := self.holder(address)):
            raise BoardFault(
                "no_buffer",
                f"{what} is at {address:#x}, where there is no buffer; use a buffer's "
                "physical_address",
            )
        start = address - allocation.address
        if allocation.freed:
            raise BoardFault("freed", f"{what} is {allocation}, which was freed {allocation.freed}")
        if address % alignment:
            raise BoardFault(
                "misaligned",
                f"{what} is misaligned: it is at {address:#x}, but the hardware ignores address "
                f"bits below a bus word of {alignment} bytes",
            )
        if start + size > allocation.size:
            where = f" from offset {start:,}" * bool(start)
            raise BoardFault(
                "too_small",
                f"{what} needs {size:,} bytes, but {allocation} is too small: it has "
                f"{allocation.size - start:,}{where}",
            )
        return Span(allocation, slice(start, start + size))

    def reserve(self, span: Span, writer: str) -> None:
        span.allocation.writer = writer
        self._mark(span, Mark.BUSY)

    def release(self, span: Span) -> None:
        self._mark(span, Mark(0), Mark.BUSY)

    def hardware_write(self, span: Span, data: Array) -> None:
        allocation = span.allocation
        if allocation.freed:
            text = f"{allocation} was freed {allocation.freed}, before {allocation.writer} was done"
            raise BoardFault("freed", text)
        allocation.stored[span.part] = data.ravel().view(np.uint8)
        self._mark(span, Mark.STALE if allocation.cacheable else Mark(0), Mark.BUSY)

    def flush(self, span: Span) -> None:
        whole, part = span
        if whole.cacheable:
            written = span.unflushed()
            np.copyto(whole.stored[part], whole.cached[part], where=written)
            whole.synced[part] = whole.cached[part]
            whole.marks[part][written] &= np.uint8(Mark.BUSY | Mark.FREED)
            self._rewatch(whole)

    def invalidate(self, span: Span) -> None:
        whole, part = span
        if whole.cacheable:
            clean = ~span.unflushed()
            for copy in (whole.cached, whole.synced):
                np.copyto(copy[part], whole.stored[part], where=clean)
            self._mark(span, Mark(0), Mark.STALE)

    def _mark(self, span: Span, added: Mark, removed: Mark = Mark(0)) -> None:  # noqa: B008
        marks = span.allocation.marks[span.part]
        marks &= ~np.uint8(removed)
        marks |= np.uint8(added)
        self._rewatch(span.allocation)

    def _rewatch(self, allocation: Allocation) -> None:
        before = bool(self.watched)
        (self.watched.add if allocation.marks.any() else self.watched.discard)(allocation)
        if before != bool(self.watched):
            self._on_watch()
