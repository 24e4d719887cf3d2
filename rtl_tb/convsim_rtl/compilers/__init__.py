"""Compiles a design with the harness, once for each content."""

from collections.abc import Callable
from pathlib import Path

from convsim_rtl.compilers import icarus, verilator
from convsim_rtl.compilers.staging import BenchBuild
from convsim_rtl.simulators import Simulator

# Each returns the command that runs the simulation.
COMPILERS: dict[Simulator, Callable[[BenchBuild], list[str | Path]]] = {
    "verilator": verilator.compile_bench,
    "icarus": icarus.compile_bench,
}

__all__ = ["COMPILERS", "BenchBuild"]
