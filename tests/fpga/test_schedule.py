"""Expected figures come from the platform's latencies by hand, or from published reports."""

import statistics

import numpy as np
import pytest

import workbench as wb
from benchmarks.fpga_fidelity import BOARD_STAMPS, synthesis_rows

PIPELINE = "__attribute__((xcl_pipeline_loop))"


def test_the_probe_gives_the_boards_stamps_within_two_per_cent():
    stamps = wb.profile("probe").checkpoints
    assert stamps["id"].tolist() == [0, *[10] * 10, 11]
    assert (stamps["cycle"] - stamps["cycle"][0]).tolist() == pytest.approx(BOARD_STAMPS, rel=0.02)


def test_the_median_error_against_synthesis_reports_is_under_ten_per_cent():
    errors = [abs(model.static_cycles / published - 1) for _, published, model in synthesis_rows()]
    assert statistics.median(errors) < 0.1


@pytest.mark.parametrize(
    ("setup", "statement", "interval", "limit"),
    [
        ("", "b[i] = a[i] * 2;", 1, "nothing"),
        ("", "s += a[i];", 4, "a recurrence at line 5"),
        ("", "s = s * 3 + a[i];", 7, "a recurrence at line 5"),
        ("", "t[i + 2] = t[i] / 3;", 6, "a recurrence through 't' at line 5"),  # (2 + 9 + 1) / 2
        ("", "t[i] = t[i + 2] / 3;", 1, "nothing"),
        ("", "b[i] = t[i] + t[i+1] + t[i+2] + t[i+3] + t[i+4];", 3, "5 accesses share the 2 ports"),
        ("cyclic, 4, 1", "b[i] = t[i] + t[i+1] + t[i+2] + t[i+3] + t[i+4];", 1, "nothing"),
        ("cyclic, 4, 1", "b[i] = t[i] + t[i+4] + t[i+8];", 2, "3 accesses share"),
        ("block, 4, 1", "b[i] = t[i] + t[i+64] + t[i+128];", 1, "nothing"),
        ("complete", "b[i] = t[i] + t[2*i] + t[3*i];", 1, "nothing"),
        ("", "b[i] = a[i] + a[i+1] + a[i+2];", 3, "3 accesses share the DDR read port"),
        ("", "if (a[i] < 0) break;", 1 + 135 + 1, "the exit test, which waits for line 5"),
    ],
)
def test_the_interval_follows_from_recurrences_and_ports(
    profile, setup, statement, interval, limit
):
    partition = f"__attribute__((xcl_array_partition({setup})))" if setup else ""
    (loop,) = profile(
        f"local float t[256] {partition}; float s = 0;\n"
        f"{PIPELINE} rows: for (int i = 0; i < 64; i++) {{\n{statement}\n}} b[0] = s;"
    ).loops.itertuples()
    assert (loop.line, loop.trips, loop.interval) == (4, 64, interval)
    assert loop.limit.startswith(limit)


@pytest.mark.parametrize(("trips", "interval"), [(57, 1), (8, 4), (1, 1)])
def test_a_pipelined_loop_takes_what_the_vendors_formula_says(profile, trips, interval):
    (loop,) = profile(
        f"local float t[64], u[64]; __attribute__((xcl_pipeline_loop({interval})))\n"
        f"for (int i = 0; i < n; i++) t[i] = u[i] * 2;",
        inputs={"n": trips},
    ).loops.itertuples()
    assert (loop.interval, loop.depth) == (interval, 2 + 3 + 1)
    assert loop.cycles == interval * (trips - 1) + loop.depth - 1 + 2  # with entry and exit


@pytest.mark.parametrize(
    ("loop", "how"),
    [
        ("for (int i = 0; i < n; i++) s += a[i + n];", "burst"),
        ("for (global float *p = a; p < a + n; p++) s += *p;", "burst"),
        ("for (int j = 0; j < 3; j++) for (int i = 0; i < n; i++) s += a[j * n + i];", "burst"),
        ("for (int i = 0; i < n; i++) s += a[2 * i];", "single: stride of 8 bytes"),
        ("for (int i = 0; i < n; i++) if (i & 1) s += a[i];", "single: conditional"),
        ("for (int i = 0; i < n; i++) s += a[i * i % 64];", "single: irregular address"),
        ("for (int i = 0; s < 50; i++) s += a[i];", "single: the trip count is not known"),
        ("for (int i = 0; i < n; i++) a[i + 1] = a[i];", "single: may depend on an earlier"),
    ],
)
def test_only_contiguous_unconditional_accesses_become_bursts(profile, loop, how):
    reads = profile(f"float s = 0; {loop} b[0] = s;").accesses.query("access == 'load'")
    assert reads["how"].item().startswith(how)


def test_a_burst_pays_one_request_and_moves_only_its_own_lines(profile):
    result = profile("for (int i = 0; i < 256; i++) b[i] = a[i];")
    assert result.lines["memory_cycles"].sum() == 134 + 132
    assert [result.events[name] for name in ("BURSTS", "DDR_READS", "DDR_WRITES")] == [2, 16, 16]


def test_separate_ports_let_two_arrays_stream_at_once(profile):
    body = f"{PIPELINE} for (int i = 0; i < 1000; i++) b[i] = a[i] + index[i];"
    assert profile(body).cycles > 2000 * 100 / 16  # sixteen requests under way at most
    assert profile(body, changes={"bus.ports": "separate"}).cycles < 1000 + 134 + 132 + 20


@pytest.mark.parametrize(
    "hint", ["opencl_unroll_hint(3)", "opencl_unroll_hint(4)", "opencl_unroll_hint"]
)
@pytest.mark.parametrize("bound", ["10", "n"])
def test_unrolling_keeps_the_result_and_the_trips(profile, hint, bound):
    result = profile(
        f"int i, s = 0; __attribute__(({hint})) for (i = 0; i < {bound}; i++) s = s * 2 + i;"
        "index[0] = s; index[1] = i;",
        inputs={"n": 10},
    )
    assert result.outputs["index"][:2].tolist() == [2**10 - 11, 10]
    assert result.loops["trips"].tolist() == [10]
    assert ("not unrolled" in "".join(result.notes)) == (
        (hint, bound) == ("opencl_unroll_hint", "n")
    )


def test_the_static_estimate_needs_a_trip_count_and_is_exact_when_memory_is_on_time(profile):
    loop = "for (int i = 0; i < n; i++) for (int j = 1; j < 9; j *= 2) b[i] += a[i * j];"
    assert profile(loop).static_cycles is None
    stated = profile(f"__attribute__((xcl_loop_tripcount(1, 100))) {loop}")
    assert stated.static_cycles == stated.cycles


def test_a_loop_that_cannot_be_pipelined_says_why(profile):
    result = profile(f"{PIPELINE} for (int i = 0; i < 4; i++)\nfor (int j = 0; j < n; j++) b[j]++;")
    assert "the loop at line 4 cannot be unrolled" in result.notes[0]


def test_a_branch_costs_what_its_path_does(profile):
    body = "float s = n; if (n > 5) s = s / 3; b[0] = s;"
    assert profile(body).cycles - profile(body, inputs={"n": 0}).cycles == 9


def test_work_items_follow_each_other_unless_they_are_pipelined(profile):
    body, launch = "{ b[get_global_id(0)] = a[get_global_id(0)]; }", {"global_size": 256}
    assert profile(body, **launch).cycles >= 256 * (135 + 133)
    piped = profile(f"__attribute__((xcl_pipeline_workitems)) {body}", local_size=128, **launch)
    assert piped.loops[["entries", "trips", "interval"]].to_numpy().tolist() == [[2, 256, 1]]
    assert piped.cycles == piped.static_cycles == 2 * (134 + 128 + 1 + 132)


def test_time_depends_on_the_addresses_the_cache_and_other_masters(profile):
    body = "float s = 0; for (int i = 0; i < 200; i++) s += a[index[i]]; b[0] = s;"
    cached, spread = {"cache.enabled": True}, {"index": np.arange(4096) * 16 % 4096}
    near, far = profile(body, changes=cached), profile(body, changes=cached, inputs=spread)
    assert far.events["CACHE_MISSES"] - near.events["CACHE_MISSES"] == 199
    assert far.cycles - near.cycles > 199 * 100
    busy = {"traffic.masters": 3, "traffic.interval_cycles": 4, "traffic.pattern": "random"}
    assert profile(body, calm=False, changes=busy).cycles > 1.2 * profile(body, calm=False).cycles


def test_a_burst_that_spans_chunks_of_the_trace_stays_one_burst(profile):
    result = profile(
        f"int s = 0; {PIPELINE} for (int i = 0; i < n; i++) s += index[i]; b[0] = s;",
        inputs={"index": np.ones(200_000), "n": 200_000},
    )
    assert result.events["BURSTS"] == 1
    assert result.loops["memory_cycles"].item() == 134


def test_an_atomic_reads_and_then_writes(profile):
    result = profile("atomic_inc(index);")
    assert (result.events["DDR_READS"], result.events["DDR_WRITES"]) == (1, 1)
    assert result.lines["memory_cycles"].sum() == 135 + 133


@pytest.mark.parametrize(("index", "overlaps"), [("i", True), ("999 - i", False)])
def test_dataflow_overlaps_stages_as_far_as_their_data_allows(write, index, overlaps):
    path = write(
        "stages.cl",
        f"""
    void fetch(global int *in, int *x) {{ {PIPELINE} for (int i = 0; i < 1000; i++) x[i] = in[i]; }}
    void put(int *x, global int *out) {{ {PIPELINE} for (int i = 0; i < 1000; i++) out[i] = x[{index}]; }}
    kernel __attribute__((reqd_work_group_size(1, 1, 1))) FLOW
    void stages(global int *in, global int *out) {{ int x[1000]; fetch(in, x); put(x, out); }}""",
    )
    inputs = {"in": np.arange(1000), "out": np.zeros(1000)}
    serial, flowing = (
        wb.profile(path, inputs=inputs, defines={"FLOW": flow}, global_size=2)
        for flow in ("", "__attribute__((xcl_dataflow))")
    )
    assert serial.cycles - flowing.cycles == pytest.approx(2000 * overlaps, abs=100)
    assert flowing.lines["cycles"].sum() == flowing.cycles
    assert serial.compare(flowing).outputs_equal


def test_a_struct_that_passes_through_a_function_is_only_registers():
    assert wb.profile("particles").loops["interval"].item() == 4  # the float addition


def test_a_read_that_cannot_change_is_made_once(profile):
    result = profile(
        f"local float t[4]; {PIPELINE} for (int i = 0; i < index[0]; i++)\n"
        "for (int j = 0; j < 4; j++) t[j] = a[i];",
        inputs={"index": [50]},
    )
    assert result.accesses[["buffer", "count"]].to_numpy().tolist() == [["index", 1], ["a", 50]]
