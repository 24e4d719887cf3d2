"""allocate and Xlnk."""

import math
import operator
import weakref
from typing import Any, Self

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import DTypeLike

from convsim.board.api import current
from convsim.board.api.watching import Watchable, allocation_of, touch
from convsim.board.faults import BoardFault
from convsim.board.memory import Span


class _Pages(np.ndarray[Any, Any]):
    """The base of a buffer and of all its views. When it goes, so has the last of them."""


class PynqBuffer(Watchable):
    def _span(self) -> Span | None:
        if not (found := allocation_of(self, current.board().dram.living)):
            return None  # a copy, in ordinary memory
        allocation, start = found
        if self.flags.c_contiguous:
            return Span(allocation, slice(start, start + self.nbytes))
        low, high = (bound - allocation.host_address for bound in byte_bounds(self))
        return Span(allocation, slice(low, high))

    def _whole(self) -> Span:
        if not (span := self._span()):
            text = "this array is a copy of a buffer, in ordinary memory that no core can reach"
            raise BoardFault("no_buffer", f"{text}; fill a buffer with buffer[:] = values")
        return span

    @property
    def physical_address(self) -> int:
        allocation, part = self._whole()
        return int(allocation.address + part.start)

    device_address = physical_address

    @property
    def virtual_address(self) -> int:
        return int(self.ctypes.data)

    @property
    def cacheable(self) -> bool:
        return self._whole().allocation.cacheable

    @property
    def coherent(self) -> bool:
        return not self.cacheable

    def flush(self) -> None:
        current.board().dram.flush(self._whole())

    def invalidate(self) -> None:
        current.board().dram.invalidate(self._whole())

    sync_to_device, sync_from_device = flush, invalidate

    def freebuffer(self) -> None:
        if isinstance(self.base, _Pages) and (span := self._span()):  # a view frees nothing
            current.board().dram.free(span.allocation)

    close = freebuffer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.freebuffer()


def allocate(
    shape: Any, dtype: DTypeLike = "u4", target: object = None, cacheable: int = 0
) -> PynqBuffer:
    shape = tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
    size = math.prod(shape) * np.dtype(dtype).itemsize
    with (board := current.board()).lock:
        allocation = board.dram.allocate(size, bool(cacheable))
    pages = allocation.cached.view(_Pages)
    weakref.finalize(pages, board.dram.forget, allocation).atexit = False
    return PynqBuffer(shape, dtype, buffer=pages)


class Xlnk:
    def cma_array(self, shape: Any, dtype: DTypeLike = np.uint32, cacheable: int = 0) -> PynqBuffer:
        return allocate(shape, dtype, cacheable=cacheable)

    allocate = cma_array

    @staticmethod
    def cma_memcopy(dest: Any, src: Any, nbytes: int) -> None:
        target, source = (np.frombuffer(side, np.uint8) for side in (dest, src))
        if nbytes > (room := min(len(target), len(source))):
            text = f"cma_memcopy moves {nbytes:,} bytes, but a buffer is too small: it has {room:,}"
            raise BoardFault("too_small", text)
        touch(source[:nbytes])
        touch(target[:nbytes], writes=True)
        target[:nbytes] = source[:nbytes]

    def cma_stats(self) -> dict[str, int]:
        dram = current.board().dram
        sizes = [allocation.size for allocation in dram.living if not allocation.freed]
        return {
            "CMA Memory Available": dram.SIZE - sum(sizes),
            "CMA Memory Usage": sum(sizes),
            "Buffer Count": len(sizes),
        }

    def xlnk_reset(self) -> None:
        dram = current.board().dram
        for allocation in tuple(dram.living):
            dram.free(allocation)
