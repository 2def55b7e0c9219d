"""The flags that settle an ambiguous file, for every command that takes one."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument, Option

Files = Annotated[list[str], Argument(help="Files of measurements, a glob, or - for stdin.")]


def _reading_flags(
    separator: Annotated[
        str | None, Option(help="Between a file's columns: a character, tab, space or none.")
    ] = None,
    decimal: Annotated[str | None, Option(help="A file's decimal mark: . or ,")] = None,
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether a file names its columns.")
    ] = None,
    missing: Annotated[
        list[str] | None, Option(help="Text that stands for no value in a file.")
    ] = None,
    unit: Annotated[
        str | None, Option(help="Of times that a file gives none: s, ms, us, ns or cycles.")
    ] = None,
    encoding: Annotated[str | None, Option(help="A file's encoding, such as cp1251.")] = None,
    sheet: Annotated[str | None, Option(help="Which sheet of a workbook to read.")] = None,
    core: Annotated[str | None, Option(help="The core that perf ran on: cortex-a53, pi4.")] = None,
    pool: Annotated[
        bool | None, Option("--pool", help="Several files hold runs of one program.")
    ] = None,
) -> None:
    """The flags, named as `wb.read` names them."""


def with_reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these flags. Those that the user sets reach it as the dict `reading`.

    The command declares `reading: dict[str, Any]`, and calls `wb.read(files, **reading)`. Beside
    `with_task_flags`, this one goes on top.
    """
    flags = inspect.signature(_reading_flags).parameters
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        given = {name: arguments.pop(name, None) for name in flags}
        command(**arguments, reading={k: item for k, item in given.items() if item is not None})

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *flags.values())]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
