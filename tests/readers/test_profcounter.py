import numpy as np
import pytest

import workbench as wb
from workbench.readers import profcounter

STAMPS = [(0, 5000), (10, 5137), (10, 7192), (10, 7329), (11, 7330)]
LAYOUTS = {
    "plain": "{i} {t} {first} {step} {id}",
    "normalised": "| {i:2} | {t:9} | {first:9} | {step:9} || {n} | {m} | {k} | {id:9} |",
    "short": "| {id:6x} | {t:9} | {first:9} |",
}


def printed(layout, stamps=STAMPS):
    times = [stamps[0][1], *(cycle for _, cycle in stamps)]
    rows = [
        layout.format(
            i=i, t=t, id=n, first=t - times[0], step=t - times[i],
            n=t // 137, m=(t - times[0]) // 137, k=(t - times[i]) // 137,
        )
        for i, (n, t) in enumerate(stamps)
    ]  # fmt: skip
    return "\n".join(["Elapsed time: 1200 us", "| i | t(i) |", *rows, "Done 1 2 3", ""])


def binary(stamps, padding=3):
    return np.array([n << 60 | cycle for n, cycle in stamps] + [0] * padding, "<u8").tobytes()


@pytest.mark.parametrize("data", [binary(STAMPS), *(printed(x).encode() for x in LAYOUTS.values())])
def test_every_form_of_log_gives_segments_keyed_by_their_two_checkpoints(tmp_path, data):
    (tmp_path / "board.log").write_bytes(data)
    table = wb.read("board.log")
    assert table["segment"].tolist() == ["0 -> 10", "10 -> 10", "10 -> 10", "10 -> 11"]
    assert table["cycles"].tolist() == [137, 2055, 137, 1]
    assert table["iteration"].tolist() == [0, 0, 1, 0]
    assert not table["simulated"].any() and not table["may_have_overflowed"].any()


def test_two_tables_are_two_launches_with_no_segment_between_them():
    table = profcounter.parse(printed(LAYOUTS["plain"]).encode() * 2, "two.txt")
    assert table["launch"].tolist() == [0] * 4 + [1] * 4


def test_a_log_as_long_as_the_fifo_is_flagged():
    with pytest.warns(wb.WorkbenchWarning, match="may have overflowed"):
        table = profcounter.parse(binary([(1, 10 + n) for n in range(256)]), "full.bin")
    assert table["may_have_overflowed"].all()


def test_a_missing_row_is_refused():
    text = printed(LAYOUTS["plain"]).replace("2 7192 2192 2055 10\n", "")
    with pytest.raises(wb.WorkbenchError, match="line 5: this row does not follow"):
        profcounter.parse(text.encode(), "cut.txt")


@pytest.mark.parametrize(
    "data", [b"", b"0 1 2 3 4\n1 2 3 4 5\n", b"\0" * 64, np.random.default_rng(0).bytes(4096)]
)
def test_other_files_are_not_taken_for_logs(data):
    assert not profcounter.recognises(data)
