"""`workbench memtest`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import workbench as wb
from workbench.cli.options import Json, print_json, with_task_flags
from workbench.errors import WorkbenchError


@with_task_flags
def memtest(
    target: Annotated[str, Argument(help="A kernel to make tests for, or a suite to replay.")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="A folder to save the new suite in.")
    ] = None,
    start: Annotated[
        Path | None, Option(help="A real input (.npz) to start from and compare with.")
    ] = None,
    max_trials: Annotated[int | None, Option(help="How many inputs to try at most.")] = None,
    source: Annotated[
        str | None, Option(help="The changed kernel to replay on. [default: the stored one]")
    ] = None,
    tolerance: Annotated[
        float | None, Option(help="The share by which a replay may be slower. [default: 0.02]")
    ] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Find inputs that make a GPU kernel use memory badly, or replay them.

    A replay exits 1 if an input has become slower, gives other outputs, or goes wrong.
    """
    from workbench.catalog.kernels import is_kernel

    options.pop("workers", None)  # each trial builds on the last
    place = Path(target)
    replaying = place.suffix == ".json" or (place.is_dir() and not is_kernel(target))
    if replaying or source is not None:
        _refuse("making a suite", output=output, start=start, max_trials=max_trials)
        options |= {} if tolerance is None else {"tolerance": tolerance}
        result = wb.replay(target, source=source, **options)
        _show(result, as_json)
        raise Exit(int(result.regressed))
    _refuse("replaying a saved suite", tolerance=tolerance)
    suite = wb.generate_tests(target, start=start, max_trials=max_trials, **options)
    _show(suite, as_json)
    if output:
        print(f"Saved the suite in {suite.save(output)}.", file=sys.stderr)


def _refuse(purpose: str, **flags: object) -> None:
    for name, value in flags.items():
        if value is not None:
            raise WorkbenchError(f"--{name.replace('_', '-')} is for {purpose}. Leave it out.")


def _show(result: Any, as_json: bool) -> None:
    if as_json:
        print_json(result.to_dict())
    else:
        print(result)
