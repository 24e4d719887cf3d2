"""A plain Verilog testbench for a whole set of cases, which needs no Python to run."""

import dataclasses
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from convsim.core.arguments import Array, Buffer
from convsim.vectors import Case
from convsim.vectors.exporting import ascii_name, labels, staged
from convsim.vectors.hexfile import format_hex
from convsim_rtl.design import RtlDesign
from convsim_rtl.export.calls import call_lines
from convsim_rtl.export.wiring import core_lines
from convsim_rtl.references import reference_designs

_HERE = Path(__file__).parent
_WIDEST_VALUE_BYTES = 8
_USUAL_K = ("K", 8)


def export_verilog(cases: Sequence[Case], folder: Path, design: RtlDesign | None = None) -> None:
    """The testbench has the ports and offsets of `design`, or else of the reference RTL."""
    with staged(cases, folder, "verilog") as stage:
        design = design or _reference(cases[0])
        design.check_fit(cases)
        binding = design.bind(cases[0].layer.arguments)
        word = max(design.interface.word_bytes, _WIDEST_VALUE_BYTES)
        (stage / "vectors").mkdir()
        calls: list[str] = []
        memory_words = output_words = 1
        for case, name in zip(cases, map(ascii_name, labels(cases)), strict=True):
            layer = case.layer
            memory, starts = _image(case.before, layer.input_buffers + layer.output_buffers, word)
            expected, _ = _image(layer.split_outputs(case.expected), layer.output_buffers, word)
            for kind, words in (("memory", memory), ("expected", expected)):
                (stage / "vectors" / f"{name}.{kind}.hex").write_bytes(format_hex(words))
            memory_words = max(memory_words, len(memory))
            output_words = max(output_words, len(expected))
            span = f"{memory.size - expected.size}, {memory.size}"
            calls += [f'load("{name}", {span}, {layer.effort()});', "if (is_chosen) begin"]
            calls += [f"  {line}" for line in call_lines(design, binding, case, starts)]
            calls += ["  conclude;", "end", ""]
        sizes = {"WORD_BYTES": word, "MEMORY_WORDS": memory_words, "OUTPUT_WORDS": output_words}
        parts = {
            "SIZES": [f"localparam {name} = {value};" for name, value in sizes.items()],
            "CORE": list(core_lines(design, binding, cases[0].layer)),
            "CASES": calls,
        }
        (stage / "testbench.v").write_bytes("".join(_filled(parts)).encode())
        if design.sources.stand_ins:
            (stage / "stand_ins.v").write_bytes("".join(design.sources.stand_ins.values()).encode())
        shutil.copyfile(_HERE / "README.md", stage / "README.md")


def _reference(case: Case) -> RtlDesign:
    """With only the parameters that it needs, so that an HLS build, which has none, fits too."""
    ((design, _),) = reference_designs([case])
    needed = {key: value for key, value in design.parameters.items() if (key, value) != _USUAL_K}
    return dataclasses.replace(design, parameters=needed)


def _image(
    arrays: dict[str, Array], buffers: list[Buffer], word: int
) -> tuple[Array, dict[str, int]]:
    """The buffers one after another in whole words, and the address of each."""
    parts: list[Array] = []
    starts = {}
    for buffer in buffers:
        starts[buffer.field] = sum(map(len, parts))
        values = arrays[buffer.field]
        content = values.astype(values.dtype.newbyteorder("<")).ravel().view(np.uint8)
        parts.append(np.pad(content, (0, -len(content) % word)))
    return np.concatenate(parts).reshape(-1, word), starts


def _filled(parts: dict[str, list[str]]) -> Iterator[str]:
    """The template, with each part in place of the comment that names it."""
    for line in (_HERE / "testbench.v").read_text().splitlines():
        indent, _, comment = line.partition("// ")
        for text in [indent + text for text in parts[comment]] if comment in parts else [line]:
            yield f"{text.rstrip()}\n"
