"""The programs and platforms that a menu can offer."""

import os
from pathlib import Path
from typing import Any

from workbench.catalog.kernels import bundled_kernels, is_kernel, load_kernel_task
from workbench.catalog.platforms import bundled_platforms, load_platform
from workbench.catalog.tasks import bundled_tasks, load_task
from workbench.widgets.calls import Expression, spell

_ELF = b"\x7fELF"
_SOURCES = (".c", ".cl", ".i", ".s", ".toml")


def is_program(item: Any) -> bool:
    """Say whether this names something to run, and not measurements."""
    if isinstance(item, list | tuple):
        return bool(item) and all(map(is_program, item))
    if not isinstance(item, str | os.PathLike):
        return False
    if is_bundled(item) or Path(item).suffix.lower() in _SOURCES:
        return True
    try:
        with Path(item).open("rb") as file:
            return file.read(len(_ELF)) == _ELF
    except (OSError, ValueError):
        return False


def is_bundled(item: Any) -> bool:
    known = bundled_tasks() | bundled_tasks("enemies") | bundled_kernels()
    return isinstance(item, str) and item in known


def is_bare(program: Any) -> bool:
    """Say whether a program comes without a task file to name its entry and inputs."""
    return not is_bundled(program) and Path(str(program)).suffix.lower() != ".toml"


def label(program: Expression) -> str:
    """Return what a menu calls a program: its variable, or else its name or path."""
    return program.value if isinstance(program.value, str) else program.text.strip('"')


def choices(*, kernels: bool, given: Expression | None = None) -> dict[str, Expression]:
    """Return the given program, the sources in the working folder, and those that are bundled."""
    nearby = sorted(path.name for path in Path().glob("*.cl" if kernels else "*.c"))
    names = [*nearby, *(bundled_kernels() if kernels else bundled_tasks())]
    return _given_first(given, names)


def platforms(program: Any, given: Expression | None = None) -> dict[str, Expression]:
    """Return the platforms that can run a program, with the one given, or its own, first."""
    kernel = is_kernel(program)
    kinds = ("fpga", "gpu") if kernel else ("cpu",)
    if given is None and (own := (load_kernel_task if kernel else load_task)(program).platform):
        given = spell(own)
    names = [name for name in bundled_platforms() if load_platform(name).kind in kinds]
    return _given_first(given, names)


def _given_first(given: Expression | None, names: list[str]) -> dict[str, Expression]:
    found = {} if given is None else {label(given): given}
    return found | {name: spell(name) for name in names if name not in found}
