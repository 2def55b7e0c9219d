"""Files of recorded inputs: any table, or the .npz in which a search saves what it found."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from workbench.errors import WorkbenchError
from workbench.files import PathLike, atomic
from workbench.readers.read import read_plain

INPUTS_FORMAT = 1
_VERSION, _RECORDED = "#format", "#recorded"  # no C name can start so


def read_recorded(path: Path) -> dict[str, Any]:
    """Return a file's inputs by name, with a Series for each that changes from row to row."""
    if path.suffix.lower() != ".npz":
        return {str(name).strip(): column for name, column in read_plain(path).items()}
    try:
        with np.load(path, allow_pickle=False) as archive:
            arrays = dict(archive)
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        reason = getattr(error, "strerror", None) or "it is not a .npz of plain arrays"
        raise WorkbenchError(f"Cannot read the inputs in {path}: {reason}.") from None
    if np.any(arrays.pop(_VERSION, 1) != INPUTS_FORMAT):
        raise WorkbenchError(f"{path} is from a later release. Upgrade Timing Workbench.")
    recorded = set(arrays.pop(_RECORDED, []))
    return {n: pd.Series(list(a)) if n in recorded else a[()] for n, a in arrays.items()}


def write_recorded(inputs: Mapping[str, Any], path: PathLike) -> None:
    """Write inputs so that `read_recorded` gives them back."""
    if Path(path).suffix != ".npz":
        raise WorkbenchError(f"Inputs are saved as NumPy arrays, so {path} must end in .npz.")
    recorded = [name for name, item in inputs.items() if isinstance(item, pd.Series)]
    arrays = {n: np.stack(list(item)) if n in recorded else item for n, item in inputs.items()}
    arrays |= {_VERSION: INPUTS_FORMAT, _RECORDED: np.array(recorded, str)}
    # np.savez takes names as keywords, where an input called "file" would collide.
    with atomic(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array, allow_pickle=False)
