import pytest

import workbench as wb


def test_a_changed_copy_of_a_platform_file_is_a_platform(write):
    original = wb.list_platforms().set_index("name").loc["pi3", "file"]
    with open(original, encoding="utf-8") as file:  # noqa: PTH123
        mine = write("mine.toml", file.read().replace("counters = 6", "counters = 2"))
    runs = wb.measure("pid", runs=4, platform=mine, events=["LD_RETIRED", "ST_RETIRED", "BR_COND"])
    assert (runs["platform"][0], runs["group"].tolist()) == ("mine", [0, 1, 0, 1])


def test_a_slower_l2_costs_its_cycles_at_each_access():
    slower = wb.load_platform("simple", changes={"l2.latency_cycles": 17})
    before, after = (
        wb.measure("crc32", runs=1, platform=platform, events="L2D_CACHE")
        for platform in ("simple", slower)
    )
    assert after["cycles"][0] - before["cycles"][0] == pytest.approx(
        7 * before["L2D_CACHE"][0], abs=7
    )
    assert after["config"][0] != before["config"][0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"l1d.way": 2}, "no setting 'l1d.way'. Did you mean 'ways'"),
        ({"l1.ways": 2}, "no section 'l1'"),
        ({"l1d.ways": 3}, "l1d.size_bytes .* power of two"),
        ({"l1d.ways": 0}, "l1d.ways must be 1 or more"),
        ({"l2.policy": "LRU!"}, "Did you mean 'lru'"),
        ({"counters": "six"}, "whole number"),
        ({"l2.line_bytes": 32}, "same line_bytes"),
        ({"dram.refresh_cycles": 10**6}, "must exceed"),
    ],
)
def test_a_wrong_setting_is_named(changes, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        wb.load_platform("pi3", changes=changes)


def test_a_file_from_a_later_release_is_refused(write):
    with pytest.raises(wb.WorkbenchError, match="format 99"):
        wb.load_platform(write("new.toml", "format = 99"))
