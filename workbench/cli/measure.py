"""`workbench measure`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from workbench.cli.options import Json, Runs, one_or_many, with_task_flags
from workbench.errors import WorkbenchError

_INTERRUPTED = 130
_SOURCE_SUFFIXES = (".c", ".cl", ".toml")


@with_task_flags
def measure(
    program: Annotated[
        list[str],
        Argument(help="A bundled program, C files, an ELF, a task file, a kernel, or -- COMMAND."),
    ],
    runs: Runs = None,
    events: Annotated[str | None, Option(help="Names with commas between, or all.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .csv or .parquet file. [default: stdout]")
    ] = None,
    export: Annotated[
        Path | None, Option(help="Do not measure: write a harness for a board to this folder.")
    ] = None,
    arch: Annotated[
        str | None, Option(help="That board's aarch64, arm or x86_64. [default: aarch64]")
    ] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Run a program, or the command after --, many times, and write one row for each run."""
    from workbench.campaign import live
    from workbench.campaign.collect import Interrupted
    from workbench.campaign.measure import run_campaign
    from workbench.campaign.sources import open_source
    from workbench.tables import require_table_path

    subject = live.Command(tuple(program)) if _is_command(program) else one_or_many(program)
    seed, workers = options.pop("seed", 0), options.pop("workers", None)
    if export:
        if output or as_json:
            raise WorkbenchError("--export measures nothing, so it has no --output or --json.")
        live.export_harness(subject, export, arch or "aarch64", runs, events, seed, options)
        print(f"Copy {export} to the board, and in it run: ./harness > runs.csv", file=sys.stderr)
        return
    if arch:
        raise WorkbenchError("--arch is for a harness. Add --export FOLDER.")
    if output:
        require_table_path(output)
    if isinstance(subject, live.Command):
        source = live.open_command(subject, options)
    else:
        source = open_source(subject, **options)
    try:
        table = run_campaign(source, runs, events, output=output, seed=seed, workers=workers)
    except Interrupted as interrupted:
        print("Interrupted.", file=sys.stderr)
        _show(interrupted.table, output, as_json)
        raise Exit(_INTERRUPTED) from None
    _show(table, output, as_json)


def _is_command(words: list[str]) -> bool:
    """Say whether all the arguments came after --, which the parser does not pass on."""
    after_dashes = sys.argv[-len(words) - 1 :] == ["--", *words]
    if "--" in sys.argv and not after_dashes:
        raise WorkbenchError("Give a program or a command after --, not both. Flags go before --.")
    return after_dashes and Path(words[0]).suffix not in _SOURCE_SUFFIXES


def _show(table: Any, output: Path | None, as_json: bool) -> None:
    from workbench.tables import defuse

    if output:
        print(f"Wrote {len(table):,} runs to {output}.", file=sys.stderr)
    if as_json:
        print(table.to_json(orient="records", double_precision=15))
    elif not output:
        defuse(table).to_csv(sys.stdout, index=False, lineterminator="\n")
