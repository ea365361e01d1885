"""Tables of logs become datasets, however they were saved, or are refused with the row."""

import json
import random
from pathlib import Path

import minari
import numpy as np
import pandas
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from coach import InputError, RunError
from coach.demonstrations import make_dataset, writer
from coach.demonstrations.reader import Demonstrations, has_masks
from coach.demonstrations.tables import array_tables, csv_table, records, spool
from coach.demonstrations.tables.numerals import parse_number
from coach.preprocessing.interface import Interface
from tests.toys import Counter, small_preset

pytestmark = pytest.mark.usefixtures("in_tmp")

LOGS = """\
run,n,x,y,act,pay,end,p
A,0,0.5,1200.25,up,1.5,0,0.25
B,0,7,8,down,2,0,0.5
A,1,1.5,2,hold,-1,1,0.75
B,1,9,10,up,3,0,1
B,2,11,12,down,4,0,0.5
"""
COLUMNS = {"observation": ["x", "y"], "action": "act", "reward": "pay"}
ALL = COLUMNS | {"episode": "run", "terminated": "end", "probability": "p"}
# A terminates, and repeats its last observation. B is cut, and its last row only ends it.
EXPECTED = [
    ([[0.5, 1200.25], [1.5, 2], [1.5, 2]], [2, 1], [1.5, -1], [False, True]),
    ([[7, 8], [9, 10], [11, 12]], [0, 2], [2, 3], [False, False]),
]


def convert(content, **columns):
    Path("logs.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return make_dataset("logs.csv", "set", **ALL | columns)


def stored(path="set"):
    """The episodes as Minari itself reads them."""
    episodes = list(minari.MinariDataset(Path(path, "data").resolve()))
    assert all(each.truncations[-1] != each.terminations[-1] for each in episodes)
    fields = ("observations", "actions", "rewards", "terminations")
    return [tuple(getattr(each, name).tolist() for name in fields) for each in episodes]


def as_a_run_reads(summary):
    masked = has_masks(summary.path)
    interface = Interface(summary.observation_space, summary.action_space, masked, frozenset())
    return Demonstrations(summary.path, small_preset(Counter), interface)


def test_interleaved_episodes_with_words_for_actions():
    summary = convert(LOGS)
    assert stored() == EXPECTED
    assert (summary.episodes, summary.steps, summary.action_names) == (2, 4, ["down", "hold", "up"])
    assert "1 episode stopped without terminating" in str(summary)
    episodes = as_a_run_reads(summary)
    assert episodes.has_probabilities
    assert [each.probabilities.tolist() for each in episodes] == [[0.25, 0.75], [0.5, 1]]
    assert sorted(path.name for path in Path().iterdir()) == ["logs.csv", "set"]


GERMAN = LOGS.replace(",", ";").replace(".", ",")
SAVED = {
    "semicolons and decimal commas": GERMAN,
    "thousands": GERMAN.replace("1200,25", "1.200,25"),
    "quoted thousands": LOGS.replace("1200.25", '"1,200.25"'),
    "quoted decimal commas": '"' + GERMAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "tabs in UTF-16": LOGS.replace(",", "\t").encode("utf-16"),
    "a byte-order mark": LOGS.replace("\n", "\r\n").encode("utf-8-sig"),
    "Windows-1252": LOGS.replace("A,", "Ä,").replace("B,", "Ö,").encode("cp1252"),
    "old Mac lines": LOGS.replace("\n", "\r"),
    "a title": 'sep=,\n"Pay, by run",,\n\n' + LOGS,
    "empty rows": LOGS.replace("\n", ",\n,,,,\n\n"),
    "letter case": LOGS.replace("pay", " PAY").replace("B,1,9,10,up", "b,1,9,10,UP "),
    "spaces": LOGS.replace(",", " | "),
    "words as flags": LOGS.replace("-1,1", "-1,TRUE").replace("2,0,", "2,no,"),
    "percent": LOGS.replace(",0.25", ",25%"),
    "files joined": LOGS.replace("B,1", LOGS.splitlines()[0] + "\nB,1"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_table_as_spreadsheets_save_it(content):
    summary = convert(content)
    assert stored() == EXPECTED
    assert as_a_run_reads(summary)[0].probabilities[0] == 0.25


def test_a_mark_that_no_number_settles_must_be_given():
    content = "x;y;act;pay;end\n1.234;2;0;5;1\n"
    unused = {"episode": None, "probability": None}
    with pytest.raises(InputError, match=r"row 2: '1.234' may have decimals or thousands"):
        convert(content, **unused)
    convert(content, decimal=",", **unused)
    assert stored()[0][0][0] == [1234, 2]


@pytest.mark.parametrize(
    ("old", "new", "columns", "message"),
    [
        ("9,10", "9,", {}, "row 5: 'y' is empty. Fill the gap"),
        ("9,10", "9,NaN", {}, "row 5: 'y' is 'NaN'"),
        ("9,10", "9,1e39", {}, "row 5: 'y' is '1e39'.*float32"),
        ("9,10", "9,10 kg", {}, "row 5: 'y' is '10 kg'"),
        ("9,10", '9,"1,5"', {}, "row 5: 'y' is '1,5'. This table's decimal mark is '.'"),
        ("9,10", "9,1,5", {}, "row 5: it has 9 cells, and the header has 8"),
        ("9,10", '9,"10', {}, "row 5: unexpected end of data"),
        ("B,1,9,10", "\n\nB,1,9,", {}, "row 7: 'y' is empty"),
        ("B,1", ",1", {}, "row 5: 'run' is empty"),
        ("up,3", ",3", {}, "row 5: 'act' is empty"),
        ("up,3", "up,", {}, "row 5: 'pay' is empty"),
        ("up,3", ",", {}, "row 5: it has no action and no reward"),
        ("up,3", "2,3", {}, "row 5: 'act' is '2'. Another action is 'up'"),
        ("up,3", "0.5,3", {}, "row 5: 'act' is '0.5'.*action_bounds"),
        ("3,0,1", "3,2,1", {}, "row 5: 'end' is '2'"),
        ("3,0,1", "3,1,1", {}, "row 6: its episode has ended in row 5"),
        ("3,0,1", "3,0,0", {}, "row 5: 'p' is '0'"),
        ("3,0,1", "3,0,1.5", {}, "row 5: 'p' is '1.5'"),
        ("B,2", "B,3", {"step": "n"}, "row 6: 'n' does not go up by 1 from row 5"),
        ("B,2", "B,1", {"time": "n"}, "row 6: its episode has the same 'n' in row 5"),
        ("B,2", "B,01/02/2024", {"time": "n"}, "row 6: 'n' is '01/02/2024'"),
        ("", "", {"action_names": ["up", "down", "holt"]}, "row 4: 'act' is 'hold'.*'holt'"),
        ("", "", {"action_names": 3}, "must list each action once"),
        ("", "", {"action_names": ["up", "UP"]}, "must list each action once"),
        ("", "", {"action": "n", "action_bounds": (0, 1)}, "row 6: 'n' is '2'.*outside"),
        ("", "", {"action": "n", "action_bounds": (1, 0)}, "a finite low and a greater high"),
        ("B,2", "B,5", {"action": "n"}, "are 0, 1, 5, which do not count up"),
        ("", "", {"reward": "pays"}, "in row 1, has no column 'pays'.*Did you mean 'pay'"),
        ("run,n", "run,x", {}, "has several columns 'x'"),
        ("", "", {"observation": "*"}, "'run' is named for the episode, and again"),
        ("", "", {"mask": ["end"] * 3}, "Give action_names too"),
        ("", "", {"episode": None, "step": "n"}, "Without an episode column"),
        (LOGS[24:], "", {}, "has no whole step"),
        (LOGS, "", {}, "has no header"),
        (LOGS, "PK\3\4\0\0", {}, "is no text"),
    ],
)
def test_a_fault_is_named_and_nothing_is_left(old, new, columns, message):
    with pytest.raises(InputError, match=message):
        convert(LOGS.replace(old, new, 1), **columns)
    assert [path.name for path in Path().iterdir()] == ["logs.csv"]


def test_limits_and_a_full_disk(monkeypatch):
    monkeypatch.setattr(writer, "_SPARE_BYTES", 2**62)
    with pytest.raises(RunError, match="No space left"):
        convert(LOGS)
    monkeypatch.setattr(records, "MAX_EPISODES", 1)
    with pytest.raises(InputError, match="row 3: that makes over 1 episodes"):
        convert(LOGS)
    assert [path.name for path in Path().iterdir()] == ["logs.csv"]


def test_rows_that_only_give_a_final_observation_and_no_episode_column(monkeypatch):
    monkeypatch.setattr(csv_table, "CELLS_IN_A_CHUNK", 6)  # one row
    content = "x,y,act,pay,end,cut\n0,1,2,5,0,1\n1,1,,,,\n2,1,1,6,1,0\n3,1,1,7,0,0\n4,1,,,1,0\n"
    summary = convert(content, episode=None, probability=None, truncated="cut")
    assert (summary.action_space, summary.notices) == (spaces.Discrete(2, start=1), [])
    assert stored() == [
        ([[0, 1], [1, 1]], [2], [5], [False]),
        ([[2, 1], [2, 1]], [1], [6], [True]),
        ([[3, 1], [4, 1]], [1], [7], [True]),
    ]


def test_dates_order_the_rows():
    header, *rows = LOGS.splitlines()
    dates = ["2024-01-31 09:00", "2024-01-31T10:30+02:00", "02.01.2025", "2024/03/01", "2025-01-01"]
    rows = [f"{row},{date}" for row, date in zip(rows, dates, strict=True)]
    convert("\n".join([header + ",at", *reversed(rows)]), time="at")
    assert stored() == EXPECTED[::-1]


def test_masks_go_by_the_order_of_the_names():
    table = {"x": [0, 1, 2], "a": ["b", "a", "a"], "r": [0, 0, 0], "m": [[1, 0], [1, 1], [0, 1]]}
    columns = {"observation": "x", "action": "a", "reward": "r", "mask": "m"}
    with pytest.raises(InputError, match="row 0: its mask forbids its action"):
        make_dataset(table, "set", action_names=["a", "b"], **columns)
    (episode,) = as_a_run_reads(make_dataset(table, "set", action_names=["b", "a"], **columns))
    assert_array_equal(episode.frames["action_mask"], table["m"])
    assert episode.actions.tolist() == [[0], [1]]


def test_images_next_observations_and_continuous_actions():
    images = np.arange(4 * 6 * 5 * 3).reshape(4, 6, 5, 3).astype(np.uint8)
    table = {"o": images[:-1], "o2": images[1:], "a": [[0, 10], [1, 20], [0.5, 15]], "r": [1, 2, 3]}
    columns = {"observation": "o", "next_observation": "o2", "action": "a", "reward": "r"}
    columns["action_bounds"] = ([0, 10], [1, 20])
    summary = make_dataset(table, "set", **columns)
    assert summary.observation_space == spaces.Box(0, 255, (6, 5, 3), np.uint8)
    assert stored() == [(images.tolist(), table["a"], [1, 2, 3], [False] * 3)]
    assert_allclose(as_a_run_reads(summary)[0].actions, [[-1, -1], [1, 1], [0, 0]])
    with pytest.raises(InputError, match="row 2: its observation is not the next_observation"):
        make_dataset(table | {"o2": images[[1, 3, 3]]}, "gap", **columns)
    with pytest.raises(InputError, match="row 1: 'r' is 'nan'"):
        make_dataset(table | {"r": [1, np.nan, 3]}, "gap", **columns)
    with pytest.raises(InputError, match="a row for each step"):
        make_dataset(table | {"r": [1, 2]}, "gap", **columns)


def test_a_masked_value_is_a_gap():
    table = {"x": np.ma.masked_equal([1, -999, 3], -999), "a": [0, 1, 0], "r": [0, 0, 0]}
    with pytest.raises(InputError, match="row 1: 'x' is empty"):
        make_dataset(table, "set", observation="x", action="a", reward="r")


def test_a_header_cannot_steer_the_terminal():
    summary = convert(LOGS.replace("x,y", "x,y\x1b[2J"), observation=["x", "y*"])
    assert r"Observations: x, 'y\x1b[2J'" in str(summary)


def test_a_data_frame_and_parquet_with_lists():
    pytest.importorskip("pyarrow")
    Path("logs.csv").write_text(LOGS)
    frame = pandas.read_csv("logs.csv")
    frame["xy"] = frame[["x", "y"]].to_numpy().tolist()
    frame["at"] = pandas.to_datetime(frame["n"], unit="D", utc=True)
    frame["act"] = frame["act"].astype("category")
    columns = ALL | {"observation": "xy", "time": "at"}
    frame.to_parquet("logs.parquet")
    make_dataset(frame, "frame", **columns)
    make_dataset("logs.parquet", "set", **columns)
    assert stored() == stored("frame") == EXPECTED

    for value, message in ((None, "row 4: 'xy' is empty"), ([1.0], "row 4: 'xy' has 1 values")):
        frame.at[3, "xy"] = value
        frame.to_parquet("logs.parquet")
        with pytest.raises(InputError, match=message):
            make_dataset("logs.parquet", "gap", **columns)
    Path("logs.parquet").write_bytes(Path("logs.parquet").read_bytes()[:-20])
    with pytest.raises(InputError, match="damaged Parquet file"):
        make_dataset("logs.parquet", "gap", **columns)


@pytest.mark.parametrize("seed", range(5))
def test_shuffled_rows_give_the_same_episodes_through_small_chunks_and_buckets(seed, monkeypatch):
    monkeypatch.setattr(array_tables, "CELLS_IN_A_CHUNK", 30)
    monkeypatch.setattr(spool, "BUCKET_BYTES", 500)
    chance = random.Random(seed)
    lengths = [chance.randint(2, 30) for _ in range(8)]
    rows = [(each, time) for each, length in enumerate(lengths) for time in range(length)]
    chance.shuffle(rows)
    ids, times = np.transpose(rows)
    table = {"id": ids, "t": times, "x": 100 * ids + times, "a": times % 2, "r": -times}
    make_dataset(table, "set", episode="id", step="t", observation="x", action="a", reward="r")
    for each, (observations, actions, rewards, _) in enumerate(sorted(stored())):
        time = np.arange(lengths[each])
        assert_array_equal(np.ravel(observations), 100 * each + time)
        assert_array_equal([actions, rewards], [time[:-1] % 2, -time[:-1]])
    assert each == 7


@settings(max_examples=50, derandomize=True, database=None, deadline=None)
@given(st.floats(-1e12, 1e12), st.sampled_from([",.", ".,", " ,", "'.", "\u00a0,"]))
def test_numbers_are_read_with_any_grouping(value, marks):
    text = f"{value:,.4f}".translate(str.maketrans(",.", marks))
    assert parse_number(text, marks[1]) == float(f"{value:.4f}")


@settings(max_examples=10)
@given(steps=st.integers(1, 7), size=st.integers(1, 8), terminates=st.booleans())
def test_cutting_an_episode_keeps_each_step(steps, size, terminates, tmp_path_factory):
    count = np.arange(steps)
    table = {"x": count, "next": count + 1, "act": count % 2, "pay": count, "p": 1 / (count + 1)}
    table["end"] = (count == steps - 1) & terminates
    columns = {"observation": "x", "next_observation": "next", "action": "act", "reward": "pay"}
    columns |= {"terminated": "end", "probability": "p", "action_names": [0, 1]}
    path = tmp_path_factory.mktemp("cut")
    pieces = list(as_a_run_reads(make_dataset(table, path, max_episode_steps=size, **columns)))
    assert_allclose(np.concatenate([piece.probabilities for piece in pieces]), table["p"])
    for (observations, actions, rewards, ends), start in zip(
        stored(path), count[::size], strict=True
    ):
        rows = count[start : start + size].tolist()
        assert observations == [[x] for x in [*rows, rows[-1] + 1]]
        assert (actions, rewards) == (table["act"][rows].tolist(), rows)
        assert ends == table["end"][rows].tolist()


def test_the_command_cuts_an_endless_process(cli, monkeypatch):
    Path("logs.csv").write_text("x,act,pay\n" + "1,up,0\n2,down,1\n" * 4)
    command = ["dataset", "logs.csv", "--observation=x", "--action=act", "--reward=pay", "-o"]
    assert "give max_episode_steps" in cli(*command, "whole").stdout
    result = cli(*command, "cut", "--max_episode_steps", 3)
    assert "7 steps in 3 episodes" in result.stdout and "max_episode_steps" not in result.stdout
    assert "1 or more, not 0" in cli(*command, "none", "--max_episode_steps", 0).stderr
    monkeypatch.setattr("coach.demonstrations.tables.convert.MAX_EPISODES", 5)
    assert "over 5 episodes" in cli(*command, "many", "--max_episode_steps", 1).stderr


def test_the_command(cli):
    Path("logs.csv").write_text(GERMAN)
    flags = [
        "--episode=run",
        "--observation",
        "x",
        "y",
        "--reward=pay",
        "--terminated=end",
        "-o",
        "set",
    ]
    result = cli(
        "dataset", "logs.csv", *flags, "--action", "n", "p", "--action_bounds", -2, 2, 0, 1
    )
    assert "Wrote 4 steps in 2 episodes. Dataset: set\nObservations: x, y" in result.stdout
    assert stored()[0][1] == [[0, 0.25], [1, 0.75]]
    again = cli("dataset", "logs.csv", *flags, "--action", "act")
    assert (again.returncode, "never overwrites" in again.stderr) == (2, True)
    result = cli("dataset", "logs.csv", *flags[:-1], "other", "--action", "act", "--json")
    assert json.loads(result.stdout)["action_names"] == ["down", "hold", "up"]
    assert "Name the column that holds the action" in cli("dataset", "logs.csv", *flags).stderr
