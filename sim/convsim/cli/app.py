"""The entry point: finds the command, and turns errors into exit statuses."""

import gc
import importlib
import io
import signal
import sys
from typing import Annotated

import typer

from convsim.cli._guarded import guarded
from convsim.cli._output import SCREEN_LINES, clipped
from convsim.support.errors import InputError, ToolError
from convsim.support.guard import OverwriteError
from convsim.support.text import printable

# Each is a module here with a function named `command`.
COMMANDS = (
    "init",
    "golden",
    "check",
    "explain",
    "latency",
    "sweep",
    "explore",
    "calibrate",
    "csim",
    "cosim",
    "export",
    "board",
    "compile",
    "run",
)
_EXPECTED_ERRORS = (InputError, ToolError, OverwriteError, OSError, MemoryError)
BAD_INPUT = 2
CLOSED_PIPE = 141  # as a shell reports SIGPIPE


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib import metadata

        print(f"convsim {metadata.version('convsim')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Test HLS convolution cores to the bit and to the cycle, with no vendor tool.

    Start with csim for C++, cosim for RTL, or latency for cycles. docs/tutorial.md shows how.

    Exit status: 0 passed, 1 a mismatch or failed check, 2 bad input or a missing tool.
    """


def build_app(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(_root)
    # Loading only the command that is asked for keeps start-up short.
    for name in [name for name in arguments[:1] if name in COMMANDS] or COMMANDS:
        module = importlib.import_module(f"convsim.cli.{name}")
        settings = getattr(module, "SETTINGS", None)
        app.command(name, context_settings=settings)(guarded(module.command))
    return app


def _describe(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"out of memory. {error}".strip()
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def execute(arguments: list[str]) -> int:
    """Run one command line and return its exit status."""
    try:
        build_app(arguments)(arguments, prog_name="convsim")
    except Exception as error:
        from convsim.core.description_file import blame_description

        message = blame_description(error)
        if not (message or isinstance(error, _EXPECTED_ERRORS)):
            raise
        lines = (message or _describe(error)).expandtabs().splitlines()
        if arguments[0] in ("csim", "cosim", "check") and not {"--verbose", "-v"} & {*arguments}:
            lines = clipped(lines, SCREEN_LINES - 20)  # a title and warnings may have come first
        print("error:", "\n".join(map(printable, lines)), file=sys.stderr)
        return BAD_INPUT
    except SystemExit as stop:
        # Typer reports a closed pipe as status 1, which here would mean a mismatch.
        return CLOSED_PIPE if isinstance(stop.__context__, BrokenPipeError) else int(stop.code or 0)
    return 0


def main() -> None:
    # Unwind on a polite kill, so that scratch files are removed.
    for kill in signal.Signals:
        if kill.name in ("SIGTERM", "SIGHUP") and signal.getsignal(kill) != signal.SIG_IGN:
            signal.signal(kill, lambda number, _: sys.exit(128 + number))
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name) or io.TextIOWrapper(io.BytesIO())  # None if it was closed
        stream.reconfigure(errors="backslashreplace")
        setattr(sys, name, stream)
    gc.set_threshold(200_000)  # importing and compiling make many objects, and little garbage
    status = execute(sys.argv[1:])
    gc.freeze()  # collecting Numba's objects at exit would take a fifth of a second
    sys.exit(status)
