"""Mutants of our C++. One program holds many, each in a namespace, and a file chooses one."""

import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from convsim.vectors import choose_cases
from convsim_hls import CsimDevice, find_design
from convsim_hls.build import Optimisation
from convsim_hls.design import CPP_FOLDER
from convsim_hls.schedule import chains
from mutation.edits import (
    Mutant,
    blanked,
    both_ways,
    narrower,
    numbered,
    one_line,
    replaced,
    variants,
    without_comments,
)
from mutation.trial import CHOOSER, FIRST_CASES, Stage, first_failure

_Devices = dict[Optimisation, CsimDevice]  # by the build that their sessions run
BATCH = 100
SOURCE = (CPP_FOLDER / "conv.cpp").read_text()
_TWINS = both_ways(
    "kx/ky Kx/Ky Sx/Sy Hin/Win Hout/Wout pad_x/pad_y x/y row/column CHin/CHout features/weights "
    "VALUE_MAX/VALUE_MIN mode/relu_en W_precision/feature_out_precision "
    "Hin/Hout Win/Wout Kx/Sx Ky/Sy groups/CHin group/channel feature_in_precision/W_precision"
)
# Other roundings, and the zeroing of unused lanes, are not in the stock build.
_NOT_BUILT = (
    r"^static bool rounds_up.*?^}|if \(UNUSED_LANES.*?;|const bool is_last.*?;|bool is_last"
    r"|const ap_uint<32> dropped.*?;|if \(rounds_up.*?;|^(typedef|static const int axi)[^;]*;"
)
_CODE = blanked(without_comments(SOURCE), _NOT_BUILT)
_TYPES = dict(pair[::-1] for pair in re.findall(r"typedef (\S+) (\w+);", SOURCE))
_TYPES |= {"sum_t": "ap_int<40>", "int": "ap_int<32>"}
_DECLARATION = re.compile(rf"\b({'|'.join(_TYPES)}) (\w+)")
_OPERAND = r"(?:\w+|\([^()]*\))"
_PARTS = (  # products, sums in brackets, and indices
    re.compile(rf"(?<![\w)])(?<!/ )((?:channel / K|{_OPERAND}) \* {_OPERAND})"),
    re.compile(r"[( ]((?:channel / K|\w+) \* \w+)(?= \+ \w+\))"),
    re.compile(r"(?<!\w)\(([^()<>]* \+ [^()<>]*)\)"),
    re.compile(r"\[([^\]]* [^\]]*)\]"),
)


def mutants(explained: Mapping[str, object]) -> list[Mutant]:
    return numbered([*_token_mutants(), *_deletions(), *_narrowings(explained)])


def _function_at(place: int) -> str:
    heads = re.finditer(r"^(?:static \w+|void) (\w+)\(", _CODE, re.MULTILINE)
    return ["constants", *(found[1] for found in heads if found.start() <= place)][-1]


def _token_mutants() -> Iterator[Mutant]:
    for line in re.finditer(r"^(?: {4}| {8}| {12,}|(?=static const))(\S.*)", _CODE, re.MULTILINE):
        more = [
            ("operator", line[1].replace("++", " += 2")),
            ("constant", re.sub(r"^((?:const .* =|return) .*);", r"\1 + 1;", line[1])),
            ("reset", re.sub(r"^(sum_t sum) = 0;", r"\1;", line[1])),
        ]
        for kind, new in [*variants(line[1], _TWINS), *(m for m in more if m[1] != line[1])]:
            yield Mutant(
                f"{_function_at(line.start())}: {one_line(new)}", kind, {line.span(1): new}
            )


def _deletions() -> Iterator[Mutant]:
    for found in re.finditer(r"^ +((?:if|sum \+=|feature_out\[).*;)", _CODE, re.MULTILINE):
        name = f"{_function_at(found.start())}: without {found[1]}"
        yield Mutant(name, "deletion", {found.span(1): ""})
    for found in re.finditer(r"\b(sum_t sum = 0|const \w+_t \w+ =)", _CODE):
        name = f"{_function_at(found.start())}: static {found[0].removesuffix(' =')}"
        yield Mutant(name, "reset", {found.span(): f"static {found[0]}"})


def _narrowings(explained: Mapping[str, object]) -> Iterator[Mutant]:
    for found in _DECLARATION.finditer(_CODE):
        kind, bits = re.findall(r"(\w+)<(\d+)>", _TYPES[found[1]])[0]
        name = f"{_function_at(found.start())}: {found[2]}"
        for width in narrower(name, int(bits), explained):
            yield Mutant(f"{name} in {width} bits", "width", {found.span(1): f"{kind}<{width}>"})
        if found[1] != "int":
            other, sign = ("ap_int", "signed") if kind == "ap_uint" else ("ap_uint", "unsigned")
            yield Mutant(f"{name} {sign}", "width", {found.span(1): f"{other}<{bits}>"})

    body = _CODE.index("{", _CODE.index("void Conv")) + 1
    for bits, argument in re.findall(r"ap_uint<(\d+)> (\w+)[,)]", _CODE[:body]):
        for width in narrower(f"Conv: {argument}", int(bits), explained):
            cut = f"{argument} = ap_uint<{width}>({argument});"
            yield Mutant(f"Conv: {argument} in {width} bits", "width", {(body, body): cut})
    for found in (found for pattern in _PARTS for found in pattern.finditer(_CODE, body)):
        name = f"Conv: {found[1]}"
        for width in narrower(name, 32, explained):
            cut = f"ap_uint<{width}>({found[1]})"
            yield Mutant(f"{name} in {width} bits", "width", {found.span(1): cut})


def build(chosen: Sequence[Mutant], folder: Path) -> tuple[_Devices, Sequence[Mutant]]:
    """Devices, and the mutants that they hold, which are numbered from 1. All of those compile."""
    shutil.copy(CPP_FOLDER / "conv.h", folder)
    while True:
        (folder / "conv.cpp").write_text(_program(chosen))
        device = CsimDevice(find_design(folder), jobs=1)
        device.lanes()
        errors = re.findall(r"^mutant_(\d+):.* error:", device.compiler_messages, re.MULTILINE)
        if not errors:
            literal = CsimDevice(device.design, sanitize=True, jobs=1)
            return {Optimisation.FAST: device, Optimisation.LITERAL: literal}, chosen
        chosen = [mutant for number, mutant in enumerate(chosen, 1) if str(number) not in errors]


def _program(chosen: Sequence[Mutant]) -> str:
    copies = [SOURCE, *(replaced(SOURCE, mutant.changes) for mutant in chosen)]
    parts = ['#include <cstdio>\n#include "conv.h"']
    for number, copy in enumerate(copies):
        text = re.sub("^#.*", "", copy, flags=re.MULTILINE).replace("void Conv", "void core")
        parts.append(f'#line 1 "mutant_{number}"\nnamespace m{number} {{{text}}}')
    head = re.findall(r"void Conv\([^)]*\)", SOURCE)[0]
    cores = ", ".join(f"m{number}::core" for number in range(len(copies)))
    arguments = ", ".join(re.findall(r"(\w+)[,)]", head))
    parts.append(f"static decltype(&m0::core) const cores[] = {{{cores}}};")
    read = f'FILE *file = fopen("{CHOOSER}", "r"); fscanf(file, "%d", &chosen); fclose(file);'
    parts.append(f"{head} {{ int chosen; {read} cores[chosen]({arguments}); }}\n")
    return "\n".join(parts)


def stages() -> dict[str, Stage]:
    """The cases of a default `csim`, each in the build that it gets there, cheapest first."""
    cases = sorted(choose_cases(long=True), key=lambda case: case.layer.effort())
    first = [case for case in cases if case.name in FIRST_CASES]
    builds = {case: chain.optimisation for chain in chains(cases, False) for case in chain.cases}
    failures: list[str | None] = []

    def in_turn(devices: _Devices, build: Optimisation) -> str | None:
        # Neighbouring mutants are alike, so the case that caught the last one goes first.
        ordered = sorted(cases, key=lambda case: case.name not in failures[-1:])
        with devices[build].session() as call:
            failures.append(first_failure(call(case) for case in ordered if builds[case] is build))
        return failures[-1]

    def short(devices: _Devices) -> str | None:
        device = devices[Optimisation.FAST]
        alone = (result for case in first for result in device.run([case]))
        failure = first_failure(alone) or first_failure(device.run(first))
        return failure or in_turn(devices, Optimisation.LITERAL)

    return {"short cases": short, "long cases": lambda devices: in_turn(devices, Optimisation.FAST)}
