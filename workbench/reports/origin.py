"""Where a report came from: its files, and the call that would write it again."""

import dataclasses
import glob
import hashlib
import os
import platform
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from workbench.catalog import kernels, tasks
from workbench.errors import WorkbenchError
from workbench.inputs import Device, Range, format_range
from workbench.reports.options import is_program, is_saved_tests, kind_of, listed

NOT_STORED = "<not stored:"
"""Opens the text that stands, among a notebook's parameters, for a value that cannot be written."""
_LONGEST_ARRAY = 4096
_MOST_FILES = 30
_LIBRARIES = ("timing-workbench", "numpy", "pandas", "scipy", "statsmodels", "ziglang")
_REPORT_SUFFIXES = (".html", ".ipynb")


def name_of(subject: Any) -> str:
    """Return a short name for a subject, fit for a file."""
    first = listed(subject)[0]
    if isinstance(first, pd.DataFrame) or first == "-":
        return "runs"
    path = Path(first)
    if path.is_dir():
        return path.resolve().name
    if re.search(r"[*?[]", path.name) and not path.exists():
        return re.sub(r"[*?[\]]", "", path.stem).strip("_-. ") or name_of(path.parent)
    return "suite" if kind_of(subject) == "suite" else path.stem


def subject_files(subject: Any) -> list[str]:
    """Return a subject's files and patterns for `wb.read`, with a folder as the files in it."""
    files = []
    for item in map(str, listed(subject)):
        if not Path(item).is_dir():
            files.append(item)
            continue
        inside = [
            str(path)
            for path in Path(item).iterdir()
            if path.is_file() and path.name[0] != "." and path.suffix not in _REPORT_SUFFIXES
        ]
        if not inside:
            raise WorkbenchError(f"The folder {item} holds no files of measurements.")
        # The order of runs is tested, so run2 must come before run10.
        files += sorted(inside, key=lambda name: re.sub(r"\d+", lambda m: m[0].zfill(20), name))
    return files


def input_files(subject: Any, options: Mapping[str, Any]) -> list[Path]:
    """Return every file that a report reads, but for headers."""
    if isinstance(subject, Mapping):
        return input_files(subject.get("subject"), subject)
    names = [*listed(subject), *listed(options.get("corunners"))]
    names += [options.get(name) for name in ("recorded", "log", "platform", "inputs")]
    with suppress(WorkbenchError):  # The work itself will say what is wrong.
        if kernels.is_kernel(subject):
            names.append(kernels.load_kernel_task(subject).source)
        elif is_program(subject):
            for program in listed(subject) if kind_of(subject) == "suite" else [subject]:
                task = tasks.load_task(program)
                names += [*task.sources, task.recorded, task.platform]
    files = []
    for name in (name for name in names if isinstance(name, str | os.PathLike)):
        path = Path(name).expanduser()
        if path.is_dir() and name in listed(subject):
            files += sorted(path.iterdir())
        else:
            matches = glob.glob(str(path), recursive=True)  # noqa: PTH207 (it may be absolute)
            files += [path, *map(Path, sorted(matches))]
    if options.get("compare") is not None:
        files += input_files(options["compare"], {})
    files = [path for path in files if path.is_file() and path.suffix not in _REPORT_SUFFIXES]
    return list(dict.fromkeys(path.resolve() for path in files))


def describe_origin(kind: str, subject: Any, options: Mapping[str, Any]) -> dict[str, str]:
    """Return what is needed to repeat a report, by label."""
    natural = "comparison" if "compare" in options else kind_of(subject)
    shown = dict(options) | ({"template": kind} if kind != natural else {})
    if "quick" in shown and not shown["quick"]:
        del shown["quick"]
    arguments = [_python(subject), *(f"{name}={_python(item)}" for name, item in shown.items())]
    origin = {"Python": f"wb.report({', '.join(arguments)})", "Folder": str(Path.cwd())}
    if kind_of(subject) != "measurements" and not is_saved_tests(subject):
        origin["Seed"] = str(options.get("seed", 0))
    if files := input_files(subject, options):
        lines = [f"{_digest(path)}  {path.name}" for path in files[:_MOST_FILES]]
        more = [f"and {len(files) - _MOST_FILES:,} more"] * (len(files) > _MOST_FILES)
        origin["Inputs (SHA-256)"] = "\n".join([*lines, *more])
    return origin | {
        "Software": ", ".join([*_versions(), f"Python {platform.python_version()}"]),
        "Computer": f"{platform.system()} on {platform.machine()}",
        "Date": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
    }


def storable(value: Any) -> Any:
    """Return a parameter as the plain values that a notebook can hold."""
    if isinstance(value, Range):
        return format_range(value)
    if isinstance(value, Device):
        return storable({f.name: getattr(value, f.name) for f in dataclasses.fields(value)})
    if isinstance(value, Mapping) and all(isinstance(key, str | int) for key in value):
        return {str(key): storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [storable(item) for item in value]
    if isinstance(value, np.generic | np.ndarray) and value.size <= _LONGEST_ARRAY:
        return storable(value.tolist())
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int | float):
        return value
    return f"{NOT_STORED} {getattr(value, '__name__', type(value).__name__)}>"


def _python(value: Any) -> str:
    if isinstance(value, Range):
        return f"wb.{value!r}"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_python(item)}" for key, item in value.items()) + "}"
    return repr(storable(value))


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return "unreadable"


def _versions() -> list[str]:
    versions = []
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{name} {metadata.version(name)}")
    return versions
