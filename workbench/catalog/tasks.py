"""A C task with all its options, whether they come from Python, flags or a task file."""

import dataclasses
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from workbench.errors import WorkbenchError, suggest, whole_number
from workbench.files import PathLike, bundled, read_toml
from workbench.inputs import Device, Inputs, parse_input
from workbench.tables import require_table

TASK_FORMAT = 1
Program = PathLike | Sequence[PathLike]
"""A bundled program's name, a C file, several C files, an AArch64 ELF, or a task file."""
_OPTIMISATIONS = ("0", "1", "2", "3", "s", "z")


@dataclass(frozen=True)
class Task:
    """What to build, what to call and what to feed it. `wb.measure` documents the fields."""

    name: str
    sources: tuple[Path, ...]
    description: str = ""
    scenario: str | None = None
    entry: str = "main"
    setup: str | None = None
    inputs: Inputs = field(default_factory=dict)
    recorded: Path | None = None
    optimisation: str = "2"
    defines: Mapping[str, Any] = field(default_factory=dict)
    include_paths: tuple[Path, ...] = ()
    platform: Any = "pi3"
    caches: str = "cold"
    corunners: tuple[Any, ...] = ()
    interrupt_cycles: int = 0
    activations: int | None = None  # None is 1, with a warning if the task keeps state
    devices: Mapping[int, Device] = field(default_factory=dict)
    max_instructions: int = 200_000_000
    stack_bytes: int = 1 << 20


OPTIONS = tuple(item.name for item in dataclasses.fields(Task) if item.name != "sources")


def load_task(program: Program, **options: Any) -> Task:
    """Return the task that `program` names. Options override a task file's; None is no option."""
    given = {key: value for key, value in options.items() if value is not None}
    paths = _locate(program)
    if paths[0].suffix.lower() == ".toml" and len(paths) == 1:
        stored = _read_task_file(paths[0])
    else:
        stored = {"name": paths[0].stem, "sources": paths}
    for key in (given.keys() | stored.keys() - {"sources"}) - set(OPTIONS):
        raise WorkbenchError(f"A C task has no option '{key}'. {suggest(key, OPTIONS)}")
    merged = stored | given
    for key, normalise in (
        ("inputs", flatten_inputs),
        ("defines", macros),
        ("devices", _devices),
    ):
        merged[key] = overlay(normalise(stored.get(key, {})), normalise(given.get(key, {})))
    return _checked(Task(**merged))


def name_corunners(corunners: Sequence[Task]) -> str:
    """Return how the `scenario` column names some co-runners, such as "2 x stream + rows"."""
    names = Counter(task.name for task in corunners)
    return " + ".join(name if n == 1 else f"{n} x {name}" for name, n in names.items()) or "alone"


def overlay(*layers: Mapping[Any, Any]) -> dict[Any, Any]:
    """Merge settings so that the later win, and also come later, as overlapping inputs must."""
    merged: dict[Any, Any] = {}
    for layer in layers:
        merged = {key: value for key, value in merged.items() if key not in layer} | dict(layer)
    return merged


def bundled_tasks(folder: str = "programs") -> dict[str, Path]:
    """Return the task files of the bundled programs, by name."""
    return {path.stem: path for path in sorted(bundled("data", folder).rglob("*.toml"))}


def _locate(program: Program) -> list[Path]:
    known = bundled_tasks() | bundled_tasks("enemies") | bundled_tasks("examples")
    if isinstance(program, str) and program in known:
        return [known[program]]
    names = list(program) if isinstance(program, list | tuple) else [program]
    if not names or not all(isinstance(name, str | os.PathLike) for name in names):
        raise WorkbenchError(
            f"A program is a name, a path or a list of paths, not {program!r:.60}."
        )
    paths = [Path(str(name)) for name in names]
    for path in paths:
        if not path.is_file():
            beside = [str(item) for item in path.parent.glob("*") if item.suffix in (".c", ".toml")]
            raise WorkbenchError(
                f"There is no program or file named '{path}'. {suggest(path, [*beside, *known])}"
            )
    return [path.resolve() for path in paths]


def _read_task_file(path: Path) -> dict[str, Any]:
    table = read_toml(path, newest_format=TASK_FORMAT)
    table.setdefault("name", path.stem)
    if "sources" not in table:
        raise WorkbenchError(f'{path.name} names no C files. Add a line like sources = ["task.c"].')
    table["sources"] = _locate([path.parent / str(name) for name in listed(table["sources"])])
    table["include_paths"] = [
        path.parent / str(name) for name in listed(table.get("include_paths", []))
    ]
    if str(table.get("platform")).endswith(".toml"):
        table["platform"] = path.parent / table["platform"]
    table["corunners"] = [
        path.parent / str(name) if Path(str(name)).suffix else name
        for name in listed(table.get("corunners", []))
    ]
    if "recorded" in table:
        table["recorded"] = path.parent / str(table["recorded"])
    return table


def listed(value: Any) -> list[Any]:
    """Return an option that may be one item or several as a list."""
    return list(value) if isinstance(value, list | tuple) else [value]


def flatten_inputs(inputs: Any, prefix: str = "") -> dict[Any, Any]:
    """Flatten nested fields to dotted names, and read values that are written as text."""
    if isinstance(inputs, pd.DataFrame):
        inputs = dict(require_table(inputs).items())
    elif callable(inputs):
        inputs = {(): inputs}
    if not isinstance(inputs, Mapping):
        raise WorkbenchError(f"inputs must map names to values, not {type(inputs).__name__}.")
    flat: dict[Any, Any] = {}
    for name, value in inputs.items():
        if value is None:
            raise WorkbenchError(f"Input '{name}' is None. Give numbers, a Range or a function.")
        if isinstance(name, tuple):
            flat[name] = value
        elif isinstance(name, int):  # a device's reads
            flat |= flatten_inputs({hex(name): value})
        elif isinstance(value, Mapping):
            flat |= flatten_inputs(value, f"{prefix}{name}.")
        else:
            flat[f"{prefix}{name}"] = parse_input(value) if isinstance(value, str) else value
    return flat


def macros(defines: Any) -> dict[str, Any]:
    """Return `defines=` as a dict, whether it is one or is text such as "SIZE=8"."""
    if isinstance(defines, Mapping):
        return dict(defines)
    pairs = (str(item).partition("=") for item in listed(defines))
    return {name: value if equals else 1 for name, equals, value in pairs}


def _devices(devices: Any) -> dict[int, Device]:
    try:
        return {
            int(str(address), 0): device if isinstance(device, Device) else Device(**device)
            for address, device in devices.items()
        }
    except (AttributeError, TypeError, ValueError):
        raise WorkbenchError(
            "devices must map addresses to settings (size_bytes, latency_cycles, reads), "
            "such as {0x3F201018: wb.Device(reads=[0, 0, 1])}."
        ) from None


def _checked(task: Task) -> Task:
    level = str(task.optimisation).removeprefix("-").removeprefix("O")
    if level not in _OPTIMISATIONS:
        raise WorkbenchError(
            f"There is no optimisation level '{task.optimisation}'. {suggest(None, _OPTIMISATIONS)}"
        )
    for name in (task.entry, task.setup or "none"):
        if not isinstance(name, str) or not name.isidentifier():
            raise WorkbenchError(f"{name!r} is not the name of a C function.")
    if task.caches not in ("cold", "warm"):
        raise WorkbenchError(f"caches must be 'cold' or 'warm', not {task.caches!r}.")
    folders = tuple(Path(str(folder)).resolve() for folder in listed(task.include_paths))
    for folder in folders:
        if not folder.is_dir():
            raise WorkbenchError(f"The include path {folder} is not a folder.")
    if whole_number("stack_bytes", task.stack_bytes, least=4096) > 64 << 20:
        raise WorkbenchError("stack_bytes must be at most 64 MiB.")
    return dataclasses.replace(
        task,
        sources=tuple(task.sources),
        optimisation=level,
        include_paths=folders,
        corunners=tuple(listed(task.corunners)),
        interrupt_cycles=whole_number("interrupt_cycles", task.interrupt_cycles, least=0),
        activations=None
        if task.activations is None
        else whole_number("activations", task.activations),
        stack_bytes=int(task.stack_bytes),
        max_instructions=whole_number("max_instructions", task.max_instructions),
    )
