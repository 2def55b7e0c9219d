"""Platforms: TOML files, bundled or the user's own, loaded into frozen dataclasses."""

import dataclasses
import os
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Protocol

from workbench.catalog.schema import build
from workbench.errors import WorkbenchError, suggest
from workbench.files import PathLike, bundled, read_toml

PLATFORM_FORMAT = 1
_KINDS = {"cpu": "CpuPlatform", "fpga": "FpgaPlatform", "gpu": "GpuPlatform"}


class Platform(Protocol):
    """What the settings of every kind of platform have. `catalog/KIND_spec.py` has the rest."""

    kind: ClassVar[str]
    events: ClassVar[dict[str, str]]  # each with its meaning
    name: str
    description: str
    clock_hz: int
    counters: int


PlatformLike = Platform | PathLike


def load_platform(platform: Any, *, changes: Mapping[str, Any] | None = None) -> Any:
    """Return a platform's settings, changed if you wish, to pass as `platform=`.

    Parameters
    ----------
    platform
        A name from `list_platforms()`, the path of a TOML file, or an earlier result.
    changes
        New values by dotted name. The platform's name records them, unless they set "name".

    Examples
    --------
    >>> small = load_platform("pi3", changes={"l1d.size_bytes": 8192, "counters": 4})
    >>> small.name, small.l1d.sets
    ('pi3 (l1d.size_bytes=8192, counters=4)', 32)
    """
    if hasattr(platform, "kind"):
        label, kind, table = platform.name, platform.kind, dataclasses.asdict(platform)
    else:
        path = _find(platform)
        table = read_toml(path, newest_format=PLATFORM_FORMAT)
        table.setdefault("name", path.stem)
        label, kind = path.name, str(table.pop("kind", "cpu"))
    if kind not in _KINDS:
        raise WorkbenchError(
            f"{label} has the unknown kind '{kind}'. {suggest(kind, list(_KINDS))}"
        )
    try:
        if changes:
            _apply(changes, table)
        return build(getattr(import_module(f"workbench.catalog.{kind}_spec"), _KINDS[kind]), table)
    except WorkbenchError as error:
        raise WorkbenchError(f"Platform {label}: {error}") from None


def bundled_platforms() -> dict[str, Path]:
    """Return the files of the bundled platforms, by name."""
    return {path.stem: path for path in sorted(bundled("data", "platforms").glob("*.toml"))}


def _find(platform: object) -> Path:
    known = bundled_platforms()
    if isinstance(platform, str) and platform in known:
        return known[platform]
    if isinstance(platform, str | os.PathLike) and Path(platform).is_file():
        return Path(platform)
    raise WorkbenchError(
        f"There is no platform or file named '{platform}'. {suggest(platform, list(known))}"
    )


def _apply(changes: Mapping[str, Any], table: dict[str, Any]) -> None:
    table["name"] += f" ({', '.join(f'{key}={value}' for key, value in changes.items())})"
    for dotted, value in changes.items():
        *sections, key = str(dotted).split(".")
        place = table
        for section in sections:
            if not isinstance(place.get(section), dict):
                known = [name for name, item in place.items() if isinstance(item, dict)]
                raise WorkbenchError(f"there is no section '{section}'. {suggest(section, known)}")
            place = place[section]
        place[key] = value
