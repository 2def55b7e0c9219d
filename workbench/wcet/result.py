"""A WCET estimate, with the checks behind it."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from workbench import markup
from workbench.errors import WorkbenchError
from workbench.tables import FloatArray
from workbench.wcet.checks import Check
from workbench.wcet.envelope import envelope

_MARGIN = 1.2


@dataclass(frozen=True, repr=False, eq=False)
class Estimate:
    """How long a task can take, and whether the runs support that figure."""

    times: FloatArray
    unit: str
    checks: tuple[Check, ...]
    simulated: bool
    parts: dict[str, "Estimate"] = field(default_factory=dict)

    @property
    def verdict(self) -> str:
        """Whether the bound is "supported", "doubtful" or "unsupported"."""
        failures = sum(check.passed is False for check in self.checks)
        return ("supported", "doubtful", "unsupported")[min(failures, 2)]

    def tail(self, p: float = 1e-9) -> float:
        """Return the time exceeded with probability `p` a run, if nothing rarer exists."""
        if not 0 < p < 1:
            raise WorkbenchError(f"A probability must lie between 0 and 1, not {p}.")
        return max(envelope(part.times, p) for part in self.parts.values() or [self])

    def bound(self, p: float = 1e-9) -> float:
        """Return the figure to plan with: the tail, or 20% over the maximum if that is higher."""
        return max(self.tail(p), _MARGIN * self.times.max() if p * len(self.times) < 1 else 0)

    def to_frame(self) -> pd.DataFrame:
        """Return the tail and the bound at a range of probabilities."""
        rows = [(p, self.tail(p), self.bound(p)) for p in np.logspace(-3, -12, 4)]
        return pd.DataFrame(rows, columns=["probability", "tail", "bound"])

    def to_dict(self, p: float = 1e-9) -> dict[str, Any]:
        """Return the result as plain values, ready for JSON."""
        checks = [dataclasses.asdict(check) for check in self.checks]
        figures = {"probability": p, "tail": self.tail(p), "bound": self.bound(p)}
        return figures | {"verdict": self.verdict, "simulated": self.simulated, "checks": checks}

    def describe(self, p: float = 1e-9) -> list[str]:
        """Return the answer, and then what to doubt, as sentences."""
        return [
            f"Plan for {markup.number(self.bound(p))} {self.unit} at {p:g} a run: {self.verdict}.",
            *(check.advice for check in self.checks if check.passed is False),
            *["The platform is simulated: this is a model's figure, not a board's."]
            * self.simulated,
        ]

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the exceedance curve over the data."""
        from workbench.plots.wcet import plot_exceedance

        return plot_exceedance(self, ax=ax)

    def __repr__(self) -> str:
        return "\n".join(self.describe())

    def _repr_html_(self) -> str:
        return markup.answer(*self.describe()) + markup.table(self.to_frame())
