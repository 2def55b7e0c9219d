"""The flags that shape a WCET estimate, and the exit status that a build takes from it."""

import sys
from collections.abc import Mapping
from typing import Annotated, Any

import typer
from typer import Option

FAILED = 1

Deadline = Annotated[
    str | None, Option(help="Exit 1 if the bound is over this: 2ms, or '2400000 cycles'.")
]
Clock = Annotated[str | None, Option(help="The clock rate, such as 1.2GHz. [default: the table's]")]
Period = Annotated[str | None, Option(help="The task's period, for rates an hour: 10ms or 100Hz.")]
Margin = Annotated[
    str | None, Option(help="Added to the slowest run: 30%, 10us or '5000 cycles'. [default: 20%]")
]
Strict = Annotated[bool, Option("--strict", help="Exit 1 if the bound is doubtful, too.")]
By = Annotated[list[str] | None, Option(help="A column that tells unlike runs apart.")]
Method = Annotated[
    str | None,
    Option(help="envelope (the default), high-water, gumbel, gev, exponential, gpd or cv."),
]
Threshold = Annotated[str | None, Option(help="The method's threshold: a time, or 99%.")]
Block = Annotated[int | None, Option(help="The method's block size, in runs.")]
Warmup = Annotated[str | None, Option(help="How many first runs to leave out, or auto.")]


def estimate_options(**flags: Any) -> dict[str, Any]:
    """Return the flags that were set, as options for `wb.estimate_wcet`.

    Their spelling is checked here, so that a slip shows before a campaign and not after it.
    """
    from workbench.wcet import methods, units

    options = {name: value for name, value in flags.items() if value is not None}
    readers: dict[str, Any] = {
        "deadline": lambda text: units.split_time("deadline", text),
        "clock": units.parse_clock,
        "period": units.split_period,
        "margin": units.split_margin,
        "probability": units.parse_probability,
    }
    for name in readers.keys() & options.keys():
        readers[name](options[name])
    method = options.get("method", methods.DEFAULT)
    methods.require_method(method, options.get("threshold"), options.get("block"))
    if str(options.get("warmup")).isdecimal():
        options["warmup"] = int(options["warmup"])
    return options


def finish(estimate: Mapping[str, Any], *, strict: bool) -> None:
    """Exit 1 if a build should fail on this `Estimate.to_dict()`, and say why on stderr."""
    verdict, deadline = estimate["verdict"], estimate["deadline"]
    failed = dict.fromkeys(c["name"] for c in estimate["checks"] if c["passed"] is False)
    doubt = f"the bound is {verdict} ({', '.join(failed)})"
    reasons = ["the bound misses the deadline"] if deadline and not deadline["met"] else []
    if verdict == "unsupported" or (verdict == "doubtful" and strict):
        reasons.append(doubt)
    elif verdict == "doubtful":
        print(f"Warning: {doubt}. --strict makes this a failure.", file=sys.stderr)
    if reasons:
        print(f"Failed: {', and '.join(reasons)}.", file=sys.stderr)
        raise typer.Exit(FAILED)
