"""The board that PYNQ's classes reach, which takes no part in their arguments."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from convsim.board.machine import VirtualBoard

boards: list["VirtualBoard"] = []


def board() -> "VirtualBoard":
    return boards[-1]
