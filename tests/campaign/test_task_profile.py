import pytest

import workbench as wb


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("qsort", {}),
        ("aes", {"caches": "warm", "interrupt_cycles": 10_000}),
        ("hashmap", {"corunners": ["stream"]}),
        ("controller", {"activations": 10}),
    ],
)
def test_lines_and_functions_sum_to_the_measured_run(name, options):
    events = ["INST_RETIRED", "L1D_CACHE_REFILL", "BR_MIS_PRED"]
    row = wb.measure(name, runs=14, seed=4, events=events, **options).iloc[13]
    found = wb.profile(name, run=13, seed=4, **options)
    assert found.cycles == found.functions["cycles"].sum() == row["cycles"]
    assert found.lines[["cycles", *events]].sum().tolist() == row[["cycles", *events]].tolist()
    assert (found.lines["compute_cycles"] >= 0).all()


def test_the_slowest_activation_of_the_controller_is_its_analysis_of_vibration():
    slowest, typical = (wb.profile("controller", run=which) for which in ("slowest", "typical"))
    assert slowest.cycles == wb.measure("controller")["cycles"].max()
    assert slowest.functions["function"][0] == "strongest_vibration"
    worst = typical.compare(slowest).lines.nlargest(1, "difference").iloc[0]
    assert (worst["file_after"], worst["line_after"]) == ("filters.c", 14)


def test_time_in_the_library_is_named_by_function_and_outputs_are_kept(write):
    text = "char a[9000], b[9000]; int main(void) { __builtin_memcpy(a, b, sizeof a); }"
    found = wb.profile(write("copy.c", text), inputs={"b": 7}, run=0)
    assert found.hottest(1)["source"].tolist() == ["memcpy"]
    assert set(found.outputs["a"]) == {7}
