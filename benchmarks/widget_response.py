"""How soon a widget answers a control on 100,000 runs, beside the bare call that it wraps.

The times are the kernel's, and the best of three. A browser adds the transfer and the painting.
"""

import argparse
import itertools
import time

import numpy as np
import pandas as pd

import workbench as wb

RUNS, REPEATS = 100_000, 3
MOVES = {
    "events": {"k": (4, 5), "registers": (3, "auto"), "exclude": (("E0",), ())},
    "wcet": {
        "probability": (1e-6, 1e-9),
        "deadline": ("30000", "40000"),
        "threshold": ("99%", "auto"),
        "method": ("gumbel", "envelope"),
        "runs": (70_000, RUNS),
        "plot": ("histogram", "exceedance"),
    },
}


def make_runs(count, events):
    rng = np.random.default_rng(0)
    runs = pd.DataFrame(rng.poisson(100, (count, events))).add_prefix("E")
    return runs.assign(cycles=runs.iloc[:, :5] @ [80, 40, 20, 10, 5] + rng.poisson(900, count))


def respond(widget, control, value, runs):
    """Return the seconds to the answer in words, to the last picture, and of the call alone."""
    answered = []
    widget._answer.value = ""
    widget._answer.observe(note := lambda _: answered.append(time.perf_counter()), "value")
    started = time.perf_counter()
    widget.controls[control].value = value
    drawn = time.perf_counter()
    widget._answer.unobserve(note, "value")
    assert widget.error is None, widget.error
    exec(widget.code, {"wb": wb, "runs": runs})
    return answered[0] - started, drawn - started, time.perf_counter() - drawn


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=30)
    arguments = parser.parse_args()
    runs = make_runs(RUNS, arguments.events)
    print(f"{len(runs):,} runs of {arguments.events} events, in seconds")
    print(f"{'widget':8}{'control':13}{'answer':>8}{'pictures':>10}{'bare call':>11}")
    for view, moves in MOVES.items():
        for control, values in moves.items():
            widget = wb.explore(runs, view=view)
            turns = itertools.islice(itertools.cycle(values), REPEATS)
            answer, drawn, bare = np.min([respond(widget, control, v, runs) for v in turns], axis=0)
            print(f"{view:8}{control:13}{answer:8.2f}{drawn:10.2f}{bare:11.2f}")


if __name__ == "__main__":
    main()
