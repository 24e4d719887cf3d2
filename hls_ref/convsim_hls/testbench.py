"""Writes a self-checking testbench that the vendor's tools can build."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from convsim.core.catalogue import plain_name
from convsim.support.errors import InputError
from convsim.vectors import Case
from convsim_hls.binding import RETURN, binding, port_names
from convsim_hls.contents import contents_of, write_contents
from convsim_hls.definitions import Definition, definitions, without_comments
from convsim_hls.design import HARNESS_FOLDER, CppDesign
from convsim_hls.preprocess import preprocess
from convsim_hls.toolchain import find_toolchain

_HEADERS = ("binding.h", "contents.h", "testbench.h")
# What a signature may depend on, in the text above it.
_PRELUDE = re.compile(
    r"^(?:#(?!\s*pragma)(?:.*\\\n)*.*|(?:typedef|using|(?:static )?const)\b[^;(){}]*;)",
    re.MULTILINE,
)
_MACRO = re.compile(r"\w+(\(.*\))? argument_\d+$")  # a lone word may stand for many parameters
_TEXT = """\
// Written by convsim export. testbench.h says how to run it.
#include "testbench.h"

{prelude}

{top};

{binding}
int main(int argc, char **argv) {{ return convsim::run_cases(argc, argv, {depth}); }}
"""


def write_testbench(
    design: CppDesign, cases: Sequence[Case], names: Sequence[str], folder: Path, depth: int
) -> None:
    """Writes testbench.cpp, its headers, and each case under vectors/NAME.

    Every pointer gets at least `depth` elements, which is what co-simulation copies.
    """
    prelude, top = _find_top(design)
    for name in _HEADERS:
        shutil.copyfile(HARNESS_FOLDER / name, folder / name)
    text = _TEXT.format(prelude=prelude, top=top, binding=binding(top), depth=depth)
    (folder / "testbench.cpp").write_bytes(text.encode("latin-1"))
    for case, name in zip(cases, names, strict=True):
        (place := folder / "vectors" / name).mkdir(parents=True)
        layer, order = case.layer, _order(top, case)
        write_contents(place / "call.bin", contents_of(layer, case.before, order))
        after = {field: array.ravel()[:0] for field, array in case.inputs.items()}
        after |= layer.split_outputs(case.expected)
        write_contents(place / "expected.bin", contents_of(layer, after, order))
    (folder / "vectors" / "cases.txt").write_bytes("".join(f"{n}\n" for n in names).encode())


def _find_top(design: CppDesign) -> tuple[str, Definition]:
    """The top function, and the lines above it that its signature may need."""
    found = [
        (source, top)
        for source in design.sources
        for top in definitions(without_comments(source.path.read_text("latin-1")), design.top)
    ]
    if not found:
        raise InputError(f"no function named {design.top} is defined in the design's sources")
    source, top = max(found, key=lambda entry: entry[1].has_bus)
    text = source.path.read_text("latin-1")
    code = without_comments(text)
    lines = [line[0] for line in _PRELUDE.finditer(text, 0, top.start) if code[line.start()] != " "]
    if any(_MACRO.match(parameter.text) for parameter in top.parameters):
        expanded = definitions(preprocess(find_toolchain(), source).text, design.top)
        top = max(expanded, key=lambda definition: definition.has_bus, default=top)
    return "\n".join(lines), top


def _order(top: Definition, case: Case) -> list[str | None]:
    """The described name of each port: by name, else by position."""
    described = [argument.name for argument in case.layer.arguments if "." not in argument.name]
    listed = {plain_name(name): name for name in described if name != RETURN}
    written = [plain_name(parameter.name) for parameter in top.parameters]
    if len(written) != len(listed):
        raise InputError(
            f"{top.name} takes {len(written)} arguments, but the case {case.name} has "
            f"{len(listed)}: {', '.join(listed.values())}"
        )
    order: list[str | None] = [listed[n] for n in (written if {*written} == {*listed} else listed)]
    return order + [RETURN if RETURN in described else None] * (RETURN in port_names(top))
