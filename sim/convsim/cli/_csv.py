"""The --csv option."""

import csv
import io
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from convsim.support.errors import InputError
from convsim.support.files import write_text
from convsim.support.text import printable, spreadsheet_cell

STDOUT = Path("-")
CsvFile = Annotated[
    Path | None,
    typer.Option("--csv", metavar="FILE", help="Write the table as CSV; - is standard output."),
]


def check_csv(path: Path | None, *, prints: bool) -> None:
    if path == STDOUT and prints:
        raise InputError("another option prints to standard output, so give --csv a file")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(
        [spreadsheet_cell(printable(cell)) if isinstance(cell, str) else cell for cell in row]
        for row in rows
    )
    if path == STDOUT:
        sys.stdout.write(text.getvalue())
    else:
        write_text(path, text.getvalue())
