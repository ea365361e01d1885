"""The numbers in `info`: in the logs, in evaluations, and as the metric that a run is judged by."""

import csv
import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import coach
from coach.runs.checkpoints import Checkpoint
from coach.runs.counters import Counters
from coach.runs.log_readers import open_log, read_columns
from coach.runs.log_writers import CsvLogWriter
from coach.runs.metric import EvaluationMetric
from coach.runs.reader import RunReader
from coach.training import messages
from tests.toys import Counter, Lottery, small_preset
from tests.training.resuming import outcome, resume

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_without_learning")]

ODD_NAME = '=Profit, "net" (€)'


class Reporting(Lottery):
    """Reports its last reward always, a success sometimes, and a rare event in few episodes."""

    def step(self, action):
        observation, reward, terminated, truncated, _ = super().step(action)
        info = {ODD_NAME: np.float64(reward), "is_success": np.bool_(reward > 0.5), "text": "no"}
        if reward > 0.93:
            info["rare"] = np.int32(7)
        return observation, reward, terminated, truncated, info


class Scripted(Counter):
    """Each episode of an instance reports the next of these costs, and the last for ever."""

    def __init__(self, costs=(5, 3, 4, 1, 2)):
        super().__init__()
        self.costs = list(costs)

    def step(self, action):
        *rest, over, _ = super().step(action)
        if not over:
            return *rest, over, {}
        cost = self.costs.pop(0) if len(self.costs) > 1 else self.costs[0]
        return *rest, over, {} if cost is None else {"cost": cost}


class Listener(coach.Callback):
    def __init__(self):
        self.episodes, self.evaluations = [], []

    def on_episode(self, progress, episode_return, length):
        self.episodes.append(progress.info)

    def on_evaluation(self, progress, returns):
        self.evaluations.append(progress.info)


def table(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    listener = Listener()
    preset = small_preset(
        Reporting, train=False, evaluation_episodes=6, visualization__tensorboard=True
    )
    folder = tmp_path_factory.mktemp("reported") / "run"
    return coach.train(preset, 300, experiment_path=folder, callbacks=listener), listener


def test_each_number_and_flag_has_a_column_even_if_it_comes_late(reported):
    run, listener = reported
    rows = table(run.path / "episodes.csv")
    assert list(rows[0])[6:] == [f"info/{ODD_NAME}", "info/is_success", "info/rare"]
    profits = [float(row[f"info/{ODD_NAME}"]) for row in rows]
    assert [row["info/is_success"] for row in rows] == [str(float(x > 0.5)) for x in profits]
    assert [row["info/rare"] for row in rows] == ["7.0" if x > 0.93 else "" for x in profits]
    assert rows[0]["info/rare"] == ""
    assert [info[ODD_NAME] for info in listener.episodes] == profits
    assert run.history()[f"info/{ODD_NAME}"].tolist() == profits
    assert run.history()["info/rare"].count() == sum(x > 0.93 for x in profits) > 0
    assert run.summary["train_info"][ODD_NAME] == pytest.approx(np.mean(profits[-20:]))


def test_an_evaluation_gives_the_same_means_everywhere(reported, cli):
    run, listener = reported
    info = run.summary["evaluation_info"]
    assert info["is_success"] * 6 in range(1, 6)
    assert coach.evaluate(run).info == listener.evaluations[-1] == info
    assert RunReader(run.path).summary_info() == info
    assert run.history("evaluations")["info/is_success"].tolist() == [info["is_success"]]
    result = cli("--evaluate", "-crd", run.path, "--json")
    assert json.loads(result.stdout)["evaluation_info"] == info
    assert f"is_success {info['is_success']:.4g}" in result.stderr


def test_tensorboard_has_them(reported):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    run, listener = reported
    events = EventAccumulator(str(run.path / "tensorboard")).Reload()
    successes = [event.value for event in events.Scalars("episode/info/is_success")]
    assert successes == [info["is_success"] for info in listener.episodes]
    assert len(events.Scalars("evaluation/info/is_success")) == 1


def test_a_column_that_came_after_the_last_checkpoint_resumes_exactly(reported, in_tmp):
    whole, _ = reported
    first_rare = whole.history().dropna()["env_steps"].min()
    early = coach.train(small_preset(Reporting, train=False, evaluation_episodes=6), first_rare - 1)
    assert "info/rare" not in early.history()
    # As after a kill: the log is ahead of the checkpoint, and ends in half a line.
    killed = shutil.copytree(early.path, in_tmp / "killed")
    (killed / "episodes.csv").write_bytes((whole.path / "episodes.csv").read_bytes()[:-9])
    for folder in (early.path, killed):
        run = resume(folder, num_env_steps=300)
        assert outcome(run) == outcome(whole)
        assert run.summary["train_info"] == whole.summary["train_info"]


def test_the_progress_line_shows_the_success_rate_and_the_metric():
    counters = Counters(env_steps=10)
    counters.add_episode(1, {"is_success": 1, "cost": 4, "other": 9})
    counters.add_episode(3, {"is_success": 0})
    figures = messages._figures(counters, {}, EvaluationMetric.parse("min:cost"))
    assert figures[1:-1] == ["return 2", "is_success 0.5", "cost 4"]


NAMES = st.text('aA ,;"=é', min_size=1, max_size=4).map("info/".__add__)
ROWS = st.lists(st.dictionaries(NAMES, st.floats(allow_nan=False), max_size=4), max_size=8)


@settings(max_examples=25)
@given(sittings=st.lists(ROWS, min_size=1, max_size=3))
def test_any_rows_are_read_back_also_by_a_reader_that_follows(tmp_path_factory, sittings):
    path = tmp_path_factory.mktemp("log") / "episodes.csv"
    follower = open_log(path.name, lambda: path, exact=True)
    written = []
    for rows in sittings:
        writer = CsvLogWriter(path, ["episode"])
        for row in rows:
            written.append({"episode": len(written)} | row)
            writer.write_row(written[-1])
            follower.read()
        writer.close()
    names = {"episode"}.union(*written)
    expected = {name: [row.get(name, math.nan) for row in written] for name in names}
    np.testing.assert_equal(read_columns(path), expected)
    np.testing.assert_equal(follower.read()[0], expected)


def test_the_tail_and_the_sample_of_a_wide_log_have_whole_lines(tmp_path):
    writer = CsvLogWriter(tmp_path / "episodes.csv", ["env_steps", "return"])
    info = {f"info/{'n' * 90}{index}": math.pi for index in range(200)}
    for step in range(800):
        writer.write_row({"env_steps": step, "return": step} | info)
    writer.close()
    reader = RunReader(tmp_path)
    assert reader.latest.train_return == 789.5
    sample, is_whole = reader.logs["episodes.csv"].read(lambda: False)
    assert (is_whole, len(sample)) == (False, 202)
    assert len(sample["return"]) >= 200


def test_a_name_that_would_break_the_log_is_left_out_with_a_warning(in_tmp, capsys):
    class Unruly(Counter):
        def step(self, action):
            return *super().step(action)[:4], {"two\nlines": 1, "fine": 2}

    run = coach.train(small_preset(Unruly, train=False), 20)
    assert list(run.history())[6:] == ["info/fine"]
    assert capsys.readouterr().err.count("info['two\\nlines'] is not logged") == 1


# The metric


@pytest.mark.parametrize(
    ("text", "column", "lower_is_better"),
    [
        ("return", "return", False),
        ("min:return", "return", True),
        ("max:is_success", "info/is_success", False),
        ("min:info/cost", "info/cost", True),
        ("info/return", "info/return", False),
    ],
)
def test_a_metric_is_a_name_with_a_direction(text, column, lower_is_better):
    metric = EvaluationMetric.parse(text)
    assert metric == EvaluationMetric(column, lower_is_better) == metric.parse(str(metric))


def judged(metric, costs=(5, 3, 4, 1, 2), **fields):
    fields |= {"evaluation_episodes": 1, "evaluate_every_x_steps": 10}
    return small_preset(
        Scripted, train=False, env__arguments={"costs": costs}, evaluation_metric=metric, **fields
    )


def best_step_and_score(run):
    counters = Checkpoint.read(run.path, "best").counters
    return counters["env_steps"], counters["best_return"]


@pytest.mark.parametrize(
    ("metric", "costs", "best"),
    [("cost", (5, 3, 4, 1, 2), (10, 5)), ("min:cost", (None, 3, None, 1, 2), (40, 1))],
)
def test_the_best_checkpoint_is_that_of_the_best_score(in_tmp, metric, costs, best):
    assert best_step_and_score(coach.train(judged(metric, costs), 45)) == best


def test_another_metric_on_resuming_forgets_the_best_score(in_tmp):
    run = coach.train(judged("return", costs=(9, 8, 7)), 15)
    run = resume(run.path, num_env_steps=25, evaluation_metric="min:cost")
    assert best_step_and_score(run) == (25, 8)  # the earlier best return of 5 is no cost


def test_a_run_stops_when_its_metric_is_confirmed_and_stays_stopped(in_tmp, capsys):
    costs = (5, 2, 9, 9, 9, 2, 1, 2, 3)  # the first 2 is not confirmed by the three after it
    run = coach.train(judged("min:cost", costs, stop_at_return=2), 100)
    assert "once evaluation has a mean cost of 2 or less" in capsys.readouterr().out
    for summary in (run.summary, resume(run.path).summary):
        assert (summary["stop_reason"], summary["env_steps"]) == ("return", 30)
        assert summary["evaluation_info"] == {"cost": 2}


def test_a_name_that_never_appears_is_an_error_that_keeps_the_run(cli):
    level = ["-lvl", f"{__file__}:Scripted", "-cp", "evaluation_episodes=1; train=False"]
    result = cli("-p", "CartPole_A2C", *level, "--steps", 40, "--metric", "cots", "-ep", "run")
    problem = (
        "no episode has ended with that in its info. Did you mean 'cost'? Available: return, cost."
    )
    warning, error = result.stderr.splitlines()[-2:]
    assert result.returncode == 2
    assert warning.startswith("Warning") and problem in warning
    assert error.startswith("Error") and problem in error
    assert RunReader(Path("run")).state() == "finished"
