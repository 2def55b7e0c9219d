"""Keeps runs on disk as they finish, since those from real hardware cannot be made again."""

from pathlib import Path

import pandas as pd

from workbench.errors import WorkbenchError
from workbench.files import PathLike
from workbench.tables import defuse, require_table_path, save_table


class Journal:
    """Appends rows to a CSV file beside the output, until the whole table replaces it."""

    def __init__(self, output: PathLike) -> None:
        self.output = require_table_path(output)
        self.path = self._unused_path()
        self._started = False

    def _unused_path(self) -> Path:
        """Spare the journal of an earlier campaign that was cut short."""
        path, number = self.output.with_suffix(".partial.csv"), 1
        while path.exists():
            number += 1
            path = self.output.with_suffix(f".partial{number}.csv")
        return path

    def append(self, rows: pd.DataFrame) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            defuse(rows).to_csv(
                self.path, mode="a", header=not self._started, index=False, lineterminator="\n"
            )
        except OSError as error:
            raise WorkbenchError(
                f"Cannot write {self.path}: {error.strerror or error}. Choose another place."
            ) from None
        self._started = True

    def finish(self, table: pd.DataFrame) -> None:
        save_table(table, self.output)
        if self._started:
            self.path.unlink(missing_ok=True)
