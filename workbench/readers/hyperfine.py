"""hyperfine's exports, to the runs table."""

from typing import Any

import pandas as pd

from workbench.errors import WorkbenchError

_SUMMARY_COLUMNS = {"command", "mean", "stddev", "median", "min", "max"}


def is_hyperfine(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(document.get("results"), list)


def read_hyperfine(document: dict[str, Any]) -> pd.DataFrame:
    """Return the runs of --export-json, with each command as a program."""
    try:
        return pd.concat([_runs(result) for result in document["results"]], ignore_index=True)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
        raise WorkbenchError(
            "It looks like hyperfine's JSON, but each result must have a 'command' and its "
            "'times'. Export it again with --export-json."
        ) from None


def _runs(result: dict[str, Any]) -> pd.DataFrame:
    seconds = pd.Series([float(time) for time in result["times"]], dtype=float)
    table = pd.DataFrame(
        {"program": str(result["command"]), "run": seconds.index, "seconds": seconds}
    )
    if (codes := result.get("exit_codes")) is not None:
        table["exit_code"] = pd.array(codes, dtype="Int64")  # null after a signal
        table["failed"] = table["exit_code"].ne(0).fillna(True).astype(bool)
    return table


def as_summary(table: pd.DataFrame) -> pd.DataFrame | None:
    """Return the table of --export-csv with its rows marked as means, or None for any other."""
    lower = table.rename(columns=str.lower)
    if not set(lower.columns) >= _SUMMARY_COLUMNS:
        return None
    durations = ("stddev", "median", "user", "system", "min", "max")
    names = {"command": "program", "mean": "seconds"} | {n: f"{n}_seconds" for n in durations}
    return lower.rename(columns=names).assign(summary=True)
