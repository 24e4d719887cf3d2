"""Cases on disk: one folder each."""

import dataclasses
import hashlib
import json
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from convsim.core.addresses import place_buffers, register_values
from convsim.core.arguments import Array, Shape
from convsim.core.arithmetic import Arithmetic
from convsim.core.catalogue import BUILT_IN, STOCK_CORE, Ip, built_in_name, find_description
from convsim.core.description_file import is_free_field
from convsim.core.operation import Operation
from convsim.core.raw import RawCall
from convsim.support.arrays import map_file
from convsim.support.errors import InputError
from convsim.support.files import BLOCK_BYTES, blocks_of_file, blocks_without_returns, read_text
from convsim.support.folder import complete_interrupted, replace_files
from convsim.support.resources import check_disk, check_memory
from convsim.support.text import UniqueNames, folder_name
from convsim.vectors.case import Case
from convsim.vectors.hexfile import format_coe, format_hex

FORMAT = "convsim-case"
FORMAT_VERSION = 2  # the stock core's cases need nothing that version 1 lacks, and keep that number
DESCRIPTION = "case.json"
REGISTERS_FILE = "registers.hex"
_MAPPED_BYTES = 16_000_000


def _files(layer: Operation) -> dict[str, tuple[np.dtype[Any], Shape]]:
    """The type and shape of each buffer of a case folder, by the stem of its files."""
    shapes, output = layer.shapes(), (layer.out_dtype, layer.out_shape)
    inputs = {b.field: (np.dtype(b.dtype), shapes[b.field]) for b in layer.input_buffers}
    return inputs | {"out_before": output, "expected": output}


def registers_hex(layer: Operation) -> bytes:
    values = register_values(layer, place_buffers(layer)).values()
    return "".join(f"{value:08x}\n" for value in values).encode()


def check_writable(
    layers: Sequence[tuple[str, Operation]], folder: Path, *, coe: bool = False
) -> None:
    """Refuse, before any work, layers too large for memory, the core's addresses or the disk."""
    needed = 0
    for name, layer in layers:
        layer.check_fits(name)
        try:
            place_buffers(layer)
        except InputError as error:
            raise InputError(f"layer {name} does not fit the core's memory: {error}") from None
        for dtype, shape in _files(layer).values():
            size, words = (
                math.prod(shape) * dtype.itemsize,
                math.prod(shape) // layer.word_values(shape),
            )
            needed += size + (2 * size + 2 * words) * (1 + coe)
    check_disk("writing these vectors", needed, folder)


def write_cases(
    cases: Iterable[Case], folder: Path | str, *, group: str = "generated", coe: bool = False
) -> list[Path]:
    """Replace the cases that were last written to `folder` as `group`, all or nothing."""
    folder = Path(folder)
    names, folders, written = UniqueNames(), UniqueNames(), []
    with replace_files(folder, group) as stage:
        for case in cases:
            name = names.claim(case.name)
            home = folders.claim(folder_name(name))
            _write_case(case, name, stage / home, coe)
            written.append(folder / home)
    return written


def _write_case(case: Case, name: str, folder: Path, coe: bool) -> None:
    folder.mkdir()
    layer = case.layer
    core = built_in_name(type(layer))
    settings = {
        "layer": {} if isinstance(layer, RawCall) else vars(layer),
        "arithmetic": vars(case.arithmetic),
    }
    if core != STOCK_CORE:
        settings["core"] = {"built_in": core, "call": RawCall.of(layer).as_json()}
    digests = {"settings": _settings_digest(settings)}
    for stem, (dtype, shape) in _files(layer).items():
        values = case.inputs[stem] if stem in case.inputs else getattr(case, stem)
        words = np.ascontiguousarray(values, dtype.newbyteorder("<")).reshape(
            -1, layer.word_values(shape)
        )
        step = BLOCK_BYTES // (words.shape[1] * dtype.itemsize)
        blocks = [words[start : start + step] for start in range(0, len(words), step)]
        digests[f"{stem}.bin"] = _write(folder / f"{stem}.bin", (b.tobytes() for b in blocks))
        digests[f"{stem}.hex"] = _write(folder / f"{stem}.hex", map(format_hex, blocks))
        if coe:
            (folder / f"{stem}.coe").write_bytes(format_coe(words))
    (folder / REGISTERS_FILE).write_bytes(registers_hex(case.layer))
    description = {
        "format": FORMAT,
        "version": 1 if core == STOCK_CORE else FORMAT_VERSION,
        "name": name,
        **settings,
        "seed": None if case.seed is None else int(case.seed),
        "sha256": digests,
    }
    (folder / DESCRIPTION).write_bytes(json.dumps(description, indent=2).encode() + b"\n")


def _settings_digest(description: dict[str, Any]) -> str:
    """Of the fields as they are stored, so that a field that is added later changes nothing."""
    settings = description["layer"] | description["arithmetic"]
    if "core" in description:
        settings = [settings, description["core"]]
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()


def _write(path: Path, blocks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    with path.open("wb") as file:
        for block in blocks:
            digest.update(block)
            file.write(block)
    return digest.hexdigest()


def read_cases(path: Path | str, ip: Ip | None = None, *, read_only: bool = False) -> list[Case]:
    """Every case of a vector set in the order of their names, or the one case in a case folder."""
    path = Path(path)
    if not path.is_dir() or _is_case(path):
        return [read_case(path, ip, read_only=read_only)]
    complete_interrupted(path)
    folders = sorted(filter(_is_case, path.iterdir()), key=_natural_order)
    if not folders:
        raise InputError(f"{path} holds no cases; make some with convsim golden")
    names = UniqueNames()  # a copied case folder repeats a name
    cases = (read_case(folder, ip, read_only=read_only) for folder in folders)
    return [dataclasses.replace(case, name=names.claim(case.name)) for case in cases]


def _is_case(folder: Path) -> bool:
    return (folder / DESCRIPTION).exists() or (folder / "out_before.bin").exists()


def _natural_order(folder: Path) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", folder.name)]


def read_case(folder: Path | str, ip: Ip | None = None, *, read_only: bool = False) -> Case:
    """One case, checked against its digests. A damaged or newer one raises InputError.

    A case of a user's core stands alone as a RawCall. With `ip` it is a call of that description.
    With `read_only`, large buffers cannot be changed, and take memory only while they are in use.
    """
    case = _read_case(Path(folder), read_only)
    return case if ip is None else _described(case, find_description(ip))


def _described(case: Case, description: type[Operation]) -> Case:
    stored = case.layer
    if type(stored) is description:
        return case
    theirs, ours = (
        [a[:2] for a in arguments] for arguments in (stored.arguments, description.ARGUMENTS)
    )
    try:
        if built_in_name(type(stored)) or sorted(theirs) != sorted(ours):
            raise InputError(f"its core takes {', '.join(name for name, _ in theirs)}")
        layer = description.from_registers(stored.registers(), stored.lanes)
        return dataclasses.replace(case, layer=layer)
    except InputError as error:
        raise InputError(
            f"the case {case.name} was not made for {description.__name__} ({error}); "
            "make the vectors with the same --ip"
        ) from None


def _read_case(folder: Path, read_only: bool) -> Case:
    complete_interrupted(folder.resolve().parent)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder" if folder.exists() else f"{folder} not found")
    if not _is_case(folder):
        inner = min(folder.glob(f"*/{DESCRIPTION}"), default=None)
        hint = f"; name one of its cases, such as {inner.parent}" if inner else ""
        raise InputError(f"{folder} is not a case: it has no {DESCRIPTION}{hint}")
    try:
        description = json.loads(read_text(folder / DESCRIPTION))
        if description["format"] != FORMAT:
            raise ValueError(f"its format is {description['format']!r}, not {FORMAT!r}")
        if (version := description["version"]) in range(1, FORMAT_VERSION + 1):
            return _load(folder, description, read_only)
    except FileNotFoundError as error:
        raise _damaged(folder, f"{Path(error.filename).name} is missing") from None
    except KeyError as error:
        raise _damaged(folder, f"{DESCRIPTION} lacks {error}") from None
    except json.JSONDecodeError as error:
        raise _damaged(folder, f"{DESCRIPTION} is not JSON ({error})") from None
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise _damaged(folder, str(error)) from None
    raise InputError(
        f"{folder} has format version {version!r}, but this release reads up to version "
        f"{FORMAT_VERSION}; a newer case needs a newer convsim"
    )


def _damaged(folder: Path, cause: str) -> InputError:
    return InputError(f"cannot use the case in {folder}, which looks damaged: {cause}")


def _load(folder: Path, description: dict[str, Any], read_only: bool) -> Case:
    if _settings_digest(description) != description["sha256"]["settings"]:
        raise ValueError(f"the settings in {DESCRIPTION} have changed since it was written")
    layer = _stored_call(description)
    if (folder / REGISTERS_FILE).read_bytes().split() != registers_hex(layer).split():
        raise ValueError(f"{REGISTERS_FILE} does not match the layer in {DESCRIPTION}")
    buffers = {
        stem: _load_buffer(folder, stem, dtype, shape, description["sha256"], read_only)
        for stem, (dtype, shape) in _files(layer).items()
    }
    return Case(
        name=str(description["name"]),
        layer=layer,
        out_before=buffers.pop("out_before"),
        expected=buffers.pop("expected"),
        inputs=buffers,
        arithmetic=Arithmetic(**description["arithmetic"]),
        seed=description["seed"],
    )


def _stored_call(description: dict[str, Any]) -> Operation:
    """Only built-in cores are looked up: no code that a case names is ever run."""
    core = description.get("core", {"built_in": STOCK_CORE})
    if core["built_in"] in BUILT_IN:
        return find_description(core["built_in"])(**description["layer"])
    call = RawCall.from_json(core["call"])
    if not all(is_free_field(buffer.field) for buffer in call.buffers):
        raise ValueError(f"{DESCRIPTION} gives a buffer a name that no file of a case can have")
    return call


def _load_buffer(
    folder: Path,
    stem: str,
    dtype: np.dtype[Any],
    shape: Shape,
    digests: dict[str, str],
    read_only: bool,
) -> Array:
    binary, text = folder / f"{stem}.bin", folder / f"{stem}.hex"
    size, needed = binary.stat().st_size, math.prod(shape) * dtype.itemsize
    if size != needed:
        raise ValueError(f"{binary.name} holds {size:,} bytes, but the layer needs {needed:,}")
    check_memory(f"reading {binary}", size)
    content: Iterable[Any]
    if size < _MAPPED_BYTES:
        content = [(values := np.fromfile(binary, dtype.newbyteorder("<"))).data]
    else:
        values = map_file(binary, dtype.newbyteorder("<"), read_only=read_only)
        content = blocks_of_file(binary)
    for path, blocks in ((binary, content), (text, blocks_without_returns(text))):
        digest = hashlib.sha256()
        for block in blocks:
            digest.update(block)
        if digest.hexdigest() != digests[path.name]:
            raise ValueError(f"{path.name} has changed since it was written")
    return values.reshape(shape)
