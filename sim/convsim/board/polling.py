"""Tells a script that waits for what can never happen from one that merely waits."""

import math
import sys
import threading
import time
from collections.abc import Callable

from convsim.board.faults import BoardFault, script_place

_VAIN_POLLS, _VAIN_SECONDS = 10, 2.0  # of one line that reads what can no longer change
_PATIENCE_WITH_THREADS = 30  # times as long, while another thread may yet start the hardware
_WAITING_MODULES = ("threading", "concurrent.futures.thread")


class Polling:
    """The reads since the hardware last changed."""

    def __init__(self) -> None:
        self.count = 0  # of any status, since a script may watch several in turn
        self._vain: dict[tuple[int, str], tuple[int, float]] = {}  # how often, and since when
        self._last_help = -math.inf
        self._written: dict[int, int] = {}
        self._pollers: set[threading.Thread] = set()
        self._outsiders = set(threading.enumerate()) - {threading.current_thread()}

    def reset(self) -> None:
        self.count = 0
        self._vain.clear()
        self._pollers.clear()

    def wrote(self, address: int, value: int) -> None:
        """Writing the same again is no progress."""
        if self._written.get(address) != value:
            self._written[address] = value
            self._vain.clear()

    def other_threads(self) -> set[threading.Thread]:
        """Those of the script, apart from this one."""
        threads = {thread for thread in threading.enumerate() if thread.name != "convsim"}
        return threads - self._outsiders - {threading.current_thread()}

    def in_vain(self, address: int, why_stuck: Callable[[], str]) -> None:
        key, now = (address, script_place()), time.monotonic()
        count, began = self._vain.get(key, (0, now))
        self._vain[key] = count + 1, now if count < _VAIN_POLLS else began
        self._pollers.add(threading.current_thread())
        if any(map(_is_working, self.other_threads() - self._pollers)):
            self._last_help = now  # a thread that has just ended may have changed a buffer
        if count > _VAIN_POLLS and now - began > _VAIN_SECONDS:
            is_alone = now - self._last_help > _VAIN_SECONDS
            if is_alone or now - began > _VAIN_SECONDS * _PATIENCE_WITH_THREADS:
                raise hang(why_stuck())


def _is_working(thread: threading.Thread) -> bool:
    """Rather than waiting, with no time limit, for a queue, an event or another thread."""
    if (frame := sys._current_frames().get(thread.ident or 0)) is None:
        return False
    is_waiting = frame.f_globals.get("__name__") in _WAITING_MODULES
    return not is_waiting or (frame.f_locals.get("timeout") or 0) > 0


def hang(cause: str) -> BoardFault:
    return BoardFault("hang", f"this would wait for ever: {cause}")
