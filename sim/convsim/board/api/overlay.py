"""Overlay, and the drivers that it gives each IP."""

import asyncio
import functools
import warnings
from pathlib import Path
from typing import Any, ClassVar

from convsim.board.api import current
from convsim.board.api.mmio import MMIO, RegisterMap
from convsim.board.hwh import BlockDesign

IpDict = dict[str, dict[str, Any]]
DRIVERS: dict[str, type["DefaultIP"]] = {}  # by the IP's type, with and without its version
HIERARCHY_DRIVERS: list[type["DefaultHierarchy"]] = []  # the latest first


def _ip_dict(design: BlockDesign) -> IpDict:
    entries = {}
    for instance in design.instances:
        for window in instance.windows:
            path = instance.name + f"/{window.interface}" * (len(instance.windows) > 1)
            entries[path] = {
                "fullpath": path,
                "type": instance.type,
                "state": None,
                "addr_range": window.size,
                "phys_addr": window.address,
                "mem_id": window.interface,
                "gpio": {},
                "interrupts": {},
                "parameters": instance.parameters,
                "registers": window.registers,
            }
    return entries


class Interrupt:
    def __init__(self, pinname: str) -> None:
        self._core = pinname.rpartition("/")[0]

    async def wait(self) -> None:
        while True:
            with (board := current.board()).lock:
                if board.poll_interrupt(self._core):
                    return
            await asyncio.sleep(0)  # another task may start the core


class DefaultIP:
    bindto: ClassVar[list[str]]

    def __init_subclass__(cls) -> None:
        for kind in vars(cls).get("bindto", ()):
            DRIVERS[kind] = DRIVERS[kind.rpartition(":")[0]] = cls

    def __init__(self, description: dict[str, Any]) -> None:
        self.mmio = MMIO(description["phys_addr"], description["addr_range"])
        self._registers = description.get("registers")
        if "CTRL" in (self._registers or ()):
            core = description["fullpath"].removesuffix(f"/{description['mem_id']}")
            self.interrupt = Interrupt(f"{core}/interrupt")

    @functools.cached_property
    def register_map(self) -> RegisterMap:
        if not self._registers:
            raise AttributeError("register_map only available if the .hwh is provided")
        return RegisterMap(self.mmio.base_addr, self._registers)

    def read(self, offset: int = 0) -> int:
        return self.mmio.read(offset)

    def write(self, offset: int, value: int | bytes) -> None:
        self.mmio.write(offset, value)


class DefaultHierarchy:
    def __init_subclass__(cls) -> None:
        if "checkhierarchy" in vars(cls):
            HIERARCHY_DRIVERS.insert(0, cls)

    @staticmethod
    def checkhierarchy(description: dict[str, Any]) -> bool:
        return False

    def __init__(self, description: dict[str, Any]) -> None:
        self.description = description

    def __getattr__(self, key: str) -> Any:
        ips: IpDict = vars(self).get("description", {}).get("ip", {})
        below = {
            path.partition("/")[2]: ip for path, ip in ips.items() if path.startswith(f"{key}/")
        }
        if key in ips:
            found: object = self._driver(ips[key])(ips[key])
        elif below:
            path = f"{self.description.get('fullpath', '')}/{key}".lstrip("/")
            inner = self.description | {"ip": below, "fullpath": path}
            fitting = (driver for driver in HIERARCHY_DRIVERS if driver.checkhierarchy(inner))
            found = next(fitting, DefaultHierarchy)(inner)
        else:
            raise AttributeError(f"Could not find IP or hierarchy {key} in overlay")
        setattr(self, key, found)
        return found

    def _driver(self, ip: dict[str, Any]) -> type[DefaultIP]:
        other = DRIVERS.get(ip["type"].rpartition(":")[0])
        if ip["type"] in DRIVERS or not other or self.description["ignore_version"]:
            return DRIVERS.get(ip["type"], other or DefaultIP)
        warnings.warn(
            f"IP {ip['fullpath']} is of type {ip['type']} and driver found for {other.bindto}. "
            "Use ignore_version=True to use this driver.",
            stacklevel=3,
        )
        return DefaultIP


class Overlay:
    def __init__(
        self,
        bitfile_name: str,
        dtbo: object = None,
        download: bool = True,
        ignore_version: bool = False,
        **_: object,
    ) -> None:
        if not isinstance(bitfile_name, str):
            raise TypeError("Bitstream name has to be a string.")
        self._design = current.board().find_design(Path(bitfile_name))
        self.bitfile_name, self.ip_dict = bitfile_name, _ip_dict(self._design)
        self._ip_map = DefaultHierarchy({"ip": self.ip_dict, "ignore_version": ignore_version})
        self._is_downloaded = False
        if download:
            self.download()
        elif not current.board().bitstream:
            Overlay.download(self)  # the script takes it to be there from an earlier run

    def download(self, dtbo: object = None) -> None:
        with (board := current.board()).lock:
            board.download(self._design)
            board.bitstream, self._is_downloaded = self.bitfile_name, True

    def is_loaded(self) -> bool:
        if self._is_downloaded:
            return current.board().loaded is self._design
        return Path(current.board().bitstream) == Path(self.bitfile_name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *{path.partition("/")[0] for path in self.ip_dict}]

    def reset(self) -> None:
        self.ip_dict = _ip_dict(self._design)

    def free(self) -> None:
        """A board has nothing to release either."""

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_"):
            raise AttributeError(key)
        if not self.is_loaded():
            raise RuntimeError("Overlay not currently loaded")
        return getattr(self._ip_map, key)


class _Pl:
    __name__ = "PL"

    @property
    def ip_dict(self) -> IpDict:
        return _ip_dict(current.board().design)

    @property
    def bitfile_name(self) -> str:
        return current.board().bitstream

    def reset(self) -> None:
        """PYNQ clears only its cache of the last design."""


class _Clocks:
    __name__ = "Clocks"

    @property
    def fclk0_mhz(self) -> float:
        clocks = (instance.clock_mhz for instance in current.board().design.instances)
        return next(filter(None, clocks), current.board().log.system.clock_mhz)

    @fclk0_mhz.setter
    def fclk0_mhz(self, mhz: float) -> None:
        for instance in current.board().design.instances:
            instance.clock_mhz = mhz


PL, Clocks = _Pl(), _Clocks()
