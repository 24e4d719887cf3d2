"""While a command runs, an output replaces only an earlier output of its kind, and never an input.

An input is any file that the command line names or that this process opens to read, so a new
command needs no code for this. Only what another program reads must be given to `note_inputs`.
"""

import contextlib
import functools
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

# How each kind of output begins. A new kind needs a row, or a rerun will refuse to replace it.
_KINDS = {
    "a JUnit report": rb'<\?xml[^>]*>\s*<testsuites.*? classname="convsim',
    "a plot": rb"(\x89PNG|%PDF|<\?xml[^>]*>\s*<!DOCTYPE svg).*?matplotlib",
    "a table of figures": rb"(?=[^\n]*,cycles,)[^\n]*,projection\b",
    "a list of calls": rb"name,chin,[\w,]*,out_precision,lanes\n([^,\n]*-\d+,|\Z)",
    "a core file": rb'\{\s*"format": "convsim-core"',
    "saved cycles": rb'\{\s*"format": \d+,\s*"memory": .*?"cycles": ',
    "a compiled network": rb"PK.{28}network\.json",
    "an array file": rb"\x93NUMPY|PK.{28}[^\0]*\.npy",
    "a waveform": rb"\0{7}\x01\x49|\xfe\0",  # FST, plain or packed
}
# Naming one of these asks plainly for it to be replaced, whatever it holds. Users' own data
# shares the other kinds' suffixes.
_KIND_OF_SUFFIX = {".xml": "a JUnit report", ".net": "a compiled network", ".fst": "a waveform"}
_KIND_OF_SUFFIX |= dict.fromkeys((".png", ".svg", ".pdf"), "a plot")
_END_BYTES = 1 << 16  # that are looked at, at each end of a file
_Identity = tuple[int, int, int]  # so that links and other spellings of a path are the same file


class OverwriteError(Exception):
    """No InputError, which a reader might take for a fault of the file that it was opening."""

    def __init__(self, path: Path, role: str) -> None:
        super().__init__(
            f"{path} is {role}, so it will not be overwritten; move it or name another"
        )


class _Guard(NamedTuple):
    inputs: set[_Identity]
    outputs: dict[_Identity, Path]  # that the command line names, and that exist


_active: list[_Guard] = []


@contextlib.contextmanager
def guarding(inputs: Iterable[Path | str], outputs: Iterable[Path]) -> Iterator[None]:
    """One of `outputs` is refused as soon as it proves to be an input; any other when written."""
    _watch_opens()
    _active.append(_Guard(set(), {}))
    try:
        note_inputs(inputs)
        for path in outputs:
            if identity := _identity(path):
                check_replaceable(path)
                _active[-1].outputs[identity] = path
        yield
    finally:
        _active.pop()


def note_inputs(paths: Iterable[Path | str]) -> None:
    for guard in _active[-1:]:
        for identity in filter(None, map(_identity, paths)):
            guard.inputs.add(identity)
            if identity in guard.outputs:
                raise OverwriteError(guard.outputs[identity], "an input")


def refuse_input(path: Path) -> None:
    if _active and _identity(path) in _active[-1].inputs:
        raise OverwriteError(path, "an input")


def check_replaceable(path: Path, replacement: Path | None = None) -> None:
    """Before the replacement is made, an output of any kind will do."""
    if not (_active and _identity(path) and path.stat().st_size):
        return
    from convsim.support.cache import cache_root

    if path.resolve().is_relative_to(cache_root()):
        return
    refuse_input(path)
    kind = _kind(path) or _KIND_OF_SUFFIX.get(path.suffix.lower())
    if kind is None:
        raise OverwriteError(path, "not an earlier output of convsim")
    if replacement and kind != _kind(replacement):
        raise OverwriteError(path, f"{kind}, which this output is not")


def _kind(path: Path) -> str | None:
    with guarding((), ()), path.open("rb") as file:  # looking does not make it an input
        ends = file.read(_END_BYTES)
        file.seek(max(path.stat().st_size - _END_BYTES, len(ends)))
        ends += file.read()
    return next((kind for kind, start in _KINDS.items() if re.match(start, ends, re.DOTALL)), None)


def _identity(path: Path | str) -> _Identity | None:
    """None unless it is a regular file. The time tells a new file from one that had its number."""
    try:
        status = os.stat(path)  # noqa: PTH116, as this runs at every open
    except (OSError, ValueError):
        return None
    is_regular = stat.S_ISREG(status.st_mode)
    return (status.st_dev, status.st_ino, status.st_mtime_ns) if is_regular else None


@functools.cache
def _watch_opens() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and _active and not arguments[2] & (os.O_WRONLY | os.O_CREAT):
            note_inputs(arguments[:1])

    sys.addaudithook(hook)
