"""A project for Vivado HLS or Vitis HLS: the core, the testbench, the script and the cases."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from convsim.core.addresses import regions
from convsim.core.catalogue import built_in_name
from convsim.support.errors import InputError
from convsim.vectors import Case
from convsim.vectors.exporting import ascii_name, labels, staged
from convsim_hls.design import CPP_FOLDER, CppDesign, reference_design
from convsim_hls.testbench import write_testbench


def export_hls(cases: Sequence[Case], folder: Path, design: CppDesign | None = None) -> None:
    """The project names the files of `design` where they lie, or else has a copy of our C++."""
    with staged(cases, folder, "hls") as stage:
        if design:
            sources, flags = _seen_from(folder, design)
        else:
            design = _own_design(cases[0])
            ((path, own_flags),) = design.sources
            sources, flags = [path.name], list(own_flags)
            for copied in (path, path.with_suffix(".h")):
                shutil.copyfile(copied, stage / copied.name)
        shutil.copyfile(CPP_FOLDER / "run_hls.tcl", stage / "run_hls.tcl")
        names = [
            f"{n:03}_{label[:40]}".rstrip(".")
            for n, label in enumerate(map(ascii_name, labels(cases)), 1)
        ]
        words = (r.size // r.alignment for case in cases for r in regions(case.layer))
        depth = max(words, default=1)
        write_testbench(design, cases, names, stage, depth)
        (stage / "vectors.tcl").write_bytes(
            "# Written by convsim export, from the vector set.\n"
            f"set top {design.top}\nset sources {{{' '.join(sources)}}}\n"
            f"set cflags {{{' '.join([*flags, f'-DAXI_DEPTH={depth}'])}}}\n".encode()
        )


def _own_design(case: Case) -> CppDesign:
    if not (name := built_in_name(type(case.layer))):
        raise InputError(f"case {case.name} is for a core of your own; name its C++ with --source")
    return reference_design(case.layer.lanes, case.arithmetic, name)


def _seen_from(folder: Path, design: CppDesign) -> tuple[list[str], list[str]]:
    """The sources and their flags, with relative paths. The testbench needs their headers too."""

    def relative(path: Path | str) -> str:
        return Path(os.path.relpath(Path(path).resolve(), folder.resolve())).as_posix()

    sources = [relative(source.path) for source in design.sources]
    flags = []
    for path, given in dict.fromkeys((s.path.parent, s.flags) for s in design.sources):
        flags.append(f"-I{relative(path)}")
        for flag in given:
            value = re.sub(r"^-(I|isystem|iquote|include)", "", flag)
            flags.append(
                flag.replace(value, relative(value)) if Path(value).is_absolute() else flag
            )
    for word in (*sources, *flags):
        if re.search(r"[\s{}\\]", word):
            raise InputError(
                f"the project would need {word!r}, but the vendor's tools mishandle spaces and "
                "braces; export to a folder beside the sources"
            )
    return sources, flags
