"""`wb.report`: from a program, a kernel, measurements or a batch of them, to HTML."""

from pathlib import Path
from typing import Any

from workbench.files import PathLike
from workbench.reports.batch import is_batch, write_batch
from workbench.reports.single import plan_report, write_report


def report(
    subject: Any,
    *,
    output: PathLike | None = None,
    template: PathLike | None = None,
    progress: bool = True,
    **options: Any,
) -> Path:
    """Write a report as one HTML file, with its notebook and its runs beside it.

    Parameters
    ----------
    subject
        A C task as for `measure`, or a list of tasks for a suite; an OpenCL kernel, or a folder of
        saved memory tests; measurements, as a DataFrame, files, a glob or a folder; or a YAML file
        that lists a batch.
    output
        The HTML file, by default NAME-report.html. For a batch, the folder.
    template
        "task", "measurements", "suite", "kernel_profile", "memtest" or "comparison", or a notebook
        of your own. By default, the one that suits the subject.
    progress
        Whether to show bars during long work.

    Other Parameters
    ----------------
    compare : subject or dict
        The version after a change: a second subject, or the options that differ.
    runs, max_trials, k : int
        The runs to measure (6,000, or 2,000 for each of a suite), the trials of a search, and the
        most events to select.
    title : str
        The page's heading.
    quick : bool
        Make few runs and trials, to try a set-up.
    **options
        Those of `measure`, `read`, `estimate_wcet`, `profile` and `generate_tests`, as far as they
        apply to the subject, and the parameters of your own template.

    Returns
    -------
    Path
        The page, or a batch's index.

    Examples
    --------
    >>> report("bsort", quick=True, deadline="1ms").name
    'bsort-report.html'
    """
    if is_batch(subject):
        return write_batch(subject, output, template, options, progress=progress).index
    plan = plan_report(subject, output, template, options)
    write_report(plan, progress=progress)
    return plan.page
