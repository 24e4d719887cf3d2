"""Replacing a group of files in a folder that also holds the user's own.

A manifest records which files are ours. New files are staged first. Then a plan is saved, and
carrying it out can be repeated, so a run that is killed midway is completed by the next one.
"""

import contextlib
import json
import os
import shutil
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from convsim.support.errors import InputError
from convsim.support.files import blaming, blocks_without_returns, write_text
from convsim.support.guard import refuse_input

MANIFEST = ".convsim-files.json"
MANIFEST_VERSION = 1
_STAGING = ".convsim-staging"
_LOCK = ".convsim.lock"
_Files = dict[str, int]  # the checksum of each, by its path from the folder
_Groups = dict[str, _Files]


@contextlib.contextmanager
def replace_files(folder: Path, group: str) -> Iterator[Path]:
    """Yield an empty folder, whose files replace the group's earlier ones if the block succeeds."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, but a folder is needed")
    stage = folder / _STAGING / "files"
    with blaming(folder, scratch=folder / _STAGING), _locked(folder):
        try:
            _complete(folder)
            groups = _read_manifest(folder / MANIFEST)
            stage.mkdir(parents=True)
            yield stage
            files = {name: _checksum(stage / name) for name in _files_below(stage)}
            for name in groups.get(group, {}):
                refuse_input(folder / name)
            _refuse_foreign(stage, folder, _keep_edits(folder, groups.get(group, {}), stage))
            plan = {"version": MANIFEST_VERSION, "groups": groups | {group: files}}
            write_text(folder / _STAGING / MANIFEST, json.dumps(plan, indent=1) + "\n")
            _complete(folder)
        finally:
            _complete(folder)  # again, in case the first was interrupted


def complete_interrupted(folder: Path) -> None:
    """Call before reading, in case a writer is, or was killed while, moving its files in."""
    if (folder / _STAGING / MANIFEST).exists():
        with _locked(folder):
            _complete(folder)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """One writer at a time. If the first ever fails, it leaves no trace."""
    from filelock import FileLock

    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / _LOCK):
        try:
            yield
        finally:
            if not (folder / MANIFEST).exists():
                with contextlib.suppress(OSError):
                    (folder / _LOCK).unlink()
                    if is_new:
                        folder.rmdir()


def _checksum(path: Path) -> int:
    checksum = 0
    for block in blocks_without_returns(path):
        checksum = zlib.crc32(block, checksum)
    return checksum


def _files_below(root: Path) -> list[str]:
    names = []
    for parent, _, files in os.walk(root):
        prefix = "".join(f"{part}/" for part in Path(parent).relative_to(root).parts)
        names += [prefix + file for file in files]
    return sorted(names)


def _read_manifest(path: Path) -> _Groups:
    if not path.exists():
        return {}
    try:
        document = json.loads(path.read_bytes())
        if document["version"] != MANIFEST_VERSION:
            raise ValueError(f"it has version {document['version']}, not {MANIFEST_VERSION}")
        groups = {group: dict(files) for group, files in document["groups"].items()}
        for name in _all_names(groups):
            if ":" in name or {"", ".."} & set(name.replace("\\", "/").split("/")):
                raise ValueError(f"it lists {name}, outside the folder")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"cannot tell which files are convsim's, because {path} is damaged or from a newer "
            f"release ({error}); choose another folder"
        ) from None
    return groups


def _all_names(groups: _Groups) -> set[str]:
    return {name for files in groups.values() for name in files}


def _keep_edits(folder: Path, ours: _Files, stage: Path) -> set[Path]:
    """Stage a copy of each of our files that has been edited. Returns all that still exist."""
    present = set()
    for name, checksum in ours.items():
        if (path := folder / name).is_file():
            present.add(path)
            if _checksum(path) != checksum:
                while os.path.lexists(folder / name):
                    name += ".edited"
                (stage / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, stage / name)
    return present


def _moves(source: Path, target: Path) -> Iterator[tuple[Path, Path]]:
    """What to rename to merge one folder into another. A new subfolder moves whole."""
    for path in sorted(source.iterdir()):
        destination = target / path.name
        if destination.is_dir() and path.is_dir():
            yield from _moves(path, destination)
        else:
            yield path, destination


def _refuse_foreign(stage: Path, folder: Path, ours: set[Path]) -> None:
    for _, destination in _moves(stage, folder):
        if destination not in ours and os.path.lexists(destination):
            raise InputError(
                f"{destination} is in the way, and this command did not write it; "
                "move it or choose another folder. Nothing was changed"
            )


def _complete(folder: Path) -> None:
    """Carry out a saved plan, or discard files that were staged without one."""
    staging = folder / _STAGING
    plan = staging / MANIFEST
    if plan.exists():
        stale = _all_names(_read_manifest(folder / MANIFEST)) - _all_names(_read_manifest(plan))
        for name in stale:
            if not (folder / name).is_dir():
                (folder / name).unlink(missing_ok=True)
        emptied = {parent for name in stale for parent in PurePosixPath(name).parents[:-1]}
        for parent in sorted(emptied, reverse=True):
            with contextlib.suppress(OSError):  # it still holds the user's files
                (folder / parent).rmdir()
        for source, destination in _moves(staging / "files", folder):
            source.replace(destination)
        plan.replace(folder / MANIFEST)
    shutil.rmtree(staging, ignore_errors=True)
