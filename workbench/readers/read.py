"""`wb.read`: from a file of measurements to the runs table."""

from pathlib import Path

import pandas as pd

from workbench.errors import WorkbenchError
from workbench.files import PathLike
from workbench.tables import IDENTITY, RESERVED, numeric_columns


def read(path: PathLike) -> pd.DataFrame:
    """Return the runs in a CSV or Parquet file.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("board.csv").write_text("cycles,BR_MIS_PRED\\n1200,7\\n1350,\\n")
    >>> read("board.csv")["BR_MIS_PRED"].tolist()
    [7, <NA>]
    """
    table = read_plain(path[0] if isinstance(path, list) else path)
    for name in numeric_columns(table):
        counts = table[name].dropna()
        if name not in RESERVED and (counts % 1 == 0).all() and (counts.abs() < 2**53).all():
            table[name] = table[name].astype("Int64")
    return table


def read_plain(path: PathLike) -> pd.DataFrame:
    """Return a file's table with its columns under their own names, such as recorded inputs."""
    try:
        with Path(path).open("rb") as file:
            is_parquet = file.read(4) == b"PAR1"
        if is_parquet:
            return pd.read_parquet(path)
        return pd.read_csv(path, dtype=dict.fromkeys(IDENTITY, str))
    except OSError as error:
        raise WorkbenchError(f"Cannot read {path}: {error.strerror or error}.") from None
    except ValueError as error:
        raise WorkbenchError(f"{path} is not a CSV or Parquet table: {error}") from None
