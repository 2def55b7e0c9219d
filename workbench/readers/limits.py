"""How much may be read. Each limit is checked before the memory is spent."""

from workbench.errors import WorkbenchError

MOST_BYTES = 1 << 30
MOST_WORKBOOK_BYTES = 1 << 28
MOST_ROWS = 50_000_000
MOST_COLUMNS = 10_000
MOST_CELLS = 250_000_000


def check_bytes(size_bytes: int, most_bytes: int | None = None) -> None:
    most_bytes = most_bytes or MOST_BYTES
    if size_bytes > most_bytes:
        raise WorkbenchError(
            f"It holds over {most_bytes >> 20:,} MiB once unpacked, which is the limit. "
            "Split it, or keep only the columns that you need."
        )


def check_shape(rows: int, columns: int) -> None:
    if rows > MOST_ROWS or columns > MOST_COLUMNS or rows * columns > MOST_CELLS:
        raise WorkbenchError(
            f"It has {rows:,} rows of {columns:,} columns. The limits are {MOST_ROWS:,} rows, "
            f"{MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells. Split it, or keep fewer columns."
        )
