"""Flags that several commands share, so that each is spelt and explained once."""

import functools
import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from workbench.errors import WorkbenchError

Programs = Annotated[
    list[str], Argument(help="A bundled program, C files, an AArch64 ELF, or a task file.")
]
Runs = Annotated[int | None, Option(help="How many runs in all.")]
Time = Annotated[str | None, Option(help="The column that holds the execution time.")]
Probability = Annotated[float, Option(help="The accepted chance of exceeding the bound, a run.")]
Json = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]


def _task_flags(
    entry: Annotated[str | None, Option(help="The function to time. [default: main]")] = None,
    setup: Annotated[str | None, Option(help="A function to run first, untimed.")] = None,
    inputs: Annotated[
        list[str] | None,
        Option(
            "--input", "-i", help="NAME=5, NAME=1,2,3, NAME=0..4095 or NAME=0..255:LENGTH[:sorted]."
        ),
    ] = None,
    recorded: Annotated[
        Path | None, Option("--inputs", help="Recorded inputs, one row a run; or a kernel's .npz.")
    ] = None,
    platform: Annotated[str | None, Option(help="A platform's name, or its TOML file.")] = None,
    caches: Annotated[str | None, Option(help="cold, or warm for an untimed run first.")] = None,
    corunners: Annotated[
        list[str] | None, Option(help="Programs for the other cores, with commas between.")
    ] = None,
    interrupt_cycles: Annotated[int | None, Option(help="The period of a timer interrupt.")] = None,
    activations: Annotated[int | None, Option(help="Carry state through this many calls.")] = None,
    optimisation: Annotated[str | None, Option("--optimisation", "-O", help="0-3, s or z.")] = None,
    defines: Annotated[
        list[str] | None, Option("--define", "-D", help="NAME or NAME=VALUE.")
    ] = None,
    include_paths: Annotated[
        list[Path] | None, Option("--include", "-I", help="A folder of headers.")
    ] = None,
    max_instructions: Annotated[int | None, Option(help="Where a run counts as endless.")] = None,
    stack_bytes: Annotated[int | None, Option(help="The size of the task's stack.")] = None,
    global_size: Annotated[str | None, Option(help="A kernel's work-items: 1024 or 32,32.")] = None,
    local_size: Annotated[str | None, Option(help="A kernel's work-group: 64 or 8,8.")] = None,
    seed: Annotated[int | None, Option(help="The same seed gives the same runs.")] = None,
    workers: Annotated[int | None, Option(help="How many cores to use. [default: all]")] = None,
) -> None:
    """The flags that describe a task, named as `wb.measure` names them."""


def with_task_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command every task flag. Those that the user sets reach it as `**options`."""
    flags = inspect.signature(_task_flags).parameters
    own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        given = {
            key: item for key, item in arguments.items() if key not in flags or item is not None
        }
        if "inputs" in given:
            given["inputs"] = dict(_name_and_value(text) for text in given["inputs"])
        if "corunners" in given:
            given["corunners"] = [name for text in given["corunners"] for name in text.split(",")]
        for name in {"global_size", "local_size"} & given.keys():
            given[name] = _sizes(given[name])
        command(**given)

    parameters = [*own, *flags.values()]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


def one_or_many(names: list[str]) -> Any:
    """Return a lone argument as itself, since it may be a bundled program's name."""
    return names[0] if len(names) == 1 else names


def print_json(values: Any) -> None:
    print(json.dumps(values, indent=2, allow_nan=False, default=lambda value: value.tolist()))


def _sizes(text: str) -> tuple[int, ...]:
    try:
        return tuple(int(size) for size in text.replace("x", ",").split(","))
    except ValueError:
        raise WorkbenchError(f"A launch size is like 1024 or 32,32, not '{text}'.") from None


def _name_and_value(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise WorkbenchError(f"--input takes NAME=VALUE, such as samples=0..4095, not '{text}'.")
    return name.strip(), value
