"""Checking users' arrays, and reading their .npy files."""

import mmap
import sys
import tokenize
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from convsim.support.errors import InputError
from convsim.support.resources import check_memory

_read_only_maps = weakref.WeakSet[mmap.mmap]()


def check_array(name: str, array: object, dtype: DTypeLike, shape: tuple[int, ...] | int) -> None:
    """Refuse anything but a native array of this type and shape, or of this many axes."""
    if not isinstance(array, np.ndarray):
        kind = type(array).__name__
        raise InputError(f"{name} is a {kind}, but it must be an {np.dtype(dtype)} NumPy array")
    if array.dtype != dtype:
        hint = "; convert floats with to_fixed" * (array.dtype.kind == "f" != np.dtype(dtype).kind)
        raise InputError(f"{name} has dtype {array.dtype}, but it must be {np.dtype(dtype)}{hint}")
    if isinstance(shape, int):
        if array.ndim != shape or array.size == 0:
            raise InputError(f"{name} has shape {array.shape}, but it needs {shape} non-empty axes")
    elif array.shape != shape:
        raise InputError(f"{name} has shape {array.shape}, but the layer needs {shape}")


def map_npy(path: Path) -> NDArray[Any]:
    """The array, left on disk. Pickled objects, and a header that overstates, are refused."""
    try:
        return np.lib.format.open_memmap(str(path), mode="r")
    except (ValueError, EOFError, OverflowError, SyntaxError, tokenize.TokenError) as error:
        raise InputError(f"{path} is not a whole .npy file of numbers ({error})") from None


def read_npy(path: Path) -> NDArray[Any]:
    """The array in memory, in native byte order."""
    mapped = map_npy(path)
    check_memory(f"reading {path}", mapped.nbytes)
    return np.array(mapped, mapped.dtype.newbyteorder("="), order="C")


def map_file(path: Path, dtype: DTypeLike, *, read_only: bool) -> NDArray[Any]:
    """A raw file as an array that takes memory only where it is used. The file never changes."""
    with path.open("rb") as file:
        access = mmap.ACCESS_READ if read_only else mmap.ACCESS_COPY
        mapped = mmap.mmap(file.fileno(), 0, access=access)
    if read_only:
        _read_only_maps.add(mapped)
    return np.frombuffer(mapped, dtype)


def release_mapped() -> None:
    """Give back the memory of read-only mapped files. What is needed again is read again."""
    if sys.platform != "win32":
        for mapped in list(_read_only_maps):
            mapped.madvise(mmap.MADV_DONTNEED)
