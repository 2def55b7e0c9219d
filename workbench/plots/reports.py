"""Pictures that set several estimates side by side."""

import numpy as np
import seaborn
from matplotlib.axes import Axes

from workbench.plots.canvas import BLUE, GREY, ORANGE, RED, axes, plain
from workbench.plots.wcet_marks import legend, time_axis
from workbench.tables import FloatArray
from workbench.wcet.result import Estimate

_MOST_PARTS = 40


def plot_parts(estimate: Estimate, *, ax: Axes | None = None) -> Axes:
    """Draw each part's median, slowest run and bound, the highest bounds first."""
    parts = (estimate.parts or {"": estimate}).items()
    names, shown = zip(*sorted(parts, key=lambda p: -p[1].bound())[:_MOST_PARTS], strict=True)
    ax, rows = axes(ax, size_inches=(7.5, 1.4 + 0.32 * len(shown))), np.arange(len(shown))
    medians, bounds = [np.median(part.times) for part in shown], [part.bound() for part in shown]
    ax.hlines(rows, medians, bounds, color=GREY, linewidth=1)
    ax.plot(medians, rows, "o", color=BLUE, label="Median")
    ax.plot([part.maximum for part in shown], rows, "d", color=ORANGE, label="Slowest run")
    ax.plot(bounds, rows, "s", color=RED, label="Bound")
    labels = [f"{plain(name)} ({part.verdict})" for name, part in zip(names, shown, strict=True)]
    ax.set_yticks(rows, labels)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    _label_time(ax, estimate)
    if max(bounds) > 10 * min(medians) > 0:
        ax.set_xscale("log")
    legend(ax)
    return ax


def plot_versions(
    before: FloatArray, after: FloatArray, estimate: Estimate, *, ax: Axes | None = None
) -> Axes:
    """Draw the exceedance of two sets of times, in the unit of `estimate`."""
    ax = axes(ax)
    seaborn.ecdfplot(x=before, complementary=True, ax=ax, color=GREY, ls="--", label="Before")
    seaborn.ecdfplot(x=after, complementary=True, ax=ax, color=BLUE, label="After")
    ax.set(yscale="log", ylim=(0.5 / max(len(before), len(after)), 1.5))
    ax.set_ylabel("Share of runs that took longer")
    _label_time(ax, estimate)
    legend(ax)
    return ax


def _label_time(ax: Axes, estimate: Estimate) -> None:
    time_axis(ax.xaxis, estimate.unit)
    ax.set_xlabel(ax.get_xlabel() + ", simulated" * estimate.simulated)
