"""`workbench select`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import workbench as wb
from workbench.cli.options import Json, Time, one_or_many, print_json, with_task_flags
from workbench.cli.reading import with_reading_flags
from workbench.errors import WorkbenchError

_PROGRAM_SUFFIXES = (".c", ".cl", ".toml", ".elf")


def _names(help_text: str) -> Any:
    return Option(help=f"{help_text} Commas may separate several.")


@with_reading_flags
@with_task_flags
def select(
    subject: Annotated[
        list[str],
        Argument(help="Files of measurements ('-' is stdin), or programs to measure in rounds."),
    ],
    reading: dict[str, Any],
    k: Annotated[int, Option("-k", help="The most events to choose.")] = 5,
    time: Time = None,
    events: Annotated[list[str] | None, _names("The candidates.")] = None,
    force: Annotated[list[str] | None, _names("Events to force in.")] = None,
    exclude: Annotated[list[str] | None, _names("Events to force out.")] = None,
    stalls: Annotated[bool, Option("--stalls", help="Admit counts of stall cycles.")] = False,
    target: Annotated[str, Option(help="time, or cpi for cycles per instruction.")] = "time",
    instructions: Annotated[str | None, Option(help="The column that cpi divides by.")] = None,
    method: Annotated[str, Option(help="auto, forward, subset or correlation.")] = "auto",
    registers: Annotated[int | None, Option(help="How many events a run can count.")] = None,
    by: Annotated[list[str] | None, Option(help="A column that tells unlike runs apart.")] = None,
    pooled: Annotated[
        bool | None, Option("--pooled/--separate", help="One set of costs for all, or one each.")
    ] = None,
    runs: Annotated[int | None, Option(help="Runs for each program. [default: 6000]")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Keep the runs, in a .csv or .parquet file.")
    ] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Find the few events that explain the execution time."""
    from workbench.tables import require_table_path, save_table

    if output:
        require_table_path(output)
    shared = {"k": k, "stalls": stalls, "target": target, "method": method, "registers": registers}
    lists = {"events": events, "include": force, "exclude": exclude}
    for_files = {"time": time, "instructions": instructions, "by": by, "pooled": pooled}
    if all(map(_is_program, subject)):
        _refuse(for_files | reading, "files of measurements")
        budget = {} if runs is None else {"max_runs": runs}
        named = {key: _split(texts, ()) for key, texts in lists.items() if texts}
        selection = wb.discover_events(
            one_or_many(subject), **shared, output=output, **named, **budget, **options
        )
    else:
        table = wb.read(one_or_many(subject), **reading)
        _refuse(options | {"runs": runs}, "programs")
        named = {key: _split(texts, table.columns) for key, texts in lists.items() if texts}
        selection = wb.select_events(table, **shared, **named, **for_files)
        if output:
            save_table(table, output)
    if as_json:
        print_json(selection.to_dict())
    else:
        print(selection)
    if output:
        print(f"Wrote {len(selection.runs):,} runs to {output}.", file=sys.stderr)


def _is_program(name: str) -> bool:
    """Tell a program from a file of measurements. A bare word that is no file is a program."""
    path = Path(name)
    if path.suffix.lower() in _PROGRAM_SUFFIXES:
        return True
    try:
        if not path.exists():
            return name.isidentifier()
        if not path.is_file():  # reading a pipe would use it up
            return False
        with path.open("rb") as file:
            return file.read(4) == b"\x7fELF"
    except OSError:
        return False


def _split(texts: list[str], columns: Any) -> list[str]:
    return [name for text in texts for name in ([text] if text in columns else text.split(","))]


def _refuse(options: dict[str, Any], other: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise WorkbenchError(f"The option '{name}' is only for {other}. Leave it out.")
