"""OpenCL kernels: the bundled ones, and the user's own."""

import os
from pathlib import Path


def is_kernel(program: object) -> bool:
    """Say whether `program` names an OpenCL kernel and not a C task."""
    return isinstance(program, str | os.PathLike) and Path(program).suffix == ".cl"
