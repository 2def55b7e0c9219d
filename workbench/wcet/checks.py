"""The assumptions behind a bound, tested on the runs."""

from dataclasses import dataclass

import numpy as np

from workbench.tables import FloatArray
from workbench.wcet.envelope import envelope


@dataclass(frozen=True)
class Check:
    """One assumption behind the bound, and whether the runs support it."""

    name: str
    passed: bool | None  # None when the data cannot test it
    effect: float
    advice: str


def run_checks(times: FloatArray) -> tuple[Check, ...]:
    """Return the checks of times that are in the order in which they were measured."""
    early, late = np.array_split(times, 2)
    shift = float(abs(np.median(late) - np.median(early)) / (times.std() or 1))
    excess = float(late.max() / envelope(early, 1e-9))
    return (
        Check("runs", len(times) >= 1000, len(times), "Measure 1,000 runs or more."),
        Check("stationarity", shift < 0.5, shift, "The times drift. Find out why."),
        Check("back-test", excess <= 1, excess, "Later runs exceeded the tail of earlier ones."),
    )
