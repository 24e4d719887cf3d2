"""The options that say what computes the calls, in `board` and `run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from convsim.support.errors import InputError

if TYPE_CHECKING:
    from convsim.devices import LastingDevice

DeviceOption = Annotated[
    Literal["golden", "csim", "rtl"] | None,
    typer.Option(
        "--device",
        help="What stands in for the core: convsim's model, C++ or RTL.",
        show_default="golden",
    ),
]
SourceOption = Annotated[
    list[Path] | None,
    typer.Option("--source", metavar="DIR", help="A core's C++, for csim. Repeat it for more."),
]
RtlOption = Annotated[
    list[Path] | None,
    typer.Option("--rtl", metavar="DIR", help="A core's RTL, for rtl. Repeat it for more."),
]


def open_device(
    device: Literal["golden", "csim", "rtl"] | None,
    sources: list[Path] | None,
    rtls: list[Path] | None,
    **options: Any,
) -> "LastingDevice":
    """--source and --rtl each imply their device."""
    from convsim.devices import LastingDevice

    kind = device or ("rtl" if rtls else "csim" if sources else "golden")
    for option, given, needed in (("--source", sources, "csim"), ("--rtl", rtls, "rtl")):
        if given and kind != needed:
            raise InputError(f"{option} goes with --device {needed}, but the device is {kind}")
    return LastingDevice(kind, sources or rtls or (), **options)
