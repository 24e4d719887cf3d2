"""Starts a simulator with a cocotb test in it."""

import contextlib
import os
import pickle
import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from convsim.core.catalogue import built_in_name
from convsim.support import process
from convsim.support.cache import cached_build
from convsim.support.errors import InputError, ToolError
from convsim.support.files import atomic_write
from convsim_rtl.compilers import COMPILERS, BenchBuild
from convsim_rtl.compilers.staging import TOP
from convsim_rtl.design import RtlDesign
from convsim_rtl.simulators import Simulator, choose_simulator

BUILD_FILE = "convsim_build.pickle"
_RESULTS_FILE = "convsim_results.xml"
_WAVES_FILE = "convsim_waves.fst"  # as the harness names it


@contextlib.contextmanager
def run_folder(build: BenchBuild, waves: Path | None) -> Iterator[Path]:
    """A scratch folder for one simulator process, with the files that the design reads."""
    with tempfile.TemporaryDirectory(prefix="convsim-run-") as scratch:
        folder = Path(scratch)
        for path in build.design.data_files:
            relative = path.relative_to(build.design.folder)
            (folder / relative).parent.mkdir(parents=True, exist_ok=True)
            for name in (relative, path.name):
                shutil.copyfile(path, folder / name)
        design = build.design
        if design.description and not built_in_name(design.description):
            # A user's description cannot be imported in the simulator.
            build = replace(build, design=replace(design, description=None))
        (folder / BUILD_FILE).write_bytes(pickle.dumps(build))
        yield folder
        if waves and (folder / _WAVES_FILE).exists():
            with atomic_write(waves) as target:
                shutil.move(folder / _WAVES_FILE, target)


def cocotb_environment(module: str, *test_files: Path) -> dict[str, str]:
    """What cocotb's runner would set. The runner itself cannot stop a simulator or its children."""
    import find_libpython

    libpython = os.environ.get("LIBPYTHON_LOC") or find_libpython.find_libpython()
    if not libpython:
        raise ToolError(
            "cocotb needs Python's shared library, and this Python has none; on Debian or Ubuntu, "
            f"run: sudo apt install libpython{sys.version_info.major}.{sys.version_info.minor}"
        )
    search = [*(path.parent for path in test_files), *map(Path, sys.path)]
    inherited = {name: value for name, value in os.environ.items() if "COCOTB_" not in name}
    return inherited | {
        "GPI_USERS": f"{libpython};{_python_entry_point()}",
        "PYGPI_PYTHON_BIN": sys.executable,
        "PYTHONPATH": os.pathsep.join(str(path.absolute()) for path in search),
        "PYTHONUTF8": "1",
        "COCOTB_TOPLEVEL": TOP,
        "COCOTB_TEST_MODULES": module,
        # By default pytest rewrites every imported module, NumPy too, which takes over a second.
        "COCOTB_REWRITE_ASSERTION_FILES": " ".join(path.name for path in test_files),
        "COCOTB_RESULTS_FILE": _RESULTS_FILE,
    }


def _python_entry_point() -> str:
    """Kept in the cache, since cocotb imports all of itself and pytest to name it."""
    from cocotb_tools import config

    def ask(folder: Path) -> None:
        (folder / "entry").write_bytes(os.fsencode(config.pygpi_entry_point()))

    installed = [config.__file__, repr(Path(config.__file__).stat().st_mtime), sys.version]
    return os.fsdecode((cached_build("cocotb", installed, ask) / "entry").read_bytes())


def run_tests(
    design: RtlDesign,
    test_file: Path | str,
    *,
    simulator: Simulator | None = None,
    waves: Path | None = None,
    words: int = 0,
    all_signals: bool = False,
) -> int:
    """Run the cocotb tests of a Python file on the harness, and return how many passed.

    Raises AssertionError if one fails or none runs. `words` asks for a larger memory, and
    `all_signals` lets Verilator show every signal to the tests, at a cost in speed.
    """
    test_file = Path(test_file)
    if not test_file.is_file():
        raise InputError(f"{test_file} is not a file")
    build = BenchBuild(design=design, words=words, waves=bool(waves), all_signals=all_signals)
    command = COMPILERS[choose_simulator(simulator)](build)
    environment = cocotb_environment(test_file.stem, test_file)
    with run_folder(build, waves) as folder:
        with process.child(command, cwd=folder, env=environment) as simulation:
            simulation.wait()
        report = folder / _RESULTS_FILE
        tests = list(ElementTree.parse(report).iter("testcase")) if report.exists() else []
    # The simulator's exit status says nothing about the tests.
    outcomes = [(test.get("name", ""), {child.tag for child in test}) for test in tests]
    if failed := [name for name, tags in outcomes if tags & {"failure", "error"}]:
        raise AssertionError(f"failed in {test_file}: {', '.join(failed)}")
    if not (passed := sum("skipped" not in tags for _, tags in outcomes)):
        raise AssertionError(f"no test of {test_file} ran to its end")
    return passed
