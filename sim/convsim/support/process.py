"""Child processes that never outlive us, even when we are killed. POSIX only."""

import contextlib
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from convsim.support.errors import ToolError, check_range

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Leads the child's process group and kills it when our end of the pipe closes, however we end.
_WATCHDOG = ["/bin/sh", "-c", "read _; kill -s KILL 0"]
_worker = threading.local()


class _Family:
    """The watchdogs of one `in_parallel` call."""

    def __init__(self) -> None:
        self.stopped = False
        self.watchdogs: set[subprocess.Popen[bytes]] = set()


def _release(watchdog: subprocess.Popen[bytes]) -> None:
    assert watchdog.stdin is not None
    watchdog.stdin.close()


@contextlib.contextmanager
def child(command: Sequence[str | Path], **options: Any) -> Iterator[subprocess.Popen[Any]]:
    """Like Popen, but leaving the block kills the child and all its descendants."""
    if sys.platform == "win32":
        raise ToolError("this command needs Linux or macOS; on Windows, run it inside WSL2")
    family: _Family = getattr(_worker, "family", None) or _Family()
    options.setdefault("stdin", subprocess.DEVNULL)
    with (
        subprocess.Popen(_WATCHDOG, stdin=subprocess.PIPE, process_group=0) as watchdog,
        subprocess.Popen(command, process_group=watchdog.pid, **options) as process,
    ):
        try:
            # Only now may another thread release the watchdog: earlier, it would miss the child.
            family.watchdogs.add(watchdog)
            if family.stopped:
                raise KeyboardInterrupt
            yield process
        finally:
            family.watchdogs.discard(watchdog)
            _release(watchdog)
            process.kill()


def run(
    command: Sequence[str | Path], *, timeout: float | None = None, **options: Any
) -> subprocess.CompletedProcess[str]:
    """Run to the end, with stderr merged into stdout. Raises subprocess.TimeoutExpired."""
    capture = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "errors": "replace"}
    with child(command, **capture | options) as process:
        output, _ = process.communicate(timeout=timeout)
    return subprocess.CompletedProcess(command, process.returncode, output)


def job_count(jobs: int | None) -> int:
    """How many processes run at once: by default, one for each processor core."""
    return check_range("jobs", jobs or os.cpu_count() or 1, 1, 1 << 16)


def in_parallel(
    work: Callable[[Item], Outcome], items: Iterable[Item], jobs: int
) -> Iterator[Outcome]:
    """Map over threads, in order. Stopping early kills the children that `work` started."""
    with in_background(work, items, jobs) as outcomes:
        yield from outcomes


@contextlib.contextmanager
def in_background(
    work: Callable[[Item], Outcome], items: Iterable[Item], jobs: int
) -> Iterator[Iterator[Outcome]]:
    """Like `in_parallel`, but the work begins at once and goes on beside the block."""
    family = _Family()
    pool = ThreadPoolExecutor(jobs, initializer=setattr, initargs=(_worker, "family", family))
    try:
        yield pool.map(work, items)
    finally:
        family.stopped = True
        for watchdog in family.watchdogs.copy():
            _release(watchdog)
        pool.shutdown(cancel_futures=True)
