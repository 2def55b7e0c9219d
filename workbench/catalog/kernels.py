"""OpenCL kernels with their launch and inputs: the bundled ones, and the user's own."""

import dataclasses
import os
import re
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from workbench.catalog.tasks import listed, macros
from workbench.errors import WorkbenchError, suggest, whole_number
from workbench.files import bundled, read_toml
from workbench.inputs import Inputs, parse_input

KERNEL_FORMAT = 1


@dataclass(frozen=True)
class KernelTask:
    """What to build, how to launch it and what to feed it. `wb.run_kernel` documents the fields."""

    name: str
    source: Path
    description: str = ""
    entry: str | None = None
    global_size: Any = None
    local_size: Any = None
    inputs: Inputs = field(default_factory=dict)
    defines: Mapping[str, Any] = field(default_factory=dict)
    include_paths: tuple[Path, ...] = ()
    platform: Any = None
    max_instructions: int = 1_000_000_000


OPTIONS = (*(f.name for f in dataclasses.fields(KernelTask) if f.name != "source"), "recorded")


def bundled_kernels() -> dict[str, Path]:
    """Return the kernel files of the bundled kernels, by name."""
    return {path.stem: path for path in sorted(bundled("data", "kernels").rglob("*.toml"))}


def is_kernel(program: object) -> bool:
    """Say whether `program` names an OpenCL kernel and not a C task."""
    if not isinstance(program, str | os.PathLike):
        return False
    path = Path(program)
    if path.suffix.lower() == ".toml" and path.is_file():
        return str(read_toml(path, newest_format=KERNEL_FORMAT).get("source")).endswith(".cl")
    return path.suffix.lower() == ".cl" or program in bundled_kernels()


def load_kernel_task(program: Any, **options: Any) -> KernelTask:
    """Return the kernel that `program` names. Options override a file's; None is no option."""
    given = {key: value for key, value in options.items() if value is not None}
    path = _locate(program)
    if path.suffix.lower() == ".toml":
        stored = _read_kernel_file(path)
    else:
        stored = {"name": path.stem, "source": path}
    for key in (given.keys() | stored.keys() - {"source"}) - set(OPTIONS):
        raise WorkbenchError(f"A kernel has no option '{key}'. {suggest(key, OPTIONS)}")
    merged = stored | given
    merged.pop("recorded", None)
    merged["inputs"] = _inputs(stored) | _inputs(given)
    merged["defines"] = macros(stored.get("defines", {})) | macros(given.get("defines", {}))
    folders = tuple(Path(str(item)).resolve() for item in listed(merged.get("include_paths", [])))
    for folder in folders:
        if not folder.is_dir():
            raise WorkbenchError(f"The include path {folder} is not a folder.")
    merged["include_paths"] = folders
    task = KernelTask(**merged)
    limit = min(whole_number("max_instructions", task.max_instructions), 2**62)
    return dataclasses.replace(task, max_instructions=limit)


def _locate(program: Any) -> Path:
    known = bundled_kernels()
    if isinstance(program, str) and program in known:
        return known[program]
    if not isinstance(program, str | os.PathLike):
        raise WorkbenchError(f"A kernel is a name or a path, not {program!r:.60}.")
    if re.search(r"\bvoid\s+\w+\s*\(", str(program)):
        raise WorkbenchError("A kernel is a name or a path. Write its source to a .cl file first.")
    path = Path(program)
    if not path.is_file():
        beside = [str(item) for item in path.parent.glob("*.cl")]
        raise WorkbenchError(
            f"There is no kernel or file named '{path}'. {suggest(path, [*beside, *known])}"
        )
    return path.resolve()


def _read_kernel_file(path: Path) -> dict[str, Any]:
    table = read_toml(path, newest_format=KERNEL_FORMAT)
    if "source" not in table:
        raise WorkbenchError(f'{path.name} names no kernel. Add a line like source = "kernel.cl".')
    table.setdefault("name", path.stem)
    table["source"] = _locate(path.parent / str(table["source"]))
    table["include_paths"] = [
        path.parent / str(name) for name in listed(table.get("include_paths", []))
    ]
    if "recorded" in table:
        table["recorded"] = path.parent / str(table["recorded"])
    if str(table.get("platform")).endswith(".toml"):
        table["platform"] = path.parent / table["platform"]
    return table


def _inputs(options: Mapping[str, Any]) -> dict[Any, Any]:
    inputs = options.get("inputs", {})
    if isinstance(inputs, str | os.PathLike):
        inputs = _read_arrays(Path(inputs))
    elif callable(inputs):
        inputs = {(): inputs}
    if not isinstance(inputs, Mapping):
        raise WorkbenchError(f"inputs must map names to values, not {type(inputs).__name__}.")
    recorded = _read_arrays(Path(options["recorded"])) if "recorded" in options else {}
    return recorded | {
        name: parse_input(value) if isinstance(value, str) else value
        for name, value in inputs.items()
    }


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with path.open("rb") as file:
            return dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
    except OSError as error:
        raise WorkbenchError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise WorkbenchError(
            f"{path} is not an .npz file of numeric arrays. Write one with numpy.savez."
        ) from None
