"""The C++ to be simulated."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from convsim.core.arithmetic import STOCK, Arithmetic
from convsim.core.catalogue import STOCK_CORE
from convsim.cores.conv.geometry import DEFAULT_LANES, check_lanes
from convsim.support.errors import InputError

CPP_FOLDER = Path(__file__).parent / "cpp"
HARNESS_FOLDER = Path(__file__).parent / "harness"
DEFAULT_TOP = "Conv"
_OWN_CORES = {
    "conv": ("conv.cpp", "Conv"),
    "pool": ("pool.cpp", "pool"),
    "float-conv": ("float_conv.cpp", "Conv"),
    "float-pool": ("float_pool.cpp", "Pool"),
}


class CppSource(NamedTuple):
    path: Path
    flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class CppDesign:
    sources: tuple[CppSource, ...]
    top: str = DEFAULT_TOP
    testbench: tuple[CppSource, ...] = ()  # the project's own
    testbench_data: tuple[Path, ...] = ()  # files and folders that it expects beside it
    testbench_arguments: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_top(self.top)


def check_top(top: str) -> str:
    if not (top.isascii() and top.isidentifier()):
        raise InputError(f"the top function is {top!r}, which is not a C++ name")
    return top


def build_parameters(lanes: int, arithmetic: Arithmetic) -> tuple[str, ...]:
    """The compiler flags that set conv.h's parameters."""
    return (
        f"-DK={check_lanes(lanes)}",
        f"-DACCUMULATOR_BITS={arithmetic.accumulator_bits}",
        f"-DROUNDING={arithmetic.rounding.upper()}",
        f"-DUNUSED_LANES={arithmetic.unused_lanes.upper()}",
    )


def reference_design(
    lanes: int = DEFAULT_LANES, arithmetic: Arithmetic = STOCK, ip: str = STOCK_CORE
) -> CppDesign:
    """convsim's own C++ for a built-in description."""
    name, top = _OWN_CORES[ip]
    flags = {"conv": build_parameters(lanes, arithmetic), "pool": (f"-DK={lanes}",)}.get(ip, ())
    return CppDesign((CppSource(CPP_FOLDER / name, flags),), top)
