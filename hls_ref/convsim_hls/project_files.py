"""Readers of the files in which Vivado HLS and Vitis HLS describe a project."""

import json
import posixpath
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from convsim.support import process
from convsim.support.errors import InputError, ToolError
from convsim.support.files import LARGEST_TEXT_BYTES, read_bytes, read_text

_SCRIPT_SECONDS = 20


class ProjectFile(NamedTuple):
    top: str | None
    files: dict[str, str]  # the design's files as written, with their flags; no testbench
    base: Path  # what relative paths start from
    name: str | None = None  # of the project's folder, when the paths were written
    testbench: Mapping[str, str] = {}  # its sources and data, likewise
    arguments: str = ""  # of the testbench


def _read_app(path: Path) -> ProjectFile:
    """vivado_hls.app or hls.app."""
    try:
        root = ElementTree.fromstring(read_text(path).strip())
    except ElementTree.ParseError as error:
        raise InputError(f"{path} is not an HLS project file: {error}") from None
    files: dict[str, str] = {}
    testbench: dict[str, str] = {}
    for file in root.iterfind(".//{*}file"):
        name, flags = file.get("name", ""), f"{file.get('cflags', '')} {file.get('csimflags', '')}"
        if file.get("tb") in ("1", "true"):
            # These start from a solution's folder, two below where the design's files start.
            testbench[posixpath.normpath(posixpath.join(root.get("name", "_"), "_", name))] = flags
        else:
            files[name] = flags
    arguments = next((found.get("argv", "") for found in root.iterfind(".//{*}Simulation")), "")
    base = path.parent.parent
    return ProjectFile(root.get("top"), files, base, root.get("name"), testbench, arguments)


def _read_config(path: Path) -> ProjectFile:
    """hls_config.cfg. Its keys repeat, which configparser cannot read."""
    values = defaultdict(list)
    for line in read_text(path).splitlines():
        if "\0" in line:
            raise InputError(f"{path} holds a zero byte; save it as UTF-8 text")
        key, _, value = line.partition("=")
        values[key.strip().lower()].append(re.sub(r'^"([^"]*)"$', r"\1", value.strip()))

    def listed(part: str) -> dict[str, str]:
        shared = " ".join(values[f"{part}.cflags"] + values[f"{part}.csimflags"])
        files = dict.fromkeys(values[f"{part}.file"], shared)
        for entry in values[f"{part}.file_cflags"] + values[f"{part}.file_csimflags"]:
            owner, _, flags = entry.partition(",")
            for name in files:
                if Path(name) == Path(owner.strip()):
                    files[name] += f" {flags}"
        return files

    top, arguments = next(reversed(values["syn.top"]), None), " ".join(values["csim.argv"])
    return ProjectFile(top, listed("syn"), path.parent, None, listed("tb"), arguments)


def _read_component(path: Path) -> ProjectFile:
    """vitis-comp.json, which names the component's configuration file."""
    try:
        names = json.loads(read_text(path))["configuration"]["configFiles"]
        config = next(path.parent / name.replace("\\", "/") for name in names)
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not JSON: {error}") from None
    except (LookupError, TypeError, AttributeError, StopIteration):
        raise InputError(f"{path} names no file under configuration, configFiles") from None
    # A full path may be that of another machine, or of the original of this copy.
    beside = path.parent / config.name
    return _read_config(beside if beside.is_file() else config)


def _read_script(path: Path) -> ProjectFile:
    """A Tcl script. It may compute its paths and flags, so Tcl itself reads it."""
    advice = "give --source the project folder that the script makes, or the C++ file"
    if not (tclsh := shutil.which("tclsh")):
        raise ToolError(f"reading {path} needs tclsh (sudo apt install tcl); or {advice}")
    command = [Path(tclsh), Path(__file__).with_name("read_script.tcl"), path]
    try:
        done = process.run(command, cwd=path.parent, timeout=_SCRIPT_SECONDS, encoding="utf-8")
    except subprocess.TimeoutExpired:
        raise InputError(f"{path} did not end within {_SCRIPT_SECONDS} s; {advice}") from None
    if done.returncode:
        raise InputError(f"{path} fails outside the vendor's tool: {done.stdout.strip()}; {advice}")
    tops = re.findall(r"^top\t(.*)", done.stdout, re.MULTILINE)
    files, testbench = (
        dict(re.findall(rf"^{kind}\t(.*)\t(.*)", done.stdout, re.MULTILINE))
        for kind in ("file", "testbench")
    )
    top = next(reversed(tops), None)
    arguments = "".join(re.findall(r"^arguments\t(.*)", done.stdout, re.MULTILINE))
    if is_tools_script(path):
        name = "".join(re.findall(r"^project\t(.*)", done.stdout, re.MULTILINE)[:1])
        return ProjectFile(top, files, path.parent.parent.parent, name, testbench, arguments)
    return ProjectFile(top, files, path.parent, None, testbench, arguments)


def is_tools_script(path: Path) -> bool:
    """The tool keeps one in each solution, with paths that start at the project's parent."""
    mark = rb"generated automatically by (Vivado|Vitis) HLS"
    return path.name == "script.tcl" and bool(re.search(mark, read_bytes(path, LARGEST_TEXT_BYTES)))


READERS: dict[str, Callable[[Path], ProjectFile]] = {
    ".app": _read_app,
    ".cfg": _read_config,
    ".json": _read_component,
    ".tcl": _read_script,
}
# How to tell each kind, best first: a script may be older than the project that it made.
_KINDS = {
    "hls.app": rb"",
    "vitis-comp.json": rb'(?i)"type"\s*:\s*"HLS"',
    ".cfg": rb"(?im)^[ \t]*syn\.file\b",
    ".tcl": rb"\bset_top\b",
}


def project_files(folder: Path) -> list[Path]:
    """The folder's project files of the best kind that it has."""
    present = sorted(path for path in folder.glob("[!.]*") if path.is_file())
    for ending, mark in _KINDS.items():
        files = [path for path in present if path.name.lower().endswith(ending)]
        if found := [f for f in files if re.search(mark, read_bytes(f, LARGEST_TEXT_BYTES))]:
            # Vitis HLS leaves the old file beside its own when it takes over a project.
            return [file for file in found if file.name == "hls.app"] or found
    return []
