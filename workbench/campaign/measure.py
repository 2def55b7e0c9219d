"""`wb.measure`: from a program to the runs table."""

from typing import Any

import pandas as pd

from workbench.campaign.collect import Campaign, Interrupted
from workbench.campaign.pmu import Events, make_groups
from workbench.campaign.sources import open_source
from workbench.catalog.tasks import Program
from workbench.errors import warn

DEFAULT_RUNS = 1000


def measure(
    program: Program,
    *,
    runs: int | None = None,
    events: Events | None = None,
    seed: int = 0,
    workers: int | None = None,
    executor: Any = None,
    progress: bool = True,
    **options: Any,
) -> pd.DataFrame:
    """Run a program many times, and return one row for each run.

    Ctrl-C ends the campaign early, and returns the runs that have finished.

    Parameters
    ----------
    program
        A name from `list_programs()`, a C file or a list of them, a static AArch64 ELF, or a task
        file (TOML) that holds any of the options below.
    runs
        The number of rows, shared among the groups of events. By default 1,000, or one for each
        row of recorded inputs.
    events
        Names from `list_events()`, or "all". More than the counters can hold are measured in
        groups, which take turns. A list of lists sets the groups. By default, time alone.
    seed
        The same seed gives the same table, whatever the workers or the executor.
    workers, executor
        How many threads to use (by default, all the cores allowed), or any `concurrent.futures`
        executor or Dask client to use instead.
    progress
        Whether to show a bar for long campaigns.

    Other Parameters
    ----------------
    entry, setup : str
        The function to time ("main"), and one to run before it, untimed.
    inputs : dict, DataFrame or function
        Globals, parameters and their fields by name, each with a fixed value, a `Range`, a
        function of a NumPy `Generator`, or a Series of recorded values. A DataFrame is recorded
        inputs, one row a run. One function may return a dict of related inputs.
    recorded : path
        A file of recorded inputs, with a column for each.
    platform : str, path or the result of `load_platform`
        By default "pi3".
    caches : {"cold", "warm"}
        "warm" makes an untimed run first.
    corunners : list
        Programs for the other cores: enemies from `list_programs()`, or any other.
    interrupt_cycles : int
        The period of a timer interrupt. By default there is none.
    activations : int
        Carry globals, caches and predictor through this many consecutive rows.
    devices : dict
        A `Device` for each address of a memory-mapped register.
    optimisation, defines, include_paths
        For the compiler: a level ("2"), a dict of macros, and a list of folders.
    max_instructions, stack_bytes : int
        Where a run counts as endless (200 million), and as overflowing its stack (1 MiB).
    name : str
        What the `program` column says. By default, the file's name.

    Examples
    --------
    >>> runs = measure("bsort", runs=20, events=["BR_MIS_PRED"])
    >>> len(runs), bool(runs["cycles"].corr(runs["BR_MIS_PRED"]) > 0)
    (20, True)
    """
    source = open_source(program, **options)
    runs = (source.recorded_rows or max(DEFAULT_RUNS, source.activations)) if runs is None else runs
    campaign = Campaign(source, seed, workers, executor, progress)
    try:
        return campaign.collect(runs, make_groups(source, events))
    except Interrupted as interrupted:
        warn(f"Interrupted: the table has {len(interrupted.table):,} of {runs:,} runs.")
        return interrupted.table
