"""Every WCET method on real traces: fit each tenth, and hold its 1e-9 figures against the rest."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import workbench as wb
from benchmarks.wcet_laws import PLAIN, plain_envelope
from workbench.wcet.methods import METHODS

SAMPLES = Path(__file__).resolve().parents[2] / "shared" / "samples" / "pi3-times"


def assess(times: np.ndarray, method: str) -> dict[str, object]:
    if method == PLAIN:
        tail = plain_envelope(times, 1e-9)
        return {"tail": tail, "bound": max(tail, 1.2 * times.max()), "verdict": ""}
    try:
        estimate = wb.estimate_wcet(times, method=method, unit="cycles")
    except wb.WorkbenchError:
        return {"verdict": "refused"}
    return {"tail": estimate.tail(), "bound": estimate.bound(), "verdict": estimate.verdict}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=SAMPLES, help="of CSV traces")
    parser.add_argument("--pieces", type=int, default=10)
    parser.add_argument("--methods", nargs="+", default=list(METHODS), choices=list(METHODS))
    options = parser.parse_args()
    rows = []
    for path in sorted(options.folder.glob("*.csv")):
        trace = pd.read_csv(path, sep=";").iloc[:, 0].to_numpy(float)
        pieces = np.array_split(trace, options.pieces)
        for index, piece in enumerate(pieces):
            rest = max(other.max() for other in pieces[:index] + pieces[index + 1 :])
            known = {"trace": path.stem, "rest": rest, "maximum": trace.max()}
            rows += [known | {"method": m} | assess(piece, m) for m in (*options.methods, PLAIN)]
    if not rows:
        parser.error(f"{options.folder} holds no CSV file")
    fits = pd.DataFrame(rows)
    exceeded, supported = fits["bound"] < fits["rest"], fits["verdict"] == "supported"
    counts = {
        "fits": 1,
        "refused": fits["verdict"] == "refused",
        "tail exceeded": fits["tail"] < fits["rest"],
        "bound exceeded": exceeded,
        "supported": supported,
        "supported and exceeded": supported & exceeded,
    }
    summary = pd.DataFrame(counts).groupby(fits["method"], sort=False).sum()
    summary["bound / maximum"] = (fits["bound"] / fits["maximum"]).groupby(fits["method"]).median()
    print(summary.round(3).to_string())
    first = fits[fits["method"] == options.methods[0]]
    print(f"\nVerdicts of {options.methods[0]}\n{pd.crosstab(first['trace'], first['verdict'])}")


if __name__ == "__main__":
    main()
