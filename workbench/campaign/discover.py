"""`wb.discover_events`: measure in rounds, to select among more events than there are counters."""

from typing import Any

import pandas as pd

from workbench.campaign.collect import Campaign
from workbench.campaign.pmu import make_groups
from workbench.campaign.sources import open_source
from workbench.catalog.tasks import Program
from workbench.errors import whole_number
from workbench.events.result import Selection
from workbench.events.select import select_events


def discover_events(
    program: Program,
    *,
    k: int = 5,
    max_runs: int = 6000,
    seed: int = 0,
    workers: int | None = None,
    executor: Any = None,
    progress: bool = True,
    **options: Any,
) -> Selection:
    """Screen the events in groups, then measure the best together. Options are `measure`'s.

    Examples
    --------
    >>> len(discover_events("bsort", k=2, max_runs=600).runs)
    600
    """
    source = open_source(program, **options)
    campaign = Campaign(source, seed, workers, executor, progress)
    groups = make_groups(source, [name for name in source.events if not name.startswith("STALL_")])
    screened = campaign.collect(whole_number("max_runs", max_runs) // 2, groups, label="Screening")
    found = [select_events(part, k=k) for _, part in screened.groupby("group")]
    ranked = sorted(found, key=lambda selection: -selection.r2)
    best = [part.events[place] for place in range(k) for part in ranked if place < len(part.events)]
    together = campaign.collect(
        max_runs - len(screened),
        [tuple(best[: source.counters])],
        first_run=len(screened),
        first_group=len(groups),
        label="Confirming",
    )
    return select_events(pd.concat([screened, together], ignore_index=True), k=k)
