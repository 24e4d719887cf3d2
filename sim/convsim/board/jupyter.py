"""The board in a running Jupyter kernel."""

import contextlib
from typing import Any

from convsim.board.api import current, installed
from convsim.board.machine import VirtualBoard
from convsim.board.report import call_rows, total_line
from convsim.board.rewriting import AddHooks

_for_the_kernels_life = contextlib.ExitStack()


def load_ipython_extension(shell: Any, board: VirtualBoard | None = None) -> None:
    """Each cell that makes calls is followed by their cycles."""
    if current.boards:  # convsim board is running this notebook
        return
    log = _for_the_kernels_life.enter_context(installed(board or VirtualBoard())).log

    def report(_: object) -> None:
        for row in call_rows(log.calls):
            print("{}: {}: {} x {} cycles, {}".format(*row))
        if log.calls:
            print(total_line(log, log.calls))
        log.calls.clear()

    shell.ast_transformers.append(AddHooks())
    shell.events.register("post_run_cell", report)
