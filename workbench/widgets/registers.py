"""The counters as a picture: a row of registers for each group of events."""

from collections.abc import Sequence
from html import escape

from workbench import markup

_MOST_SHOWN = 8


def registers_html(events: Sequence[str], counters: int, runs: int) -> str:
    """Return the registers that the events fill, in the groups that `wb.measure` makes."""
    size = max(1, counters)
    groups = [events[start : start + size] for start in range(0, len(events), size)] or [()]
    if len(groups) == 1:
        words = f"{len(events)} of {counters} registers in use. Time has a counter of its own."
    else:
        words = (
            f"{len(events)} events do not fit in {counters} registers, so {len(groups)} groups "
            f"take turns, with about {runs // len(groups):,} runs each."
        )
    columns = min(size, _MOST_SHOWN)
    cells = [
        f'<span class="wb-used" title="{escape(group[place])}">{escape(group[place])}</span>'
        if place < len(group)
        else "<span>free</span>"
        for group in groups
        for place in range(size)
    ]
    grid = f"grid-template-columns:repeat({columns},minmax(0,160px))"
    return f'<div class="wb-registers" style="{grid}">{"".join(cells)}</div>{markup.note(words)}'
