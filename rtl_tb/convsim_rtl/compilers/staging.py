"""What both simulators compile: the design's files and the harness, copied to a scratch folder."""

import contextlib
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from convsim.support import process
from convsim.support.errors import InputError
from convsim_rtl.compilers.wiring import wiring
from convsim_rtl.design import RtlDesign
from convsim_rtl.design.sources import source_bytes

HARNESS = Path(__file__).parent.parent / "harness"
TOP = "convsim_bench"
HALF_PERIOD_PS = 5000
EPOCH = 0xC0DE << 48  # the harness counts cycles from here
_SMALLEST_MEMORY_BYTES = 16 << 20  # holds any layer of ResNet-18
_DESIGN_FOLDER = "convsim_design"
_SHOWN_LINES = 12


@dataclass(frozen=True, kw_only=True)
class BenchBuild:
    design: RtlDesign
    words: int = 0  # that the memory must hold
    waves: bool = False
    all_signals: bool = False  # whether Python can see more than the harness's controls

    @property
    def capacity(self) -> int:
        """Words of memory, rounded up so that other cases can use the same build."""
        capacity = _SMALLEST_MEMORY_BYTES // self.design.interface.word_bytes
        while capacity < self.words:
            capacity *= 2
        return capacity


def _name(design: RtlDesign, path: Path) -> str:
    return f"{_DESIGN_FOLDER}/{path.relative_to(design.folder).as_posix()}"


def with_own_names(log: str, design: RtlDesign) -> str:
    """A tool's output, with the user's files in place of the staged copies."""
    return log.replace(_DESIGN_FOLDER, str(design.folder))


def staged_files(build: BenchBuild) -> dict[str, bytes]:
    design = build.design
    files = {f"harness/{path.name}": path.read_bytes() for path in sorted(HARNESS.iterdir())}
    files["harness/sizes.svh"] = _sizes(build).encode()
    files["harness/wiring.svh"] = wiring(design).encode()
    for path in (*design.files, *design.data_files):
        files[_name(design, path)] = source_bytes(path)
    for name, text in design.sources.stand_ins.items():
        files[f"stand_ins/{name}"] = text.encode()
    return files


def source_arguments(design: RtlDesign) -> list[str]:
    """The harness goes first, so that the design inherits its timescale but not the reverse."""
    folders = {"harness", *(_name(design, path.parent) for path in design.data_files)}
    sources = [_name(design, path) for path in design.files]
    sources += [f"stand_ins/{name}" for name in design.sources.stand_ins]
    return [*(f"-I{folder}" for folder in sorted(folders)), "harness/bench.sv", *sources]


def key_parts(files: Mapping[str, bytes]) -> list[str | bytes]:
    return [part for item in files.items() for part in item]


@contextlib.contextmanager
def stage(files: Mapping[str, bytes]) -> Iterator[Path]:
    """Tools run in this folder on relative names, so the user's path can be anything."""
    with tempfile.TemporaryDirectory(prefix="convsim-build-") as scratch:
        for name, content in files.items():
            path = Path(scratch, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        yield Path(scratch)


def translate(command: Sequence[str | Path], scratch: Path, design: RtlDesign) -> None:
    """Run a Verilog compiler. Its errors are faults of the design."""
    outcome = process.run(command, cwd=scratch)
    if outcome.returncode:
        lines = with_own_names(outcome.stdout, design).splitlines()
        errors = [line for line in lines if "error" in line.lower() or "sorry" in line] or lines
        shown = "\n".join(errors[:_SHOWN_LINES])
        raise InputError(f"{Path(command[0]).name} cannot compile {design.folder}:\n{shown}")


def _sizes(build: BenchBuild) -> str:
    design = build.design
    interface = design.interface
    macros = {
        "WORD_BITS": 8 * interface.word_bytes,
        "MEMORY_WORDS": build.capacity,
        "REGIONS": 1 + len(design.registers.slots) + len(interface.values) + len(interface.masters),
        "HALF_PERIOD_PS": HALF_PERIOD_PS,
        "EPOCH": f"64'h{EPOCH:x}",
        "FINISH_IS_EXACT": int(design.registers.control is None),
    }
    return "".join(f"`define {name} {value}\n" for name, value in macros.items())
