"""All the experiments behind a task's report: the campaign, and what it may have missed."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from workbench.campaign.collect import Campaign
from workbench.campaign.coverage import Coverage, describe_reach, find_reach
from workbench.campaign.discover import discover_events
from workbench.campaign.result import Profile
from workbench.campaign.slow_inputs import SlowInputs, find_slow_inputs
from workbench.campaign.sources import open_simulated, open_task
from workbench.campaign.task_profile import NO_SOURCE, pick_run, profile_run
from workbench.catalog.tasks import Program
from workbench.cpu.source import CpuSource
from workbench.cpu.state import kept_state
from workbench.errors import WorkbenchError, WorkbenchWarning, whole_number

_USUAL_RUNS, _FEWEST_RUNS = 6000, 1000
_INSTRUCTION_BUDGET = 2_000_000_000  # about a minute of one core
_SCENARIO_RUNS = 1000
_FEWEST_TRIALS = 60
_NOTABLE_SHARE = 0.15


@dataclass(frozen=True, eq=False)
class TaskStudy:
    """What a task's report shows. On real hardware there are only the tables.

    Attributes
    ----------
    runs, campaign
        Every run, and those of the first scenario alone, which counted events.
    coverage, unreached
        What the campaign reached, and the code that no scenario ran.
    slowest, typical, cause
        Two runs' profiles, and the lines that set them apart, in a sentence.
    """

    runs: pd.DataFrame
    campaign: pd.DataFrame
    unreached: tuple[str, ...] = ()
    coverage: Coverage | None = None
    slow: SlowInputs | None = None
    slowest: Profile | None = None
    typical: Profile | None = None
    cause: str | None = None
    notes: tuple[str, ...] = ()


def study_task(
    program: Program,
    *,
    runs: int | None = None,
    k: int = 5,
    max_trials: int = 1000,
    seed: int = 0,
    workers: int | None = None,
    executor: Any = None,
    progress: bool = True,
    **options: Any,
) -> TaskStudy:
    """Measure a task, then its slowest inputs and the state it keeps, as scenarios of their own.

    By default there are 6,000 runs, or fewer of a long task. `max_trials=0` leaves out the search.
    """
    how: dict[str, Any] = {
        "seed": seed,
        "workers": workers,
        "executor": executor,
        "progress": progress,
    }
    task, trials = open_task(program, **options), whole_number("max_trials", max_trials, least=0)
    if task.platform == "host":
        table = discover_events(program, k=k, max_runs=runs or _USUAL_RUNS, **how, **options).runs
        return TaskStudy(table, table)
    options |= {"activations": task.activations or 1}
    source = open_simulated(program, "A report", **options)
    if runs is None:
        runs = _affordable_runs(source, seed)
        trials = trials * min(runs, _USUAL_RUNS) // _USUAL_RUNS
    campaign = discover_events(program, k=k, max_runs=runs, **how, **options).runs
    scenarios, notes = [(source, campaign)], []
    reaches = [find_reach(program, runs=len(campaign), **how, **options)]

    def add_scenario(label: str, **changes: Any) -> None:
        changed: dict[str, Any] = (
            options | changes | {"scenario": f"{source.identity['scenario']}, {label}"}
        )
        other = open_simulated(program, "A report", **changed)
        count = max(min(_SCENARIO_RUNS, len(campaign)), other.activations)
        table = Campaign(other, **how).collect(count, [()], label=label.capitalize())
        scenarios.append((other, table))
        reaches.append(find_reach(program, runs=count, **how, **changed))

    slow = None
    if trials and source.feed.values(seed, 0):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", WorkbenchWarning)  # its faults go in the notes
            trials = max(min(trials, _FEWEST_TRIALS), trials // source.activations)
            alone: dict[str, Any] = options | {"corunners": []}
            slow = find_slow_inputs(
                program, max_trials=trials, seed=seed, progress=progress, **alone
            )
        notes += [f"Some inputs within the ranges make the task fail. {f}" for f in slow.faults]
        add_scenario("slow input", inputs=slow.inputs)
    experiment = source.experiment
    unasked = task.activations is None and task.entry != "main"
    if unasked and (state := kept_state(experiment.workload, experiment.platform, source.feed)):
        kept = f"{task.entry} reads and then writes {', '.join(state[:4])}"
        try:
            add_scenario("state kept", activations=_SCENARIO_RUNS)
            notes.append(
                f"{kept}, so it was also measured over {_SCENARIO_RUNS:,} calls in a row. "
                "For more, set activations= (--activations); if every call starts afresh, to 1."
            )
        except WorkbenchError as error:
            notes.append(f"{kept}, and fails when it is called again without a reset. {error}")
    return _explained(
        scenarios,
        seed,
        TaskStudy(
            runs=pd.concat([table for _, table in scenarios], ignore_index=True),
            campaign=campaign,
            unreached=describe_reach(*reaches).unreached,
            coverage=describe_reach(reaches[0]),
            slow=slow,
            notes=tuple(notes),
        ),
    )


def _affordable_runs(source: CpuSource, seed: int) -> int:
    first = Campaign(source, seed, 1, None, False).collect(1, [("INST_RETIRED",)])
    affordable = _INSTRUCTION_BUDGET // int(first["INST_RETIRED"].iloc[0])
    runs = min(_USUAL_RUNS, max(_FEWEST_RUNS, affordable))
    return max(runs, source.recorded_rows or 0, 4 * source.activations)


def _explained(
    scenarios: list[tuple[CpuSource, pd.DataFrame]], seed: int, study: TaskStudy
) -> TaskStudy:
    source, table = max(scenarios, key=lambda scenario: scenario[1]["cycles"].max())
    slowest = profile_run(source, seed, pick_run(table, "slowest"))
    typical = profile_run(scenarios[0][0], seed, pick_run(study.campaign, "typical"))
    extra = slowest.cycles - typical.cycles
    cause = "Every run takes about the same time, so no line makes one slow."
    if extra > 0:
        lines = typical.compare(slowest).lines.nlargest(3, "difference")
        notable = lines["difference"] >= min(_NOTABLE_SHARE * extra, lines["difference"].max())
        named = [_name_line(line) for line in lines[notable].itertuples()]
        cause = (
            f"The slowest run ({source.identity['scenario']}) takes {extra:,} cycles more than a "
            f"typical one, above all at {' and '.join(named)}."
        )
    return replace(study, slowest=slowest, typical=typical, cause=cause)


def _name_line(line: Any) -> str:
    if line.file_after == NO_SOURCE:
        return f"the library's {line.source_after} ({line.difference:+,})"
    return f"{line.file_after}:{line.line_after} ({line.difference:+,})"
