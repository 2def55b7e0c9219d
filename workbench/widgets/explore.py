"""`wb.explore`: the widget that fits its argument."""

from typing import Any

import ipywidgets as widgets
import pandas as pd

from workbench import markup
from workbench.errors import WorkbenchError
from workbench.events.select import select_events
from workbench.plots.canvas import detached_axes, png
from workbench.wcet.estimate import estimate_wcet


class _Panel(widgets.VBox):
    def __init__(self, control: widgets.Widget, compute: Any) -> None:
        self.control, self._compute, self.result = control, compute, None
        self._text, self._image = widgets.HTML(), widgets.Image()
        super().__init__([control, self._text, self._image])
        control.observe(self._update, "value")
        self._update()

    def _update(self, _change: Any = None) -> None:
        try:
            self.result = result = self._compute(self.control.value)
            self._text.value = result._repr_html_()
            self._image.value = png(result.plot(ax=detached_axes()))
        except WorkbenchError as error:
            self._text.value = markup.answer(str(error), tone="bad")


def explore(runs: pd.DataFrame) -> widgets.Widget:
    """Return widgets that drive the selection and the estimate."""
    k = widgets.IntSlider(5, 1, 6, description="Events", continuous_update=False)
    used = widgets.IntSlider(len(runs), 1, len(runs), description="Runs", continuous_update=False)
    panels = [
        _Panel(k, lambda value: select_events(runs, k=value)),
        _Panel(used, lambda value: estimate_wcet(runs.head(value))),
    ]
    return widgets.Tab(panels, titles=["Events", "WCET"])
