"""`workbench profile`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import workbench as wb
from workbench.cli.options import Json, Programs, one_or_many, print_json, with_task_flags
from workbench.errors import WorkbenchError


@with_task_flags
def profile(
    program: Programs,
    run: Annotated[int | None, Option(help="Which run of a campaign to repeat.")] = None,
    log: Annotated[
        Path | None, Option(help="A board's ProfCounter log, to set beside the model.")
    ] = None,
    compare: Annotated[
        str | None, Option(help="A second version, to run with the same options.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A heat map (.html), or the lines (.csv).")
    ] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Show where the cycles of one run of a kernel or a C task go, line by line."""
    from workbench.files import write_text
    from workbench.tables import save_table

    if output and output.suffix.lower() not in (".html", ".csv", ".parquet"):
        raise WorkbenchError(f"Cannot tell the format of {output}. End it in .html or .csv.")
    options |= {} if run is None else {"run": run}
    options.pop("workers", None)
    result = wb.profile(one_or_many(program), **options, **({"log": log} if log else {}))
    if compare:
        result = result.compare(wb.profile(compare, **options))
    if output:
        if output.suffix.lower() == ".html":
            head = '<!doctype html><meta charset="utf-8"><title>Profile</title>'
            write_text(output, f'{head}<body style="font-family:sans-serif">{result._repr_html_()}')
        else:
            save_table(result.to_frame(), output)
        print(f"Wrote {output}.", file=sys.stderr)
    if as_json:
        print_json(result.to_dict())
    else:
        print(result)
