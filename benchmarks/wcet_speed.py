"""Time and memory of a full WCET estimate, beside pyextremes with its confidence intervals."""

import argparse
import subprocess
import sys
import time
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from pyextremes import EVA

import workbench as wb
from workbench.wcet.methods import METHODS

MILLION_RUNS = """
import resource, sys, numpy as np, workbench as wb
times = np.random.default_rng(0).gamma(4, 3000, 1_000_000).round() + 1e6
wb.estimate_wcet(times).compare()
unit = 1 if sys.platform == "darwin" else 1024
print(round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6))
"""


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def with_pyextremes(times: np.ndarray, method: str, samples: int) -> float:
    """Fit as this project's method of the same name does, at one run a second."""
    fit = wb.estimate_wcet(times, method=method).fit
    series = pd.Series(times, pd.date_range("2000-01-01", periods=len(times), freq="s"))

    def work() -> None:
        model = EVA(series)
        if fit.block:
            model.get_extremes("BM", block_size=f"{fit.block}s", errors="ignore")
        else:
            model.get_extremes("POT", threshold=fit.threshold, r="500ms")
        model.fit_model(distribution="genextreme" if fit.block else "genpareto")
        model.get_return_value(1e9, return_period_size="1s", alpha=0.9, n_samples=samples)

    return seconds(work)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=100, help="of pyextremes' bootstrap")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    times = np.random.default_rng(0).gamma(4, 3000, 100_000).round() + 1e6
    peer = {method: with_pyextremes(times, method, options.samples) for method in ("gev", "gpd")}
    for method, taken in peer.items():
        print(f"pyextremes {method}, {options.samples} bootstrap samples: {taken:.2f} s")
    for method, about in METHODS.items():
        taken = min(
            seconds(lambda method=method: wb.estimate_wcet(times, method=method).interval())
            for _ in range(3)
        )
        against = "gev" if about.setting == "block" else "gpd"
        print(f"{method:12} {taken:.3f} s, {peer[against] / taken:.0f}x pyextremes {against}")
    peak = subprocess.run([sys.executable, "-c", MILLION_RUNS], capture_output=True, check=True)
    print(f"A million runs, every method: {int(peak.stdout)} MB at the peak")


if __name__ == "__main__":
    main()
