"""The kinds of report, the options that each takes, and which kind suits a subject."""

import difflib
import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from workbench.catalog import kernels, tasks
from workbench.errors import WorkbenchError, suggest, whole_number
from workbench.wcet import methods, units

ESTIMATE = (
    *("probability", "deadline", "clock", "period", "margin"),
    *("method", "threshold", "block", "warmup"),
)
COLUMNS = ("time", "by")
SELECTION = ("k", "events", "exclude", "stalls")
READING = ("separator", "decimal", "header", "missing", "unit", "encoding", "sheet", "core", "pool")
_CAMPAIGN = ("runs", "k", "seed", "workers", "executor", *tasks.OPTIONS)

_OPTIONS = {
    "task": (*_CAMPAIGN, "max_trials", *ESTIMATE, *COLUMNS),
    "measurements": (*READING, *ESTIMATE, *COLUMNS, *SELECTION),
    "suite": (*_CAMPAIGN, *READING, *ESTIMATE, *COLUMNS, *SELECTION),
    "kernel_profile": (*kernels.OPTIONS, "seed", "run", "log"),
    "memtest": (*kernels.OPTIONS, "seed", "max_trials", "start", "valid"),
}
KINDS = (*_OPTIONS, "comparison")
REPLAY = ("platform", "tolerance", "defines", "include_paths")
EVERYWHERE = ("title", "quick")
ALL_OPTIONS = tuple(dict.fromkeys([*EVERYWHERE, "compare", *sum(_OPTIONS.values(), REPLAY)]))

_COUNTS = {"runs": 1, "k": 1, "max_trials": 0, "seed": 0, "workers": 1, "block": 1}
_PATHS = (
    "subject",
    "compare",
    "recorded",
    "log",
    "start",
    "platform",
    "corunners",
    "include_paths",
)
_PROGRAM_SUFFIXES = (".c", ".h", ".s", ".o", ".a", ".elf", ".toml")
_ELF_MAGIC = b"\x7fELF"


def listed(subject: Any) -> list[Any]:
    """Return a subject as a list, whether it is one thing or several."""
    return list(subject) if isinstance(subject, list | tuple) else [subject]


def bundled_names() -> set[str]:
    return {*tasks.bundled_tasks(), *tasks.bundled_tasks("enemies"), *kernels.bundled_kernels()}


def is_program(subject: Any) -> bool:
    """Say whether the subject is C to be measured, and not measurements to be read."""
    first = listed(subject)[0]
    if not isinstance(first, str | os.PathLike):
        return False
    path = Path(first)
    if path.suffix.lower() in _PROGRAM_SUFFIXES or first in bundled_names():
        return True
    if path.is_file():
        with suppress(OSError), path.open("rb") as file:
            return file.read(len(_ELF_MAGIC)) == _ELF_MAGIC
    # A misspelt program's name gets the catalogue's suggestions.
    return str(first).isidentifier() and not path.exists()


def is_saved_tests(subject: Any) -> bool:
    """Say whether the subject is a folder that `generate_tests(...).save` wrote."""
    return isinstance(subject, str | os.PathLike) and (Path(subject) / "suite.json").is_file()


def kind_of(subject: Any) -> str:
    """Return the kind of report that suits a subject."""
    items = listed(subject)
    named = bool(items) and all(isinstance(item, str | os.PathLike) for item in items)
    if not (named or isinstance(subject, pd.DataFrame)):
        raise WorkbenchError(
            f"A report is on a program, a kernel, files or a DataFrame, not {subject!r:.60}."
        )
    if is_saved_tests(subject):
        return "memtest"
    if any(map(kernels.is_kernel, items)):
        if len(items) > 1:
            raise WorkbenchError("A report takes one kernel. For more, use --compare or a batch.")
        return "kernel_profile"
    if not is_program(subject):
        return "measurements"
    whole = [Path(item).suffix.lower() in ("", ".toml", ".elf") for item in items]
    return "suite" if len(items) > 1 and all(whole) else "task"


def choose_kind(subject: Any, asked: str | None, options: Mapping[str, Any]) -> str:
    """Return the kind of report to write, if the one asked for can be written on this subject."""
    natural = kind_of(subject)
    if asked is not None and asked not in KINDS:
        raise WorkbenchError(
            f"There is no template '{asked}'. {suggest(asked, KINDS)} Your own must end in .ipynb."
        )
    if asked is None:
        return natural if options.get("compare") is None else "comparison"
    others = {"measurements": "suite", "suite": "measurements" * (not is_program(subject))}
    if asked not in (natural, "comparison", (others | {"kernel_profile": "memtest"}).get(natural)):
        raise WorkbenchError(f"The {asked} template does not suit this subject. Use {natural}.")
    if asked == "comparison" and options.get("compare") is None:
        raise WorkbenchError("A comparison needs the second version: give compare= (--compare).")
    return asked


def options_of(kind: str, subject: Any) -> tuple[str, ...]:
    """Return the names of the options that a report on this subject takes."""
    if kind == "comparison":
        return ("compare", *options_of(kind_of(subject), subject))
    if kind == "suite" and not is_program(subject):
        kind = "measurements"
    names = REPLAY if is_saved_tests(subject) else _OPTIONS[kind]
    unused: tuple[str, ...] = READING if kind == "suite" else ()
    if isinstance(subject, pd.DataFrame):
        unused = tuple(name for name in READING if name != "unit")
    return (*EVERYWHERE, *(name for name in names if name not in unused))


def require_known(names: Collection[str], known: Collection[str], what: str) -> None:
    """Refuse a parameter that `what` does not take, with the nearest that it does."""
    for name in names:
        if name in known:
            continue
        near = name not in ALL_OPTIONS or difflib.get_close_matches(name, known, cutoff=0.8)
        advice = suggest(name, known) if near else "It is for another kind of report. Leave it out."
        raise WorkbenchError(f"{what} has no parameter '{name}'. {advice}")


def checked(kind: str, subject: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that are set, in their proper types, before any work is spent on them."""
    given = {name: _converted(name, item) for name, item in options.items() if item is not None}
    require_known(given, options_of(kind, subject), f"The {kind} report")
    readers: dict[str, Any] = {
        "deadline": lambda text: units.split_time("deadline", text),
        "clock": units.parse_clock,
        "period": units.split_period,
        "margin": units.split_margin,
    }
    for name in readers.keys() & given.keys():
        readers[name](given[name])
    method = given.get("method", methods.DEFAULT)
    methods.require_method(method, given.get("threshold"), given.get("block"))
    return given


def _converted(name: str, value: Any) -> Any:
    """Undo what YAML and command lines do to values: 1e-9 and 1,2 arrive as text."""
    value = value.item() if isinstance(value, np.generic) else value
    if name == "probability":
        return units.parse_probability(value)
    if isinstance(value, str):
        if value.isdecimal() and name in (*_COUNTS, "warmup", "activations"):
            value = int(value)
        elif name in ("corunners", "events", "exclude"):
            value = [part.strip() for part in value.split(",")]
    if name in ("quick", "pool", "header", "stalls") and not isinstance(value, bool):
        raise WorkbenchError(f"{name} must be True or False, not {value!r}.")
    return whole_number(name, value, least=_COUNTS[name]) if name in _COUNTS else value


def with_paths_from(folder: Path, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options with each relative path anchored at `folder`. Names stay as they are."""
    names = bundled_names() | {"-"}

    def anchored(name: str, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [anchored(name, item) for item in value]
        if isinstance(value, Mapping):
            return with_paths_from(folder, value)
        if not isinstance(value, str | os.PathLike) or value in names:
            return value
        path = folder / Path(value).expanduser()
        bare = str(value).replace("-", "_").replace(",", "_").isidentifier()
        return value if bare and (name == "platform" or not path.exists()) else str(path)

    return {key: anchored(key, item) if key in _PATHS else item for key, item in options.items()}
