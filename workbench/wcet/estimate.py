"""`wb.estimate_wcet`: from execution times to a probabilistic bound."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from workbench import tables
from workbench.errors import WorkbenchError
from workbench.wcet.checks import run_checks
from workbench.wcet.result import Estimate


def estimate_wcet(runs: Any, *, time: str | None = None) -> Estimate:
    """Estimate how long a task can take, from a runs table, a Series or an array.

    Examples
    --------
    >>> estimate_wcet(np.random.default_rng(0).normal(1e6, 1e4, 5000)).verdict
    'supported'
    """
    table = tables.require_table(runs if isinstance(runs, pd.DataFrame) else pd.DataFrame(runs))
    time = tables.time_column(table, time)
    parts = tables.split_unlike(table)
    if len(parts) > 1:
        found = {key: estimate_wcet(part, time=time) for key, part in parts.items()}
        checks = tuple(check for part in found.values() for check in part.checks)
        slowest = max(found.values(), key=Estimate.bound)
        return dataclasses.replace(slowest, checks=checks, parts=found)
    times = table[time].to_numpy(float, na_value=np.nan)
    if len(times) < 30 or not (np.isfinite(times) & (times > 0)).all():
        raise WorkbenchError("An estimate needs 30 times or more, all finite and above zero.")
    return Estimate(times, str(time), run_checks(times), tables.is_simulated(table))
