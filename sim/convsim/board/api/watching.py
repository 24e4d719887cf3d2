"""Notices a script that touches bytes which a board would get wrong.

The checks are a base class that buffers have only while there are such bytes. At all other times
a buffer is as fast as any array.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from convsim.board.api import current
from convsim.board.faults import BoardFault
from convsim.board.memory import Allocation, Mark
from convsim.core.arguments import Array

_READING_METHODS = (
    *("__repr__", "__str__", "__int__", "__float__", "__bool__", "__reduce_ex__", "__deepcopy__"),
    *("argmax", "argmin", "argsort", "astype", "byteswap", "copy", "dot", "flatten", "item"),
    *("nonzero", "repeat", "round", "take", "tobytes", "tofile", "tolist"),
)
_SHAPE_ONLY = {"shape", "ndim", "size", "result_type", "may_share_memory", "shares_memory"}
_CONVERSIONS = {name: getattr(np, name) for name in ("array", "asarray", "ascontiguousarray")}
_simulating: list[bool] = []


def allocation_of(array: Array, among: set[Allocation]) -> tuple[Allocation, int] | None:
    """The buffer that an array is a view of, and where in it the array starts."""
    start = array.ctypes.data
    for allocation in tuple(among):
        if 0 <= (offset := start - allocation.host_address) < allocation.size:
            return allocation, offset
    return None


def touch(array: object, key: Any = ..., *, writes: bool = False) -> None:
    """The script reads or writes `array[key]`."""
    if isinstance(array, list | tuple):
        for item in array:
            touch(item)
    if not (isinstance(array, np.ndarray) and array.size and current.boards):
        return
    if not (found := allocation_of(array, current.board().dram.watched)):
        return
    allocation, offset = found
    element = f"u{array.itemsize if array.itemsize in (2, 4, 8) else 1}"
    marks: Array = np.ndarray(array.shape, element, allocation.marks, offset, array.strides)
    seen = Mark(int(np.bitwise_or.reduce(marks[key], axis=None)) & 0xFF)
    verb = "writes" if writes else "reads"
    if seen & Mark.FREED:
        raise BoardFault("freed", f"this {verb} {allocation}, which was freed {allocation.freed}")
    if seen & Mark.BUSY:
        text = f"this {verb} {allocation} before {allocation.writer} is done; wait for it first"
        raise BoardFault("before_done", text)
    if writes and allocation.cacheable:
        marks[key] = int.from_bytes(bytes([Mark.DIRTY]) * marks.itemsize)
    elif seen & Mark.STALE:
        raise BoardFault(
            "not_invalidated",
            f"this reads {allocation}, which is cacheable and was not invalidated after "
            f"{allocation.writer} wrote it; call its invalidate() first",
        )


def _plain(value: Any) -> Any:
    return value.view(np.ndarray) if isinstance(value, Watchable | _Watched) else value


class _Unwatched(np.ndarray[Any, Any]):
    pass


class _Watched(np.ndarray[Any, Any]):
    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)
        if not (isinstance(part, np.ndarray) and np.may_share_memory(_plain(part), _plain(self))):
            touch(self, key)
        return part

    def __setitem__(self, key: Any, value: Any) -> None:
        touch(value)
        touch(self, key, writes=True)
        super().__setitem__(key, value)

    def fill(self, value: Any) -> None:
        self[...] = value

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        touch(inputs)
        for target in (outs := options.get("out", ())):
            touch(target, writes=True)
        if outs:
            options["out"] = tuple(map(_plain, outs))
        result = getattr(ufunc, method)(*map(_plain, inputs), **options)
        return outs[0] if len(outs) == 1 else result

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function is np.copyto:
            touch(arguments[1:])
            touch(arguments[0], writes=True)
        result = np.ndarray.__array_function__(self, function, types, arguments, options)
        first = result[0] if isinstance(result, list | tuple) and result else result
        is_view = isinstance(first, np.ndarray) and np.may_share_memory(_plain(first), _plain(self))
        name = function.__name__
        if not (is_view or name in _SHAPE_ONLY or name.endswith("_like") or function is np.copyto):
            touch(arguments)
        return result


def _reading(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def read(*arguments: Any, **options: Any) -> Any:
        if arguments and isinstance(arguments[0], _Watched):
            touch(arguments[0])
        return function(*arguments, **options)

    return read


for _name in _READING_METHODS:
    setattr(_Watched, _name, _reading(getattr(np.ndarray, _name)))


class Watchable(_Unwatched):
    """An array whose reads and writes are checked whenever they could be wrong."""


def watch_reads() -> None:
    """Only the present board counts, since an earlier one's buffers may be collected any time."""
    is_needed = current.boards and current.board().dram.watched
    Watchable.__bases__ = (_Watched if is_needed else _Unwatched,)


def assigned_to(target: Any) -> Any:
    """For the `target` of each `target[key] = ...` in the script."""
    is_watched = type(target) is np.ndarray and issubclass(Watchable, _Watched)
    return target.view(_Watched) if is_watched else target


@contextlib.contextmanager
def copies_watched() -> Iterator[None]:
    """np.array and its like tell a subclass nothing, so they are wrapped."""
    vars(np).update({name: _reading(function) for name, function in _CONVERSIONS.items()})
    try:
        yield
    finally:
        vars(np).update(_CONVERSIONS)


@contextlib.contextmanager
def unwatched() -> Iterator[None]:
    """For convsim's own work: Numba knows NumPy's functions by their identity."""
    _simulating.append(True)
    wrapped = {name: getattr(np, name) for name in _CONVERSIONS}
    vars(np).update(_CONVERSIONS)
    try:
        yield
    finally:
        vars(np).update(wrapped)
        _simulating.pop()


def is_simulating() -> bool:
    return bool(_simulating)
