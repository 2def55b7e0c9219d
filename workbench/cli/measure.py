"""`workbench measure`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import workbench as wb
from workbench.cli.options import Json, Programs, Runs, one_or_many, with_task_flags


@with_task_flags
def measure(
    program: Programs,
    runs: Runs = None,
    events: Annotated[str | None, Option(help="Names with commas between, or all.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .csv or .parquet file. [default: stdout]")
    ] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Run a program many times, and write one row for each run."""
    from workbench.tables import require_table_path, save_table

    if output:
        require_table_path(output)
    table = wb.measure(one_or_many(program), runs=runs, events=events, **options)
    if output:
        save_table(table, output)
        print(f"Wrote {len(table):,} runs to {output}.", file=sys.stderr)
    elif as_json:
        print(table.to_json(orient="records", double_precision=15))
    else:
        table.to_csv(sys.stdout, index=False, lineterminator="\n")
