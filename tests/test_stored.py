"""Files as each release stored them. Never edit one: add a new one for a new format.

Runs tables are in readers/stored, and a suite of memory tests in memtest/format_1.
"""

from pathlib import Path

import pytest

import workbench as wb

STORED = Path(__file__).with_name("stored")


def test_a_task_file_with_its_platform_and_saved_inputs_opens():
    runs = wb.measure(STORED / "task-1.toml", events="EXT_MEM_REQ_NC")
    # The loop tests its condition 10 * count + 7 + 1 + 2 + 1 times, for counts of 3 and 5.
    assert runs["EXT_MEM_REQ_NC"].tolist() == [41, 61]
    assert runs[["program", "platform", "scenario"]].iloc[0].tolist() == [
        "stored",
        "platform-1",
        "as stored",
    ]


@pytest.mark.parametrize("platform", [None, STORED / "fpga-1.toml"])
def test_a_kernel_file_and_its_platforms_open(platform):
    found = wb.profile(STORED / "kernel-1.toml", platform=platform)
    assert found.outputs["x"].tolist() == [3, 6, 9, 12]
    assert found.platform == ("fpga-1" if platform else "gpu-1")


def test_a_batch_opens():
    index = wb.report(STORED / "batch-1.yaml", output="out")
    assert "Stored batch" in index.read_text(encoding="utf-8")
    assert len(list(index.parent.glob("scaled*.html"))) == 1
