"""Compiles a design and the harness into a program. Each step is cached by content."""

import functools
import os
import re
import threading
from collections.abc import Sequence
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from convsim.support import process
from convsim.support.cache import cached_build
from convsim.support.errors import InputError, ToolError
from convsim_hls.binding import binding
from convsim_hls.definitions import Definition, definitions, without_comments
from convsim_hls.design import HARNESS_FOLDER, CppDesign, CppSource
from convsim_hls.instrument import with_counting, with_recording
from convsim_hls.preprocess import CompileError, Unit, preprocess, run_compiler
from convsim_hls.short_cuts import with_short_cuts
from convsim_hls.signature import Signature, read_ports
from convsim_hls.toolchain import CppToolchain

_FIXED_FLAGS = (
    # As in hardware, integers wrap, endless loops stay, and each float operation rounds.
    *("-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off"),
    *("-fpermissive", "-fno-lto", "-Wno-error", "-pthread", "-g1"),
    # Older sanitizers crash in position-independent programs on newer kernels.
    *("-fno-pie", "-fsanitize=address", "-fsanitize-recover=address"),
    "-fno-sanitize-address-use-after-scope",  # it would cost half as much again
)
_AFTER_PREPROCESSING = ("-std", "-f", "-m", "-W", "-w", "-O", "-g")
SANITIZER_OPTIONS = (
    "detect_leaks=0:print_legend=0:handle_sigfpe=0:verify_asan_link_order=0:"
    "detect_stack_use_after_return=0:alloc_dealloc_mismatch=0:detect_odr_violation=0"
)


class Optimisation(Enum):
    LITERAL = "-O0"  # makes every access of the source, even a read whose value is thrown away
    FAST = "-O1"  # -O2 runs ap_int no faster


class Executable(NamedTuple):
    path: Path
    signature: Signature
    warnings: str


class CppBuilder:
    """Builds one design, each way at most once. Threads may share it."""

    def __init__(self, toolchain: CppToolchain, design: CppDesign, jobs: int) -> None:
        self._toolchain, self.design, self._jobs = toolchain, design, jobs
        self._programs: dict[Optimisation, Executable | CompileError] = {}
        self._locks = {optimisation: threading.Lock() for optimisation in Optimisation}

    @property
    def messages(self) -> str:
        """The compiler's errors or warnings."""
        for built in self._programs.values():
            return built.warnings if isinstance(built, Executable) else str(built)
        return ""

    def program(self, optimisation: Optimisation) -> Executable:
        """Raises CompileError."""
        with self._locks[optimisation]:
            if optimisation not in self._programs:
                try:
                    self._programs[optimisation] = self._build(self.units, optimisation)
                except CompileError as error:
                    self._programs[optimisation] = error
        if isinstance(built := self._programs[optimisation], CompileError):
            raise built
        return built

    def recorder(self, testbench: Sequence[CppSource]) -> Executable:
        """Counts its steps, and can record the calls that a testbench makes."""
        units = self._preprocess([*self.design.sources, *testbench])
        included = {path for unit in units for path in unit.included}  # such as the design itself
        others = [source.path for source in testbench]
        units = [
            unit._replace(text=with_counting(unit.text, others))
            for unit in units
            if unit.source.path not in included
        ]
        units = [u._replace(text=re.sub(r"\bvoid(?=\s+main\s*\()", "int", u.text)) for u in units]
        return self._build(units, Optimisation.FAST, is_recorder=True)

    @functools.cached_property
    def units(self) -> list[Unit]:
        # A main beside the top function is not run, and may return anything.
        sources = self.design.sources
        return self._preprocess(
            [CppSource(p, (*flags, "-Dmain=their_main")) for p, flags in sources]
        )

    def _preprocess(self, sources: Sequence[CppSource]) -> list[Unit]:
        work = functools.partial(preprocess, self._toolchain)
        return list(process.in_parallel(work, sources, self._jobs))

    def _build(
        self, units: list[Unit], optimisation: Optimisation, is_recorder: bool = False
    ) -> Executable:
        index, top = _find_top(self.design.top, units)
        home = units[index]
        text = with_recording(top, home.text) if is_recorder else home.text
        header, server = _harness(self._toolchain)
        text += f'{header.text}# 1 "<the call of {top.name}>"\n{binding(top)}'
        units = [*units[:index], home._replace(text=text), *units[index + 1 :]]
        if optimisation is Optimisation.FAST:
            units = [unit._replace(text=with_short_cuts(unit.text)) for unit in units]
        indices = f"-fsanitize={'array-' * ('clang' in self._toolchain.version)}bounds"
        jobs = [(unit, [*_FIXED_FLAGS, indices, optimisation.value]) for unit in units]
        jobs.append((server, ["-O1", "-fno-pie"]))
        objects = list(process.in_parallel(lambda job: self._compile(*job), jobs, self._jobs))
        warnings = [unit.warnings for unit in units]
        warnings += [path.with_name("log").read_text(encoding="utf-8") for path in objects[:-1]]
        folder = self._link(objects)
        ports = read_ports((folder / "ports.txt").read_text(encoding="utf-8"))
        return Executable(
            folder / "csim", Signature(top, ports, home.stated_lanes), "".join(warnings)
        )

    def _key(self, *parts: str | bytes) -> list[str | bytes]:
        return [*self._toolchain.compiler, self._toolchain.version, *parts]

    def _compile(self, unit: Unit, last_flags: Sequence[str]) -> Path:
        flags = [*(f for f in unit.flags if f.startswith(_AFTER_PREPROCESSING)), *last_flags]
        text = unit.text.encode("latin-1")

        def compile_into(folder: Path) -> None:
            (folder / "unit.ii").write_bytes(text)
            try:
                log = run_compiler(self._toolchain, [*flags, "-c", "unit.ii"], folder)
            finally:
                (folder / "unit.ii").unlink()
            (folder / "log").write_text(log, encoding="utf-8")

        return cached_build("csim", self._key(*flags, text), compile_into) / "unit.o"

    def _link(self, objects: list[Path]) -> Path:
        flags = (
            "-fsanitize=address",
            "-no-pie",
            "-pthread",
            "-Wl,--wrap=main,--wrap=__ubsan_handle_out_of_bounds",
        )

        def link_into(folder: Path) -> None:
            run_compiler(self._toolchain, [*flags, *objects, "-o", "csim"], folder)
            settings = {"CONVSIM_FOLDER": str(folder), "ASAN_OPTIONS": SANITIZER_OPTIONS}
            done = process.run([folder / "csim", "describe"], cwd=folder, env=os.environ | settings)
            if done.returncode:
                raise ToolError(f"the compiled design cannot start:\n{done.stdout[:1500]}")

        return cached_build("csim", self._key(*flags, *map(Path.read_bytes, objects)), link_into)


@functools.cache
def _harness(toolchain: CppToolchain) -> list[Unit]:
    return [
        preprocess(toolchain, CppSource(HARNESS_FOLDER / n)) for n in ("binding.h", "server.cpp")
    ]


def _find_top(top: str, units: list[Unit]) -> tuple[int, Definition]:
    """Which unit defines the top function, and how."""
    found = [(n, d) for n, unit in enumerate(units) for d in definitions(unit.text, top)]
    if not found:
        files = ", ".join(str(unit.source.path) for unit in units)
        texts = (without_comments(unit.source.path.read_text("latin-1")) for unit in units)
        likely = sorted({d.name for text in texts for d in definitions(text) if d.has_bus})
        raise InputError(
            f"no function named {top} is defined in {files}; name the top function with --top"
            + (f" (perhaps {' or '.join(likely)})" if likely else "")
        )
    # Of overloads, the top is the one with bus pragmas, else the one that calls the others.
    found = [entry for entry in found if entry[1].has_bus] or found
    found = [entry for entry in found if re.search(rf"\b{top}\s*\(", entry[1].body)] or found
    if len(homes := dict(found)) > 1:
        files = " and ".join(str(units[index].source.path) for index in homes)
        raise InputError(f"{files} each define {top}; give --source the one to simulate")
    if len(found) > 1:
        listed = "".join(f"\n  {definition}" for _, definition in found)
        raise InputError(f"{top} is overloaded; give only the top INTERFACE pragmas:{listed}")
    return found[0]
