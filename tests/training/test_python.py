"""Callbacks, `coach.evaluate` and `coach.load_history`."""

import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import coach
from tests.toys import Counter, Lottery, small_preset

pytestmark = pytest.mark.slow


class Diary(coach.Callback):
    def __init__(self, stop_on=None):
        self.stop_on = stop_on
        self.heard = {"episode": [], "update": [], "evaluation": []}

    def _note(self, event, *details):
        self.heard[event].append(details)
        return event == self.stop_on

    def on_episode(self, progress, episode_return, length):
        return self._note("episode", progress, episode_return, length)

    def on_update(self, progress, signals):
        return self._note("update", progress, dict(signals))

    def on_evaluation(self, progress, returns):
        return self._note("evaluation", progress, list(returns))


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    diary = Diary()
    preset = small_preset(Lottery, evaluate_every_x_steps=900, env__envs_per_worker=4)
    folder = tmp_path_factory.mktemp("watched") / "run"
    return coach.train(preset, steps=2200, experiment_path=folder, callbacks=diary), diary.heard


@pytest.fixture(scope="module")
def run(watched):
    return watched[0]


# Callbacks


def test_callbacks_hear_what_the_logs_hold(watched):
    run, heard = watched
    episodes = coach.load_history(run.path)
    told = [(at.env_steps, total, length) for at, total, length in heard["episode"]]
    assert told == list(episodes[["env_steps", "return", "length"]].itertuples(False))
    assert len(told) == heard["episode"][-1][0].episodes == run.summary["episodes"] > 100

    evaluations = coach.load_history(run.path, "evaluations")
    assert [at.env_steps for at, _ in heard["evaluation"]] == [900, 1800, 2200]
    assert [sum(x) / 2 for _, x in heard["evaluation"]] == pytest.approx(evaluations["return"])

    progress, signals = heard["update"][-1]
    assert (progress.updates, progress.path.resolve()) == (run.summary["updates"], run.path)
    assert {"loss", "entropy"} <= signals.keys()


@pytest.mark.parametrize(("event", "steps"), [("episode", 5), ("update", 5), ("evaluation", 20)])
def test_true_stops_the_run_which_is_saved_and_evaluated(in_tmp, event, steps):
    other = Diary()
    preset = small_preset(Counter, evaluate_every_x_steps=20)
    summary = coach.train(preset, steps=1000, callbacks=[Diary(event), other]).summary
    assert (summary["stop_reason"], summary["env_steps"]) == ("callback", steps)
    assert summary["evaluation_return"] == 5
    assert other.heard[event]  # a later callback still hears of it


def test_an_error_in_a_callback_is_raised_after_saving(in_tmp):
    class Broken(coach.Callback):
        def on_update(self, progress, signals):
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        coach.train(small_preset(Counter), steps=100, experiment_path="run", callbacks=Broken())
    assert json.loads((in_tmp / "run/summary.json").read_text())["stop_reason"] == "error"
    assert coach.evaluate("run").mean == 5


class Misspelt(coach.Callback):
    def on_episode_end(self, progress, episode_return, length): ...


class Short(coach.Callback):
    def on_update(self, progress): ...


@pytest.mark.parametrize(
    ("callbacks", "message"),
    [
        (Diary, r"Give an instance: Diary\(\)"),
        ([print], "instances of a subclass of coach.Callback"),
        ("stop", "holds 'stop'"),
        (Misspelt(), "on_episode_end would never be called. Did you mean 'on_episode'"),
        (Short(), r"Short.on_update must take \(self, progress, signals\)"),
    ],
)
def test_a_callback_that_cannot_work_is_refused_before_the_run(in_tmp, callbacks, message):
    with pytest.raises(coach.InputError, match=message):
        coach.train(small_preset(Counter), steps=10, callbacks=callbacks)
    assert not list(in_tmp.iterdir())


# Evaluating


def test_evaluate_repeats_the_final_evaluation_and_writes_nothing(watched):
    run, heard = watched
    before = {file: file.stat().st_mtime_ns for file in run.path.rglob("*")}
    scores = coach.evaluate(run.path)
    first, second = heard["evaluation"][-1][1]
    assert scores.returns == (first, second)
    assert scores.mean == run.summary["evaluation_return"]
    assert scores.std == pytest.approx(abs(first - second) / 2)
    assert {file: file.stat().st_mtime_ns for file in run.path.rglob("*")} == before


def test_evaluate_takes_other_episodes_and_levels(run):
    fresh = coach.evaluate(run.path, "best", episodes=3, seed=1)
    assert len(set(fresh.returns)) == 3
    assert fresh.returns[:2] != coach.evaluate(run.path, "best").returns
    assert coach.evaluate(run.path, level=lambda: Counter(length=7)).returns == (7, 7)
    assert coach.evaluate(run.path, preset=small_preset(Counter)).returns == (5, 5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"episodes": 0}, "at least 1 episode"),
        ({"episodes": -1}, "evaluation_episodes is -1"),
        ({"checkpoint": "last"}, "'last'"),
        ({"level": "CartPole-v1"}, "checkpoint"),
    ],
)
def test_evaluate_refuses(run, arguments, message):
    with pytest.raises(coach.InputError, match=message):
        coach.evaluate(run.path, **arguments)


# History


@pytest.fixture(scope="module")
def copied(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("copied")
    shutil.copy(run.path / "config.json", folder)
    return folder


LOGS = {"episodes": "episodes.csv", "evaluations": "evaluations.csv", "signals": "signals.jsonl"}


def test_a_run_serves_as_its_folder(run):
    assert run.history().equals(coach.load_history(run))
    assert coach.evaluate(run).mean == run.summary["evaluation_return"]


def test_signals_are_columns(run):
    signals = run.history("signals")
    lines = [json.loads(line) for line in (run.path / "signals.jsonl").read_text().splitlines()]
    assert signals.to_dict("records") == lines
    assert (signals["env_steps"].dtype, signals["loss"].dtype) == ("int64", "float64")


@settings(max_examples=40)
@given(table=st.sampled_from(list(LOGS)), share=st.floats(0, 1))
def test_a_log_that_is_cut_anywhere_gives_its_whole_lines(run, copied, table, share):
    whole = (run.path / LOGS[table]).read_bytes()
    cut = whole[: int(share * len(whole))]
    (copied / LOGS[table]).write_bytes(cut)
    count = max(cut.count(b"\n") - (table != "signals"), 0)
    found, expected = coach.load_history(copied, table), coach.load_history(run.path, table)
    assert found.equals(expected[:count][found.columns])
    assert {"env_steps"} <= set(found.columns)


@pytest.mark.parametrize("table", LOGS)
@pytest.mark.parametrize(
    "junk",
    [b"", b"1,2", b"1,2,3,4,5,6,7,8", b'a,"b,c,d,e,f', b"\0\0\xff", b"[1]", b'{"updates": "x"}'],
)
def test_damaged_lines_a_bom_and_crlf_do_no_harm(run, copied, table, junk):
    first, *rest = (run.path / LOGS[table]).read_bytes().split(b"\n")
    (copied / LOGS[table]).write_bytes(b"\xef\xbb\xbf" + b"\r\n".join([first, junk, *rest]))
    assert coach.load_history(copied, table).equals(coach.load_history(run.path, table))


def test_history_refuses_what_is_no_table_or_no_run(copied, tmp_path):
    with pytest.raises(coach.InputError, match="Did you mean 'signals'"):
        coach.load_history(copied, "signal")
    with pytest.raises(coach.InputError, match="not a run folder"):
        coach.load_history(tmp_path)
    (copied / "episodes.csv").write_text("a,b\n1,2\n")
    with pytest.raises(coach.InputError, match="has no 'episode'"):
        coach.load_history(copied)
    (copied / "episodes.csv").unlink()
    assert coach.load_history(copied)["return"].tolist() == []
