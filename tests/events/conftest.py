import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def planted():
    """A function that makes a table of correlated events, of which the first few are the causes."""

    def make(seed=0, runs=1000, events=12, costs=(30, 20, 15), noise=500):
        rng = np.random.default_rng(seed)
        shared = rng.normal(size=(runs, 4)) @ rng.normal(size=(4, events))
        counts = (10_000 + 100 * (shared + rng.normal(size=(runs, events)))).round()
        time = 1e5 + counts[:, : len(costs)] @ np.array(costs) + noise * rng.normal(size=runs)
        return pd.DataFrame(counts).add_prefix("E").assign(cycles=time)

    return make


@pytest.fixture
def in_groups():
    """A function that hides, in each run, the events outside its group."""

    def hide(table, groups):
        turn = np.arange(len(table)) % len(groups)
        return table.assign(
            **{
                name: table[name].where(np.array([name in group for group in groups])[turn])
                for name in table.columns.drop("cycles")
            }
        )

    return hide
