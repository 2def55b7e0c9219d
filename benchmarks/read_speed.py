"""How long `wb.read` takes, as a ratio to `pandas.read_csv` on the clean file.

python benchmarks/read_speed.py [--rows 1000000]
"""

import argparse
import gzip
import tempfile
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import workbench as wb

REPEATS = 3


def dialects(rows: int) -> Iterator[tuple[str, str, bytes]]:
    """Yield each dialect's name, the clean text of its table, and the table in that dialect."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"cycles": rng.integers(10**6, 10**8, rows), "INS": rng.integers(10**4, 10**6, rows)}
    )
    clean = table.to_csv(index=False)
    header, _, body = clean.partition("\n")
    yield "clean", clean, clean.encode()
    yield (
        "semicolons, trailing spaces, CRLF",
        clean,
        clean.replace(",", ";").replace("\n", " \r\n").encode(),
    )
    yield "aligned with spaces", clean, clean.replace(",", "   ").encode()
    yield "title, header repeated", clean, f"Board A\n{clean}{header}\n5,6\n".encode()
    yield "UTF-16", clean, clean.encode("utf-16")
    yield "gzip", clean, gzip.compress(clean.encode(), 1)
    grouped = "".join(f"{a:,};{b:,}\n" for a, b in table.to_numpy().tolist())
    yield "thousands separators", clean, f"cycles;INS\n{grouped}".encode()
    timed = "time (ms),INS\n" + body.replace(",", ".25,")
    yield "decimal commas", timed, timed.replace(",", ";").replace(".", ",").encode()
    yield "units in the cells", timed, ("time,INS\n" + body.replace(",", ".25 ms,")).encode()
    saved = table.assign(program="bsort", platform="pi3", config="c1", run=table.index).to_csv(
        index=False
    )
    yield "a saved runs table", saved, saved.encode()


def seconds(reader: Callable[[Path], object], path: Path, content: bytes) -> float:
    path.write_bytes(content)
    return min(timeit.repeat(partial(reader, path), number=1, repeat=REPEATS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    print(f"{'dialect':36}{'seconds':>9}{'/ pandas':>10}{'/ a tenth of the rows':>23}")
    with tempfile.TemporaryDirectory() as folder:
        path, baselines = Path(folder, "runs"), {}
        for (name, clean, content), (*_, tenth) in zip(
            dialects(rows), dialects(rows // 10), strict=True
        ):
            if clean not in baselines:
                baselines[clean] = seconds(pd.read_csv, path, clean.encode())
            whole, part = seconds(wb.read, path, content), seconds(wb.read, path, tenth)
            print(f"{name:36}{whole:9.3f}{whole / baselines[clean]:10.2f}{whole / part:23.1f}")


if __name__ == "__main__":
    main()
