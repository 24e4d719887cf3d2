"""Finds the C++ compiler, for C simulation and for Verilator."""

import os
import shlex
import shutil
from collections.abc import Iterable
from pathlib import Path

from convsim.support.errors import ToolError


def find_cxx(others: Iterable[Path] = ()) -> tuple[str, ...]:
    """The command: that in CXX, with any flags, or else the system's, or else one of `others`."""
    try:
        chosen = shlex.split(os.environ.get("CXX", ""))
    except ValueError as error:
        raise ToolError(f"cannot read CXX as a command: {error}") from None
    for name in chosen[:1] or ("c++", "g++", *map(str, others), "clang++"):
        if program := shutil.which(name):
            return (str(Path(program).absolute()), *chosen[1:])
    cause = f"CXX names {chosen[0]}, which was not found" if chosen else "no C++ compiler was found"
    raise ToolError(
        f"{cause}; install g++ (sudo apt install g++, inside WSL2 on Windows), or name one in CXX"
    )
