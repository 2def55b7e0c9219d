"""`wb.report`: from a program or a file of measurements to one HTML page."""

from pathlib import Path
from typing import Any

from workbench.campaign.discover import discover_events
from workbench.errors import WorkbenchError
from workbench.files import PathLike, bundled
from workbench.readers.read import read
from workbench.reports.notebook import execute, publish
from workbench.tables import save_table


def report(
    subject: PathLike,
    *,
    output: PathLike | None = None,
    runs: int = 6000,
    probability: float = 1e-9,
    **options: Any,
) -> Path:
    """Write a timing report, with its notebook and its runs table beside it, and return its path.

    Examples
    --------
    >>> report("bsort", runs=600).name
    'bsort-report.html'
    """
    name = Path(subject[0] if isinstance(subject, list) else subject)
    page = Path(output or f"{name.stem}-report.html").resolve()
    if page.suffix != ".html":
        raise WorkbenchError(f"A report is HTML, so {page.name} must end in .html.")
    if name.suffix.lower() in (".csv", ".parquet"):
        table = read(name)
    else:
        table = discover_events(subject, max_runs=runs, **options).runs
    runs_file = page.with_suffix(".runs.csv")
    save_table(table, runs_file)
    parameters = {"runs_file": str(runs_file), "probability": probability}
    publish(execute(bundled("notebooks", "reports", "task.ipynb"), parameters), page, name.stem)
    return page
