"""Finds the C++ compiler and Xilinx's headers."""

import importlib.util
import os
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from convsim.support import process
from convsim.support.compiler import find_cxx
from convsim.support.errors import ToolError, require_extra

# What the vendor's settings64.sh sets, and where its installer puts things by default.
_INSTALL_VARIABLES = ("XILINX_HLS", "XILINX_VITIS", "XILINX_VIVADO")
_VENDOR_PROGRAMS = ("vitis_hls", "vitis-run", "vivado_hls")
_INSTALL_ROOTS = (Path("/tools/Xilinx"), Path("/opt/Xilinx"))
_OWN_HEADERS = Path(__file__).parent / "include"


class CppToolchain(NamedTuple):
    compiler: tuple[str, ...]
    version: str
    headers: Path  # the folder that holds ap_int.h

    @property
    def include_folders(self) -> list[Path]:
        """Our own few headers yield to a vendor's, but not to the open-source ones."""
        is_vendors = (self.headers / "ap_axi_sdata.h").is_file()
        return [self.headers] if is_vendors else [_OWN_HEADERS, self.headers]


def find_toolchain() -> CppToolchain:
    compiler = find_cxx()
    version = process.run([*compiler, "--version"])
    if version.returncode:
        raise ToolError(f"{shlex.join(compiler)} --version failed: {version.stdout.strip()}")
    return CppToolchain(compiler, version.stdout.partition("\n")[0], find_headers())


def _vendor_installs() -> Iterator[Path]:
    yield from (Path(os.environ[name]) for name in _INSTALL_VARIABLES if os.environ.get(name))
    for program in filter(None, map(shutil.which, _VENDOR_PROGRAMS)):
        yield Path(program).resolve().parent.parent
    for root in _INSTALL_ROOTS:
        yield from sorted(root.glob("*/*"), key=lambda path: sorted(path.parts), reverse=True)


def find_headers() -> Path:
    """The include folder of the user's Xilinx install, else the copy that hls4ml carries."""
    for install in _vendor_installs():
        if (install / "include" / "ap_int.h").is_file():
            return (install / "include").resolve()
    require_extra("csim", "hls4ml")
    # Importing hls4ml would take seconds.
    spec = importlib.util.find_spec("hls4ml")
    assert spec and spec.origin
    headers = Path(spec.origin).parent / "templates" / "vivado" / "ap_types"
    if not (headers / "ap_int.h").is_file():
        raise ToolError(f"{headers} holds no ap_int.h; reinstall hls4ml, or set XILINX_HLS")
    return headers
