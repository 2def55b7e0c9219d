"""What the pictures of a WCET estimate share."""

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes

from workbench.plots.canvas import readable
from workbench.wcet.part import Part
from workbench.wcet.result import Estimate


def time_axis(axis: Any, unit: str, name: str = "Time") -> None:
    """Label an axis of times."""
    axis.set_label_text(f"{name} ({unit.replace('us', 'µs')})" if unit else name)
    readable(axis)
    if axis.axis_name == "x":
        axis.get_major_locator().set_params(nbins=5)


def mark_deadline(estimate: Estimate, part: Part, line: Callable[..., Any]) -> float:
    """Draw the deadline with `axvline` or `axhline`, and return it, or zero if there is none."""
    if estimate.deadline is None:
        return 0.0
    deadline = part.sample.scale.convert("deadline", estimate.deadline)
    line(deadline, color="black", linestyle="-.", linewidth=1.2, label="Deadline")
    return deadline


def legend(ax: Axes) -> None:
    """Put the legend beside the axes, where it hides no run."""
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
