"""Building for Verilator.

The C++ is compiled without Verilator's makefile, which refuses paths with spaces and would
compile the run-time library again for every design.
"""

import ctypes.util
import itertools
import operator
import re
from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path

from convsim.support import process
from convsim.support.cache import cached_build
from convsim.support.compiler import find_cxx
from convsim.support.errors import ToolError
from convsim_rtl.compilers import staging
from convsim_rtl.simulators import find_tool, tool_version

# Verilator has no X. "unique" makes each one a random value, so that it shows as a wrong result
# instead of being optimised into the right one.
VERILATOR_FLAGS = (
    *("--cc", "-O3", "--no-timing", "--timescale-override", "1ns/1ps"),
    *("--x-assign", "unique", "--x-initial", "unique"),
    *("-Wno-fatal", "-Wno-lint", "-Wno-style"),
)
# HLS leaves some control registers with no reset and no initial value, and counts on the FPGA to
# start them at 0. In other Verilog they start at random.
_MADE_BY_HLS = re.compile(rb"HLS_INPUT_TYPE=|(?:Vitis|Vivado\(TM\)) HLS - High-Level Synthesis")
_OTHER_EDGE = re.compile(rb"\bnegedge\b|[@(,]\s*edge\b")
_CXX_FLAGS = ("-w", "-pipe", "-pthread", "-DVM_VPI=1", f"-DHALF_PERIOD_PS={staging.HALF_PERIOD_PS}")
# Not optimised, which halves the time to compile them: a cycle seldom calls into them.
_RUNTIME = ["verilated", "verilated_threads", "verilated_vpi"]
# Verilator fills the harness's memory word by word at each start, but a case loads what it uses.
_FILLS_MEMORY = re.compile(rb"VL_\w+\([^;]*__storage__DOT__cells__DOT__words\[__Vi0\][^;]*")
# The scheduling regions that main.cpp can step through by itself, and those that run only once.
_REGIONS = {"sample", "ico", "act", "inact", "nba", "obs", "react", "postponed"}
_REGIONS |= {"static", "initial", "stl", "final"}
HOT_FLAGS = ("-O2", "-fno-stack-protector", "-fcf-protection=none")


class VerilatorTools:
    def __init__(self) -> None:
        self.verilator = find_tool("verilator")
        self.prefix = self.verilator.resolve().parent.parent
        # conda-forge's Verilator brings a compiler of its own.
        self.compiler, *self._users_flags = find_cxx(self.prefix.glob("bin/*-conda-*-c++"))

    @cached_property
    def include(self) -> Path:
        root = process.run([self.verilator, "--getenv", "VERILATOR_ROOT"]).stdout.strip()
        return Path(root, "include")

    @cached_property
    def flags(self) -> list[str]:
        """The least of C++ that Verilator's own files need, since more is slower to compile."""
        code = b"".join(path.read_bytes() for path in self.include.glob("verilated*.[ch]*"))
        demand = re.search(rb"requires a C\+\+(\d\d)", code)
        flags = [f"-std=gnu++{int(demand[1]) if demand else 20}", *_CXX_FLAGS]
        if not (b"try {" in code or b"  throw " in code):
            flags += ["-fno-exceptions", "-fno-asynchronous-unwind-tables"]
        return [*flags, f"-I{self.include}", f"-I{self.include / 'vltstd'}"]

    def identity(self) -> list[str]:
        compiler_version = process.run([self.compiler, "--version"]).stdout
        compiler_version += " ".join(self._users_flags)
        return [str(self.verilator), str(tool_version(self.verilator)), compiler_version]

    def cxx(self, arguments: list[str | Path], folder: Path) -> None:
        outcome = process.run(
            [self.compiler, *self._users_flags, *self.flags, *arguments], cwd=folder
        )
        if outcome.returncode:
            raise ToolError(f"{self.compiler} failed on Verilator's C++:\n{outcome.stdout[-2000:]}")


def compile_bench(build: staging.BenchBuild) -> list[str | Path]:
    import cocotb_tools.config

    tools = VerilatorTools()
    files = staging.staged_files(build)
    arguments = [
        *VERILATOR_FLAGS,
        *("--vpi", "--prefix", "Vbench", "--top-module", staging.TOP, "-Mdir", "model"),
        *(["--trace-fst"] if build.waves else []),
        *(["--public-flat-rw"] if build.all_signals else []),
        *staging.source_arguments(build.design),
    ]
    libraries = cocotb_tools.config.libs_dir
    link = [f"-L{libraries}", *_rpath(libraries), "-lcocotbvpi_verilator"]
    identity = [*tools.identity(), *_CXX_FLAGS, *HOT_FLAGS]

    def make(folder: Path) -> None:
        shared = [
            *[partial(_wave_writer, tools, identity)] * build.waves,
            partial(_library, tools, identity, _RUNTIME, ["-O0"]),
        ]
        with (
            process.in_background(operator.call, shared, len(shared)) as shared_objects,
            staging.stage(files) as scratch,
        ):
            staging.translate([tools.verilator, *arguments], scratch, build.design)
            unit = partial(_model_unit, tools, scratch, _model_macros(scratch, files, build.waves))
            hot, cold = process.in_parallel(unit, (True, False), 2)
            # The linker keeps the first copy of an inline function, so the unoptimised go last.
            objects = [hot, *itertools.chain.from_iterable(shared_objects), cold]
            tools.cxx([*objects, *link, "-ldl", "-o", folder / "bench"], scratch)

    inputs = [*identity, str(libraries), *arguments, *staging.key_parts(files)]
    start = 0 if any(map(_MADE_BY_HLS.search, files.values())) else 2
    program = cached_build("verilator", inputs, make) / "bench"
    return [program, f"+verilator+rand+reset+{start}", "+verilator+seed+1"]


def _model_macros(scratch: Path, files: Mapping[str, bytes], waves: bool) -> list[str]:
    """main.cpp can skip the falling edge if the rising one is all that the model waits for."""
    headers = "".join(path.read_text(errors="replace") for path in scratch.glob("model/*.h"))
    watched = set(re.findall(r"\b__Vtrigprevexpr\w+", headers))
    is_plain = len(watched) == 1 and not any(map(_OTHER_EDGE.search, files.values()))
    skips = [f"-DLAST_CLK={name}" for name in watched if is_plain and not waves]
    model = (scratch / "model/Vbench.cpp").read_text()
    regions = set(re.findall(r"Vbench___024root___eval_([a-z]+)\(", model))
    facts = {
        "VM_TRACE": waves,
        "HAS_REGIONS": regions == _REGIONS,
        "HAS_ONE_EVAL": "void Vbench___024root___eval(" in model,  # as older Verilators have
    }
    return [*(f"-D{name}={fact:d}" for name, fact in facts.items()), *skips]


def _model_unit(tools: VerilatorTools, scratch: Path, macros: list[str], is_hot: bool) -> str:
    """There are two, so that the headers are read only twice: start-up code, and all the rest."""
    sources = sorted(scratch.glob("model/*.cpp"))
    paths = [path for path in sources if path.stem.endswith("__Slow") != is_hot]
    text = b"\n".join(map(Path.read_bytes, paths))
    text = text + b'\n#include "harness/main.cpp"' if is_hot else _FILLS_MEMORY.sub(b"break", text)
    name, flags = ("hot", HOT_FLAGS) if is_hot else ("cold", ("-O0",))
    (scratch / f"{name}.cpp").write_bytes(text)
    tools.cxx(["-c", *flags, "-Imodel", *macros, f"{name}.cpp"], scratch)
    return f"{name}.o"


def _library(
    tools: VerilatorTools, identity: list[str], names: list[str], flags: list[str]
) -> list[str | Path]:
    """Some of Verilator's own files, as one unit. Every design shares it."""

    def make(folder: Path) -> None:
        (folder / "library.cpp").write_text("".join(f'#include "{name}.cpp"\n' for name in names))
        tools.cxx(["-c", *flags, "library.cpp"], folder)

    return [cached_build("verilator-library", [*identity, *names, *flags], make) / "library.o"]


def _wave_writer(tools: VerilatorTools, identity: list[str]) -> list[str | Path]:
    headers = [f"-idirafter{folder}" for folder in (tools.prefix / "include", staging.HARNESS)]
    link: list[str | Path] = []
    try:
        link += _library(
            tools, identity, ["verilated_fst_c"], [*HOT_FLAGS, "-fexceptions", *headers]
        )
        for name in ("lz4", "z"):
            if own := next((tools.prefix / "lib").glob(f"lib{name}.so*"), None):
                link += [own, *_rpath(own.parent)]
            elif system := ctypes.util.find_library(name):
                link.append(system if Path(system).is_absolute() else f"-l:{system}")
            else:
                raise ToolError(f"lib{name} was not found")
    except ToolError as error:
        raise ToolError(
            f"{error}\nVerilator needs zlib and LZ4 for waves; on Debian or Ubuntu, run: "
            "sudo apt-get install zlib1g-dev liblz4-dev"
        ) from None
    return link


def _rpath(folder: Path) -> list[str | Path]:
    return ["-Xlinker", "-rpath", "-Xlinker", folder]
