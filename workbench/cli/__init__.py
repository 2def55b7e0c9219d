"""The `workbench` command. Each module here is one subcommand, and imports the library lazily."""

import sys
import warnings

import typer

from workbench.cli import lab, measure, memtest, profile, report, select, wcet
from workbench.errors import WorkbenchError

BAD_INPUT, INTERRUPTED = 2, 130

app = typer.Typer(
    help="Measurement-based timing analysis. Exit 0 is success, 1 a failed check, 2 bad input.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (
    report.report,
    measure.measure,
    select.select,
    wcet.wcet,
    profile.profile,
    memtest.memtest,
    lab.lab,
):
    app.command()(_command)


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
