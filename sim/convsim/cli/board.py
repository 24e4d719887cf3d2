"""convsim board: run a PYNQ script or notebook on a virtual board."""

import contextlib
import sys
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from convsim.cli._csv import CsvFile, check_csv, write_csv
from convsim.cli._device import DeviceOption, RtlOption, SourceOption, open_device
from convsim.cli._options import AsJson, Lanes
from convsim.cli._output import print_json, print_table, say
from convsim.cli._timing import BoardOption, CoreFile, load_system
from convsim.cores.conv.layer import Layer
from convsim.support.text import printable

if TYPE_CHECKING:
    from convsim.board.calls import BoardCall

# All that follows SCRIPT is the script's.
SETTINGS = {"allow_interspersed_args": False}


def command(
    script: Annotated[Path, typer.Argument(help="A PYNQ script or notebook.")],
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[ARGS]...", help="The script's own arguments.")
    ] = None,
    device: DeviceOption = None,
    sources: SourceOption = None,
    rtls: RtlOption = None,
    ips: Annotated[
        list[str] | None,
        typer.Option(
            "--ip", metavar="FILE.py", help="Your own core's description. Repeat it for more."
        ),
    ] = None,
    hwh: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Vivado's description of the block design.",
            show_default="beside the bitstream",
        ),
    ] = None,
    lanes: Lanes = None,
    board: BoardOption = None,
    core: CoreFile = None,
    vectors: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save each start of a core as a test case.")
    ] = None,
    csv: CsvFile = None,
    as_json: AsJson = False,
) -> None:
    """Run an unmodified PYNQ script or notebook against simulated cores."""
    from convsim.board import VirtualBoard, run_script
    from convsim.board.report import HEADER, call_rows, total_line
    from convsim.timing.boards import FITTED_BOARD
    from convsim.vectors import write_cases

    check_csv(csv, prints=True)
    system = load_system(core, board=board or FITTED_BOARD.name) if board or core else None
    notes: list[str] = []

    def tell(note: str) -> None:
        notes.append(note)
        print(f"note: {printable(note)}", file=sys.stderr)

    with open_device(device, sources, rtls, ips=ips or ()) as lasting:
        machine = VirtualBoard(
            lasting,
            ips=ips or (),
            hwh=hwh,
            lanes=lanes,
            system=system,
            keep_cases=bool(vectors),
            tell=tell,
        )
        with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
            ending = run_script(machine, script, arguments or ())
    log = machine.log
    for note in ending.notes:
        tell(note)
    if vectors and log.calls:
        write_cases([call.case for call in log.calls if call.case], vectors, group="board")
    if csv:
        _write_layers(csv, log.calls)
    if not ending.status:
        lasting.check_all_used()
    if as_json:
        faults = [{"kind": ending.kind, "text": ending.text}] * bool(ending.kind)
        facts = {"passed": not ending.status, "status": ending.status, "faults": faults}
        calls = [_entry(call) for call in log.calls]
        print_json(facts | {"notes": notes, "host_seconds": log.host_seconds, "calls": calls})
    else:
        say()
        if log.calls:
            print_table(HEADER, call_rows(log.calls), text_columns=(0, 1, 5))
        say(total_line(log, log.calls))
        if ending.kind:
            with contextlib.redirect_stdout(sys.stderr):
                say(f"{'error' if ending.status == 2 else 'FAIL'}: {ending.text}")
    if ending.status:
        raise typer.Exit(ending.status)


def _entry(call: "BoardCall") -> dict[str, object]:
    return {
        "name": call.name,
        "core": call.instance,
        "layer": call.layer.describe(),
        "registers": call.layer.registers(),
        "device": call.device,
        "cycles": call.cycles,
        "seconds": call.seconds,
    }


def _write_layers(path: Path, calls: list["BoardCall"]) -> None:
    """A layer list has only convolutions."""
    columns = [field.name for field in fields(Layer)]
    rows = (
        [
            call.name,
            *(int(v) if isinstance(v := getattr(call.layer, c), bool) else v for c in columns),
        ]
        for call in calls
        if isinstance(call.layer, Layer)
    )
    write_csv(path, ["name", *columns], rows)
