"""PYNQ's Python interface, from 2.3 to 3.x, on a virtual board. No `pynq` is ever installed."""

import asyncio
import contextlib
import sys
import time
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING, Any
from unittest import mock

from convsim.board.api import buffers, current, dma, mmio, overlay, watching
from convsim.board.faults import BoardFault, unsupported
from convsim.board.polling import Polling
from convsim.board.rewriting import install_hooks

if TYPE_CHECKING:
    from convsim.board.machine import VirtualBoard

_SUBMODULES: dict[str, list[Any]] = {
    "buffer": [buffers.PynqBuffer, buffers.allocate],
    "xlnk": [buffers.Xlnk],
    "mmio": [mmio.MMIO],
    "registers": [mmio.Register, mmio.RegisterMap],
    "overlay": [overlay.Overlay, overlay.DefaultIP, overlay.DefaultHierarchy],
    "interrupt": [overlay.Interrupt],
    "pl": [overlay.PL],
    "ps": [overlay.Clocks, mmio.Register],
    "lib": [dma.DMA],
    "lib.dma": [dma.DMA],
}
# Parts of PYNQ that drivers often import and never use.
_ABSENT = {
    "": "Bitstream DataRecorder Device GPIO UioController UnsupportedConfiguration get_rails",
    "bitstream": "Bitstream",
    "gpio": "GPIO",
    "lib": "AxiGPIO AxiIIC AxiVDMA Button LED RGBLED Switch",
    "lib.axigpio": "AxiGPIO",
    "lib.video": "PIXEL_BGR PIXEL_GRAY PIXEL_RGB PIXEL_RGBA VideoMode",
    "overlays": "",
    "overlays.base": "BaseOverlay",
}


class _Absent:
    """A name that is an error only when it is used."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, *_: object, **__: object) -> None:
        raise unsupported(self._name)

    def __getattr__(self, attribute: str) -> None:
        if attribute.startswith("_"):  # Python and Jupyter probe for these
            raise AttributeError(attribute)
        raise unsupported(self._name)


def _modules() -> dict[str, ModuleType]:
    members = {"": [member for some in _SUBMODULES.values() for member in some], **_SUBMODULES}
    modules: dict[str, ModuleType] = {}
    for part in sorted(members.keys() | _ABSENT.keys()):
        name = f"pynq.{part}".rstrip(".")
        module = modules[name] = ModuleType(name)
        module.__path__, module.__spec__ = [], ModuleSpec(name, None)
        vars(module).update(
            {key: _Absent(f"{name}.{key}") for key in _ABSENT.get(part, "").split()}
        )
        vars(module).update({member.__name__: member for member in members.get(part, ())})
        if part:
            parent, _, child = name.rpartition(".")
            setattr(modules[parent], child, module)
    vars(modules["pynq"])["__version__"] = "3.0.1"
    vars(modules["pynq.xlnk"])["ContiguousArray"] = buffers.PynqBuffer
    return modules


@contextlib.contextmanager
def installed(board: "VirtualBoard") -> Iterator["VirtualBoard"]:
    """Within the block, `import pynq` reaches this board, and sleeping lets it work."""

    def let_work(seconds: float) -> None:
        if seconds and not watching.is_simulating():
            with board.lock:
                board.sleep(seconds)

    def sleep(seconds: float, really: Any = time.sleep) -> None:
        really(seconds)
        let_work(seconds)

    async def sleep_async(delay: float, result: Any = None, really: Any = asyncio.sleep) -> Any:
        await really(delay)
        let_work(delay)
        return result

    modules = _modules()
    current.boards.append(board)
    board.polling = Polling()
    install_hooks()
    watching.watch_reads()
    sys.modules.update(modules)
    BoardFault.raised.clear()
    try:
        with (
            mock.patch.object(time, "sleep", sleep),
            mock.patch.object(asyncio, "sleep", sleep_async),
            mock.patch.dict(overlay.DRIVERS),
            mock.patch.object(overlay, "HIERARCHY_DRIVERS", []),
            watching.copies_watched(),
        ):
            yield board
    finally:
        for name in modules:
            sys.modules.pop(name, None)
        current.boards.pop()
        watching.watch_reads()
