"""`workbench lab`."""

import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from workbench.files import atomic, bundled


def lab(
    folder: Annotated[Path, typer.Argument(help="Where to copy them.")] = Path(
        "workbench-notebooks"
    ),
    copy_only: Annotated[
        bool, typer.Option("--copy-only", help="Do not start JupyterLab.")
    ] = False,
) -> None:
    """Copy the notebooks to a folder, overwriting nothing, and open the tour in JupyterLab."""
    originals, copied = bundled("notebooks"), 0
    for original in sorted(originals.rglob("*.ipynb")):
        copy = folder / original.relative_to(originals)
        if not copy.exists():
            with atomic(copy) as scratch:
                scratch.write_bytes(original.read_bytes())
            copied += 1
    print(f"Copied {copied} notebooks to {folder}.", file=sys.stderr)
    if not copy_only:
        # From this Python, so that the widgets' front end and the kernel come from one install.
        command = [sys.executable, "-m", "jupyterlab", "tour.ipynb"]
        raise typer.Exit(subprocess.run(command, cwd=folder, check=False).returncode)
