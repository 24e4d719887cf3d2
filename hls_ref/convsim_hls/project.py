"""Finds a user's design as it lies on disk: in an HLS project, or as loose files."""

import dataclasses
import itertools
import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from convsim.support.errors import InputError
from convsim.support.files import LARGEST_TEXT_BYTES, read_bytes
from convsim_hls.definitions import defines, definitions, without_comments
from convsim_hls.design import DEFAULT_TOP, CppDesign, CppSource
from convsim_hls.preprocess import find_in_any_case
from convsim_hls.project_files import READERS, ProjectFile, is_tools_script, project_files

_SOURCE_SUFFIXES = {".c", ".cc", ".cpp", ".cxx", ".c++"}
_HEADER_SUFFIXES = {".h", ".hh", ".hpp", ".hxx"}
_DATA_SUFFIXES = {".bin", ".dat", ".txt", ".csv", ".hex", ".raw", ".bmp", ".pgm"}
_SOLUTION_MARKS = (".autopilot", "*.aps", "syn/report", "syn/verilog", "sim/wrapc", "csim/build")
_PATH_FLAGS = ("-I", "-isystem", "-iquote", "-include")
_MOST_LOOSE_FILES = 200


def find_design(
    path: Path | str, *, top: str | None = None, flags: Sequence[str] = ()
) -> CppDesign:
    """The design in a folder, a project file or one C++ file. The options override its own."""
    path = Path(path).resolve(strict=True)
    if _is_solution(path):
        raise InputError(
            f"{path} is a solution, which holds only generated copies of the sources; "
            f"name the project, {path.parent}"
        )
    project_file = _project_file(path)
    if project_file:
        design = _listed_design(project_file, top)
        if project_file.parent.parent == path:
            _refuse_rival(path, design, project_file)
    else:
        design = _loose_design(path, top)
    if not design.sources:
        raise InputError(f"{project_file or path} has no C++ source of a design")
    extra = _with_paths(flags, lambda name: Path(name).absolute())
    sources, testbench = (
        tuple(CppSource(source.path, (*source.flags, *extra)) for source in listed)
        for listed in (design.sources, design.testbench)
    )
    return dataclasses.replace(design, sources=sources, testbench=testbench)


def split_flags(text: str, origin: object) -> list[str]:
    try:
        return shlex.split(re.sub(r"\\(?=[\w.])", "/", text))  # the backslashes of Windows paths
    except ValueError as error:
        raise InputError(f"{origin}: cannot read the flags {text!r}: {error}") from None


def _is_solution(folder: Path) -> bool:
    return folder.is_dir() and any(any(folder.glob(mark)) for mark in _SOLUTION_MARKS)


def _subfolders(folder: Path) -> list[Path]:
    """Those that may hold the user's own files."""
    return [
        path
        for path in sorted(folder.iterdir())
        if path.is_dir()
        and not path.is_symlink()
        and not re.fullmatch(r"\..*|solution\d*|Debug|Release", path.name)
        and not _is_solution(path)
    ]


def _project_file(path: Path) -> Path | None:
    if not path.is_dir():
        return path if _suffix(path) in READERS else None
    found = project_files(path) or [f for sub in _subfolders(path) for f in project_files(sub)]
    found = found or [f for f in sorted(path.glob("*/script.tcl")) if is_tools_script(f)][:1]
    if len(found) > 1:
        listed = ", ".join(str(file.relative_to(path)) for file in found)
        raise InputError(f"{path} holds several projects ({listed}); give --source one of them")
    return found[0] if found else None


def _refuse_rival(folder: Path, design: CppDesign, project_file: Path) -> None:
    """A project in a subfolder may be an old copy, and must not stand in for newer files."""
    top, listed = design.top, {source.path for source in (*design.sources, *design.testbench)}
    for file in sorted(set(folder.glob("[!.]*")) - listed):
        if _suffix(file) in _SOURCE_SUFFIXES and defines(top, _text(file)):
            raise InputError(
                f"{file} defines {top}, but {project_file} does not list it; "
                "give --source one of the two"
            )


def _locate(name: str, project: ProjectFile, folder: Path) -> Path:
    """Where a path from a project file lies now, even if the project was renamed or moved."""
    parts = PurePosixPath(name.replace("\\", "/")).parts
    tails = [Path(*parts[start:]) for start in range(1, len(parts) + 1)]
    # A copy of a project must never be judged on its original's files.
    if parts[:1] == (project.name,):
        return find_in_any_case(folder, str(tails[0])) or (folder / tails[0]).resolve()
    inside = [
        folder / tail for part, tail in zip(parts, tails, strict=True) if part == project.name
    ]
    as_written = project.base.joinpath(*parts)
    moved = [base / tail for tail in (Path(*parts), *tails[:-1]) for base in (folder, project.base)]
    # Last, the files of a repository that was checked out under another name, or on Windows.
    above = (base / tail for tail in tails[:-2] for base in project.base.parents[:2])
    places = itertools.chain(inside, [as_written], moved, above)
    found = next((place for place in places if place.exists()), None)
    return (found or find_in_any_case(project.base, name) or as_written).resolve()


def _with_paths(flags: Sequence[str], locate: Callable[[str], Path]) -> tuple[str, ...]:
    """`flags` with each path made absolute, and joined to its option."""
    result = []
    words = iter(flags)
    for word in words:
        option = next((option for option in _PATH_FLAGS if word.startswith(option)), None)
        name = option and (word.removeprefix(option) or next(words, "."))
        result.append(f"{option}{locate(name)}" if name else word)
    return tuple(result)


def _listed_design(project_file: Path, top: str | None) -> CppDesign:
    project = READERS[_suffix(project_file)](project_file)
    folder = project_file.parent.parent if is_tools_script(project_file) else project_file.parent

    def locate(name: str) -> Path:
        return _locate(name, project, folder)

    def sources(files: Mapping[str, str], headers: list[Path]) -> dict[str, CppSource]:
        headers = headers + [locate(name) for name in files if _suffix(name) in _HEADER_SUFFIXES]
        return {
            name: CppSource(
                locate(name),
                (*_with_paths(split_flags(flags, project_file), locate), *_header_flags(headers)),
            )
            for name, flags in files.items()
            if _suffix(name) in _SOURCE_SUFFIXES
        }

    listed = sources(project.files, [])
    for name, (path, _) in listed.items():
        if not path.is_file():
            raise InputError(f"{project_file} lists {name}, but {path} does not exist")
    own = {source.path: source for source in listed.values()}
    testbench = sources(project.testbench, list(own)).values()
    data = (name for name in project.testbench if _suffix(name) not in _SOURCE_SUFFIXES)
    return CppDesign(
        tuple(own.values()),
        top or project.top or _likely_top(map(_text, own)),
        tuple(source for source in testbench if source.path not in own),
        tuple(map(locate, data)),
        tuple(split_flags(project.arguments, project_file)),
    )


def _likely_top(texts: Iterable[str]) -> str:
    """Conv if there is one, else the only function with bus pragmas, else the only function."""
    found = [d for text in texts for d in definitions(without_comments(text)) if d.name != "main"]
    names = {definition.name for definition in found}
    with_bus = {definition.name for definition in found if definition.has_bus}
    likely = with_bus or names
    return DEFAULT_TOP if DEFAULT_TOP in names or len(likely) != 1 else likely.pop()


def _suffix(name: str | Path) -> str:
    return Path(name).suffix.lower()


def _header_flags(headers: list[Path]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(f"-I{header.parent}" for header in headers))


def _walk(folder: Path) -> Iterator[Path]:
    yield from sorted(path for path in folder.glob("[!.]*") if path.is_file())
    for subfolder in _subfolders(folder):
        yield from _walk(subfolder)


def _loose_design(path: Path, top: str | None) -> CppDesign:
    """Every source but those that another includes. The one with a main is the testbench."""
    if not path.is_dir():
        if _suffix(path) not in _SOURCE_SUFFIXES:
            raise InputError(f"{path} is not a folder, an HLS project file or a C++ source")
        return CppDesign((CppSource(path),), top or _likely_top([_text(path)]))
    files = list(_walk(path))
    data = [file for file in path.glob("[!.]*") if _suffix(file) in _DATA_SUFFIXES]
    flags = _header_flags([file for file in files if _suffix(file) in _HEADER_SUFFIXES])
    files = [file for file in files if _suffix(file) in _SOURCE_SUFFIXES]
    if len(files) > _MOST_LOOSE_FILES:
        raise InputError(
            f"{path} holds {len(files)} C++ sources and no project file, but the limit is "
            f"{_MOST_LOOSE_FILES}; name the folder of the design"
        )
    texts = {file: _text(file) for file in files}
    top = top or _likely_top(texts.values())
    kept = {f: text for f, text in texts.items() if defines(top, text) or not defines("main", text)}
    home = next((file.parent for file in kept if defines(top, kept[file])), path)
    kept = _needed(kept, top, home)
    included = {
        Path(os.fsdecode(name.encode("latin-1"))).name
        for text in kept.values()
        for name in re.findall(r'^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"', text, re.MULTILINE)
    }
    sources = tuple(CppSource(file, flags) for file in kept if file.name not in included)
    mains = [file for file, text in texts.items() if file not in kept and defines("main", text)]
    mains.sort(key=lambda file: (top not in texts[file], file.parent != home))
    return CppDesign(sources, top, tuple(CppSource(file, flags) for file in mains[:1]), tuple(data))


def _needed(texts: dict[Path, str], top: str, home: Path) -> dict[Path, str]:
    """Away from the top function's folder may lie software, which the design does not use."""
    code = {file: without_comments(text) for file, text in texts.items()}
    offered = {f: {f.stem, *(d.name for d in definitions(text))} for f, text in code.items()}
    # A file with no function holds tables.
    needed = {f for f in texts if f.is_relative_to(home) or not re.search(r"\)\s*\{", code[f])}
    while True:
        words = {top, *(word for file in needed for word in re.findall(r"\w+", texts[file]))}
        if not (more := {file for file in texts.keys() - needed if offered[file] & words}):
            return {file: text for file, text in texts.items() if file in needed}
        needed |= more


def _text(source: Path) -> str:
    """Comments may be in any encoding, and Latin-1 reads them all."""
    return read_bytes(source, LARGEST_TEXT_BYTES).decode("latin-1")
