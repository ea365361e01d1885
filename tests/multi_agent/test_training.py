"""Whole runs of games: learning, the logs, saved policies and resuming."""

import json
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest

import coach
from tests.multi_agent.games import GeneratedParallel, Nim, Signal, best_nim_move
from tests.toys import small_preset

pytestmark = pytest.mark.slow
GAMES = "tests.multi_agent.games"


def nim(stones):
    return {"observation": stones, "action_mask": np.int8([1, stones > 1])}


@pytest.fixture(scope="module")
def nim_run(tmp_path_factory):
    """One policy for both players, with Coach's own settings."""
    with chdir(tmp_path_factory.mktemp("nim")):
        return coach.train(coach.preset_for(Nim), steps=8000, seed=0, experiment_path="run")


def test_two_policies_learn_a_language_from_the_command_line(cli):
    fields = "policies.listener.learning_rate=0.002; evaluate_every_x_steps=4000"
    flags = "--steps", 8000, "--seed", 0, "-ep", "run", "-tb", "-cp", fields
    result = cli("-lvl", f"{GAMES}:Signal", *flags)
    assert (result.returncode, result.stderr) == (0, "")
    assert "evaluation 1  return.speaker 1  return.listener 1" in result.stdout.replace(".00", "")

    summary = json.loads(Path("run/summary.json").read_text())
    expected = {"return.speaker": 1, "return.listener": 1, "is_success": 1}
    assert (summary["evaluation_return"], summary["evaluation_info"]) == (1, expected)
    assert summary["updates"] == sum(each["updates"] for each in summary["policies"].values())
    episodes = coach.load_history("run")
    assert (len(episodes), episodes["return"][:200].mean() < 0.5) == (4000, True)
    assert episodes["info/return.speaker"].equals(episodes["return"])
    signals = coach.load_history("run", "signals")
    assert signals["listener/learning_rate"][0] == pytest.approx(
        2 * signals["speaker/learning_rate"][0]
    )
    events = next(Path("run/tensorboard").iterdir()).read_bytes()
    assert b"episode/info/return.listener" in events

    speaker = coach.load_policy("run", agent="speaker_0")
    listener = coach.load_policy("run", "best", agent="listener")
    assert [listener.act(np.eye(3)[speaker.act(cue)]) for cue in range(3)] == [0, 1, 2]


def test_a_shared_policy_learns_a_turn_based_game(nim_run):
    assert nim_run.summary["evaluation_info"] == {"return.player": 0}
    first = coach.load_policy(nim_run, agent="player_0")
    assert [first.act(nim(stones)) for stones in (1, 2, 4, 5, 7, 8)] == [0, 1] * 3
    second = coach.load_policy(nim_run, agent="player_1")
    assert first.value(nim(4)) != second.value(nim(4))  # each knows who it is
    with pytest.raises(coach.InputError, match=r"name an agent .* It has: player_0, player_1"):
        coach.load_policy(nim_run)


def test_an_evaluation_can_give_a_seat_to_a_script(nim_run, cli):
    fields = f"policies.player_1.script='{GAMES}:best_nim_move'"
    result = cli("--evaluate", "-crd", nim_run.path, "-cp", fields, "--json")
    assert json.loads(result.stdout)["evaluation_info"] == {
        "return.player": 1,
        "return.player_1": -1,
    }
    assert coach.evaluate(nim_run).info == nim_run.summary["evaluation_info"]


def test_a_saved_run_plays_without_learning_and_is_not_needed_again(nim_run, in_tmp):
    shutil.copytree(nim_run, "teacher")
    preset = small_preset(Nim, policies={"player_0": {"run": "teacher"}})
    run = coach.train(preset, steps=60, experiment_path="pupil")
    assert list(run.summary["policies"]) == ["player"]
    shutil.rmtree("teacher")
    assert coach.evaluate(run, episodes=8).info == {"return.player_0": 1, "return.player": -1}
    copy, original = (coach.load_policy(each, agent="player_0") for each in (run, nim_run))
    assert copy.value(nim(5)) == original.value(nim(5))


def test_unlike_policies_resume_exactly(cli):
    preset = small_preset(GeneratedParallel, coach.ClippedPPO, batch_size=8)
    preset.env.observation_stack_size = 2
    preset.env.arguments = {"reds": 3, "blues": 1, "death": 0.05, "length": 30}
    preset.agent.step_until_collecting_full_episodes = False
    preset.agent.num_consecutive_playing_steps = 16
    preset.agent.optimization_epochs = 1
    dqn = {"embedder_layers": [], "middleware_layers": [4], "num_consecutive_playing_steps": 8}
    dqn["num_transitions_in_experience_replay"] = 1000
    preset.policies = {
        "red_2": {"script": "random"},
        "reds": {"agents": "red_[01]", "agent": {}},
        "blue": {"agent_type": "DQN", "agent": dqn, "num_heatup_steps": 20, "batch_size": 4},
    }
    preset.env.envs_per_worker = 2
    whole = coach.train(preset, steps=200, experiment_path="whole")
    assert all(each["updates"] > 4 for each in whole.summary["policies"].values())

    coach.train(preset, steps=102, experiment_path="parts")
    result = cli("--resume", "parts", "--steps", 200, "--json")
    assert ("Warning" in result.stderr, "new episodes" in result.stderr) == (False, False)
    resumed = json.loads(result.stdout)
    assert resumed["policies"] == whole.summary["policies"]
    assert resumed["evaluation_info"] == whole.summary["evaluation_info"]
    columns = ["env_steps", "return", "info/return.reds"]
    assert coach.load_history("parts")[columns].equals(whole.history()[columns])

    result = cli("--resume", "parts", "--steps", 300, "-cp", "policies={}")
    assert (result.returncode, "other policies for them" in result.stderr) == (2, True)


def test_schedules_count_the_games_steps_and_unread_fields_are_named(cli, capfd):
    """The policy has only every other turn."""
    fields = {"final_learning_rate": 0, "num_heatup_steps": 40, "checkpoint_replay": False}
    preset = small_preset(Nim, coach.DQN, batch_size=4, agent__gae_lambda=0.5, **fields)
    preset.agent.num_consecutive_playing_steps = 1
    preset.agent.num_transitions_in_experience_replay = 1000
    preset.policies = {
        "player_0": {"agent": {"optimization_epochs": 3, "discount": 0.5}},
        "player_1": {"script": best_nim_move},
    }
    updates = []

    class Watch(coach.Callback):
        def on_update(self, progress, signals):
            updates.append((progress.env_steps, signals["player_0/learning_rate"]))

    coach.train(preset, steps=99, experiment_path="run", callbacks=Watch())
    assert 40 < updates[0][0] <= 43
    (before, _), (_, rate) = updates[-2:]
    assert rate == pytest.approx(0.01 * (1 - before / 99))
    unread = [line.split()[1] for line in capfd.readouterr().err.splitlines()]
    assert unread == ["policies.player_0.agent.optimization_epochs", "agent.gae_lambda"]

    result = cli("--resume", "run", "--steps", 200, "--json")
    assert "the replay starts empty" in result.stdout + result.stderr
    assert json.loads(result.stdout)["updates"] > len(updates)


def test_a_test_can_judge_by_one_policys_return(cli):
    Path("mine.py").write_text(
        "from coach import *\n"
        "class Mine(Preset):\n"
        "    def __init__(self):\n"
        "        Preset.__init__(self, A2C, GymVectorObservation, CategoricalExploration)\n"
        f"        self.env.level = {str(Path(__file__).with_name('games.py')) + ':Nim'!r}\n"
        "        self.agent.embedder_layers, self.agent.middleware_layers = [], [16]\n"
        "        self.env.envs_per_worker, self.learning_rate = 8, 0.02\n"
        "        self.policies = {'player_1': {'script': 'random'}}\n"
        "        self.evaluation_metric = 'return.player'\n"
        "        self.test, self.test_min_return_threshold = True, 1\n"
        "        self.test_max_env_steps = 10_000\n"
    )
    result = cli("--test", "-p", "mine.py", "--json")
    (test,) = json.loads(result.stdout)["tests"]
    assert (test["passed"], test["score"]) == (True, 1)


def test_a_tool_for_one_agent_refuses_a_game(nim_run, cli):
    result = cli("judge", nim_run.path)
    assert (result.returncode, "a game" in result.stderr) == (2, True)


def test_a_game_and_one_agent_do_not_swap_runs(nim_run, in_tmp):
    with pytest.raises(coach.InputError, match="this level has one agent"):
        coach.evaluate(nim_run, level="CartPole-v1")
    preset = small_preset(Signal, policies={"speaker": {"run": nim_run, "plays_as": "player_0"}})
    with pytest.raises(coach.InputError, match=r"policy 'speaker'.*with the observation space"):
        coach.train(preset, steps=10)
