"""The runs table: its reserved columns, and how analyses find their way round any DataFrame."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pandas as pd

from workbench.errors import WorkbenchError, suggest
from workbench.files import PathLike, atomic

FloatArray = npt.NDArray[np.float64]
IntArray = npt.NDArray[np.int64]

IDENTITY = ("program", "platform", "scenario", "config")
"""Runs that differ in one of these are unlike, and are never pooled in silence."""
BOOKKEEPING = ("simulated", "clock_hz", "run", "activation", "seed", "group")
TIMES = ("cycles", "seconds")
RESERVED = (*IDENTITY, *BOOKKEEPING, *TIMES)


def require_table(table: object) -> pd.DataFrame:
    """Return `table` if it is a DataFrame with rows and distinct column names."""
    if not isinstance(table, pd.DataFrame):
        raise WorkbenchError(
            f"Expected a DataFrame of runs, not {type(table).__name__}. "
            "wb.measure() and wb.read() give one."
        )
    if table.empty:
        raise WorkbenchError("The table has no runs.")
    if table.columns.has_duplicates:
        name = table.columns[table.columns.duplicated()][0]
        raise WorkbenchError(f"The table has two columns named '{name}'. Rename or drop one.")
    return table


def require_column(table: pd.DataFrame, name: str) -> str:
    """Return `name` if the table has such a column."""
    if name not in table.columns:
        raise WorkbenchError(f"The table has no column '{name}'. {suggest(name, table.columns)}")
    return name


def numeric_columns(table: pd.DataFrame) -> list[str]:
    """Return the columns that hold numbers and are not bookkeeping."""
    return [
        name
        for name in table.select_dtypes("number").columns
        if name not in IDENTITY and name not in BOOKKEEPING
    ]


def time_column(table: pd.DataFrame, time: str | None = None) -> str:
    """Return the column that holds execution time: the one named, or the only likely one."""
    numeric = numeric_columns(table)
    if time is not None:
        if not pd.api.types.is_numeric_dtype(table[require_column(table, time)]):
            raise WorkbenchError(f"Column '{time}' does not hold numbers. {suggest(None, numeric)}")
        return time
    for likely in (*TIMES, "cpu_cycles", "time"):
        for name in numeric:
            if str(name).lower() == likely:
                return name
    if len(numeric) == 1:
        return numeric[0]
    raise WorkbenchError(
        "Cannot tell which column is the execution time. Name it with time= (--time). "
        + suggest("time", numeric)
    )


def split_unlike(
    table: pd.DataFrame, by: str | Sequence[str] | None = None
) -> dict[str, pd.DataFrame]:
    """Split the table into sets of like runs, by a readable key. One set has the key ''."""
    named = [require_column(table, name) for name in ([by] if isinstance(by, str) else by or [])]
    keys: list[str] = []
    for name in dict.fromkeys([*named, *IDENTITY]):
        # A column joins the key only where it tells more runs apart than those before it.
        if name in table.columns and table[name].nunique(dropna=False) > 1:
            before = len(table[keys].drop_duplicates()) if keys else 1
            if len(table[[*keys, name]].drop_duplicates()) > before:
                keys.append(name)
    if not keys:
        return {"": table}
    parts = table.groupby(keys, sort=False, dropna=False, observed=True)
    return {" / ".join(map(str, key)): part for key, part in parts}


def is_simulated(table: pd.DataFrame) -> bool:
    """Say whether any run comes from a model and not from hardware."""
    return "simulated" in table.columns and bool(table["simulated"].eq(True).any())


def save_table(table: pd.DataFrame, path: PathLike) -> None:
    """Write the table atomically, as CSV or Parquet according to the file's suffix."""
    with atomic(require_table_path(path)) as scratch:
        if scratch.suffix.lower() == ".parquet":
            table.to_parquet(scratch, index=False)
        else:
            table.to_csv(scratch, index=False)


def require_table_path(path: PathLike) -> Path:
    """Return `path` if `save_table` knows its format. Call it before work that could be lost."""
    if Path(path).suffix.lower() not in (".csv", ".parquet"):
        raise WorkbenchError(f"Cannot tell the format of {path}. End its name in .csv or .parquet.")
    return Path(path)
