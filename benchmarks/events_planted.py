"""Are planted causes found, and is noise left alone?  python -m benchmarks.events_planted

The tables have 50 events that share eight hidden factors. Five are causes, or none is.
"""

import argparse

import numpy as np
import pandas as pd

import workbench as wb
from benchmarks.events_rounds import TOLERANCE, Replay, score
from workbench.campaign.collect import Campaign
from workbench.campaign.discover import discover
from workbench.events.candidates import Request


def planted(seed, runs, events=50, causes=5):
    """Return a table, and the cost of each cause. They explain 95% of the time's variation."""
    rng = np.random.default_rng(seed)
    shared = rng.normal(size=(runs, 8)) @ rng.normal(size=(8, events))
    counts = (10_000 + 100 * (shared + rng.normal(size=(runs, events)))).round()
    table = pd.DataFrame(counts, columns=[f"E{i}" for i in range(events)]).astype("Int64")
    names = rng.choice(table.columns, causes, replace=False)
    costs = pd.Series(rng.uniform(10, 30, causes), names)
    time = table[names].to_numpy(float) @ costs.to_numpy()
    noise = rng.normal(size=runs) * (time.std() / np.sqrt(19) if causes else 1000)
    return table.assign(cycles=(1e6 + time + noise).round(), program="planted"), costs


def in_rounds(table):
    events = [name for name in table if name.startswith("E")]
    return discover([Campaign(Replay(table, events, 6), progress=False)], Request(), len(table))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20, help="a fifth as many are run in rounds")
    seeds = parser.parse_args().seeds
    found = covered = 0
    claims = dict.fromkeys(["normal", "heavy-tailed", "20 runs"], 0)
    for seed in range(seeds):
        table, costs = planted(seed, 1000)
        frame = wb.select_events(table).to_frame().set_index("event").reindex(costs.index)
        found += frame["cost"].notna().all()
        covered += costs.between(frame["low"], frame["high"]).sum()
        noise, _ = planted(seed, 1000, causes=0)
        wild = pd.DataFrame(np.random.default_rng(seed).pareto(1.5, (1000, 51)))
        kinds = [noise, wild.add_prefix("E").rename(columns={"E50": "cycles"}), noise.head(20)]
        for kind, runs in zip(claims, kinds, strict=True):
            claims[kind] += bool(wb.select_events(runs).events)
    print(f"Complete tables of 1,000 runs: exactly the five causes in {found} of {seeds}")
    print(f"95% intervals that hold the true cost: {covered} of {5 * seeds}")
    print(f"Claims on noise, of {seeds} each: {claims}")
    found = near = claimed = 0
    for seed in range(seeds // 5):
        table, costs = planted(seed, 8000)
        train, test = table.head(6000), table.tail(2000)
        events = in_rounds(train).events
        found += set(events) == set(costs.index)
        near += score(train, test, events) >= score(train, test, costs.index) - TOLERANCE
        claimed += bool(in_rounds(planted(seed, 6000, causes=0)[0]).events)
    print(
        f"Six registers and 6,000 runs, of {seeds // 5}: exactly the five in {found}, within "
        f"{TOLERANCE} of their R² in {near}, claims on noise in {claimed}"
    )


if __name__ == "__main__":
    main()
