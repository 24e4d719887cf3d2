"""The Verilog of the family of faster cores."""

import re
from pathlib import Path

from convsim.cores.conv.family import Member
from convsim.support.cache import cached_build
from convsim_rtl.design import REFERENCE_FOLDER, RtlDesign, find_design

_OWN = Path(__file__).parent / "verilog"
_SHARED = (REFERENCE_FOLDER / "Conv_AXILiteS_s_axi.v", REFERENCE_FOLDER / "Conv_delay.v")


def verilog_files(member: Member) -> dict[str, str]:
    """The text of each file, with the member's parameters as the defaults of the top module."""
    paths = (*sorted(_OWN.glob("*.v")), *_SHARED)
    files = {path.name: path.read_text(encoding="utf-8") for path in paths}
    for name, value in member.parameters().items():
        files["Conv.v"] = re.sub(rf"(parameter {name} += )\d+", rf"\g<1>{value}", files["Conv.v"])
    return files


def write_verilog(member: Member, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in verilog_files(member).items():
        (folder / name).write_bytes(text.encode())


def member_design(member: Member) -> RtlDesign:
    """The member, ready for RtlDevice."""
    texts = verilog_files(member).values()
    return find_design(cached_build("family", texts, lambda folder: write_verilog(member, folder)))
