"""Progress of long work, on stderr in a terminal and as a bar in a notebook."""

import sys
from typing import Any


def progress_bar(total: int, label: str, *, unit: str = "run", show: bool = True) -> Any:
    """Return a tqdm bar that appears only if the work lasts, and never in a log file."""
    in_notebook = "ipykernel" in sys.modules and hasattr(sys.stderr, "parent_header")
    from tqdm import tqdm

    # The plain bar serves notebooks too: it needs no widget, so it also shows where they fail.
    return tqdm(
        total=total,
        desc=label,
        unit=unit,
        delay=0.5,
        leave=False,
        file=sys.stdout if in_notebook else sys.stderr,
        disable=not (show and (in_notebook or sys.stderr.isatty())),
    )


def announce(message: str) -> None:
    """Say that a slow step with no measurable progress is starting."""
    print(message, file=sys.stderr, flush=True)
