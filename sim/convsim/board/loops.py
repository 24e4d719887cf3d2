"""Finds a `while` loop that waits for a buffer which nothing will write.

Reading a buffer tells the board nothing, so each loop reports its turns. A loop is judged only if
all that it names is plain data, or a function without effects. If that data is the same at two
turns in a row, it always will be, unless hardware or another thread changes it.
"""

import ast
import inspect
import sys
import time
from collections import ChainMap
from collections.abc import Iterator
from typing import Any

import numpy as np

from convsim.board.api import current
from convsim.board.api.watching import allocation_of

_SECONDS_BETWEEN_LOOKS = 0.2
_PLAIN_TYPES = (int, float, bool, str, bytes, type(None))
_WITHOUT_EFFECTS = {  # of NumPy, of arrays, and built in. Changes to a buffer are seen in it
    *("abs", "all", "any", "array_equal", "bool", "count_nonzero", "flush", "float", "hex", "int"),
    *("invalidate", "item", "len", "max", "min", "print", "range", "shape", "size", "sum"),
    "sync_from_device",
}


def names_read(loop: ast.While) -> tuple[str, ...] | None:
    """Such as "self.out.any". None for a loop that may do what these names do not show."""
    names = []
    for node in _outermost(loop):
        if isinstance(node, ast.Await | ast.Yield | ast.YieldFrom | ast.Import | ast.ImportFrom):
            return None
        if _is_dotted(node):
            names.append(ast.unparse(node))
        elif isinstance(node, ast.Attribute) and node.attr not in _WITHOUT_EFFECTS:
            return None
    counters = (each.target for each in loop.body if isinstance(each, ast.AugAssign))
    if any(ast.unparse(counter) in names for counter in counters):
        return None  # no two turns are alike, so it may as well run at full speed
    return tuple(dict.fromkeys(names))


def _is_dotted(node: ast.AST) -> bool:
    if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
        return isinstance(node, ast.Name) or _is_dotted(node.value)
    return False


def _outermost(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    for child in () if _is_dotted(node) else ast.iter_child_nodes(node):
        yield from _outermost(child)


def _value(scope: ChainMap[str, Any], name: str) -> Any:
    """Without running any of the script's code. An array's harmless method stands for the array."""
    first, *attributes = name.split(".")
    value = scope.get(first, object())
    for attribute in attributes:
        if not (isinstance(value, np.ndarray) and attribute in _WITHOUT_EFFECTS):
            value = inspect.getattr_static(value, attribute, object())
    return value


def _is_plain(value: Any) -> bool:
    if isinstance(value, np.ndarray):  # another process could write one that maps a file
        return value.base is None and not value.dtype.hasobject
    if isinstance(value, type) and issubclass(value, BaseException):
        return True
    if inspect.isroutine(value) or type(value) in (type, type(np.sum)):
        home, name = getattr(value, "__module__", ""), getattr(value, "__name__", "")
        return value is time.sleep or (home in ("builtins", "numpy") and name in _WITHOUT_EFFECTS)
    return type(value) in _PLAIN_TYPES or isinstance(value, np.number | np.bool)


class LoopWatch:
    def __init__(self) -> None:
        self._next_look = 0.0
        self._seen: list[object] | None = None  # at the last turn
        self._wait = 0  # numbers the stretches in which nothing changed

    def enter(self) -> None:
        self._seen = None

    def turn(self, names: tuple[str, ...]) -> None:
        if time.monotonic() < self._next_look or not current.boards:
            return
        board, frame = current.board(), sys._getframe(1)
        scope = ChainMap(frame.f_locals, frame.f_globals, frame.f_builtins)
        seen: list[object] = [id(frame), names]
        buffers = []
        for value in (_value(scope, name) for name in names):
            is_array = isinstance(value, np.ndarray)
            if found := is_array and allocation_of(value, board.dram.living):
                buffers.append(found[0])
            elif not _is_plain(value):
                return self._look_later()
            seen.append(np.ndarray.tobytes(value) if is_array else value)
        if not buffers or self._seen not in (None, seen):
            return self._look_later()
        is_repeat, self._seen = self._seen is not None, seen
        self._wait += not is_repeat
        if is_repeat:
            with board.lock:
                board.wait_for_buffer(buffers[0], self._wait)

    def _look_later(self) -> None:
        self._seen, self._next_look = None, time.monotonic() + _SECONDS_BETWEEN_LOOKS
