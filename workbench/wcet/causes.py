"""What sets the slowest runs apart, where the table has events."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from workbench import tables
from workbench.tables import FloatArray

_OTHER_CLOCKS = {
    "cycles", "cpu_cycles", "bus_cycles", "ref_cycles", "task_clock", "cpu_clock", "seconds",
    "duration_time", "time",
}  # fmt: skip
_TYPICAL_RUNS = 3000


@dataclass(frozen=True)
class Cause:
    """An event whose count in the slowest runs is unlike its count in the others."""

    event: str
    slowest: float
    typical: float
    effect: float
    """The difference of the two means, in standard deviations of the event."""


def find_causes(table: pd.DataFrame, time: str, times: FloatArray) -> tuple[Cause, ...]:
    """Compare the slowest runs with the others, event by event, and return the clearest first."""
    events = [
        name
        for name in tables.numeric_columns(table)
        if name != time and not _restates_time(str(name))
    ]
    if not events or times.min() == times.max():
        return ()
    order = np.argsort(-times)
    # Events take turns on the counters, so each one's slowest runs are sought among its own.
    head = order[: max(len(order) // 4, min(len(order), _TYPICAL_RUNS))]
    found = (_compare(str(name), table[name], head) for name in events)
    return tuple(sorted(filter(None, found), key=lambda cause: -abs(cause.effect)))


def _restates_time(name: str) -> bool:
    return name.endswith("_seconds") or name.lower().replace("-", "_") in _OTHER_CLOCKS


def _compare(name: str, column: pd.Series, head: np.ndarray) -> Cause | None:
    counts = column.to_numpy(float, na_value=np.nan)
    counted = np.isfinite(counts)
    size = int(np.clip(counted.sum() // 100, 10, 100))
    slow = head[counted[head]][:size]
    counted[slow] = False
    if len(slow) < size or counted.sum() < size:
        return None
    others = counts[counted]
    others = others[:: 1 + len(others) // _TYPICAL_RUNS]
    slowest, typical = counts[slow].mean(), others.mean()
    deviation = np.r_[others, counts[slow]].std()
    effect = (slowest - typical) / deviation if deviation else 0.0
    clear = abs(effect) >= 0.5 and abs(effect) / np.sqrt(1 / size + 1 / len(others)) >= 4
    return Cause(name, float(slowest), float(typical), float(effect)) if clear else None
