"""Puts into words how a design's process went wrong."""

import re
import signal
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from convsim_hls.signature import CppPort

_FENCE_BYTES = 1 << 28  # as in harness/fenced_buffer.h
_SIGNAL_CAUSES = {
    signal.SIGSEGV: "an access far out of bounds, or arrays too large for the stack",
    signal.SIGFPE: "a division by zero",
    signal.SIGABRT: "a failed assertion or an uncaught exception",
}
_LIBRARY = re.compile(r"/(ap_\w+\.h|hls_stream\.h|\w*sanitizer\w*/|usr/include/|harness/)")


class Stray(NamedTuple):
    """An access out of bounds."""

    what: str
    place: str  # in the source, if known
    is_write: bool = False
    is_fatal: bool = False  # it ended the process
    port: str | None = None  # whose buffer it missed
    is_before: bool = False  # that buffer's start
    is_designs: bool = True  # else the testbench made it

    @property
    def summary(self) -> str:
        return f"{self.what} at {self.place}" if self.place else self.what


def early_end(status: int, limit: int) -> str:
    if status == -signal.SIGPROF:
        return f"did not finish in {limit} s: an endless loop? If it is only slow, raise --timeout"
    if status >= 0:
        return f"the program exited with status {status} instead of returning from the call"
    crash = f"crashed with signal {-status} ({signal.strsignal(-status)})"
    cause = next((text for number, text in _SIGNAL_CAUSES.items() if number == -status), None)
    return f"{crash}, which suggests {cause}" if cause else crash


def strays(
    reports: str, files: Mapping[str, str], ports: Sequence[CppPort], has_ended: bool
) -> Iterator[Stray]:
    """From the address sanitizer's log, and the files that harness/server.cpp leaves."""
    listed = reports.split("ERROR: AddressSanitizer")[1:]
    culprits = files["culprits"].split()
    for number, report in enumerate(listed, start=1):
        yield _reported(report, files["addresses"], ports)._replace(
            is_fatal=has_ended and number == len(listed),
            is_designs=culprits[number - 1 : number] != ["0"],
        )
    for line in files["indices"].splitlines():
        open_calls, index, array, place = line.split("\t", 3)
        what = f"index {index} is out of bounds of an array {array}"
        yield Stray(what, place, is_designs=open_calls != "0")


def _reported(report: str, addresses: str, ports: Sequence[CppPort]) -> Stray:
    """The kind of access, its buffer, and the first line of the user's code that led to it."""
    access = re.search(r"\b(READ|WRITE)\b", report)
    is_write = bool(access and access[1] == "WRITE")
    places = re.findall(r"^ *#\d+ .*? (/.+?:\d+)(?::\d+)?$", report, re.MULTILINE)
    place = next((place for place in places if not _LIBRARY.search(place)), "")
    address = int(found[1], 16) if (found := re.search(r"address (0x\w+)", report)) else 0
    for index, start, size in (line.split() for line in addresses.splitlines()):
        port, offset = ports[int(index)], address - int(start, 16)
        if -_FENCE_BYTES <= offset < int(size) + _FENCE_BYTES:
            # An access that begins inside the buffer is reported at its start.
            word = (offset if offset < 0 else max(offset, int(size))) // port.element_bytes
            what = (
                f"{'wrote' if is_write else 'read'} outside {port.name}: it has "
                f"{int(size) // port.element_bytes} words, and this was word {word}"
            )
            return Stray(what, place, is_write, port=port.name, is_before=offset < 0)
    kind = report.strip(": ").partition(" ")[0].replace("SEGV", "Segmentation fault")
    what = f"a {access[1].lower()} out of bounds" if access else "a fault"
    return Stray(f"{what} ({kind})", place, is_write)
