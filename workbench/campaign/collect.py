"""Drives a source through a campaign, and builds the runs table."""

import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from workbench.campaign.executors import Dispatcher
from workbench.campaign.pmu import Group, assign_groups
from workbench.campaign.sources import Columns, Job, Source
from workbench.errors import WorkbenchError, whole_number
from workbench.progress import progress_bar

_MOST_RUNS = 100_000_000
_LIVE_JOB_SECONDS = 0.5


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a campaign. It carries the runs that had finished."""

    def __init__(self, table: pd.DataFrame) -> None:
        super().__init__()
        self.table = table


class _OneAtATime:
    """A `Dispatcher` for real hardware: not even the next inputs are drawn during a job."""

    def __init__(self) -> None:
        self.finished: dict[int, Columns] = {}

    def run(
        self, make_job: Callable[[range], Job], runs: range, multiple: int
    ) -> Generator[range, None, None]:
        size = multiple
        while runs:
            batch, runs = runs[:size], runs[size:]
            started = time.perf_counter()
            self.finished[batch.start] = make_job(batch)(None)
            fitting = int(size * min(8, _LIVE_JOB_SECONDS / (time.perf_counter() - started)))
            size = max(multiple, fitting - fitting % multiple)
            yield batch


@dataclass(frozen=True)
class Campaign:
    """A source, and how its runs are to be carried out."""

    source: Source
    seed: int = 0
    workers: int | None = None
    executor: Any = None
    progress: bool = True
    on_rows: Callable[[pd.DataFrame], None] | None = None  # told of runs as they finish

    def collect(
        self,
        runs: int,
        groups: Sequence[Group],
        *,
        first_run: int = 0,
        first_group: int = 0,
        label: str = "Measuring",
    ) -> pd.DataFrame:
        """Return `runs` rows, shared among the groups.

        A later round passes `first_run`, a multiple of the source's activations, to get fresh runs.
        """
        source, seed = self.source, whole_number("seed", self.seed, least=0)
        if not len(groups) <= whole_number("runs", runs) <= _MOST_RUNS:
            raise WorkbenchError(
                f"runs must be from {len(groups)}, one for each group of events, to {_MOST_RUNS:,}."
            )
        runs = int(runs)
        turns = assign_groups(source, len(groups), runs, seed)

        def make_job(batch: range) -> Job:
            return source.job(seed, batch, [groups[turns[run - first_run]] for run in batch])

        def table() -> pd.DataFrame:
            return self._table(dispatcher.finished, groups, turns, first_run, first_group)

        dispatcher = self._dispatcher()
        batches = dispatcher.run(make_job, range(first_run, first_run + runs), source.activations)
        try:
            with progress_bar(runs, label, show=self.progress) as bar, closing(batches):
                for batch in batches:
                    bar.update(len(batch))
                    if self.on_rows:
                        latest = {batch.start: dispatcher.finished[batch.start]}
                        self.on_rows(self._table(latest, groups, turns, first_run, first_group))
        except KeyboardInterrupt:
            if not any(dispatcher.finished.values()):
                raise
            raise Interrupted(table()) from None
        return table()

    def _dispatcher(self) -> Dispatcher | _OneAtATime:
        if self.source.identity.get("simulated", True):
            return Dispatcher(self.workers if self.source.parallel else 1, self.executor)
        if self.executor is not None:
            raise WorkbenchError(
                "The host is this computer, so it takes no executor. Leave it out."
            )
        return _OneAtATime()

    def _table(
        self,
        finished: dict[int, Columns],
        groups: Sequence[Group],
        turns: np.ndarray,
        first_run: int,
        first_group: int,
    ) -> pd.DataFrame:
        jobs = [(start, columns) for start, columns in sorted(finished.items()) if columns]
        run = np.concatenate([start + np.arange(len(next(iter(c.values())))) for start, c in jobs])
        measured = {name: np.concatenate([c[name] for _, c in jobs]) for name in jobs[0][1]}
        group = turns[run - first_run]
        columns = self.source.identity | {"run": run}
        if self.source.activations > 1:
            columns["activation"] = run % self.source.activations
        columns |= {"seed": int(self.seed), "group": first_group + group}
        columns |= {name: data for name, data in measured.items() if name not in self.source.events}
        for event in dict.fromkeys(event for events in groups for event in events):
            counted = np.array([event in events for events in groups])[group]
            columns[event] = pd.arrays.IntegerArray(measured[event].astype(np.int64), ~counted)
        return pd.DataFrame(columns)
