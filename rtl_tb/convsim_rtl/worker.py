"""One simulator process, which runs cases back to back until it is closed or dies."""

import contextlib
import multiprocessing
import re
import signal
import subprocess
import time
from collections.abc import Generator, Sequence
from dataclasses import replace
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import TypeVar

import psutil

from convsim.core.raw import RawCall
from convsim.support import process
from convsim.support.errors import ToolError
from convsim.vectors.case import Case
from convsim_rtl.compilers import BenchBuild
from convsim_rtl.compilers.staging import with_own_names
from convsim_rtl.launch import cocotb_environment, run_folder
from convsim_rtl.result import RtlResult

_FROZEN_SECONDS = 5.0  # of processor time, so that a busy machine does not look like a hang
_LONGEST_SILENCE_SECONDS = 300.0
_EXIT_SECONDS = 60.0
_LOG_TAIL_BYTES = 2000
_LOG_TAIL_LINES = 6
# cocotb only repeats that the run ended, and the time depends on which cases the process ran first.
_LOG_NOISE = re.compile(
    r"^.*cocotb\.regression.*|^\[\d+\] (?=%)|\bTime: \d+ +(?=Scope)", re.MULTILINE
)

Outcome = TypeVar("Outcome")
Waiting = Generator[Connection, None, Outcome]  # yields the connection whenever it has to wait


def wait_for(work: Waiting[Outcome]) -> Outcome:
    try:
        while True:
            wait([next(work)], timeout=1)
    except StopIteration as end:
        outcome: Outcome = end.value
        return outcome


class Worker(contextlib.ExitStack):
    def __init__(
        self, command: Sequence[str | Path], build: BenchBuild, waves: Path | None
    ) -> None:
        super().__init__()
        self.alive = True
        self._has_spoken = False
        self._design = build.design
        environment = cocotb_environment("convsim_rtl.session")
        environment |= {"COCOTB_LOG_LEVEL": "WARNING", "GPI_LOG_LEVEL": "ERROR"}
        environment["OPENBLAS_NUM_THREADS"] = "1"  # its idle threads spin as NumPy loads
        with contextlib.ExitStack() as stack:
            folder = stack.enter_context(run_folder(build, waves))
            self._log = folder / "convsim.log"
            self._connection, theirs = multiprocessing.Pipe()
            stack.enter_context(self._connection)
            with theirs, self._log.open("wb") as log:
                simulation = process.child(
                    [*command, f"+connection={theirs.fileno()}"],
                    cwd=folder,
                    env=environment,
                    pass_fds=[theirs.fileno()],
                    stdout=log,
                    stderr=log,
                )
                self._process = stack.enter_context(simulation)
            self.push(stack.pop_all())

    def run(self, case: Case, check: str = "", **options: object) -> Waiting[RtlResult]:
        """One call, or one of testbench/checks. The options go to whichever it is."""
        # A user's description cannot be imported in the simulator, so the call goes as plain data.
        plain = replace(case, layer=RawCall.of(case.layer))
        try:
            if not self._has_spoken:
                yield from self._receive(_LONGEST_SILENCE_SECONDS)
                self._has_spoken = True
            self._connection.send((plain, check, options))
            # Loading a large memory is one long time step.
            patience = _FROZEN_SECONDS + sum(case.layer.buffer_bytes) / 1e6
            while (result := (yield from self._receive(patience))) is None:
                pass
            return replace(result, case=case)
        except TimeoutError:
            self._process.kill()
            fault = "hang: simulated time stands still, as in a combinational or zero-delay loop"
        except (EOFError, ConnectionError):
            fault = self._describe_end()
        self.alive = False
        if not self._has_spoken:
            raise ToolError("\n".join(["the simulator did not start:", *self._last_words()]))
        return RtlResult(case=case, faults=(fault,), notes=tuple(self._last_words()))

    def _receive(self, seconds: float) -> Waiting[RtlResult | None]:
        deadline = time.monotonic() + _LONGEST_SILENCE_SECONDS
        budget = self._processor_seconds() + seconds
        while not self._connection.poll():
            if time.monotonic() > deadline or self._processor_seconds() > budget:
                raise TimeoutError
            yield self._connection
        message: RtlResult | None = self._connection.recv()
        return message

    def _processor_seconds(self) -> float:
        try:
            return sum(psutil.Process(self._process.pid).cpu_times()[:2])
        except psutil.NoSuchProcess:
            return 0

    def finish(self) -> None:
        """Let the simulator end by itself, which completes its waves."""
        with contextlib.suppress(ConnectionError):
            self._connection.send(None)
        self._wait()

    def _wait(self) -> int | None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self._process.wait(_EXIT_SECONDS)
        return None

    def _describe_end(self) -> str:
        status = self._wait()
        if status and status < 0 and -status != signal.SIGABRT:  # Verilator aborts on $fatal
            return f"the simulator crashed: {signal.strsignal(-status)}"
        return "the simulation ended during the call, as $finish, $stop or $fatal make it"

    def _last_words(self) -> list[str]:
        with self._log.open("rb") as log:
            log.seek(max(self._log.stat().st_size - _LOG_TAIL_BYTES, 0))
            text = with_own_names(log.read().decode(errors="replace"), self._design)
        text = _LOG_NOISE.sub("", text)
        lines = [f"simulator: {line.strip()}" for line in text.splitlines() if line.strip()]
        return lines[-_LOG_TAIL_LINES:]
