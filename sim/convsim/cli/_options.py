"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Lanes = Annotated[
    int | None,
    typer.Option(
        "--lanes",
        metavar="K",
        help="Values, or lanes, in one bus word.",
        show_default="8, unless the design or an input sets it",
    ),
]
IpOption = Annotated[
    str | None,
    typer.Option(
        "--ip",
        metavar="NAME|FILE.py",
        help="Which core: conv, pool, float-conv, float-pool, or a description that init began.",
        show_default=False,
    ),
]
Seed = Annotated[int, typer.Option(min=0, help="Seed of the generated test data.")]
Vectors = Annotated[
    Path | None,
    typer.Argument(
        help="A folder of cases that golden wrote, or one case's folder.",
        show_default="the default suite",
    ),
]
CaseFolder = Annotated[Path, typer.Argument(help="One case's folder, as golden wrote it.")]
Only = Annotated[
    list[str] | None,
    typer.Option(
        "--case", metavar="NAME", help="Only this case, or a pattern such as 'shift_*'. Repeatable."
    ),
]
Exclude = Annotated[
    list[str] | None,
    typer.Option("--exclude", metavar="NAME", help="Leave out this case or pattern. Repeatable."),
]
RandomLayers = Annotated[
    int | None,
    typer.Option(
        "--random", min=1, metavar="N", help="Run N random layers, instead of the default suite."
    ),
]
Jobs = Annotated[
    int | None,
    typer.Option(min=1, help="Simulations to run at once.", show_default="one per processor core"),
]
Junit = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a JUnit XML report.")]

LAYERS_HELP = (
    "A layer CSV, a SCALE-Sim topology, an ONNX file, a compiled network, "
    "or a bundled network such as resnet18."
)
