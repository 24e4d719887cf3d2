"""Runs the compiler, and turns a source file into text that holds all its headers."""

import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from convsim.support import process
from convsim.support.cache import cached_build
from convsim.support.errors import InputError, ToolError
from convsim.support.guard import note_inputs
from convsim_hls.design import CppSource
from convsim_hls.toolchain import CppToolchain

# Vitis HLS's language, unless the project names a later one.
_DEFAULT_FLAGS = ("-std=gnu++14", "-DHLS_NO_XIL_FPO_LIB", "-Wcomment", "-Wno-narrowing")
_OLD_STANDARD = re.compile(r"-std=(c|gnu)(\+\+(98|03)|\d+)")
_NOT_FOUND = re.compile(
    r"^(.+?):\d+:\d+: fatal error: '?(.+?)'?(?:: No such file| file not found)", re.MULTILINE
)
_VENDOR_HEADER = re.compile(r"(.*[/\\])?(hls_|ap_|xf_|x_hls|systemc).*", re.IGNORECASE)
_MACRO = re.compile(r"^#(?:define|undef) .*", re.MULTILINE)
_LANES = re.compile(r"(?:#define K|const(?:expr)? [\w ]+ K ?=) ?\(?(\d+)\)?[ ;]*$", re.MULTILINE)
_LINKS_FOLDER = Path(*"abcdef")  # deep enough for a name that begins with several ../


class CompileError(InputError):
    """The design does not compile or link. Holds the compiler's messages."""

    def summary(self) -> str:
        lines = str(self).splitlines()
        causes = (
            line
            for line in lines
            if re.search(r" error:|undefined reference|multiple definition", line)
        )
        return next(causes, str(self))


class MissingHeaderError(ToolError):
    """The C++ needs a header that only the vendor's tools have."""


class Unit(NamedTuple):
    source: CppSource
    text: str  # Latin-1 keeps every byte, whatever the encoding of the user's files
    warnings: str
    included: set[Path]  # the user's own files
    stated_lanes: int | None

    @property
    def flags(self) -> list[str]:
        return _flags(self.source)


def _flags(source: CppSource) -> list[str]:
    own = (flag for flag in source.flags if not _OLD_STANDARD.fullmatch(flag))
    return [*_DEFAULT_FLAGS, *own]


def run_compiler(toolchain: CppToolchain, arguments: Sequence[str | Path], folder: Path) -> str:
    done = process.run([*toolchain.compiler, *arguments], cwd=folder)
    if done.returncode:
        if re.search(r"No space left|Killed signal|out of memory", done.stdout):
            raise ToolError(f"the C++ compiler could not finish:\n{done.stdout}")
        if re.search(r"find \S*asan|asan_interface\.h", done.stdout):
            raise ToolError(
                "the C++ compiler lacks its address sanitizer; install libasan, or name another "
                f"compiler in CXX:\n{done.stdout}"
            )
        raise CompileError(done.stdout)
    return done.stdout


def preprocess(toolchain: CppToolchain, source: CppSource) -> Unit:
    """Like Windows, it finds an include whatever its letter case and slashes."""
    flags = [*_flags(source), *(f"-isystem{folder}" for folder in toolchain.include_folders)]
    folders = [Path(flag[2:]) for flag in flags if flag.startswith("-I")]
    folders += toolchain.include_folders
    found: list[str] = []
    with tempfile.TemporaryDirectory(prefix="convsim-") as scratch:
        while True:
            command = [*flags, *found, "-E", "-dD", "-x", "c++", str(source.path), "-o", "unit.ii"]
            try:
                log = run_compiler(toolchain, command, Path(scratch))
                break
            except CompileError as error:
                if (flag := _flag_that_finds(error, folders)) in found:
                    raise
                found.append(flag)
        text = Path(scratch, "unit.ii").read_text(encoding="latin-1")
    names = re.findall(r'^# 1 "(.*)" 1$', text, re.MULTILINE)
    included = {Path(os.fsdecode(name.encode("latin-1"))).resolve() for name in names}
    note_inputs([source.path, *included])
    stated = _LANES.findall(text)
    # The compiler notes its working folder, which must not make each build differ.
    text = _MACRO.sub("", text.replace(scratch, "."))
    return Unit(source, text, log, included, int(stated[0]) if len(stated) == 1 else None)


def _flag_that_finds(error: CompileError, folders: list[Path]) -> str:
    if not (missing := _NOT_FOUND.search(str(error))):
        raise error
    includer, name = missing.groups()
    places = (find_in_any_case(folder, name) for folder in (Path(includer).parent, *folders))
    header = next((place for place in places if place and place.is_file()), None)
    if not header or name.count("..") > len(_LINKS_FOLDER.parts) or Path(name).is_absolute():
        if _VENDOR_HEADER.fullmatch(name):
            raise MissingHeaderError(
                f"{includer} includes {name}, which comes with the vendor's tools or libraries; "
                "set XILINX_HLS to an install, or give its folder with --cflags=-IFOLDER"
            )
        raise error

    def write_link(folder: Path) -> None:
        (folder / _LINKS_FOLDER).mkdir(parents=True)
        (folder / _LINKS_FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / _LINKS_FOLDER / name).write_bytes(b'#include "%s"\n' % bytes(header))

    return f"-I{cached_build('csim', [name, bytes(header)], write_link) / _LINKS_FOLDER}"


def find_in_any_case(folder: Path, name: str) -> Path | None:
    for part in re.split(r"[/\\]+", name):
        if not (folder / part).exists():
            alike = (path for path in sorted(folder.glob("*")) if path.name.lower() == part.lower())
            if not (other := next(alike, None)):
                return None
            part = other.name
        folder /= part
    return folder.resolve()
