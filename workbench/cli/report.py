"""`workbench report`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import workbench as wb
from workbench.cli.options import Probability, Programs, one_or_many, with_task_flags


@with_task_flags
def report(
    subject: Programs,
    output: Annotated[Path | None, Option("--output", "-o", help="The HTML file.")] = None,
    runs: int = 6000,
    probability: Probability = 1e-9,
    **options: Any,
) -> None:
    """Measure a program, or read a file of measurements, and write a report."""
    print(
        wb.report(
            one_or_many(subject), output=output, runs=runs, probability=probability, **options
        )
    )
