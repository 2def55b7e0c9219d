"""The `workbench` command. Each module here is one subcommand, and imports the library lazily."""

import sys
import warnings
from importlib import import_module
from importlib.util import find_spec

import typer

from workbench.errors import WorkbenchError

BAD_INPUT, INTERRUPTED = 2, 130

app = typer.Typer(
    help="Measurement-based timing analysis. Exit 0 is success, 1 a failed check, 2 bad input.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _name in ("report", "measure", "select", "wcet", "profile", "memtest", "lab"):
    if find_spec(f"workbench.cli.{_name}"):
        app.command()(getattr(import_module(f"workbench.cli.{_name}"), _name))


def main() -> None:
    """Run the command, with errors and warnings as plain sentences on stderr."""
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        app(prog_name="workbench")
    except WorkbenchError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
