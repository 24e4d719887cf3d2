"""convsim init: start a description of the user's own core."""

from pathlib import Path
from typing import Annotated

import typer

from convsim.cli._options import AsJson
from convsim.cli._output import print_json, say
from convsim.support.errors import InputError
from convsim.support.files import write_text


def command(
    source: Annotated[
        Path, typer.Argument(metavar="DIR", help="Your HLS project, or its C++ file.")
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="The file to write.", show_default="TOP_ip.py"
        ),
    ] = None,
    top: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The top function.", show_default="the project's"),
    ] = None,
    cflags: Annotated[str, typer.Option(metavar="FLAGS", help="More compiler flags.")] = "",
    as_json: AsJson = False,
) -> None:
    """Begin a Python description of your core for --ip, from its top function's arguments."""
    from convsim_hls import CsimDevice, find_design
    from convsim_hls.project import split_flags
    from convsim_hls.starter import starter_description

    design = find_design(source, top=top, flags=split_flags(cflags, "--cflags"))
    signature = CsimDevice(design).signature()
    output = output or Path(f"{signature.definition.name}_ip.py")
    if output.suffix != ".py":
        raise InputError(f"{output}: a description's name must end in .py")
    if output.exists():
        raise InputError(f"{output} exists, so it was left as it is; name another file with -o")
    text = starter_description(signature)
    write_text(output, text)
    if as_json:
        print_json({"file": str(output), "top": signature.definition.name})
    else:
        say(f"Wrote {output}. Check each TODO in it, then pass it to csim or cosim as --ip.")
