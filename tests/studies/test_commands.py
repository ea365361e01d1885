"""`coach compare` and `coach sweep`, which share one process for their runs."""

import json
import shutil
from pathlib import Path

import numpy as np
import optuna
import pytest
from PIL import Image

from coach import InputError
from coach.catalog import find_preset
from coach.jobs import JobOutcome
from coach.jobs.training_job import RunStatus, RunWatcher
from coach.locks import exclusively
from coach.runs.metric import EvaluationMetric
from coach.studies import search
from coach.studies.comparison import Comparison
from coach.studies.finished_runs import FinishedRun, finished_runs
from coach.studies.plots import comparison_figure, learning_curve
from coach.studies.ranges import ChoiceRange, IntervalRange, parse_ranges
from tests.warm import warm_executor_fixture

executor = warm_executor_fixture("coach.cli.executors")

# Nothing is learned: an episode pays its length, which is what the tests vary.
MINE = """\
from coach import *
from tests.toys import Counter

class Mine(Preset):
    width = 3

    def __init__(self):
        Preset.__init__(self, ActorCritic, GymVectorObservation, CategoricalExploration)
        self.env.level = Counter
        self.agent.embedder_layers = self.agent.middleware_layers = []
        self.agent.apply_gradients_every_x_episodes = 1000
        self.evaluation_episodes = 1
"""


@pytest.fixture(autouse=True)
def _mine(in_tmp):
    Path("mine.py").write_text(MINE)


def write_runs(folder, scores, steps=100, **fields):
    """What a comparison reads of each run."""
    for seed, score in enumerate(scores):
        run = Path(folder, f"seed_{seed}")
        run.mkdir(parents=True)
        preset = {"agent": {"collect_new_data": True}, "env": {}, "seed": seed} | fields
        config = {"format_version": 1, "seeds": {"run": seed}, "preset_name": "P", "preset": preset}
        summary = {"env_steps": steps, "stop_reason": "steps", "weights_sha256": str(score)}
        summary |= {"evaluation_return": score, "train_return": seed}
        (run / "config.json").write_text(json.dumps(config), encoding="utf-8-sig")
        (run / "summary.json").write_text(json.dumps(summary))
        rows = "env_steps,return\n10,1\n20,3\n70,8\n90,nan\n9"
        (run / "episodes.csv").write_text(rows, newline="\r\n")


@pytest.mark.slow
def test_finished_runs_are_compared_without_tensorflow(python):
    write_runs("old $x", [1, 2, 3, 4, 100], learning_rate=0.1)
    write_runs("new", [50, 60, 70, 80, 90, 200, 300, 400], learning_rate=0.2)
    script = (
        "import sys; from coach.cli.main import main;"
        "sys.exit(main(['compare', 'old $x', 'new', '--json']) + ('tensorflow' in sys.modules))"
    )
    process = python("-c", script)
    output, text = process.communicate()
    found = json.loads(output)
    assert process.returncode == 0
    assert [found[side]["interquartile_mean"]["value"] for side in "ab"] == [3, 110]
    assert (found["probability_b_beats_a"], found["better"]) == (35 / 40, "b")
    assert (found["differences"], found["warnings"]) == ({"learning_rate": [0.1, 0.2]}, [])
    assert "A run of new beats one of old $x with probability 0.88.\nnew is better" in text
    assert json.loads(Path(found["plot"]).with_suffix(".json").read_text()) == found
    with Image.open(found["plot"]) as plot:
        assert {(31, 119, 180, 255), (255, 127, 14, 255)} <= {c for _, c in plot.getcolors(10**6)}


@pytest.mark.parametrize(
    ("a", "b", "reason"),
    [
        ([1, 2, 3], [7, 8, 9], "4 or more runs"),
        ([1], [2], "4 or more runs"),
        ([1, 3, 5, 7], [2, 4, 6, 8], "p = 0.69"),
        ([5] * 4, [5] * 4, "all runs score the same"),
    ],
)
@pytest.mark.slow
def test_it_says_when_the_data_cannot_tell(cli, a, b, reason):
    write_runs("a", a)
    write_runs("b", b)
    found = json.loads(cli("compare", "a", "b", "--json").stdout)
    assert found["better"] is None
    assert found["verdict"].startswith("The data cannot tell")
    assert reason in found["verdict"]


@pytest.mark.slow
def test_what_would_mislead_is_left_out_or_pointed_out(cli):
    write_runs("a", [1, 2, 3, 4], env={"level": "here"})
    write_runs("b/short", [None], steps=50, env={"level": "there"}, batch_size=1)
    write_runs("b/long", [1, 2], env={"level": "there"}, batch_size=2)
    shutil.copytree("a/seed_0", "a/twin")
    Path("a/seed_1/summary.json").unlink()
    Path("a/seed_2/summary.json").write_text('{"stop_reason": "interrupted"}')
    Path("a/seed_3/summary.json").write_text('{"stop_re')
    result = cli("compare", "a", "b")
    for text in ("twin repeats", "seed_1 has not finished", "'interrupted'", "seed_3 is damaged"):
        assert text in result.stderr
    for text in ("training returns", "differ in batch_size", "different levels", "from 50 to 100"):
        assert text in result.stdout


def test_a_learning_curve_has_the_mean_of_each_part():
    write_runs("a", [1])
    curve = learning_curve(FinishedRun.read(Path("a/seed_0")), steps=125, points=5)
    np.testing.assert_array_equal(curve, [2, 5, 8, 8, np.nan])


@pytest.mark.slow
def test_two_presets_are_trained_on_the_same_seeds(cli):
    longer = "env.arguments={'length': 9}"
    flags = ["--seeds", 2, "--seed", 4, "--steps", 20, "-cpb", longer, "-ep", "out", "--json"]
    found = json.loads(cli("compare", "mine.py", "mine.py", *flags).stdout)
    assert (found["a"]["scores"], found["b"]["scores"]) == ([5, 5], [9, 9])
    assert found["b"]["runs"] == ["out/b/seed_4", "out/b/seed_5"]
    assert found["differences"] == {"env.arguments": [{}, {"length": 9}]}


def write_costs(folder, costs, metric="return"):
    """Runs whose returns are all 1, and whose evaluations reported these costs."""
    write_runs(folder, [1] * len(costs), evaluation_metric=metric, learning_rate=len(folder))
    for seed, cost in enumerate(costs):
        file = Path(folder, f"seed_{seed}", "summary.json")
        file.write_text(
            json.dumps(json.loads(file.read_text()) | {"evaluation_info": {"cost": cost}})
        )
        file.with_name("episodes.csv").write_text(
            f"env_steps,return,info/cost\n10,1,{-cost}\n20,1,\n"
        )


@pytest.mark.slow
def test_runs_are_compared_by_an_entry_of_info(cli):
    write_costs("a", [1, 2, 3, 4], "min:cost")
    write_costs("bb", [5, 6, 7, 8], "min:info/cost")
    found = json.loads(cli("compare", "a", "bb", "--json").stdout)
    assert (found["metric"], found["lower_is_better"]) == ("evaluation_info/cost", True)
    assert (found["a"]["scores"], found["better"]) == ([1, 2, 3, 4], "a")
    assert "bb is better" in cli("compare", "a", "bb", "--metric", "cost").stdout

    result = cli("compare", "a", "bb", "--metric", "profit")
    assert (result.returncode, "Available: return, cost." in result.stderr) == (2, True)
    write_costs("c", [1])
    assert "different metrics (min:info/cost, return)" in cli("compare", "a", "c").stderr


@pytest.mark.slow
def test_the_plot_says_what_each_panel_shows_and_how_the_groups_differ():
    write_costs("a", [1, 3])
    write_costs("bb", [5])
    groups = {name: finished_runs(Path(name), print) for name in ("a", "bb")}
    figure = comparison_figure(Comparison(groups, EvaluationMetric.parse("min:cost")))
    during, final = figure.axes
    assert during.get_title().startswith("Training episodes, with exploration")
    assert final.get_title().startswith("Final evaluation")
    assert during.get_ylabel() == "cost (lower is better)"
    assert [line.get_ydata()[-1] for line in during.lines] == [-2, -5]
    legend = [text.get_text() for text in figure.legends[0].get_texts()]
    assert legend == ["a (2 runs)\nlearning_rate = 1", "bb (1 run)\nlearning_rate = 2"]


SWEEP = "sweep -p mine.py --steps 20 --search"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compare a", "Name A and B"),
        ("compare a CartPole_A3X", "Did you mean"),
        ("compare a runs/b", "no folder runs/b"),
        ("compare a empty", "no finished run in empty"),
        ("compare a a --steps 5", "does not go with two folders"),
        ("compare a mine.py -cpa seed=1", "is a folder of runs"),
        ("compare a mine.py", "would train for ever"),
        ("compare a mine.py --steps 5 --seeds 0", "from 1 to"),
        ("compare a mine.py --steps 5 -cp evaluation_episodes=0", "judged by evaluation"),
        ("compare a mine.py --steps 5 -ep a", "is not empty"),
        ("sweep", "Name one preset"),
        ("sweep -p mine.py --steps 20", "Say what to search"),
        ("sweep --resume a", "has no sweep.json"),
        ("sweep --resume a --steps 5", "does not go with --resume"),
        (f"{SWEEP} lerning_rate=log(1,2)", "Did you mean learning_rate?"),
        (f"{SWEEP} agnet.discount=log(1,2)", "--search: a preset has no 'agnet'"),
        (f"{SWEEP} learning_rate=0.1", "is no range"),
        (f"{SWEEP} learning_rate=log(", 'like --search "learning_rate=log'),
        (f"{SWEEP} learning_rate=unifrom(1,2)", "Did you mean 'uniform'?"),
        (f"{SWEEP} learning_rate=log(2,1)", "then a larger one"),
        (f"{SWEEP} learning_rate=choice(open('x','w'))", "takes literals"),
        (f"{SWEEP} agent.beta_entropy=log(0,1)", "must start above 0"),
        (f"{SWEEP} agent.discount=uniform(0.5,2)", "be 2, but it must be a number from 0 to 1"),
        (f"{SWEEP} seed=choice(1,2)", "cannot take seed"),
        (f"{SWEEP} width=log(1,2);width=log(1,3)", "width twice"),
        (f"{SWEEP} width=log(1,2) --trials 0", "from 1 to 10,000"),
        (f"{SWEEP} width=log(1,2) -o mine.py", "exists"),
        (f"{SWEEP} width=log(1,2) -o mine.py/best.py", "Cannot write"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(cli, arguments, message):
    write_runs("a", [1])
    Path("empty").mkdir()
    result = cli(*arguments.split())
    assert result.returncode == 2
    assert message in result.stderr
    assert sorted(path.name for path in Path().iterdir()) == ["a", "empty", "mine.py"]


def test_a_range_follows_its_fields_kind():
    text = """batch_size=log(16, 1e3); clip_gradients=uniform(1, 5); width=uniform(1, 4)
        agent.middleware_type=choice(MiddlewareTypes.LSTM, fc); agent.head_layers=choice([], [8])"""
    assert parse_ranges([text], find_preset("mine.py")) == {
        "batch_size": IntervalRange(16, 1000, is_log=True, is_integer=True),
        "clip_gradients": IntervalRange(1, 5, is_log=False, is_integer=False),
        "width": IntervalRange(1, 4, is_log=False, is_integer=True),
        "agent.middleware_type": ChoiceRange(("MiddlewareTypes.LSTM", "fc")),
        "agent.head_layers": ChoiceRange(("[]", "[8]")),
    }


def test_a_value_keeps_the_digits_that_its_range_needs():
    trial = optuna.trial.FixedTrial({"a": 0.000123456, "b": 0.99912345})
    assert (
        IntervalRange(1e-5, 1e-2, is_log=True, is_integer=False).suggest(trial, "a") == "0.0001235"
    )
    assert IntervalRange(0.999, 1, is_log=False, is_integer=False).suggest(trial, "b") == "0.999123"


def new_search(text):
    preset = find_preset("mine.py")
    preset.num_env_steps = 100
    return search.Search(preset, parse_ranges([text], preset), 0, Path())


def play(trial, returns):
    """Answers for a run whose evaluations give these returns."""
    trial.begin()
    for count in range(1, len(returns) + 1):
        if trial.on_report(
            RunStatus(share=count / len(returns), evaluations=tuple(returns[:count]))
        ):
            break
    trial.end(JobOutcome({"evaluation_return": returns[count - 1]}))
    return count


@pytest.mark.slow
def test_the_search_closes_in_and_prunes_only_what_lags():
    found = new_search("agent.discount=uniform(0, 1)")
    misses, lengths = [], []
    for trial in found.trials(40, RunWatcher()):
        misses.append(abs(trial.preset.agent.discount - 0.3))
        lengths.append(play(trial, [-misses[-1]] * 10))
    assert np.median(misses[-15:]) < np.median(misses[:8]) / 2
    assert (set(lengths), lengths[:4]) == ({3, 10}, [10] * 4)
    assert found.best().number == np.argmin(misses)


@pytest.mark.slow
def test_of_equal_trials_the_quicker_wins():
    found = new_search("agent.discount=uniform(0, 1)")
    for trial, returns in zip(
        found.trials(3, RunWatcher()), ([0, 9], [8, 9], [99, 8]), strict=True
    ):
        play(trial, returns)
    assert found.best().number == 1


@pytest.mark.slow
def test_a_search_goes_on_after_a_kill():
    trials = new_search("agent.discount=uniform(0, 1)").trials(5, RunWatcher())
    play(first := next(trials), [1])
    cut = next(trials)
    with Path(search.JOURNAL).open("a") as journal:
        journal.write('{"op_code": 6, "wor')
    Path(f"{search.JOURNAL}.lock").touch()
    again, new = new_search("agent.discount=uniform(0, 1)").trials(3, RunWatcher())
    assert again.values == cut.values
    assert new.values not in (first.values, cut.values)

    Path(search.JOURNAL).write_text("[]\n[]\n")
    with pytest.raises(InputError, match="is damaged"):
        new_search("agent.discount=uniform(0, 1)")


@pytest.mark.slow
def test_a_sweep_whose_trials_all_fail_gives_up(cli):
    result = cli(*SWEEP.split(), "agent.initial_policy_std=uniform(2, 3)")
    assert (result.returncode, result.stdout.count("is refused")) == (1, 10)
    assert "must lie strictly between" in result.stderr


@pytest.mark.slow
def test_a_sweep_prunes_resumes_checks_and_writes_its_winner(cli, monkeypatch):
    monkeypatch.setattr(search, "TRIALS_BEFORE_PRUNING", 1)
    lengths = "env.arguments=choice({'length': 2}, {'length': 7})"
    flags = ["--trials", 1, "--seeds", 0, "-ep", "out", "--json"]
    assert json.loads(cli(*SWEEP.split(), lengths, *flags).stdout)["check"] is None
    assert "use --resume" in cli(*SWEEP.split(), lengths, *flags).stderr
    with exclusively(Path("out"), ""):
        assert "still going" in cli("sweep", "--resume", "out").stderr

    more = ["sweep", "--resume", "out", "--trials", 4, "--seeds", 1, "--json"]
    found = json.loads(cli(*more, "-o", "best.py").stdout)
    pruned = [each for each in found["trials"] if each["state"] == "pruned"]
    assert [each["number"] for each in found["trials"]] == [0, 1, 2, 3]
    assert pruned[0]["values"] == {"env.arguments": "{'length': 2}"}
    stopped = json.loads(Path(pruned[0]["run_folder"], "summary.json").read_text())
    assert (stopped["stop_reason"], stopped["env_steps"]) == ("callback", 9)
    assert (found["check"]["a"]["scores"], found["check"]["b"]["scores"]) == ([5], [7])
    assert found["check"]["b"]["runs"][0].endswith("seed_1000000")

    winner = find_preset("best.py")
    assert (type(winner).__name__, winner.env.arguments) == ("Mine_Tuned", {"length": 7})
    assert (winner.num_env_steps, winner.seed, winner.evaluate_every_x_steps) == (20, None, 0)

    result = cli(*more)  # nothing is left to train
    assert ("done" not in result.stderr, json.loads(result.stdout)["check"]) == (
        True,
        found["check"],
    )
    Path("mine.py").write_text(MINE + "        self.batch_size = 7\n")
    assert "has changed since the sweep began, in batch_size" in cli(*more).stderr


COSTLY = """
class Note(Callback):
    def on_start(self, progress):
        (progress.path / "noted").touch()

class Cheap(Mine):
    def __init__(self):
        Mine.__init__(self)
        self.env.level = "tests.toys:Costly"  # its last cost is half its length
        self.callbacks = [Note()]
        self.test_max_env_steps = 20
"""


@pytest.mark.slow
def test_a_sweep_can_minimize_an_entry_of_info_and_has_the_preset_s_callbacks(cli):
    Path("mine.py").write_text(MINE + COSTLY)
    lengths = "env.arguments=choice({'length': 2}, {'length': 7})"
    flags = ["--metric", "min:cost", "--trials", 3, "--seeds", 0, "--steps", 20, "-ep", "out"]
    assert cli("sweep", "-p", "mine.py:Cheap", "--search", lengths, *flags).returncode == 0
    found = json.loads(cli("sweep", "--resume", "out", "--seeds", 1, "--json").stdout)
    assert {trial["score"] for trial in found["trials"]} == {1, 3.5}
    assert (found["best"]["score"], found["best"]["evaluation_return"]) == (1, 2)
    assert (found["check"]["a"]["scores"], found["check"]["probability_b_beats_a"]) == ([2.5], 1)
    assert len(list(Path("out").rglob("noted"))) == 5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("metric", "cause"),
    [
        ("min:cost", None),
        ("cost", "Its best evaluation was 2.5."),
        ("price", "Available: return, cost, crashed."),
    ],
)
def test_a_regression_test_can_judge_by_an_entry_of_info(cli, metric, cause):
    Path("mine.py").write_text(MINE + COSTLY)
    flags = ["--metric", metric, "-cp", "test_min_return_threshold=3", "--json"]
    (test,) = json.loads(cli("--test", "-p", "mine.py:Cheap", *flags).stdout)["tests"]
    if cause is None:
        assert (test["passed"], test["score"], test["evaluation_return"]) == (True, 2.5, 5)
    else:
        assert cause in test["cause"]
        assert f"--metric {metric}" in test["command"]


@pytest.mark.slow
def test_a_preset_that_always_fails_cannot_be_compared(cli):
    write_runs("out/a", [1])
    broken = ["-cpb", "env.level='mine.py:Mine'", "--seeds", 1, "--steps", 20]
    result = cli("compare", "out/a", "mine.py", *broken)
    assert (result.returncode, result.stderr.count("Every run of Mine failed")) == (1, 1)
    assert "Coach needs one gymnasium.Env" in result.stdout
