"""`wb.measure_interference`: how much each kind of neighbour slows a task."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from workbench.campaign.collect import Campaign
from workbench.campaign.executors import allowed_cores
from workbench.campaign.sources import open_source, open_task
from workbench.catalog.platforms import load_platform
from workbench.catalog.tasks import Program, bundled_tasks
from workbench.errors import WorkbenchError, whole_number
from workbench.tables import FloatArray, time_column


def measure_interference(
    program: Program,
    *,
    enemies: Sequence[Program] | None = None,
    copies: int | None = None,
    runs: int = 100,
    seed: int = 0,
    workers: int | None = None,
    executor: Any = None,
    progress: bool = True,
    **options: Any,
) -> pd.DataFrame:
    """Return a task's slowdown beside each enemy, the worst first.

    Parameters
    ----------
    enemies
        Any programs. By default, the bundled enemies.
    copies
        How many cores each enemy runs on. By default, all the others.
    runs
        For each enemy, and for the task alone. All get the same inputs, run for run.
    options
        As for `measure`.

    Returns
    -------
    DataFrame
        `slowdown` is the ratio of mean times, and `low` and `high` are its 95% confidence limits.
        `worst_slowdown` is the ratio of the longest times.

    Examples
    --------
    >>> measure_interference("hashmap", enemies=["compute", "stream"], runs=10)["enemy"].tolist()
    ['stream', 'compute']
    """
    if options.pop("corunners", None):
        raise WorkbenchError("Name the programs to compare with enemies=, not corunners=.")
    platform = open_task(program, **options).platform
    cores = allowed_cores() if platform == "host" else getattr(load_platform(platform), "cores", 1)
    copies = whole_number("copies", max(1, cores - 1) if copies is None else copies)
    runs = whole_number("runs", runs, least=2)
    enemies = [enemies] if isinstance(enemies, str) else enemies or list(bundled_tasks("enemies"))

    def measured(name: str, corunners: list[Program]) -> pd.DataFrame:
        source = open_source(program, corunners=corunners, **options)
        return Campaign(source, seed, workers, executor, progress).collect(runs, [()], label=name)

    names = [open_task(enemy).name for enemy in enemies]
    alone = measured("Alone", [])
    time, rows = time_column(alone), []
    for name, enemy in zip(names, enemies, strict=True):
        beside = measured(f"Beside {name}", [enemy] * copies)[time]
        ratio = _paired_ratio(beside.to_numpy(float), alone[time].to_numpy(float))
        rows.append((name, *ratio, beside.max() / alone[time].max(), beside.mean()))
    columns = ["enemy", "slowdown", "low", "high", "worst_slowdown", f"mean_{time}"]
    table = pd.DataFrame(rows, columns=columns).assign(copies=copies)
    table = table.assign(
        **{name: alone[name].iloc[0] for name in ("program", "platform", "simulated")}
    )
    return table.sort_values("slowdown", ascending=False, ignore_index=True)


def _paired_ratio(beside: FloatArray, alone: FloatArray) -> tuple[float, float, float]:
    """Return the ratio of means and its 95% limits, by the delta method for paired samples."""
    ratio = beside.mean() / alone.mean()
    error = np.std(beside - ratio * alone, ddof=1) / np.sqrt(len(alone)) / alone.mean()
    margin = stats.t.ppf(0.975, len(alone) - 1) * error
    return ratio, ratio - margin, ratio + margin
