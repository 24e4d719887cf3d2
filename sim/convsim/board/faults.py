"""A driver's mistake, and the line of the script that made it."""

import functools
import sys
import sysconfig
import traceback
from pathlib import Path
from types import TracebackType
from typing import ClassVar

_PACKAGE = Path(__file__).parents[1]
_NOT_THE_USERS = ("<", str(_PACKAGE), *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))
_STARTER = str(_PACKAGE / "board" / "script.py")  # what called it is not part of the script
_SHOWN_CALLERS = 3


class BoardFault(BaseException):
    """Not an Exception, so that a script's own error handling does not swallow it."""

    raised: ClassVar[list["BoardFault"]] = []  # in case that a bare except does

    def __init__(self, kind: str, text: str, *, is_unsupported: bool = False) -> None:
        self.kind, self.text, self.place = kind, text, script_place()
        self.is_unsupported = is_unsupported  # the script may be right, but convsim cannot tell
        super().__init__(f"{self.place}: {text}" if self.place else text)
        self.raised.append(self)

    def _render_traceback_(self) -> list[str]:
        """What Jupyter shows."""
        return [f"BoardFault: {self}"]


def unsupported(what: str) -> BoardFault:
    return BoardFault("unsupported", f"the virtual board has no {what}", is_unsupported=True)


def script_place(raised: TracebackType | None = None) -> str:
    """The innermost line of the user's own code, and those that called it: now, or of an error."""
    frames = [*traceback.walk_tb(raised)][::-1] if raised else traceback.walk_stack(sys._getframe())
    places: list[str] = []
    for frame, line in frames:
        if (file := frame.f_code.co_filename) == _STARTER or len(places) == _SHOWN_CALLERS:
            break
        if parts := _place_parts(file):
            places.append(str(line).join(parts))
    return ", called from ".join(places)


@functools.cache
def _place_parts(file: str) -> tuple[str, str] | None:
    """The words before and after a line's number, if the file is the user's."""
    if "ipykernel_" in Path(file).parent.name:
        return "line ", " of a cell"
    return None if file.startswith(_NOT_THE_USERS) else (f"{Path(file).name}, line ", "")
