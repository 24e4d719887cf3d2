"""convsim explain"""

from typing import Annotated

import typer

from convsim.cli._options import AsJson, CaseFolder
from convsim.cli._output import print_json, say
from convsim.cores.conv.layer import Layer
from convsim.support.errors import InputError


def command(
    case_dir: CaseFolder,
    channel: Annotated[int, typer.Argument(help="The output's channel.")],
    row: Annotated[int, typer.Argument(help="Its row.")],
    column: Annotated[int, typer.Argument(help="Its column.")],
    as_json: AsJson = False,
) -> None:
    """Show how one output is computed: each word multiplied, the sum, shift and saturation."""
    from convsim.cores.conv.explain import explain
    from convsim.vectors import read_case

    case = read_case(case_dir)
    if type(case.layer) is not Layer:
        raise InputError(f"explain follows the stock core's steps, but {case.name} is another's")
    explanation = explain(
        case.layer, case.feature_in, case.weights, channel, row, column, arithmetic=case.arithmetic
    )
    if as_json:
        nested = {
            "layer": vars(case.layer),
            "arithmetic": vars(case.arithmetic),
            "taps": [tap._asdict() for tap in explanation.taps],
        }
        print_json(vars(explanation) | nested)
    else:
        say(str(explanation))
