"""The options that say which build, memory and clock to assume."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from convsim.cli._layers import load_layers
from convsim.cores.conv.layer import NamedLayer
from convsim.timing import BOARDS, System, read_system

CoreFile = Annotated[
    Path | None,
    typer.Option(
        "--core",
        metavar="FILE",
        help="Timing constants: a file from calibrate or explore, a csynth.xml, or a solution.",
        show_default="those of one Vivado HLS 2018.1 build",
    ),
]
ReadLatency = Annotated[
    int | None,
    typer.Option(
        metavar="R",
        help="Cycles from a read's address to its data.",
        show_default="the board's, or 1",
    ),
]
WriteLatency = Annotated[
    int | None,
    typer.Option(
        metavar="B", help="Cycles from a write to its response.", show_default="the board's, or 1"
    ),
]
Clock = Annotated[
    float | None, typer.Option(metavar="MHZ", help="The core's clock.", show_default="100")
]
PortBits = Annotated[
    int | None,
    typer.Option(
        metavar="BITS",
        help="The width of the memory's port.",
        show_default="the board's, or that of the bus",
    ),
]
BoardOption = Annotated[
    str | None,
    typer.Option(
        "--board", metavar="NAME", help=f"A board's clock and memory: {', '.join(BOARDS)}."
    ),
]


def load_system(
    core: Path | None,
    read_latency: int | None = None,
    write_latency: int | None = None,
    clock: float | None = None,
    *,
    board: str | None = None,
    port_bits: int | None = None,
) -> System:
    """The defaults, overridden by the core file, then the board, then the single options."""
    system = read_system(core) if core else System()
    if board is not None:
        system = System.on_board(board.lower(), core=system.core, host_cycles=system.host_cycles)
    latencies = _given(read_latency=read_latency, write_latency=write_latency)
    memory = replace(system.memory, **latencies, **_given(port_bits=port_bits))
    return replace(system, memory=memory, **_given(clock_mhz=clock))


def _given(**options: float | None) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def load_layers_for(
    system: System, source: str, *, lanes: int | None, core: Path | None
) -> list[NamedLayer]:
    """K comes from --lanes, else from --core, else from the layer list."""
    return load_layers(source, system.core.lanes if core and lanes is None else lanes)
