"""`workbench wcet`."""

from typing import Annotated, Any

from typer import Option

import workbench as wb
from workbench.cli import deadline as flags
from workbench.cli.options import Json, Probability, Time, print_json
from workbench.cli.reading import Files, with_reading_flags


@with_reading_flags
def wcet(
    files: Files,
    reading: dict[str, Any],
    probability: Probability = 1e-9,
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
    checks: Annotated[bool, Option("--checks", help="List every check, passed or not.")] = False,
    compare: Annotated[bool, Option("--compare", help="Set all the methods side by side.")] = False,
    as_json: Json = False,
) -> None:
    """Estimate how long a task can take, and whether that figure can be trusted.

    Exit 1 if the bound misses the deadline or is unsupported.
    """
    options = flags.estimate_options(
        probability=probability, deadline=deadline, clock=clock, period=period, margin=margin,
        time=time, by=by, method=method, threshold=threshold, block=block, warmup=warmup,
    )  # fmt: skip
    estimate = wb.estimate_wcet(wb.read(files, **reading), **options)
    values = estimate.to_dict()
    if not as_json:
        _print_text(estimate, checks=checks, compare=compare)
    elif compare:
        methods = estimate.compare().astype(object)
        print_json(values | {"methods": methods.where(methods.notna(), None).to_dict("records")})
    else:
        print_json(values)
    flags.finish(values, strict=strict)


def _print_text(estimate: Any, *, checks: bool, compare: bool) -> None:
    print(estimate)
    if estimate.parts:
        _print_table(estimate.parts_frame(), estimate.unit)
    if checks:
        _print_table(estimate.checks_frame().drop(columns=["meaning", "advice"]), estimate.unit)
    if compare:
        methods = estimate.compare()
        _print_table(methods.drop(columns="refusal"), estimate.unit)
        for row in methods[methods["refusal"] != ""].itertuples():
            print(f"{row.method}: {row.refusal}")


def _print_table(frame: Any, unit: str) -> None:
    from workbench.markup import number
    from workbench.wcet.wording import headings

    print("\n" + frame.rename(columns=headings(unit)).map(number).to_string(index=False))
