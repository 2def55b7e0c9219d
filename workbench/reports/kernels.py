"""The findings on an OpenCL kernel: its profile, and its memory tests."""

from typing import Any

import workbench as wb
from workbench.reports.findings import Findings
from workbench.reports.options import is_saved_tests

_QUICK_TRIALS = 20
_FAULTS_NAMED = 3
_SIMULATED = "Simulated: these are the model's cycles, not a board's."


def of_profile(subject: Any, *, quick: bool, progress: bool, **options: Any) -> Findings:
    """Run a kernel once, and say where its cycles went."""
    profile = wb.profile(subject, **options)
    figures = {"Simulated cycles" if profile.simulated else "Cycles": f"{profile.cycles:,}"}
    for hot in profile.hottest(1).itertuples():
        figures["Hottest line"] = f"{hot.line} ({hot.cycles:,} cycles)"
    if profile.static_cycles is not None:
        figures["Static estimate"] = f"{profile.static_cycles:,} cycles"
    answer = (profile.headline, *profile.findings, *profile.notes, _SIMULATED * profile.simulated)
    return Findings(
        kind="kernel_profile",
        title=f"{profile.program} on {'the simulated ' * profile.simulated}{profile.platform}",
        answer=tuple(filter(None, answer)),
        figures=figures,
        profile=profile,
    )


def of_memtest(subject: Any, *, quick: bool, progress: bool, **options: Any) -> Findings:
    """Search for inputs that make a kernel use memory badly, or replay those that were saved."""
    if is_saved_tests(subject):
        return of_replay(wb.replay(subject, **options))
    if quick:
        options.setdefault("max_trials", _QUICK_TRIALS)
    suite = wb.generate_tests(subject, progress=progress, **options)
    figures = {"Memory faults": str(len(suite.tests)), "Bugs": str(len(suite.bugs))}
    for worst in suite.tests[:1]:
        figures["Most cycles lost"] = f"{worst.cycles_lost:,} (line {worst.line})"
    return Findings(
        kind="memtest",
        title=f"{suite.subject.name} on the simulated {suite.subject.platform.name}",
        answer=(
            suite.summary,
            *(f"Bug: {bug.message}" for bug in suite.bugs),
            *(test.summary for test in suite.tests[:_FAULTS_NAMED]),
            *suite.doubts,
            _SIMULATED,
        ),
        tone="bad" if suite.bugs else "warning" if suite.tests else "good",
        figures=figures | {"Trials": f"{suite.trials:,}"},
        tests=suite,
    )


def of_replay(replay: Any) -> Findings:
    """Say what saved tests give when they are run again."""
    return Findings(
        kind="memtest",
        title=f"{replay.name} on the simulated {replay.platform}",
        answer=(replay.summary, *replay.doubts, _SIMULATED),
        tone="bad" if replay.regressed else "good",
        figures={
            "Inputs replayed": str(len(replay.outcomes)),
            "Regressions": str(sum(outcome.regression for outcome in replay.outcomes)),
        },
        replay=replay,
    )
