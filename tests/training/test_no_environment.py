"""Training, judging, comparing and fine-tuning, from a dataset that is all there is."""

import re

import numpy as np
import pytest

import coach
from coach import InputError
from coach.memories.dataset_split import split_episodes
from coach.runs.checkpoints import Checkpoint
from tests.combinations import Combination, give_dataset, make_preset
from tests.toys import small_preset
from tests.training.resuming import outcome, resume

pytestmark = pytest.mark.slow

TASK = Combination("IQL", "discrete", "discrete", lstm=False, mask=True)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Of a player that guesses, and so earns 1 of 2."""
    folder = tmp_path_factory.mktemp("logs")
    give_dataset(make_preset(TASK), folder, guessed_episodes=80)
    return str(folder / "dataset")


def with_environment(dataset):
    preset = make_preset(TASK)
    preset.agent.load_memory_from_file_path = dataset
    preset.stop_at_return = None
    return preset


def from_logs(dataset):
    preset = with_environment(dataset)
    preset.env = coach.NoEnvironment()
    preset.env.normalize_observation = False
    preset.agent.held_out_share = 0.5
    preset.visualization.dump_gifs = True
    return preset


@pytest.fixture(scope="module")
def run(dataset, tmp_path_factory):
    return coach.train(from_logs(dataset), 120, experiment_path=tmp_path_factory.mktemp("run"))


def test_it_learns_more_than_the_logs_did_and_knows_it(run, dataset):
    assert (run.summary["simulator"], run.summary["env_steps"]) == ("none", 0)
    assert run.summary["evaluation_return"] > 1.5
    fitted, logged = (run.summary["estimates"][name] for name in ("fitted_q", "logged"))
    assert fitted["low"] <= fitted["value"] == run.summary["evaluation_return"] <= fitted["high"]
    assert logged["low"] < 1 < logged["high"] < fitted["low"]
    assert coach.evaluate(run, preset=with_environment(dataset)).mean == 2
    estimates = run.history("evaluations")
    assert estimates["updates"].tolist() == [40, 80, 120, 120]
    best = Checkpoint.read(run.path, "best").counters["best_return"]
    assert best == pytest.approx(estimates["return"].max())

    policy = coach.load_policy(run, "best")
    assert [policy.act(cue) for cue in (3, 4)] == [-1, 1]
    assert policy.act(4, action_mask=np.int8([1, 0, 0])) == -1
    with pytest.raises(InputError, match="no environment to play in"):
        coach.evaluate(run)


def test_it_reports_estimates_that_can_be_compared_and_resumes_exactly(run, dataset, cli, capfd):
    early = coach.train(from_logs(dataset), 5)
    said = "".join(capfd.readouterr())
    comparison = cli("compare", early.path, run.path).stdout
    assert "return in the final estimate from held-out episodes" in comparison
    assert outcome(resume(early.path, num_env_steps=120))[0] == outcome(run)[0]
    assert "no environment, seed 0" in said
    assert re.search(r"The logged policy .*\n +Fitted Q evaluation", said)
    assert "no effect" not in said


def test_a_run_that_stops_at_its_goal_reports_too(dataset, in_tmp, capfd):
    preset = from_logs(dataset)
    preset.stop_at_return, preset.evaluate_every_x_training_iterations = -1, 1
    assert coach.train(preset, 120).summary["updates"] < 120
    assert capfd.readouterr().out.count("The logged policy") == 1


def test_fine_tuning_starts_from_the_offline_policy(run, dataset, in_tmp):
    preset = with_environment(dataset)
    preset.agent.collect_new_data = True
    preset.agent.num_consecutive_playing_steps = 32
    preset.checkpoint_restore_dir = str(run.path)
    preset.evaluate_every_x_steps = 64
    tuned = coach.train(preset, 256)
    assert tuned.summary["updates"] == 40
    assert tuned.history()["return"][:32].mean() > 1.6  # no random heat-up, which would earn 1
    assert tuned.history("evaluations")["return"].min() == 2


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"agent__collect_new_data": True}, "collects experience, and there is no environment"),
        ({"agent__load_memory_from_file_path": "gone"}, "There is no dataset gone"),
        ({"agent__held_out_share": 0}, "set evaluation_episodes to 0"),
        ({"evaluation_metric": "cost"}, "only the return can be estimated"),
        ({"num_threads": 2}, "num_threads needs an environment"),
    ],
)
def test_what_needs_an_environment_is_refused(dataset, in_tmp, fields, message):
    fields = {"env__type": "none", "agent__load_memory_from_file_path": dataset} | fields
    with pytest.raises(InputError, match=message):
        coach.train(small_preset("basic", coach.IQL, **fields), 1)
    assert not (in_tmp / "experiments").exists()


@pytest.mark.parametrize("count", [1, 2, 9, 100])
def test_the_split_leaves_no_episode_out_and_shares_none(count):
    training, held_out = split_episodes(small_preset("", coach.DQN, env__type="None"), count)
    assert sorted([*training, *held_out]) == list(range(count))
    assert len(held_out) == {1: 0, 2: 1, 9: 1, 100: 10}[count]
    assert not len(split_episodes(small_preset("", coach.DQN), count)[1])
