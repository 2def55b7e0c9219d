"""`wb.select_events`: forward selection among events that were counted together."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import OLS

from workbench import tables
from workbench.errors import WorkbenchError, whole_number
from workbench.events.result import Selection

_FOLDS, _LEAST_RUNS, _LEAST_GAIN = 5, 20, 1e-3


def select_events(
    runs: pd.DataFrame, *, k: int = 5, time: str | None = None, events: Sequence[str] | None = None
) -> Selection:
    """Return up to `k` events that explain the time.

    Examples
    --------
    >>> import workbench as wb
    >>> runs = wb.measure("crc32", runs=100, events=["LD_RETIRED", "ST_RETIRED"])
    >>> select_events(runs).events
    ('LD_RETIRED',)
    """
    k, time = whole_number("k", k), tables.time_column(tables.require_table(runs), time)
    parts = tables.split_unlike(runs)
    if len(parts) > 1:
        found = {
            key: select_events(part, k=k, time=time, events=events) for key, part in parts.items()
        }
        return dataclasses.replace(min(found.values(), key=lambda part: part.r2), parts=found)
    numeric = [name for name in tables.numeric_columns(runs) if name not in (time, *tables.TIMES)]
    names = [tables.require_column(runs, name) for name in events or numeric]
    data = runs[[*names, time]].astype(float).dropna(subset=time)
    if len(data) < _LEAST_RUNS:
        raise WorkbenchError(f"Selection needs {_LEAST_RUNS} runs or more, not {len(data)}.")
    patterns = data[names].notna().drop_duplicates()
    groups = [[name for name in names if row[name]] for _, row in patterns.iterrows()] or [[]]
    r2, chosen = max(_forward(data, group, time, k) for group in groups)
    rows = data[[*chosen, time]].dropna()
    fit = OLS(rows[time].to_numpy(), _design(rows[chosen])).fit(cov_type="HC1")
    return Selection(tuple(chosen), r2, time, fit, runs, tables.is_simulated(runs))


def _design(counts: pd.DataFrame) -> np.ndarray:
    return np.column_stack([np.ones(len(counts)), counts])


def _forward(data: pd.DataFrame, group: list[str], time: str, k: int) -> tuple[float, list[str]]:
    rows, best, chosen = data[[*group, time]].dropna(), 0.0, list[str]()
    while len(chosen) < min(k, len(group)) and len(rows) >= _LEAST_RUNS and rows[time].var() > 0:
        others = [name for name in group if name not in chosen]
        r2, name = max((_held_out_r2(rows[[*chosen, name]], rows[time]), name) for name in others)
        if r2 < best + _LEAST_GAIN:
            break
        best, chosen = r2, [*chosen, name]
    return best, chosen


def _held_out_r2(counts: pd.DataFrame, time: pd.Series) -> float:
    design, target = _design(counts - counts.mean()), time.to_numpy()
    folds, squares = np.arange(len(target)) % _FOLDS, 0.0
    for fold in range(_FOLDS):
        held = folds == fold
        weights = np.linalg.lstsq(design[~held], target[~held])[0]
        squares += np.square(target[held] - design[held] @ weights).sum()
    return float(1 - squares / (len(target) * target.var()))
