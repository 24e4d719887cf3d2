"""The register offsets of a build, from its *_s_axi.v files or from its driver header."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from convsim_rtl.design.ports import Bus, Interface
from convsim_rtl.design.sources import Sources, read_source, without_comments

WORD_BITS = 32
_ENTRY = r"//[ \t]*0x([0-9a-f]{{1,8}})[ \t]*:[ \t]*{} signal of[ \t]+(\w+)\s*//[ \t]*bit[ \t]+"
_DATA = re.compile(_ENTRY.format("Data") + r"(\d{1,4})([^\n]*)", re.IGNORECASE)
_VALID = re.compile(_ENTRY.format("Control") + r"0[ \t]*-[ \t]*\w+_ap_vld", re.IGNORECASE)
_MEMORY = re.compile(r"//[ \t]*0x[0-9a-f]+[ \t]*:[ \t]*Memory '(\w+)'", re.IGNORECASE)
_CONSTANT = re.compile(r"\bADDR_(?:(\w+)_DATA|AP_RETURN)_(\d)\s*=\s*\d*'[hH]([0-9a-fA-F]{1,8})\b")
_OFFSET = re.compile(r"#define[ \t]+(\w+?)_ADDR_(\w+)_DATA[ \t]+\(?0[xX]([0-9a-fA-F]{1,8})")
_BITS = re.compile(r"#define[ \t]+\w+?_BITS_(\w+)_DATA[ \t]+\(?(\d{1,4})")
_CONTROL = re.compile(r"Control signals|ADDR_AP_CTRL")
_INTERRUPTS = re.compile(r"IP Interrupt Enable Register(.*?)IP Interrupt Status", re.DOTALL)


class Slot(NamedTuple):
    offset: int
    bits: int  # over 32, it goes on in the next words
    slave: int = 0  # an index into the interface's slaves
    is_output: bool = False
    valid: int | None = None  # the offset of its ap_vld bit


@dataclass(frozen=True, eq=False)
class SlaveRegisters:
    slots: Mapping[str, Slot]  # by the RTL's names
    control: int | None = None  # the slave that has the control block
    is_chained: bool = False  # ap_ctrl_chain: done stays until ap_continue
    has_ready_interrupt: bool = True
    notes: tuple[str, ...] = ()


def parse_comment(verilog: str) -> dict[str, Slot]:
    slots: dict[str, Slot] = {}
    valid = {name: int(offset, 16) for offset, name in _VALID.findall(verilog)}
    for offset, name, top_bit, rest in _DATA.findall(verilog):
        new = Slot(int(offset, 16), 0, is_output="(Read)" in rest, valid=valid.get(name))
        first = slots.get(name, new)
        if new.offset == first.offset + first.bits // 8:
            slots[name] = first._replace(bits=first.bits + int(top_bit) + 1)
    return slots


def parse_constants(code: str) -> dict[str, Slot]:
    """What the slave decodes. It tells how many words an argument has, but not how many bits."""
    slots: dict[str, Slot] = {}
    for name, word, offset in sorted(_CONSTANT.findall(code)):
        first = slots.get(name or "ap_return", Slot(int(offset, 16), 0, is_output=not name))
        slots[name or "ap_return"] = first._replace(bits=WORD_BITS * (int(word) + 1))
    return slots


def parse_header(header: str, bundle: str = "") -> dict[str, Slot]:
    bits = dict(_BITS.findall(header))
    return {
        name: Slot(int(offset, 16), int(bits.get(name, WORD_BITS)))
        for prefix, name, offset in _OFFSET.findall(header)
        if prefix.endswith(bundle.upper())
    }


def read_register_map(sources: Sources, interface: Interface) -> tuple[SlaveRegisters, list[str]]:
    """The registers of every slave, and what the harness lacks to use them."""
    files = [read_source(path) for path in sources.files]
    slots: dict[str, Slot] = {}
    notes: list[str] = []
    problems: list[str] = []
    texts = [_own_text(slave, interface.slaves, files) for slave in interface.slaves]
    for index, (slave, verilog) in enumerate(zip(interface.slaves, texts, strict=True)):
        bundle = _bundle(slave) if len(texts) > 1 else ""
        headers = {str(path): parse_header(read_source(path), bundle) for path in sources.headers}
        found = _slave_slots(verilog, headers, notes)
        slots |= {name: slot._replace(slave=index) for name, slot in found.items()}
        problems += [
            f"{name} is an array behind AXI-Lite, which the harness lacks; give it an m_axi or "
            "axis interface"
            for name in _MEMORY.findall(verilog)
        ]
        if not (found or _CONTROL.search(verilog) or problems):
            problems.append(
                f"{slave.name} lists no arguments: it has no 'Address Info' comment or "
                "ADDR_*_DATA_0 constants in *_s_axi.v, and no driver header x<top>_hw.h"
            )
    controls = [index for index, text in enumerate(texts) if _CONTROL.search(text)]
    if texts and not controls and (interface.has_interrupt or "Address Info" not in texts[0]):
        controls = [0]
    if interface.block or not controls:
        return SlaveRegisters(slots, notes=tuple(notes)), problems
    text = texts[controls[0]]
    enables = _INTERRUPTS.search(text)
    has_ready = not enables or "ready" in enables[1]
    return SlaveRegisters(
        slots, controls[0], "ap_continue" in text, has_ready, tuple(notes)
    ), problems


def _bundle(slave: Bus) -> str:
    return slave.name[len("s_axi") :]


def _own_text(slave: Bus, slaves: tuple[Bus, ...], files: list[str]) -> str:
    """HLS names a slave's module after its bundle."""
    if len(slaves) == 1:
        return "\n".join([text for text in files if "Address Info" in text] or files)
    longer = [_bundle(other) for other in slaves if len(other.name) > len(slave.name)]
    others = "".join(f"(?<!{bundle})" for bundle in longer)
    module = re.compile(rf"\bmodule\s+\w*{_bundle(slave)}{others}_s_axi\b")
    return "\n".join(filter(module.search, files))


def _slave_slots(
    verilog: str, headers: Mapping[str, dict[str, Slot]], notes: list[str]
) -> dict[str, Slot]:
    """The comment or a header gives the widths. Either may be older than the code's offsets."""
    decoded, listed = parse_constants(without_comments(verilog)), parse_comment(verilog)
    lists = ({"the 'Address Info' comment": listed} if listed else {}) | dict(headers)
    described = next(filter(None, lists.values()), decoded)
    offsets = _offsets(decoded)
    slots = {n: s._replace(offset=offsets.get(_key(n), s.offset)) for n, s in described.items()}
    notes += [
        f"{where} lists other offsets than the Verilog in use"
        for where, other in lists.items()
        if _offsets(other) | {"ap_return": 0} != _offsets(slots) | {"ap_return": 0}
    ]
    return slots


def _key(name: str) -> str:
    return name.lower().removesuffix("_v")


def _offsets(slots: Mapping[str, Slot]) -> dict[str, int]:
    return {_key(name): slot.offset for name, slot in slots.items()}
