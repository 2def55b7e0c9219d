"""Accuracy on unseen programs, on real counters.  python -m benchmarks.events_real

Each program is left out in turn, and every method selects and fits again without it. The
baselines are plain least squares, written out here, on the same candidates.
"""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd

import workbench as wb

SAMPLES = Path(__file__).resolve().parents[2] / "shared" / "samples" / "counters"
K = 5


def best_of(values, sets):
    """Return the set that explains most. By QR, as some events are alike to eleven digits."""
    factor = np.linalg.qr(values - values.mean(axis=0), mode="r")
    bases = np.linalg.qr(factor[:, np.array(sets)].swapaxes(0, 1)).Q
    return list(sets[np.square(factor[:, -1] @ bases).sum(axis=1).argmax()])


def forward(values):
    chosen, events = [], range(values.shape[1] - 1)
    for _ in range(K):
        chosen = best_of(values, [[*chosen, event] for event in events if event not in chosen])
    return chosen


def best_subset(values):
    return best_of(values, list(itertools.combinations(range(values.shape[1] - 1), K)))


def top_correlations(values):
    return list(np.argsort(-np.abs(np.corrcoef(values.T)[-1, :-1]))[:K])


def left_out(table, events, time, method):
    values = table[[*events, time]].to_numpy(float)
    values /= values.std(axis=0)
    target, predicted = values[:, -1], np.empty(len(table))
    for program in table["Benchmark"].unique():
        held = (table["Benchmark"] == program).to_numpy()
        design = np.column_stack([np.ones(len(table)), values[:, method(values[~held])]])
        predicted[held] = design[held] @ np.linalg.lstsq(design[~held], target[~held])[0]
    errors = predicted - target
    return 1 - np.mean(errors**2) / target.var(), np.abs(errors / target).mean()


def cases():
    leon3 = pd.read_csv(SAMPLES / "LEON3_BEEBS_coarsegrain.data", sep="\t")
    yield "LEON3", leon3, {"time": "time(tot)"}
    yield "LEON3, with stalls", leon3, {"time": "time(tot)", "stalls": True}
    for file in (1, 2):
        samples = pd.read_csv(SAMPLES / f"xu3_cBench_el{file}_big.data", sep="\t")
        yield (
            f"XU3, file {file}",
            samples.groupby(list(samples.columns[1:4])).sum().reset_index(),
            {},
        )


def main():
    rows = {}
    for name, table, options in cases():
        selection = wb.select_events(table, k=K, **options)
        scores = {"select_events": (selection.r2, selection.relative_error)}
        for method in (forward, best_subset, top_correlations):
            scores[method.__name__] = left_out(table, selection.candidates, selection.time, method)
        rows[name] = {method: f"{r2:.5f} ({error:.1%})" for method, (r2, error) in scores.items()}
    print("Held-out R² (mean relative error)")
    print(pd.DataFrame(rows).T.to_string())


if __name__ == "__main__":
    main()
