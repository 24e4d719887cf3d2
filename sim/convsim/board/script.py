"""Runs a user's script or notebook in this process, on a virtual board."""

import ast
import asyncio
import contextlib
import json
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple
from unittest import mock

from convsim.board.api import installed
from convsim.board.faults import BoardFault, script_place
from convsim.board.machine import VirtualBoard
from convsim.board.rewriting import AddHooks, OwnModules, compile_watched
from convsim.support.errors import InputError, require_extra
from convsim.support.files import read_text

_RESEND_SECONDS = 0.01


class ScriptEnding(NamedTuple):
    status: int  # 0, 1 for a fault or the script's own error, 2 for what cannot be simulated
    kind: str = ""
    text: str = ""
    notes: Sequence[str] = ()


def run_script(
    board: VirtualBoard, script: Path | str, arguments: Sequence[str] = ()
) -> ScriptEnding:
    """A notebook runs in its own folder, as in Jupyter. The first fault ends the script."""
    script = Path(script)
    cells, is_notebook = _cells(script), script.suffix.lower() == ".ipynb"
    board.script_folder = script.resolve().parent
    own = OwnModules(board.script_folder)
    main = ModuleType("__main__")
    main.__file__ = str(script.resolve())
    with contextlib.ExitStack() as stack:
        stack.enter_context(installed(board))
        stack.enter_context(mock.patch.object(sys, "argv", [str(script), *arguments]))
        stack.enter_context(mock.patch.object(sys, "path", [str(board.script_folder), *sys.path]))
        stack.enter_context(mock.patch.dict(os.environ, MPLBACKEND="Agg"))  # no window can block
        stack.enter_context(contextlib.chdir(board.script_folder if is_notebook else Path.cwd()))
        stack.enter_context(mock.patch.object(sys, "meta_path", [own, *sys.meta_path]))
        stack.callback(_forget_modules, own.names, sys.modules["__main__"])
        sys.modules["__main__"] = main
        try:
            with _threads_watched(board):
                status = _execute(cells, main)
            if BoardFault.raised:
                raise BoardFault.raised[0]
            return ScriptEnding(status, notes=board.end())
        except BaseException as error:
            if BoardFault.raised:  # the first, even if a thread or a bare except caught it
                fault = BoardFault.raised[0]
                return ScriptEnding(2 if fault.is_unsupported else 1, fault.kind, str(fault))
            if not isinstance(error, Exception):
                raise
            return _own_error(error)
        finally:
            BoardFault.raised.clear()


@contextlib.contextmanager
def _threads_watched(board: VirtualBoard) -> Iterator[None]:
    """A script ends with the last of its threads, or with a fault in any of them."""
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32" and threading.current_thread() is threading.main_thread():
            stack.enter_context(_woken_by_faults())
        yield
        for thread in board.polling.other_threads():
            # An executor's workers idle until Python itself exits.
            if not (thread.daemon or thread.name.startswith("ThreadPoolExecutor")):
                thread.join()


@contextlib.contextmanager
def _woken_by_faults() -> Iterator[None]:
    """The script may be waiting for the thread that failed.

    SIGINT would not do: a background job ignores it, and a script may handle it.
    """
    awake = threading.Event()

    def wake(number: int, frame: object) -> None:
        if BoardFault.raised and not awake.is_set():
            awake.set()
            raise BoardFault.raised[0]

    def ended(failure: threading.ExceptHookArgs, usual: Any = threading.excepthook) -> None:
        if not isinstance(failure.exc_value, BoardFault):
            usual(failure)
            return
        while not awake.is_set():  # a signal that comes just before a wait does not end it
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGURG)
            awake.wait(_RESEND_SECONDS)

    before = signal.signal(signal.SIGURG, wake)
    with mock.patch.object(threading, "excepthook", ended):
        try:
            yield
        finally:
            signal.signal(signal.SIGURG, before)
            awake.set()


def _cells(script: Path) -> dict[str, str]:
    """The code, by the name that reports give it. Some .ipynb files are plain Python."""
    text = read_text(script)
    if not text.strip():
        raise InputError(f"{script} is empty")
    if script.suffix.lower() != ".ipynb" or not text.lstrip().startswith("{"):
        return {str(script.resolve()): text}
    try:
        code = ["".join(c["source"]) for c in json.loads(text)["cells"] if c["cell_type"] == "code"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{script} is not a whole notebook: {error!r}") from None
    require_extra("notebooks", "IPython")
    return {f"{script.name}, cell {number}": cell for number, cell in enumerate(code, 1)}


def _execute(cells: dict[str, str], main: ModuleType) -> int:
    """The script's own exit status."""
    shell = None if main.__file__ in cells else _shell(main)
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT if shell else 0
    try:
        for name, source in cells.items():
            source = shell.transform_cell(source) if shell else source
            waiting = eval(compile_watched(source, name, flags), vars(main))
            if waiting:
                asyncio.run(waiting)
    except SystemExit as stop:
        if isinstance(stop.code, int | None):
            return stop.code or 0
        print(stop.code, file=sys.stderr)
        return 1
    finally:
        if shell:
            type(shell).clear_instance()
    return 0


def _shell(main: ModuleType) -> Any:
    """IPython, for a notebook's magics and display()."""
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    settings = Config({"HistoryManager": {"enabled": False}})
    shell: Any = InteractiveShell.instance(user_module=main, config=settings)
    shell.ast_transformers.append(AddHooks())
    shell.showtraceback = _raise_again  # %%time would print an error, and carry on
    shell.register_magic_function(lambda line: None, magic_name="matplotlib")
    return shell


def _raise_again(*_: object, **__: object) -> None:
    raise  # IPython calls this while it handles the error


def _own_error(error: Exception) -> ScriptEnding:
    place, text = script_place(error.__traceback__), str(error)
    if isinstance(error, SyntaxError) and error.filename:
        place, text = f"{Path(error.filename).name}, line {error.lineno}", error.msg
    if isinstance(error, InputError):
        return ScriptEnding(2, "bad_input", f"{place}: {text}")
    return ScriptEnding(
        2 if isinstance(error, ImportError) else 1,
        "exception",
        f"{place}: {type(error).__name__}: {text}",
    )


def _forget_modules(names: list[str], main: ModuleType) -> None:
    """The script's own modules hold this board's objects, so a later run must import them anew."""
    sys.modules["__main__"] = main
    for name in names:
        sys.modules.pop(name, None)
