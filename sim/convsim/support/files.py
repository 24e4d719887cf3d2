"""Reading users' files, and writing single files whole or not at all."""

import contextlib
import secrets
from collections.abc import Iterator
from pathlib import Path

from convsim.support.errors import InputError
from convsim.support.guard import check_replaceable
from convsim.support.resources import check_memory
from convsim.support.text import byte_size

LARGEST_TEXT_BYTES = 64_000_000
BLOCK_BYTES = 1 << 20
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "gb18030", "cp1252"]


def read_bytes(path: Path, limit: int) -> bytes:
    size = path.stat().st_size
    if size > limit:
        raise InputError(f"{path} holds {byte_size(size)}, but the limit is {byte_size(limit)}")
    check_memory(f"reading {path}", size)
    with path.open("rb") as file:
        # A pipe or device reports no size, and may never end.
        return file.read() if path.is_file() else file.read(limit)


def read_text(path: Path) -> str:
    """A small text file of the user's."""
    return decode_text(read_bytes(path, LARGEST_TEXT_BYTES), path)


def decode_text(data: bytes, source: Path) -> str:
    from charset_normalizer import from_bytes

    # Names are too short to be refused for looking odd, and what is valid UTF-8 is meant as that.
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1e9, preemptive_behaviour=False)
    best = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
    if best is None or "\0" in str(best):
        raise InputError(f"{source} is not text in UTF-8, UTF-16, GBK or Windows-1252")
    return str(best)


def blocks_of_file(path: Path) -> Iterator[bytes]:
    with path.open("rb", buffering=0) as file:
        while block := file.read(BLOCK_BYTES):
            yield block


def blocks_without_returns(path: Path) -> Iterator[bytes]:
    """For checksums that survive the line ends that Git on Windows adds."""
    return (block.replace(b"\r", b"") for block in blocks_of_file(path))


@contextlib.contextmanager
def blaming(target: Path, *, scratch: Path) -> Iterator[None]:
    """Make a failure to write name the user's path, not our scratch one or none."""
    try:
        yield
    except OSError as error:
        if error.filename is None or str(error.filename).startswith(str(scratch)):
            error.filename = str(target)
        raise


def refuse_folder(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder, but a file name is needed")


@contextlib.contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` if the block succeeds."""
    refuse_folder(path)
    if path.exists() and not path.is_file():
        yield path  # a pipe or device cannot be replaced
        return
    check_replaceable(path)
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".convsim-{secrets.token_hex(4)}{path.suffix}")
    try:
        with blaming(path, scratch=scratch):
            yield scratch
            check_replaceable(path, scratch)
            scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")
