"""Where the library's own files are, and how any file is read or written safely."""

import os
import tomllib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from workbench.errors import WorkbenchError

PathLike = str | os.PathLike[str]


def bundled(*parts: str) -> Path:
    """Return a path under `data/` or `notebooks/`, in a wheel or in a checkout."""
    package = Path(__file__).resolve().parent
    root = package / "_bundled"
    return (root if root.is_dir() else package.parent).joinpath(*parts)


def cache_folder(name: str) -> Path:
    """Return a folder for things that can be made again. WORKBENCH_CACHE moves it."""
    from platformdirs import user_cache_dir

    folder = Path(os.environ.get("WORKBENCH_CACHE") or user_cache_dir("timing-workbench")) / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise WorkbenchError(
            f"Cannot make the cache folder {folder}: {error.strerror}. "
            "Set WORKBENCH_CACHE to a folder that you can write to."
        ) from None
    return folder.resolve()


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only once the block has ended well."""
    target = Path(path)
    scratch = target.parent / f".{uuid.uuid4().hex[:12]}.part{target.suffix}"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise WorkbenchError(
            f"Cannot write {target}: {error.strerror or error}. Choose another place."
        ) from None
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def read_toml(path: Path, *, newest_format: int) -> dict[str, Any]:
    """Return a TOML file's table without its `format` key, which must be one that we know."""
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise WorkbenchError(f"Cannot read {path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise WorkbenchError(f"{path} is not valid UTF-8 TOML: {error}.") from None
    version = table.pop("format", 1)
    if version not in range(1, newest_format + 1):
        raise WorkbenchError(
            f"{path} has format {version!r}, and this release reads up to {newest_format}. "
            "Upgrade Timing Workbench."
        )
    return table
