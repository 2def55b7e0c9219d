import json

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def board():
    table = pd.DataFrame(np.random.default_rng(0).poisson(100, (200, 3)), columns=["a", "b", "c"])
    table.assign(cycles=40 * table["a"] + 9 * table["b"]).to_csv("board.csv", index=False)
    return "board.csv"


def test_a_file_gives_its_events_and_costs(cli, board):
    status, out, _ = cli("select", board, "--json")
    costs = {row["event"]: row["cost"] for row in json.loads(out)["events"]}
    assert status == 0
    assert costs == pytest.approx({"a": 40, "b": 9})


def test_events_are_forced_in_and_out(cli, board):
    _, out, _ = cli("select", board, "--force", "c", "--exclude", "b", "--json")
    assert [row["event"] for row in json.loads(out)["events"]] == ["a", "c"]


def test_a_file_for_each_group_leads_to_the_next_group(cli, board):
    table = pd.read_csv(board)
    table.head(100)[["cycles", "a", "c"]].to_csv("group1.csv", index=False)
    table.tail(100)[["cycles", "b", "c"]].to_csv("group2.csv", index=False)
    status, out, _ = cli("select", "group*.csv")
    assert status == 0
    assert "perf stat -e cycles,a,b" in out


def test_a_program_is_measured_and_its_runs_give_the_same_answer(cli):
    _, measured, _ = cli("select", "crc32", "--runs", 200, "--workers", 1, "-o", "r.csv", "--json")
    _, read, _ = cli("select", "r.csv", "--json")
    assert json.loads(measured)["events"] == json.loads(read)["events"] != []
    assert "simulated" in json.loads(read)["summary"]


@pytest.mark.parametrize(
    "arguments",
    [["absent.csv"], ["crc33"], ["board.csv", "--entry", "f"], ["crc32", "--time", "t"]],
)
def test_bad_input_is_a_message_and_status_2(cli, board, arguments):
    status, out, err = cli("select", *arguments)
    assert (status, out) == (2, "")
    assert err.startswith("Error: ")
