"""Time to select among 60 events in 100,000 runs.  python -m benchmarks.events_speed

The yardstick is one statsmodels fit of all the events, in the same process.
"""

import timeit

import numpy as np
import statsmodels.api as sm

import workbench as wb
from benchmarks.events_planted import planted

RUNS, EVENTS = 100_000, 60


def seconds(work, *arguments, **options):
    return min(timeit.repeat(lambda: work(*arguments, **options), number=1, repeat=2))


def main():
    table, _ = planted(0, RUNS, EVENTS)
    names, turn = table.columns[:EVENTS], np.arange(RUNS)
    design, time = sm.add_constant(table[names].to_numpy(float)), table["cycles"].to_numpy()
    yardstick = seconds(lambda: sm.OLS(time, design).fit())
    grouped = table.assign(**{n: table[n].where(turn % 10 == i // 6) for i, n in enumerate(names)})
    cases = {
        **{method: (table, {"method": method}) for method in ("auto", "forward", "subset")},
        "k = 10": (table, {"k": 10}),
        "in ten groups": (grouped, {}),
        "15 programs": (table.assign(program=(turn % 15).astype(str)), {}),
    }
    print(f"{'one fit':14} {yardstick:5.2f} s")
    for name, (runs, options) in cases.items():
        taken = seconds(wb.select_events, runs, **options)
        print(f"{name:14} {taken:5.2f} s  {taken / yardstick:4.1f} x")


if __name__ == "__main__":
    main()
