"""Drives an HLS core from PYNQ 2.3 or later. `export.pynq.with_driver` puts it into a script."""

# PYNQ images carry Python 3.6 and up, so this file uses nothing newer.
import functools
import re
import time
from typing import Any

import numpy as np
import pynq

CONTROL, START, DONE, IDLE = 0x00, 1, 2, 4


def allocate(size: int) -> Any:
    """Contiguous bytes. PYNQ has had `allocate` since 2.5."""
    if hasattr(pynq, "allocate"):
        return pynq.allocate((size,), dtype=np.uint8)
    return _xlnk().cma_array((size,), dtype=np.uint8)


@functools.lru_cache(maxsize=1)
def _xlnk() -> Any:
    return pynq.Xlnk()  # kept, since it frees its buffers when it goes


def plain_name(name: str) -> str:
    return re.sub(r"(?<=.)(_v|_r|_offset)+$", "", name.lower())


def register_offsets(ip: Any, arguments: "list[str]") -> "dict[str, list[int]]":
    """Each argument's words, low first. HLS writes CHin as CHin_V, and a wide W as W_1 and W_2."""
    spelt = {plain_name(argument): argument for argument in arguments}
    offsets: dict[str, list[int]] = {}
    for name, register in sorted((ip.get("registers") or {}).items()):
        found = spelt.get(plain_name(name)) or spelt.get(plain_name(re.sub(r"_[12]$", "", name)))
        if found:
            offsets.setdefault(found, []).append(int(register["address_offset"]))
    return offsets


def find_core(ips: Any, arguments: "list[str]", top: str, wanted: "str | None") -> "list[Any]":
    """The AXI-Lite slaves of the core that has these arguments, or else is of this top function."""
    cores: dict[str, list[Any]] = {}
    for name, ip in ips.items():
        cores.setdefault(re.sub(r"/s_axi_\w+$", "", name), []).append(ip)
    if wanted:
        names = [name for name in cores if name == wanted]
    else:
        names = [
            name
            for name, slaves in cores.items()
            if {found for ip in slaves for found in register_offsets(ip, arguments)} == {*arguments}
        ]
        # A convolution has all of a float pool's arguments, so the top's name decides too.
        named = [name for name in cores if f":{top.lower()}:" in cores[name][0]["type"].lower()]
        names = [name for name in names if name in named] or names or named
    if len(names) != 1:
        raise ValueError(f"name the core with --ip; this design has {', '.join(cores)}")
    return cores[names[0]]


def find_dma(overlay: Any, wanted: "str | None") -> Any:
    names = [name for name, ip in overlay.ip_dict.items() if ":axi_dma:" in ip["type"]]
    chosen = [name for name in names if name == wanted or not wanted]
    if len(chosen) != 1:
        raise ValueError(f"name the DMA with --dma; this design has {', '.join(names) or 'none'}")
    return functools.reduce(getattr, chosen[0].split("/"), overlay)


def wait_until(condition: Any, timeout: float) -> None:
    start = time.perf_counter()
    while True:
        is_late = time.perf_counter() - start > timeout
        if condition():
            return
        if is_late:
            raise TimeoutError(f"timeout after {timeout:g} s; load the bitstream again")


class CoreDriver:
    """`arguments` are those in registers, in the order of the C++ function."""

    def __init__(self, slaves: "list[Any]", arguments: "list[str]") -> None:
        self.words = {}
        buses = [pynq.MMIO(ip["phys_addr"], ip["addr_range"]) for ip in slaves]
        self.control = buses[0]
        for ip, bus in zip(slaves, buses):  # noqa: B905
            for name, offsets in register_offsets(ip, arguments).items():
                self.words[name] = [(bus, offset) for offset in offsets]
            if "CTRL" in (ip.get("registers") or {}):
                self.control = bus
        if not any(ip.get("registers") for ip in slaves):
            print("PYNQ lists no registers for the core: assuming the offsets of Vivado HLS.")
            self.words = {name: [(buses[0], 0x10 + 8 * n)] for n, name in enumerate(arguments)}
        missing = [name for name in arguments if name not in self.words]
        if missing:
            raise ValueError(f"this IP has no register for {', '.join(missing)}")
        self.control.write(CONTROL, 0)  # no auto-restart
        if not self.control.read(CONTROL) & IDLE:
            raise ValueError("the core is not idle; check its clock and reset")

    def set_arguments(self, values: "dict[str, int]") -> None:
        """Each value is its register's bits, so none is negative."""
        written = []
        for name, value in values.items():
            if value >> 32 * len(self.words[name]):
                raise ValueError(f"{name} is {value:#x}, which its register cannot hold")
            for place, (bus, offset) in enumerate(self.words[name]):
                word = value >> 32 * place & 0xFFFFFFFF
                bus.write(offset, word)
                written.append((name, bus, offset, word))
        # With wrong offsets the core would write anywhere in Linux's memory.
        for name, bus, offset, word in written:
            if bus.read(offset) != word:
                raise ValueError(
                    f"{name} does not read back at offset {offset:#x}; "
                    "put this build's .hwh file beside the bitstream, with the same name"
                )

    def call(self, timeout: float, transfers: "list[tuple[Any, Any]] | None" = None) -> float:
        """The seconds that one call takes. Each transfer is a DMA channel and its buffer."""
        self.control.read(CONTROL)  # clears an old done bit
        start = time.perf_counter()
        self.control.write(CONTROL, START)
        for channel, memory in transfers or []:
            channel.transfer(memory)
        wait_until(lambda: self.control.read(CONTROL) & DONE, timeout)
        seconds = time.perf_counter() - start
        wait_until(lambda: all(channel.idle for channel, _ in transfers or []), timeout)
        for channel, _ in transfers or []:
            channel.wait()
        return seconds
