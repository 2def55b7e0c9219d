import numpy as np
import pandas as pd
import pytest

import workbench as wb


@pytest.fixture
def suite(planted):
    costs = {"a": (30, 20), "b": (10, 25), "c": (50, 40), "odd": (0, 0, 0, 0, 0, 30)}
    parts = [
        planted(seed, 300, 8, c).assign(program=p) for seed, (p, c) in enumerate(costs.items())
    ]
    return pd.concat(parts, ignore_index=True)


def test_each_program_has_its_own_events_and_costs(suite):
    selection = wb.select_events(suite, k=3)
    assert set(selection.parts["a"].events) == {"E0", "E1"}
    assert selection.parts["odd"].events == ("E5",)
    assert set(selection.events) == {"E0", "E1", "E5"}
    costs = selection.common["c"].to_frame().set_index("event")["cost"]
    assert costs["E0"] == pytest.approx(50, abs=1)
    assert (selection.predict(suite) - suite["cycles"]).std() == pytest.approx(500, rel=0.1)


def test_the_common_events_are_judged_on_programs_left_out(suite):
    selection = wb.select_events(suite, k=3)
    judged = selection.suite.set_index("part")
    assert judged.loc["odd", "common_r2"] < 0.8 < 0.95 < judged.loc["odd", "own_r2"]
    assert selection.r2 == pytest.approx(judged["common_r2"].mean())
    assert any("odd" in doubt for doubt in selection.doubts)


def test_a_program_is_left_out_with_all_its_scenarios(suite):
    judged = wb.select_events(suite.assign(scenario=["x", "y"] * 600), k=3).suite.set_index("part")
    assert judged.loc["odd / x", "common_r2"] < 0.8


def test_separate_costs_predict_no_unknown_program(suite):
    with pytest.raises(wb.WorkbenchError, match="pooled=True"):
        wb.select_events(suite).predict(suite.assign(program="new"))


@pytest.mark.parametrize("column", ["program", "Benchmark"])
def test_repeats_of_a_program_do_not_leak_across_folds(column):
    rng = np.random.default_rng(0)
    programs = pd.DataFrame(rng.normal(100, 10, (15, 21))).add_prefix("E")
    programs[column] = [f"p{i}" for i in range(15)]
    table = pd.concat([programs] * 8).rename(columns={"E20": "cycles"})
    table = table.sample(frac=1, random_state=0)
    assert wb.select_events(table.drop(columns=column)).r2 > 0.5
    assert wb.select_events(table).events == ()


def forward_on_programs_left_out(table, events, time):
    counts, target = (table[events] / table[events].std()).to_numpy(), table[time].to_numpy(float)
    design, errors = np.column_stack([np.ones(len(table)), counts]), []
    for program in table["Benchmark"].unique():
        held, chosen = (table["Benchmark"] == program).to_numpy(), [0]
        for _ in range(5):
            sets = [[*chosen, e] for e in range(1, len(events) + 1) if e not in chosen]
            fits = [np.linalg.lstsq(design[~held][:, s], target[~held]) for s in sets]
            best = np.argmin([fit[1].sum() if fit[1].size else np.inf for fit in fits])
            chosen = sets[best]
        errors += list(target[held] - design[held][:, chosen] @ fits[best][0])
    return 1 - np.mean(np.square(errors)) / target.var()


@pytest.mark.parametrize("stalls", [False, True])
def test_leon3_beats_forward_selection_without_its_clocks(samples, stalls):
    table = pd.read_csv(samples / "counters" / "LEON3_BEEBS_coarsegrain.data", sep="\t")
    events = [name for name in table.columns[9:] if stalls or "hold" not in name]
    selection = wb.select_events(table, time="time(tot)", stalls=stalls)
    assert set(selection.candidates) == set(events)
    assert selection.r2 >= forward_on_programs_left_out(table, events, "time(tot)")
    assert (selection.to_frame()["cost"] > 0).all()
    assert "programs held out" in selection.headline


@pytest.mark.parametrize("file", [1, 2])
def test_xu3_beats_forward_selection_and_is_called_poor(samples, file):
    table = pd.read_csv(samples / "counters" / f"xu3_cBench_el{file}_big.data", sep="\t")
    table = table.groupby(list(table.columns[1:4]), as_index=False).sum()
    events = [name for name in table.columns[9:] if name != "SW_INCR"]
    selection = wb.select_events(table)
    assert set(selection.candidates) == set(events)
    assert 0.5 > selection.r2 >= forward_on_programs_left_out(table, events, "CPU_CYCLES")
    assert "poorly" in selection.conclusion
