"""Pictures of a WCET estimate."""

import seaborn as sns
from matplotlib.axes import Axes

from workbench.plots.canvas import BLUE, RED, axes, plain
from workbench.wcet.result import Estimate


def plot_exceedance(estimate: Estimate, *, ax: Axes | None = None) -> Axes:
    """Draw how often each time is exceeded: as measured, and as bounded."""
    ax, curve = axes(ax), estimate.to_frame()
    sns.ecdfplot(x=estimate.times, complementary=True, color=BLUE, label="Measured", ax=ax)
    ax.plot(curve["bound"], curve["probability"], color=RED, label="Bound")
    ax.set(yscale="log", ylim=(1e-12, 1), ylabel="Chance of being exceeded, a run")
    ax.set_xlabel(f"Time ({plain(estimate.unit)})")
    ax.legend()
    return ax
