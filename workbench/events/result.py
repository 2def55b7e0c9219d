"""The outcome of a selection."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from workbench import markup
from workbench.tables import require_column


@dataclass(frozen=True, repr=False, eq=False)
class Selection:
    """The events that explain the time, all counted together, and how well they do."""

    events: tuple[str, ...]
    r2: float  # held out
    time: str
    fit: Any  # of statsmodels
    runs: pd.DataFrame
    simulated: bool
    parts: dict[str, "Selection"] = field(default_factory=dict)

    @property
    def summary(self) -> str:
        """The answer in one sentence."""
        if not self.events:
            return "None of the events explains the variation in time."
        return (
            f"The time follows {', '.join(self.events)}: "
            f"they explain {self.r2:.1%} of its variation on runs held out."
        )

    def predict(self, runs: pd.DataFrame) -> pd.Series:
        """Return the time that the events imply, or NaN where a run did not count them all."""
        counts = runs[[require_column(runs, event) for event in self.events]].astype(float)
        return self.fit.params[0] + counts @ self.fit.params[1:]

    def to_frame(self) -> pd.DataFrame:
        """Return each event with the time that one occurrence goes with, and a 95% interval."""
        low, high = self.fit.conf_int()[1:].T
        return pd.DataFrame(
            {"event": self.events, "cost": self.fit.params[1:], "low": low, "high": high}
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values, ready for JSON."""
        costs = self.to_frame().to_dict("records")
        return {"events": costs, "r2": self.r2, "simulated": self.simulated}

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the measured times against those that the events imply."""
        from workbench.plots.events import plot_fit

        return plot_fit(self, ax=ax)

    def __repr__(self) -> str:
        return f"{self.summary}\n{self.to_frame().to_string(index=False)}"

    def _repr_html_(self) -> str:
        return markup.answer(self.summary) + markup.table(self.to_frame())
