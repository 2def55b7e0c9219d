"""Keeps an uploaded file beside the notebook, so that the call shown can find it again."""

import hashlib
import re
from pathlib import Path

from workbench.files import atomic

FOLDER = Path("uploads")


def keep(name: str, content: bytes) -> str:
    """Write the file under its own name, in place of no other, and return its path."""
    plain = re.sub(r"[^\w.+ -]", "_", re.split(r"[/\\]", name)[-1]).strip(". ") or "upload"
    path = FOLDER / plain
    if path.exists() and not (path.is_file() and path.read_bytes() == content):
        path = FOLDER / hashlib.sha256(content).hexdigest()[:8] / plain
    with atomic(path) as scratch:
        scratch.write_bytes(content)
    return path.as_posix()
