import shlex
import subprocess

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from workbench.events import groups, rounds
from workbench.events.candidates import Request, prepare

APART = [["E0", "E3", "E4", "E5"], ["E1", "E6", "E7", "E8"], ["E2", "E9", "E10", "E11"]]


def test_only_events_counted_together_are_chosen(planted, in_groups):
    table = in_groups(planted(), APART)
    selection = wb.select_events(table, k=3)
    assert any(set(selection.events) <= set(group) for group in APART)
    assert selection.predict(table).notna().sum() == selection.fit.nobs < 335
    assert any("never counted together" in doubt for doubt in selection.doubts)
    assert all(len(group) <= 4 for group in selection.next_groups)


def test_following_the_next_groups_by_hand_finds_the_causes(planted, in_groups):
    fresh = iter(np.array_split(np.arange(6000), 6))
    everything = planted(runs=6000)
    table = in_groups(everything.iloc[next(fresh)], APART)
    while planned := wb.select_events(table, k=3).next_groups:
        table = pd.concat([table, in_groups(everything.iloc[next(fresh)], planned)])
    assert set(wb.select_events(table, k=3).events) == {"E0", "E1", "E2"}


def test_a_small_group_that_missed_the_slow_runs_does_not_win(planted):
    table = planted(runs=3000, costs=(30,))
    table.loc[100::50, "cycles"] += 50_000
    table.loc[:39, "E1"] = table.loc[:39, "E0"]
    table.loc[:39, "E0"] = table.loc[40:, "E1"] = np.nan
    assert wb.select_events(table[["E0", "E1", "cycles"]]).events == ("E0",)


def test_other_runs_that_counted_the_chosen_events_must_agree(planted, in_groups):
    table = in_groups(
        planted(runs=1200, costs=(30,), events=5), [["E0", f"E{i}"] for i in (1, 2, 3, 4)]
    )
    table.loc[(table.index % 4 > 0) & (table.index % 101 == 0), "cycles"] += 25_000
    truth = table["E0"].corr(table["cycles"]) ** 2
    assert wb.select_events(table).r2 == pytest.approx(truth, abs=0.03)


def test_a_stand_in_is_found_in_another_group(planted, in_groups):
    table = planted(costs=(30,), events=3).eval("twin = 2 * E0")
    table = in_groups(table, [["E0", "E1"]] * 5 + [["E0", "twin"], ["E0", "E2"]])
    assert wb.select_events(table).to_frame()["stand_ins"].tolist() == [("twin",)]


def test_k_beyond_the_registers_says_what_cannot_be_known(planted):
    selection = wb.select_events(planted(), k=5, registers=2)
    assert len(selection.events) == 2
    assert any("No run can show how well 5" in doubt for doubt in selection.doubts)


def test_events_that_never_met_cannot_be_forced_together(planted, in_groups):
    with pytest.raises(wb.WorkbenchError, match="never counted together"):
        wb.select_events(in_groups(planted(), APART), include=["E0", "E1"])


def test_pooled_correlations_approach_those_of_the_complete_table(planted, in_groups):
    table = planted(runs=6000, events=4)
    pairs = [[f"E{a}", f"E{b}"] for a in range(4) for b in range(a)]
    data = prepare(in_groups(table, pairs), Request())
    evidence = rounds.gather(data, groups.measured_groups(data))
    assert evidence.matrix == pytest.approx(table.corr().to_numpy(), abs=0.04)


def test_perf_accepts_the_arguments_and_keeps_the_names(planted, in_groups, tool):
    table = in_groups(planted(events=3), [["E0", "E2"], ["E1", "E2"]])
    table.columns = ["L2D_CACHE_REFILL", "BR_MIS_PRED", "page-faults", "cycles"]
    arguments = wb.select_events(table, registers=3).perf_arguments[0]
    assert "r17/name=L2D_CACHE_REFILL/" in arguments
    command = [tool("perf"), "stat", "-x,", *shlex.split(arguments), "true"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if "perf_event_paranoid" in done.stderr or "ermission" in done.stderr:
        pytest.skip("perf may not count here")
    assert ",L2D_CACHE_REFILL" in done.stderr
