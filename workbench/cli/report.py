"""`workbench report`."""

import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from workbench.cli import deadline as flags
from workbench.cli.options import Json, Time, one_or_many, print_json, with_task_flags
from workbench.cli.reading import with_reading_flags
from workbench.errors import WorkbenchError

_BAD_INPUT = 2


@with_reading_flags
@with_task_flags
def report(
    subject: Annotated[
        list[str],
        Argument(help="Programs, C files, a kernel, files of measurements, or a batch (YAML)."),
    ],
    reading: dict[str, Any],
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The HTML file, or a batch's folder. [default: NAME-report]"),
    ] = None,
    template: Annotated[
        str | None,
        Option(
            help="task, measurements, suite, kernel_profile, memtest, comparison, or a notebook."
        ),
    ] = None,
    parameter: Annotated[
        list[str] | None, Option("--parameter", "-p", help="NAME=VALUE, for your own template.")
    ] = None,
    compare: Annotated[
        list[str] | None, Option(help="The version after a change. Repeat it for several files.")
    ] = None,
    title: Annotated[str | None, Option(help="The page's heading.")] = None,
    quick: Annotated[bool, Option("--quick", help="Few runs and trials, to try a set-up.")] = False,
    runs: Annotated[int | None, Option(help="How many runs to measure. [default: 6000]")] = None,
    max_trials: Annotated[int | None, Option(help="How many inputs a search may try.")] = None,
    k: Annotated[int | None, Option("-k", "--k", help="The most events to choose.")] = None,
    events: Annotated[str | None, Option(help="Candidate events, with commas between.")] = None,
    exclude: Annotated[str | None, Option(help="Events to leave out, likewise.")] = None,
    stalls: Annotated[bool, Option("--stalls", help="Let stall cycles be chosen too.")] = False,
    log: Annotated[Path | None, Option(help="A board's ProfCounter log, for a kernel.")] = None,
    probability: Annotated[
        float | None, Option(help="The accepted chance of exceeding the bound. [default: 1e-9]")
    ] = None,
    deadline: flags.Deadline = None,
    clock: flags.Clock = None,
    period: flags.Period = None,
    margin: flags.Margin = None,
    strict: flags.Strict = False,
    time: Time = None,
    by: flags.By = None,
    method: flags.Method = None,
    threshold: flags.Threshold = None,
    block: flags.Block = None,
    warmup: flags.Warmup = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Write an HTML report on a program, a kernel or measurements, and print its answer.

    Exit 1 if the bound misses the deadline or is unsupported, or if saved tests regress.
    """
    from workbench.reports.batch import is_batch, write_batch
    from workbench.reports.single import plan_report, write_report

    options |= reading | dict(map(_name_and_value, parameter or []))
    options |= flags.estimate_options(
        probability=probability, deadline=deadline, clock=clock, period=period, margin=margin,
        time=time, by=by, method=method, threshold=threshold, block=block, warmup=warmup,
        compare=compare and one_or_many(compare), title=title, quick=quick or None, runs=runs,
        max_trials=max_trials, k=k, events=events, exclude=exclude, stalls=stalls or None, log=log,
    )  # fmt: skip
    what = one_or_many(subject)
    if is_batch(what):
        _finish_batch(write_batch(what, output, template, options, progress=True), strict, as_json)
        return
    plan = plan_report(what, output, template, options)
    found = write_report(plan, progress=True, command=shlex.join(["workbench", *sys.argv[1:]]))
    values = found.to_dict()
    if as_json:
        print_json({"report": str(plan.page)} | values)
    else:
        print(found, plan.page, sep="\n")
    _finish(values, strict)


def _name_and_value(text: str) -> tuple[str, Any]:
    import yaml

    name, equals, value = text.partition("=")
    if not (name and equals):
        raise WorkbenchError(f"--parameter takes NAME=VALUE, not '{text}'.")
    for read in (int, float):  # YAML would take 1e-9 for text, and 010 for 8.
        try:
            return name, read(value)
        except ValueError:
            continue
    if value.lower() not in ("true", "false") and not value.startswith(("[", "{")):
        return name, value
    try:
        return name, yaml.safe_load(value)
    except yaml.YAMLError:
        raise WorkbenchError(f"The value of {name} is not a valid list or mapping.") from None


def _finish(values: Mapping[str, Any], strict: bool) -> None:
    """Exit 1 if a build should fail on these findings. A comparison is judged as it is after."""
    values = values.get("after", values)
    if "estimate" in values:
        flags.finish(values["estimate"], strict=strict)
    elif values.get("replay", {}).get("regressed"):
        print("Failed: the kernel regressed.", file=sys.stderr)
        raise Exit(flags.FAILED)
    elif strict and "selection" in values:
        print("Failed: there is no bound.", file=sys.stderr)
        raise Exit(flags.FAILED)


def _finish_batch(batch: Any, strict: bool, as_json: bool) -> None:
    status, rows = 0, []
    for outcome in batch.outcomes:
        if not as_json:
            line = outcome.values["answer"][0] if outcome.values else f"Error: {outcome.error}"
            print(f"{outcome.name}: {line}", flush=True)
        own = _BAD_INPUT if outcome.error else 0
        try:
            _finish(outcome.values or {}, strict)
        except Exit as failure:
            own = failure.exit_code
        status = max(status, own)
        page = outcome.page and str(outcome.page)
        row = {"name": outcome.name, "report": page, "status": own, "error": outcome.error}
        rows.append(row | (outcome.values or {}))
    if as_json:
        print_json({"format": 1, "index": str(batch.index), "reports": rows})
    else:
        print(batch.index)
    raise Exit(status)
