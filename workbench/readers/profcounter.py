"""ProfCounter's log, as the binary buffer or as the table that its host program prints."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from workbench.errors import WorkbenchError, warn

FIFO_STAMPS = 256
_CYCLE_BITS = 60
_IDS = 12
_LONGEST_BELIEVABLE_CYCLES = 1 << 44  # two days at 100 MHz
_ROW = re.compile(r"[\s|]*\d+(?:[\s|:]+\d+(?:\.\d+)?){4,8}[\s|]*")


def recognises(data: bytes) -> bool:
    """Say whether a file, or its first few kilobytes, looks like a ProfCounter log."""
    return any(len(stamps) > 1 for stamps in _launches(data, "", whole=False))


def stamps(data: bytes, name: str) -> pd.DataFrame:
    """Return a row for each stamp: `launch`, `id` and `cycle`. Warn if some may have been lost."""
    launches = _launches(data, name, whole=True)
    if not launches:
        raise WorkbenchError(
            f"{name} holds no ProfCounter stamps. Give the log buffer as it was read from the "
            "board, or the host program's output with its table."
        )
    rows = [(launch, *stamp) for launch, items in enumerate(launches) for stamp in items]
    table = pd.DataFrame(rows, columns=["launch", "id", "cycle"])
    filled = not _is_text(data) and len(table) * 8 == len(data) and len(table) >= 64
    filled &= len(table).bit_count() == 1
    table["may_have_overflowed"] = filled | (
        table.groupby("launch")["id"].transform("size") >= FIFO_STAMPS
    )
    if table["may_have_overflowed"].any():
        why = "fills its buffer" if filled else f"has {FIFO_STAMPS} or more stamps in a launch"
        warn(
            f"{name} may have overflowed: it {why}, and ProfCounter drops stamps in silence. "
            "A segment may then span several. Take fewer checkpoints."
        )
    return table


def parse(data: bytes, name: str) -> pd.DataFrame:
    """Return a row for each stretch between two stamps.

    `segment` names its two checkpoints, and `iteration` counts that segment within its `launch`.
    The iterations of a launch share its inputs and its state, so they are not independent runs.
    """
    log = stamps(data, name)
    before = log.groupby("launch")[["id", "cycle"]].shift().astype("Int64")
    log = log[before["id"].notna()]
    if log.empty:
        raise WorkbenchError(
            f"{name} has only one stamp a launch. A segment needs two checkpoints."
        )
    segment = before["id"].dropna().astype(str) + " -> " + log["id"].astype(str)
    table = pd.DataFrame(
        {
            "program": Path(name).stem,
            "segment": segment,
            "simulated": False,
            "launch": log["launch"],
            "iteration": log.groupby(["launch", segment]).cumcount(),
            "cycles": (log["cycle"] - before["cycle"].dropna()).astype("int64"),
            "may_have_overflowed": log["may_have_overflowed"],
        }
    )
    return table.reset_index(drop=True)


def _is_text(data: bytes) -> bool:
    return b"\0" not in data[:4096]


def _launches(data: bytes, name: str, *, whole: bool) -> list[list[tuple[int, int]]]:
    if _is_text(data):
        return _printed(data.decode(errors="replace"), name if whole else None)
    words = np.frombuffer(data[: len(data) // 8 * 8], "<u8")
    words = words[: np.argmax(np.append(words, np.uint64(0)) == 0)]
    ids, cycles = (part.astype(np.int64) for part in np.divmod(words, np.uint64(1 << _CYCLE_BITS)))
    sound = (ids < _IDS).all() and (np.diff(cycles) > 0).all()
    if not (len(words) and sound and cycles[-1] < _LONGEST_BELIEVABLE_CYCLES):
        return []
    if whole and len(data) % 8:
        warn(f"{name} ends in the middle of a stamp, so it has been cut short.")
    return [list(zip(ids.tolist(), cycles.tolist(), strict=True))]


def _printed(text: str, name: str | None) -> list[list[tuple[int, int]]]:
    """Pick the table's rows out of the console's output, by the sums that tie their columns."""
    launches: list[list[tuple[int, int]]] = []
    origin = last_index = 0
    for number, line in enumerate(text.splitlines(), 1):
        if not _ROW.fullmatch(line):
            continue
        index, cycle, *rest, checkpoint = (int(x) for x in re.findall(r"(?<![\d.])\d+", line))
        if index <= 1 and not any(rest) and checkpoint < _IDS:
            launches.append([(checkpoint, cycle)])
            origin, last_index = cycle, index
        elif launches:
            tied = {cycle - origin, cycle - launches[-1][-1][1]} <= set(rest)
            if tied and index == last_index + 1 and checkpoint < _IDS:
                launches[-1].append((checkpoint, cycle))
                last_index = index
            elif name is not None and cycle - origin in rest:
                raise WorkbenchError(
                    f"{name}, line {number}: this row does not follow from the one before, so rows "
                    "are missing or damaged. Save the host program's whole output."
                )
    return launches
