"""Pictures of a selection."""

import seaborn as sns
from matplotlib.axes import Axes

from workbench.events.result import Selection
from workbench.plots.canvas import BLUE, axes, plain


def plot_fit(selection: Selection, *, ax: Axes | None = None) -> Axes:
    """Draw the measured times against those that the events imply."""
    ax, runs, time = axes(ax), selection.runs, plain(selection.time)
    sns.scatterplot(x=selection.predict(runs), y=runs[selection.time], color=BLUE, s=10, ax=ax)
    ax.set(xlabel=f"Implied by the events ({time})", ylabel=f"Measured ({time})")
    return ax
