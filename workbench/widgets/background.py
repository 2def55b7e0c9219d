"""A campaign in a thread of its own, so that the kernel stays free to hear a Stop button."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from workbench.campaign.collect import Campaign, Interrupted
from workbench.campaign.measure import Live
from workbench.campaign.pmu import make_groups
from workbench.campaign.sources import Source, open_source
from workbench.errors import WorkbenchError
from workbench.tables import require_table_path, save_table


class Measurement:
    """`wb.measure`, with progress and a way to stop. It gives the same table."""

    def __init__(self, on_progress: Callable[[int], None]) -> None:
        self.source: Source | None = None
        self._on_progress, self._done, self._stop = on_progress, 0, threading.Event()

    def stop(self) -> None:
        self._stop.set()

    def run(self, program: Any, *, runs: int, events: Any = None, **options: Any) -> pd.DataFrame:
        """Return the runs. If stopped, they are those that a shorter campaign would give."""
        how = {key: options.pop(key) for key in ("seed", "workers", "executor") if key in options}
        options.pop("progress", None)
        if (output := options.pop("output", None)) is not None:
            require_table_path(output)
        source = self.source = open_source(program, **options)
        live = source if isinstance(source, Live) else None
        groups = make_groups(source, live.countable(events) if live else events)
        try:
            campaign = Campaign(source, progress=False, on_rows=self._count, **how)
            table = campaign.collect(runs, groups)
        except Interrupted as interrupted:
            table = _before_first_gap(interrupted.table)
            if len(table) < len(groups):
                raise WorkbenchError("Stopped before each group of events had a run.") from None
        if output is not None:
            save_table(table, output)
        if live:
            live.review(table)
        return table

    def _count(self, rows: pd.DataFrame) -> None:
        self._done += len(rows)
        self._on_progress(self._done)
        if self._stop.is_set():
            raise KeyboardInterrupt


def _before_first_gap(table: pd.DataFrame) -> pd.DataFrame:
    """Jobs finish out of order, the quick runs first, so those beyond a gap are no fair sample."""
    return table.head(int((table["run"] == np.arange(len(table))).sum()))
