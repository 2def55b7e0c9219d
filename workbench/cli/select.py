"""`workbench select`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import workbench as wb
from workbench.cli.options import Json, Time, print_json


def select(
    file: Path,
    k: Annotated[int, Option("-k", help="How many events to select.")] = 5,
    time: Time = None,
    as_json: Json = False,
) -> None:
    """Find the few events that explain the execution time."""
    selection = wb.select_events(wb.read(file), k=k, time=time)
    if as_json:
        print_json(selection.to_dict())
    else:
        print(selection)
