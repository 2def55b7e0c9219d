"""The sections of the bundled templates. Each says so where its result is absent."""

from typing import Any

import pandas as pd

from workbench import markup
from workbench.plots import reports as plots
from workbench.plots.profile_html import heat_map
from workbench.reports import show
from workbench.reports.comparison import paired_times
from workbench.reports.findings import Findings
from workbench.wcet.wording import chance

_MOST_PLOTS = 6
_PROFILE_TABLES = {
    "loops": "Loops",
    "functions": "Functions",
    "accesses": "Accesses to memory",
    "segments": "Segments between checkpoints",
}


def bound(found: Findings) -> None:
    """The exceedance plot, and the bound at several probabilities and in each part."""
    if (estimate := found.estimate) is None:
        show.result(found, "estimate")
        return
    show.figure(
        estimate.plot,
        caption="Each dot gives the share of runs that took at least that long. The tail is what "
        "the statistics say; the bound, which is the figure to plan with, is never below it.",
    )
    figures = estimate.to_frame()
    figures["probability"] = figures["probability"].map(chance)
    show.table(_with_units(figures.rename(columns={"probability": "chance a run"}), estimate))
    if estimate.parts and found.kind != "suite":
        show.table(_with_units(estimate.parts_frame(), estimate))
    show.text(estimate.describe()[-1])


def parts(found: Findings) -> None:
    """Each program's bound and verdict."""
    if (estimate := found.estimate) is None:
        show.result(found, "estimate")
        return
    table = estimate.parts_frame().rename(columns={"part": "program"})
    if estimate.deadline is not None:
        each = (estimate.parts or {"": estimate}).values()
        table["deadline"] = ["met" if part.check_deadline().met else "missed" for part in each]
    show.table(_with_units(table, estimate))
    show.figure(plots.plot_parts, estimate, caption="From each program's median to its bound.")


def checks(found: Findings) -> None:
    """Every check behind the verdict, the failed ones first."""
    if (estimate := found.estimate) is None:
        show.text("There is no bound to check.")
        return
    ordered = sorted(estimate.checks, key=lambda check: check.passed is not False)
    if len(estimate.parts) > 2:
        ordered = [check for check in ordered if check.passed is False]
        show.text(f"{len(ordered)} of {len(estimate.checks)} checks failed.")
    rows = [{"part": check.part} if estimate.parts else {} for check in ordered]
    for row, check in zip(rows, ordered, strict=True):
        advice = f" {check.advice}" * (check.passed is False)
        row |= {"check": check.name, "outcome": check.outcome, "finding": check.meaning + advice}
    if rows:
        show.table(pd.DataFrame(rows))


def distribution(found: Findings) -> None:
    """The runs in order and as a histogram, and whether more of them would move the bound."""
    if (estimate := found.estimate) is None:
        return
    if found.kind == "task" and estimate.parts:
        # The slow input's runs often set the bound, but the campaign's are the ones to inspect.
        name, estimate = next(iter(estimate.parts.items()))
        show.text(f"These plots are of the campaign alone ({name}), without the slow input.")
    captions = {
        "histogram": "How the times are spread.",
        "sequence": "The runs in order. A drift or a step here undermines any bound.",
        "convergence": "The figures from ever more of the runs. They should settle.",
    }
    for kind, caption in captions.items():
        show.figure(estimate.plot, kind, caption=caption)


def events(found: Findings) -> None:
    """The selected events, with their shares and their fit."""
    show.result(found, "selection")
    if (selection := found.selection) is None or not selection.events:
        return
    show.figure(selection.plot, "shares", caption="Each event's share of the variation in time.")
    if selection.common:
        show.figure(selection.plot, "heatmap", caption="What each event says of each part's time.")
    show.figure(selection.plot, "fit", caption="Predictions for runs that the fit did not see.")


def slow_run(found: Findings) -> None:
    """A task's slowest run beside a typical one, line by line."""
    if found.profile is None or found.typical is None:
        show.result(found, "profile")
        return
    change = found.typical.compare(found.profile)
    show.text(
        f"The slowest run takes {found.profile.cycles:,} cycles, and a typical one",
        f"{found.typical.cycles:,}.",
    )
    if len(changed := change.changed()):
        names = {"cycles_before": "typical (cycles)", "cycles_after": "slowest (cycles)"}
        place = changed["file_after"].astype(str) + ":" + changed["line_after"].astype(str)
        table = changed.assign(line=place, source=changed["source_after"].str.strip())
        table = table.sort_values("difference", ascending=False)
        show.table(table[["line", "source", *names, "difference"]].rename(columns=names))
    show.heading("The slowest run, line by line", 3)
    show.html(heat_map(found.profile.lines))


def search(found: Findings) -> None:
    """What the search for slow inputs found."""
    show.result(found, "slow")
    if found.slow is not None:
        show.figure(found.slow.plot, caption="A curve that still climbs calls for more trials.")


def profile(found: Findings) -> None:
    """A kernel's heat map, its hottest lines, and its tables."""
    show.html(heat_map(found.profile.lines))
    show.figure(found.profile.plot, caption="The lines that take the most cycles.")
    for name, title in _PROFILE_TABLES.items():
        if len(table := getattr(found.profile, name)):
            show.heading(title, 3)
            show.table(table)
    if len(found.profile.checkpoints):
        show.figure(found.profile.plot_timeline, caption="The checkpoints in time.")
    if found.profile.events:
        show.heading("Events", 3)
        show.table(pd.DataFrame(found.profile.events.items(), columns=["event", "count"]))


def memory_faults(found: Findings) -> None:
    """Each memory test with its lanes, or each one's replay."""
    if found.replay is not None:
        show.result(found, "replay")
        show.figure(found.replay.plot, caption="Each saved input's cycles, then and now.")
        return
    suite = found.tests
    if len(suite.tests) > 1:
        show.figure(suite.plot, caption="The cycles that each fault costs.")
    if not suite.tests:
        show.text("No input that was tried made the kernel use memory badly.")
    for place, test in enumerate(suite.tests):
        show.heading(f"Line {test.line}: {test.kind.replace('_', ' ')}", 3)
        show.html(test._repr_html_())
        if place < _MOST_PLOTS:
            show.figure(test.plot, caption="What the lanes touch, with this test's inputs.")


def memory_coverage(found: Findings) -> None:
    """What was proved, searched or never reached."""
    if found.tests is None:
        show.text("A replay runs the saved inputs only. It does not search for new faults.")
        return
    show.table(found.tests.coverage)


def changes(found: Findings) -> None:
    """Two versions' figures, distributions and lines."""
    before, after = found.before, found.after
    if before is None or after is None:
        memory_faults(found)
        return
    if found.changes is not None:
        for key, times in list(paired_times(before, after).items())[:_MOST_PLOTS]:
            caption = (
                f"The share of runs{f' of {key}' * bool(key)} that took longer than each time."
            )
            show.figure(plots.plot_versions, *times, after.estimate, caption=caption)
        show.table(found.changes)
    if before.profile is not None and after.profile is not None:
        change = before.profile.compare(after.profile)
        show.heading("The slowest runs, line by line" if before.estimate else "Line by line", 3)
        show.html(change._repr_html_())
        show.figure(change.plot, caption="The lines whose cycles changed most.")


def versions(found: Findings) -> None:
    """Each version's own answer and bound."""
    for label, side in (("Before", found.before), ("After", found.after)):
        if side is not None and side.estimate is not None:
            show.heading(f"{label}: {side.title}")
            show.html(markup.answer(*side.answer, tone=side.tone))
            show.figure(side.estimate.plot, caption=f"The bound {label.lower()} the change.")


def _with_units(table: pd.DataFrame, estimate: Any) -> pd.DataFrame:
    unit = f" ({estimate.unit})" * bool(estimate.unit)
    names = {"maximum": "slowest run", "tail": "tail", "bound": "bound"}
    return table.rename(columns={column: name + unit for column, name in names.items()})
