import gzip
import io
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

import workbench as wb
from workbench.readers import limits
from workbench.tables import save_table, split_unlike

STORED = Path(__file__).parent / "stored"
AWKWARD = ["=cmd|'/c calc'!A1", "'=1", "#1", "007", "NA", "1e5", 'a, "b"', "@x", "-1", "µ$"]


def runs_table(program="bsort"):
    identity = {"program": program, "platform": "pi3", "scenario": "alone", "config": "c1234e567"}
    return pd.DataFrame(
        identity
        | {
            "simulated": True,
            "clock_hz": 1_200_000_000,
            "run": range(3),
            "seed": 0,
            "group": [0, 1, 0],
        }
        | {"cycles": [2**53 + 1, 7, 8], "seconds": [0.1 + 0.2, 1e-9, 2.0], "share": [1.0, 0.0, 1.0]}
        | {"BR_MIS_PRED": pd.array([4, None, 6]), "L1D_CACHE": pd.array([None] * 3, "Int64")}
    )


@pytest.mark.parametrize("name", ["runs-1.csv", "runs-1.parquet"])
def test_tables_stored_by_the_first_release_come_back(name):
    pd.testing.assert_frame_equal(wb.read(STORED / name), runs_table("=bsort"), check_exact=True)


@pytest.mark.parametrize("program", AWKWARD)
@pytest.mark.parametrize("name", ["runs.csv", "runs.parquet"])
def test_a_saved_table_comes_back_whole(name, program):
    table = runs_table(program).rename(columns={"share": "=share"})
    save_table(table, name)
    pd.testing.assert_frame_equal(wb.read(name), table, check_exact=True)


def test_no_saved_cell_is_a_formula():
    save_table(pd.DataFrame({"+note": AWKWARD, "cycles": 5}), "runs.csv")
    saved = pd.read_csv("runs.csv", header=None, dtype=str, keep_default_na=False)[0]
    assert not saved.str.match(r"[=+\-@]").any()


@pytest.mark.parametrize("save", [save_table, lambda table, path: table.to_csv(path)])
def test_a_measured_table_comes_back_whole(save):
    table = wb.measure("bsort", runs=12, events="all", workers=1)
    save(table, "runs.csv")
    pd.testing.assert_frame_equal(wb.read("runs.csv"), table)


def workbook(**sheets):
    book = Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def test_a_sheet_is_read_like_any_text():
    rows = [["Results"], [], [None, "Time (ms)", "n"], [None, 1.234, 7], [], [None, 2.345, "9"]]
    Path("f").write_bytes(workbook(notes=[["hello"]], runs=rows))
    assert wb.read("f").to_dict("list") == {"seconds": [1.234 / 1e3, 2.345 / 1e3], "n": [7, 9]}


def test_one_of_several_sheets_must_be_named():
    Path("f").write_bytes(workbook(a=[["cycles"], [5]], b=[["cycles"], [6]]))
    with pytest.raises(wb.WorkbenchError, match=r"sheet=.*'a', 'b'"):
        wb.read("f")
    assert wb.read("f", sheet="b")["cycles"].tolist() == [6]


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (np.array([5, 6], ">u4"), {"time": [5, 6]}),
        (np.array([[5, 1.5], [6, 2]]), {"column_1": [5, 6], "column_2": [1.5, 2]}),
        (np.array([(5, 1)], [("CYCLES", "i8"), ("n", "i2")]), {"cycles": [5], "n": [1]}),
        (np.array([5], "m8[ms]"), {"seconds": [0.005]}),
    ],
)
def test_numpy_arrays_are_read(array, expected):
    np.save("f.npy", array)
    assert wb.read("f.npy").to_dict("list") == expected


def test_pickled_arrays_are_never_loaded():
    np.save("f.npy", np.array([{}], object))
    with pytest.raises(wb.WorkbenchError, match="array of object"):
        wb.read("f.npy")


def test_files_of_different_events_are_the_groups_of_one_program(write):
    write("g10.csv", "cycles,b\n7,3\n8,4\n")
    write("g2.csv", "CYCLES;a\n5;1\n6;2\n")
    table = wb.read("g*.csv")
    assert table[["group", "cycles", "a", "b"]].to_dict("list") == {
        "group": [0, 0, 1, 1],
        "cycles": [5, 6, 7, 8],
        "a": [1, 2, None, None],
        "b": [None, None, 3, 4],
    }
    assert len(split_unlike(table)) == 1


def test_files_of_the_same_events_are_pooled_only_on_request(write):
    paths = [write("sort.csv", "cycles\n5\n6\n"), write("fft.csv", "cycles\n700\n800\n")]
    with pytest.warns(wb.WorkbenchWarning, match="pool=True"):
        assert list(split_unlike(wb.read(paths))) == ["sort.csv", "fft.csv"]
    assert len(split_unlike(wb.read(paths, pool=True))) == 1


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("board.cvs", "Did you mean 'board.csv'"),
        ("*.txt", "No file matches"),
        (".", "folder"),
        (5, "Give a path"),
    ],
)
def test_a_wrong_path_is_explained(write, path, message):
    write("board.csv", "5\n")
    with pytest.raises(wb.WorkbenchError, match=message):
        wb.read(path)


def test_a_file_past_the_limit_is_refused_unread():
    with Path("huge").open("wb") as file:
        file.truncate(limits.MOST_BYTES + 1)
    with pytest.raises(wb.WorkbenchError, match="1,024 MiB"):
        wb.read("huge")


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(b"1\n" * 2**20),
        b"cycles\n" + b"1\n" * 1001,
        b"latency,count\n1,5\n2,999999999999\n",
        b"# Histogram\n000000 99999999999\n# Min Latencies: 0\n"
        b"# Max Latencies: 0\n# Histogram Overflows: 0\n",
    ],
    ids=["gzip", "rows", "histogram", "cyclictest"],
)
def test_a_small_file_that_would_grow_past_the_limit_is_refused(monkeypatch, content):
    monkeypatch.setattr(limits, "MOST_BYTES", 2**20)
    monkeypatch.setattr(limits, "MOST_ROWS", 1000)
    Path("f").write_bytes(content)
    with pytest.raises(wb.WorkbenchError, match="limit"):
        wb.read("f")


def test_the_flags_that_settle_a_file_reach_the_reader(write, cli):
    rng = random.Random(0)
    path = write("f", "".join(f"1,{rng.randint(100, 999)}\n" for _ in range(1000)))
    status, _, errors = cli("wcet", path)
    assert status == 2
    assert "--decimal" in errors
    assert cli("wcet", path, "--decimal", ".", "--unit", "cycles")[0] == 0


def specimens():
    array, parquet = io.BytesIO(), io.BytesIO()
    np.save(array, np.arange(9))
    runs_table().to_parquet(parquet)
    texts = [
        'Title\n#run;time (µs);n\n0;"1.234,5";7\n1;2,5 ms;NA\n2;3;9\nTotal;5;16\n',
        "run,event,value,unit\n0,time,1.5,ms\n0,n,4,\n1,time,2.25,ms\n1,n,5,\n",
        "cycles  failed x\n10 true 0x1\n20 false 0x2\n",
        "latency,count\n1,5\n2,9\n",
        runs_table().to_csv(index=False),
        "# started on x\n1.000000000,13,25,msec,task-clock:u,13,100,00,0,x\n"
        "<not counted>,,r03,0,1.00,,\n",
        " Performance counter stats for 'a' (2 runs):\n 5,000 cycles:u (50.00%)\n"
        " 1.5 seconds time elapsed\n",
        '{"interval" : 1.5, "counter-value" : "5", "unit" : "ns", "event" : "duration_time"}\n',
        '{"results": [{"command": "a", "times": [1.5, 2], "exit_codes": [0, null]}]}',
        "command,mean,stddev,median,user,system,min,max\na,1,2,3,4,5,6,7\n",
        '{"num_threads": 1, "thread": {"0": {"histogram": {"3": 2}, "cycles": 4, "max": 9}}}',
        "# Histogram\n000000 000002\n# Min Latencies: 0\n"
        "# Max Latencies: 9\n# Histogram Overflows: 1\n",
        "       0:       0:      70\n       0:       1:      72\n",
        "T: 0 ( 51) P: 0 I:1000 C: 500 Min: 62 Act: 91 Avg: 94 Max: 1874\n",
    ]
    binaries = [array.getvalue(), parquet.getvalue(), workbook(a=[["cycles"], [5]])]
    return [*(text.encode() for text in texts), *binaries, gzip.compress(b"cycles\n5\n6\n")]


def mutated(rng, content, others):
    pieces = [
        *(bytes([byte]) for byte in b',;.\t \n\r"#-e0\0\xff:/('),
        b"9" * 25,
        b"9" * 5000,
        b"1e999",
    ]
    pieces += [b"nan", b"ms", b"cycles", b"seconds", b"group", b"program", "²٣".encode()]
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(content) + 1)
        end = start + rng.choice([0, 0, 1, 1, 3, 8, len(content)])
        other = rng.choice(others)
        insert = rng.choice(
            [b"", rng.choice(pieces), rng.choice(pieces), other[rng.randrange(30) :][:40]]
        )
        content = content[:start] + insert + content[end:]
    return content


@pytest.mark.filterwarnings("ignore::workbench.errors.WorkbenchWarning")
@pytest.mark.parametrize("seed", range(4))
def test_fuzzed_input_gives_a_table_or_a_workbench_error(seed):
    rng, originals, tables = random.Random(seed), specimens(), 0
    for _ in range(150):
        content = mutated(rng, rng.choice(originals), originals)
        Path("f").write_bytes(content)
        try:
            tables += not wb.read("f").empty
        except wb.WorkbenchError:
            pass
        except Exception as error:
            error.add_note(repr(content)[:600])
            raise
    assert 15 < tables < 150
