"""The findings on a C task, on files of measurements, and on a suite."""

import dataclasses
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import pandas as pd

import workbench as wb
from workbench import tables
from workbench.errors import WorkbenchError, warn
from workbench.reports.findings import Findings
from workbench.reports.options import COLUMNS, ESTIMATE, READING, SELECTION, is_program
from workbench.reports.origin import name_of, subject_files
from workbench.wcet.wording import SIMULATED, chance

_TONES = {"supported": "good", "doubtful": "warning", "unsupported": "bad"}
_QUICK = {"runs": 300, "max_trials": 50}
_SUITE_RUNS = 2000
_PARTS_NAMED = 5
_NOT_SIMULATED = "This needs a simulated platform, and these runs are from real hardware."
_NO_SEARCH = (
    "A suite's bounds rest on random inputs alone. The report on a single task also checks its "
    "coverage and searches for slow inputs."
)


def pick(options: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: item for name, item in options.items() if name in names}


def omit(options: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: item for name, item in options.items() if name not in names}


def of_task(subject: Any, *, quick: bool, progress: bool, **options: Any) -> Findings:
    """Measure a task, search it for slow inputs, and bound its time."""
    from workbench.campaign.study import study_task

    analysis = pick(options, (*ESTIMATE, *COLUMNS))
    measuring = (_QUICK if quick else {}) | omit(options, analysis)
    study = study_task(subject, progress=progress, **measuring)
    for note in study.notes:
        warn(note)
    estimate = wb.estimate_wcet(study.runs, unreached=study.unreached or (), **analysis)
    selection, absent = _attempt(
        "selection", wb.select_events, study.campaign, pick(options, ("k", *COLUMNS)), needed=False
    )
    why = "The search found no inputs to vary, or was given no trials."
    if not estimate.simulated:
        absent |= dict.fromkeys(("coverage", "profile"), why := _NOT_SIMULATED)
    found = _bounded("task", study.runs, estimate, selection, study.cause)
    return dataclasses.replace(
        found,
        title=_title(study.campaign, name_of(subject)),
        tone="bad" if study.slow is not None and study.slow.faults else found.tone,
        coverage=study.coverage,
        slow=study.slow,
        profile=study.slowest,
        typical=study.typical,
        absent=absent | ({"slow": why} if study.slow is None else {}),
    )


def of_measurements(subject: Any, *, quick: bool, progress: bool, **options: Any) -> Findings:
    """Read runs, and make each of the two analyses that they allow."""
    analysis = pick(options, (*ESTIMATE, *COLUMNS))
    if isinstance(subject, pd.DataFrame):
        runs, analysis = tables.require_table(subject), analysis | pick(options, ["unit"])
    else:
        runs = wb.read(subject_files(subject), **pick(options, READING))
    # An analysis that was given options of its own is wanted, so its refusal is an error.
    estimate, no_bound = _attempt(
        "estimate", wb.estimate_wcet, runs, analysis, needed=bool(pick(options, ESTIMATE))
    )
    choosing = pick(options, (*SELECTION, *COLUMNS))
    selection, no_events = _attempt(
        "selection", wb.select_events, runs, choosing, needed=bool(pick(options, SELECTION))
    )
    if estimate is None and selection is None:
        raise WorkbenchError(no_bound["estimate"])
    kind = "suite" if "program" in runs and runs["program"].nunique() > 1 else "measurements"
    if estimate is None:
        warn(f"There is no bound. {no_bound['estimate']}")
        answer = (selection.headline, selection.conclusion, *selection.doubts)
        figures = {"Bound": "none", "Events": str(len(selection.events)), "Rows": f"{len(runs):,}"}
        found = Findings(
            kind=kind, title="", answer=answer, figures=figures, runs=runs, selection=selection
        )
    else:
        found = _bounded(kind, runs, estimate, selection)
    title = _title(runs, name_of(subject))
    return dataclasses.replace(found, title=title, absent=no_bound | no_events)


def of_suite(subject: Any, *, quick: bool, progress: bool, **options: Any) -> Findings:
    """Find the events that several programs have in common, and bound each one's time."""
    if not is_program(subject):
        found = of_measurements(subject, quick=quick, progress=progress, **options)
        return dataclasses.replace(found, kind="suite")
    analysis = pick(options, (*ESTIMATE, *COLUMNS))
    runs = options.pop("runs", _QUICK["runs"] if quick else _SUITE_RUNS)
    selection = wb.discover_events(
        subject, max_runs=runs, progress=progress, **omit(options, analysis)
    )
    estimate = wb.estimate_wcet(selection.runs, **analysis)
    found = _bounded("suite", selection.runs, estimate, selection, _NO_SEARCH)
    return dataclasses.replace(found, title=_title(selection.runs, name_of(subject)))


def _attempt(
    name: str, analyse: Callable[..., Any], runs: Any, options: Mapping[str, Any], *, needed: bool
) -> tuple[Any, dict[str, str]]:
    """Return an analysis's result, or None with the reason under `name`."""
    try:
        return analyse(runs, **options), {}
    except WorkbenchError as error:
        if needed:
            raise
        return None, {name: str(error)}


def _bounded(
    kind: str, runs: pd.DataFrame, estimate: Any, selection: Any, remark: str | None = None
) -> Findings:
    # The last sentence is the same for every estimate, and stands with the plot instead.
    headline, *details, _ = estimate.describe()
    events = selection.headline if selection is not None and selection.events else ""
    missed = estimate.deadline is not None and not estimate.check_deadline().met
    deadline = [sentence for sentence in details if sentence.startswith("The deadline")]
    sentences = dict.fromkeys([headline, *deadline, remark, *details, events])
    if kind == "suite" and estimate.parts:
        # Each program's doubts are in the table of checks, where there is room for them.
        simulated = SIMULATED * estimate.simulated
        sentences = dict.fromkeys([*_suite_answer(estimate), *deadline, events, remark, simulated])
    return Findings(
        kind=kind,
        title="",
        answer=tuple(filter(None, sentences)),
        tone="bad" if missed else _TONES[estimate.verdict],
        figures=_key_figures(estimate, several=kind == "suite"),
        runs=runs,
        estimate=estimate,
        selection=selection,
    )


def _suite_answer(estimate: Any) -> Iterator[str]:
    parts = estimate.parts
    by_verdict = {
        verdict: [key for key, part in parts.items() if part.verdict == verdict]
        for verdict in _TONES
    }
    highest = max(parts, key=lambda key: parts[key].bound())
    yield (
        f"{len(by_verdict.pop('supported'))} of {len(parts)} bounds are supported. The highest is "
        f"{parts[highest].show(estimate.bound())} at {chance(estimate.probability)} a run"
        f"{', in simulation' * estimate.simulated}, for {highest}: {parts[highest].verdict}."
    )
    for verdict, keys in by_verdict.items():
        named = [f"{key} ({_failed_checks(parts[key])})" for key in keys[:_PARTS_NAMED]]
        more = f", and {len(keys) - len(named)} more" * (len(keys) > len(named))
        yield f"{verdict.capitalize()}: {'; '.join(named)}{more}." * bool(keys)


def _failed_checks(estimate: Any) -> str:
    return ", ".join(check.name for check in estimate.checks if check.passed is False)


def _key_figures(estimate: Any, *, several: bool) -> dict[str, str]:
    bound, verdict = ("Highest bound", "Worst verdict") if several else ("Bound", "Verdict")
    figures = {
        f"{bound} at {chance(estimate.probability)} a run": estimate.show(estimate.bound()),
        verdict: estimate.verdict,
    }
    if estimate.deadline is not None:
        result = estimate.check_deadline()
        outcome = "met" if result.met else "missed"
        figures["Deadline"] = f"{outcome} ({estimate.show(result.deadline)})"
    return figures | {
        "Slowest run": estimate.show(estimate.maximum),
        "Simulated runs" if estimate.simulated else "Runs": f"{estimate.runs:,}",
    }


def _title(runs: pd.DataFrame, otherwise: str) -> str:
    """Name the program and the platform, where the table does."""
    programs, platforms = (
        [str(name) for name in runs[column].dropna().unique()] if column in runs else []
        for column in ("program", "platform")
    )
    what = f"{len(programs)} programs" if len(programs) > 3 else ", ".join(programs) or otherwise
    where = f" on {'the simulated ' * tables.is_simulated(runs)}{''.join(platforms)}"
    return what + where * (len(platforms) == 1)
