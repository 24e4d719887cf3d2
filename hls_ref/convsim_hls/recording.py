"""The calls that a project makes of its own top function, for when nothing describes it."""

import math
import shutil
import struct
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from convsim.core.noise import Noise
from convsim.support.errors import InputError
from convsim_hls.binding import RETURN
from convsim_hls.build import Executable
from convsim_hls.contents import PortContents, Role, read_contents
from convsim_hls.definitions import defines
from convsim_hls.design import CppDesign
from convsim_hls.device import CsimDevice
from convsim_hls.execute import TIMED_OUT, ChildReport, started
from convsim_hls.preprocess import CompileError, MissingHeaderError
from convsim_hls.signature import CppPort

TESTBENCH_SECONDS = 20  # where only its calls are wanted
VERDICT_SECONDS = 300  # one layer of a real network takes minutes with bounds checks
_GUESSED_SCALARS = (1, 2, 3, 4, 8, 16)


class Recording(NamedTuple):
    program: Executable  # counts its steps
    calls: dict[str, list[PortContents]]  # by name, in order; each port as the call found it
    notes: list[str]
    ending: ChildReport | None = None  # of the testbench, if one made the calls
    unfinished: str | None = None  # the call in which it ended
    is_guessed: bool = False  # the scalars may not be legal


class NoCallsError(InputError):
    """Neither a testbench nor the signature says how to call the top function."""


def record(device: CsimDevice, seed: int = 0, *, awaits_verdict: bool = False) -> Recording:
    """From the testbench, else from fixed array sizes. Raises CompileError for the design."""
    design, builder = device.design, device.builder()
    assert design
    problem = "the project has no testbench"
    if absent := [source.path for source in design.testbench if not source.path.is_file()]:
        problem = f"its testbench {absent[0]} does not exist"
    elif design.testbench or any(
        defines("main", s.path.read_text("latin-1")) for s in design.sources
    ):
        seconds = device.timeout or (VERDICT_SECONDS if awaits_verdict else TESTBENCH_SECONDS)
        try:
            recording = _run_testbench(builder.recorder(design.testbench), design, seconds)
        except CompileError as error:
            problem = f"its testbench does not build: {error.summary()}"
        except MissingHeaderError as error:
            problem = f"its testbench does not build: {error}"
        else:
            if recording.calls:
                return recording
            assert recording.ending
            problem = f"its testbench made no call before it {ended(recording.ending)}"
    program = builder.recorder(())
    ports = program.signature.ports
    if unsized := [port.name for port in ports if not port.fixed_shape]:
        raise NoCallsError(f"{problem}, and the C++ does not fix the size of {', '.join(unsized)}")
    has_scalars = any(port.is_scalar for port in ports)
    calls = dict(_invented(ports, seed, _GUESSED_SCALARS if has_scalars else (0,)))
    note = f"{problem}, so the calls are made from the sizes of the arrays"
    note += ", with guessed scalars" * has_scalars
    return Recording(program, calls, [note], is_guessed=has_scalars)


def ended(ending: ChildReport) -> str:
    """How a testbench ended."""
    if ending.status == TIMED_OUT:
        return "was stopped at its time limit, which --timeout raises"
    if fatal := [stray for stray in ending.strays if stray.is_fatal and "fault" in stray.what]:
        return f"crashed: {fatal[0].summary}"
    printed = f" (its last line: {ending.last_lines[-1]})" if ending.last_lines else ""
    status = ending.status or 0
    return (f"returned {status}" if status >= 0 else f"crashed with signal {-status}") + printed


def _run_testbench(program: Executable, design: CppDesign, seconds: float) -> Recording:
    limit = math.ceil(seconds)
    arguments = ["record", str(limit), *design.testbench_arguments]
    with tempfile.TemporaryDirectory(prefix="convsim-") as scratch:
        # Like the vendor's tools, run it on copies of its data, four folders down.
        folder = Path(scratch, "project", "solution", "csim", "build")
        folder.mkdir(parents=True)
        for path in design.testbench_data:
            if path.is_dir():
                shutil.copytree(path, folder / path.name, dirs_exist_ok=True)
            elif path.is_file():
                shutil.copyfile(path, folder / path.name)
        with started(program, arguments, tolerant=True, cwd=folder) as child:
            ending = child.wait(limit)
            counts = child.folder / "counts.bin"
            begun, finished = (
                struct.unpack("2i", counts.read_bytes()) if counts.exists() else (0, 0)
            )
            files = sorted(child.folder.glob("call_*.bin"))
            calls = {f"call_{n}": read_contents(file) for n, file in enumerate(files, start=1)}
    for ports in calls.values():
        ports[:] = map(_with_role, program.signature.ports, ports)
    notes = [
        f"the testbench's own code has a fault: {s.summary}"
        for s in ending.strays
        if not s.is_designs
    ]
    if ending.status == TIMED_OUT:
        where = f"in call {begun}" if begun > finished else "in its own code"
        notes.append(
            f"the testbench was stopped after {limit} s, {where}; any later call is unchecked"
        )
    if begun > len(calls):
        notes.append(
            f"the testbench makes {begun:,} calls, and the first {len(calls)} are replayed"
        )
    return Recording(program, calls, notes, ending, f"call_{begun}" if begun > finished else None)


def _with_role(port: CppPort, contents: PortContents) -> PortContents:
    return contents._replace(role=Role.SCALAR) if port.name == RETURN else contents


def _invented(
    ports: tuple[CppPort, ...], seed: int, guesses: tuple[int, ...]
) -> Iterator[tuple[str, list[PortContents]]]:
    for number, guess in enumerate(guesses, start=1):
        noise = Noise(seed, name := f"call_{number}")
        yield name, [PortContents({"data": _invented_data(port, guess, noise)}) for port in ports]


def _invented_data(port: CppPort, guess: int, noise: Noise) -> bytes:
    if port.is_scalar:
        value = min(guess, (1 << port.data.bits - port.data.is_signed) - 1)
        if port.data.is_float:
            return bytes(port.dtype.type(value).tobytes())
        return value.to_bytes(port.data.packed_bytes, "little")
    shape = port.shape_of(port.fixed_shape or ())
    return port.narrowed(noise.any_magnitude(shape, port.dtype)).tobytes()
