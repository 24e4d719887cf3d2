"""Numba compilation, with Numba's disk cache kept in a sealed folder of ours.

Left to itself, that cache loads whatever machine code it finds, fails when it cannot write, and
sees edits only to the file that defines the function.
"""

import functools
import inspect
import pickle
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import llvmlite
import numba
import numpy as np
from llvmlite import binding
from numba.extending import register_jitable

from convsim.support.cache import cached_build, content_key
from convsim.support.errors import ToolError

Function = TypeVar("Function", bound=Callable[..., Any])
_OPTIONS = {"nogil": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
_one_at_a_time = threading.RLock()  # Numba's cache folder is a global setting


def cpu_features() -> str:
    """Of the CPU that Numba compiles for, as LLVM lists them."""
    chosen: str | None = numba.config.CPU_FEATURES
    return binding.get_host_cpu_features().flatten() if chosen is None else chosen


def jit_for(*types: Any) -> Callable[[Function], Function]:
    """Compile now, for Python to call with arguments of these types. Calls release the GIL."""

    def compile_now(function: Function) -> Function:
        if numba.config.DISABLE_JIT:
            raise ToolError("NUMBA_DISABLE_JIT is set, but this code only runs compiled; unset it")
        cached_in = functools.cache(lambda folder: _cached_in(folder, function, types))
        try:
            with _one_at_a_time:
                return cast(
                    Function, cached_in(cached_build("jit", _key(function, types), cached_in))
                )
        except OSError:
            return cast(Function, numba.njit([types], **_OPTIONS)(function))

    return compile_now


def jitable(function: Function) -> Function:
    """Leave a function as it is for Python, and let compiled code call it."""
    return cast(Function, register_jitable(no_cfunc_wrapper=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """For compiled code with one caller. Numba would build a `jitable` again at each level."""
    return cast(Function, numba.njit(inline="always")(function))


def _cached_in(folder: Path, function: Callable[..., Any], types: tuple[Any, ...]) -> Any:
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        return numba.njit([types], cache=True, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = usual


def _key(function: Callable[..., Any], types: tuple[Any, ...]) -> list[str]:
    versions = (sys.version, np.__version__, numba.__version__, llvmlite.__version__)
    cpu = numba.config.CPU_NAME or binding.get_host_cpu_name(), cpu_features()
    path = Path(inspect.getfile(function))
    place = path, path.stat().st_mtime, function.__qualname__  # Numba's index holds these too
    sources = _sources(sys.modules[function.__module__])
    return [*versions, *cpu, repr((place, types, numba.config.BOUNDSCHECK)), sources]


@functools.cache
def _sources(module: ModuleType) -> str:
    return content_key(_ingredients(module, set()))


def _ingredients(module: ModuleType, seen: set[ModuleType]) -> Iterator[str | bytes]:
    """The source and constants of a module, and of all that it uses from its own package."""
    seen.add(module)
    yield Path(inspect.getfile(module)).read_bytes()
    package = module.__name__.partition(".")[0]
    for name, value in list(vars(module).items()):
        if name.startswith("__"):
            continue
        if isinstance(value, int | float | str | bytes | tuple):
            yield repr(value)
        elif isinstance(value, np.ndarray):
            yield pickle.dumps(value)
        home = (
            value if inspect.ismodule(value) else sys.modules.get(getattr(value, "__module__", ""))
        )
        if home and home not in seen and home.__name__.partition(".")[0] == package:
            yield from _ingredients(home, seen)
