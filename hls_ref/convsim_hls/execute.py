"""Runs a built design in a child process, which takes calls one at a time."""

import contextlib
import math
import os
import selectors
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from convsim.support import process
from convsim_hls import faults
from convsim_hls.build import SANITIZER_OPTIONS, Executable
from convsim_hls.contents import PortContents, read_contents, write_contents

# HLS code keeps its block RAMs in local arrays, so the stack gets 256 MB where the system allows.
_LIMITS = 'ulimit -c 0; ulimit -S -s 262144 2>/dev/null; exec "$0" "$@"'
_RETURNED = b"\1returned\1"
_STARVED = b"is read while empty"
_WALL_PER_CPU_SECOND = 10
_WALL_SECONDS_TO_START = 20
_KEPT_BYTES = 1 << 16
_SHOWN_LINES = 10
TIMED_OUT = -int(signal.SIGPROF)


class ChildReport(NamedTuple):
    """Of a call, or of the whole program."""

    status: int | None  # None while the process lives
    last_lines: tuple[str, ...]
    is_starved: bool  # it read an empty stream
    strays: tuple[faults.Stray, ...]
    seconds: float


class Reply(NamedTuple):
    ports: list[PortContents] | None  # None unless the call returned
    ending: ChildReport
    limit: int
    steps: int = 0  # of a measured call

    @property
    def faults(self) -> list[str]:
        ending = self.ending
        found = [stray.summary for stray in ending.strays]
        if ending.is_starved:
            found.append("read a stream while it was empty, where the hardware would wait for ever")
        if ending.status is not None and not any(stray.is_fatal for stray in ending.strays):
            found.append(faults.early_end(ending.status, self.limit))
        return found


class Child:
    """One run of a program."""

    def __init__(self, program: Executable, popen: subprocess.Popen[bytes], folder: Path) -> None:
        self.program, self.folder, self._popen = program, folder, popen
        self._log_read = 0

    def call(self, ports: Iterable[PortContents], seconds: float, measure: bool = False) -> Reply:
        limit = math.ceil(seconds)
        write_contents(self.folder / "call.bin", ports)
        assert self._popen.stdin
        with contextlib.suppress(BrokenPipeError):
            self._popen.stdin.write(b"%d %d\n" % (limit, measure))
        ending = self.wait(limit)
        if ending.status is not None:
            return Reply(None, ending, limit)
        steps = int((self.folder / "steps.txt").read_bytes()) if measure else 0
        return Reply(read_contents(self.folder / "reply.bin"), ending, limit, steps)

    def wait(self, cpu_seconds: int) -> ChildReport:
        """Keeps only the end of the output, since an endless loop may print without end."""
        started = time.monotonic()
        deadline = started + _WALL_SECONDS_TO_START + cpu_seconds * _WALL_PER_CPU_SECOND
        status: int | None = TIMED_OUT
        tail, is_starved, pipe = b"", False, self._popen.stdout
        assert pipe
        with selectors.DefaultSelector() as selector:
            selector.register(pipe, selectors.EVENT_READ)
            while (left := deadline - time.monotonic()) > 0 and selector.select(min(left, 1e6)):
                if not (block := os.read(pipe.fileno(), _KEPT_BYTES)):
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        status = self._popen.wait(left)
                    break
                is_starved |= _STARVED in tail[-len(_STARVED) :] + block
                tail = (tail + block)[-_KEPT_BYTES:]
                if tail.endswith(_RETURNED):
                    tail, status = tail.removesuffix(_RETURNED), None
                    break
        lines = tail.decode(errors="replace").strip().splitlines()[-_SHOWN_LINES:]
        shown = tuple(line[-300:] for line in lines)
        return ChildReport(
            status, shown, is_starved, self._strays(status), time.monotonic() - started
        )

    def _strays(self, status: int | None) -> tuple[faults.Stray, ...]:
        def text(name: str) -> str:
            path = self.folder / name
            return path.read_text(errors="replace") if path.exists() else ""

        log = text(f"sanitizer.{self._popen.pid}")
        reports, self._log_read = log[self._log_read :], len(log)
        files = {name: text(f"{name}.txt") for name in ("addresses", "culprits", "indices")}
        for name in files:
            (self.folder / f"{name}.txt").unlink(missing_ok=True)
        has_ended = status not in (None, TIMED_OUT)
        return tuple(faults.strays(reports, files, self.program.signature.ports, has_ended))


@contextlib.contextmanager
def started(
    program: Executable,
    arguments: Sequence[str] = ("serve",),
    *,
    tolerant: bool = False,
    cwd: Path | None = None,
) -> Iterator[Child]:
    """A `tolerant` child goes on after an access out of bounds."""
    with tempfile.TemporaryDirectory(prefix="convsim-") as scratch:
        options = f"{SANITIZER_OPTIONS}:halt_on_error={int(not tolerant)}"
        options += f':log_path="{scratch}/sanitizer"'
        with process.child(
            ["/bin/sh", "-c", _LIMITS, program.path, *arguments],
            cwd=cwd or scratch,
            env=os.environ | {"ASAN_OPTIONS": options, "CONVSIM_FOLDER": scratch},
            stdin=subprocess.PIPE if arguments[0] == "serve" else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
        ) as popen:
            yield Child(program, popen, Path(scratch))
