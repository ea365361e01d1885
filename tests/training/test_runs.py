import csv
import json
import pickle
import shutil

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import coach
from coach import ActorCritic, InputError, Simulator
from coach.backend import keras
from coach.networks import LayerFactory
from coach.runs.checkpoints import Checkpoint
from coach.workers.seeds import FINAL_EVALUATION, SeedStream
from tests.toys import Counter, Lottery, Spaces, small_preset

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("in_tmp")]


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def cartpole(tmp_path_factory):
    preset = small_preset(
        "CartPole-v1",
        env__envs_per_worker=4,
        env__observation_stack_size=2,
        env__normalize_observation=True,
        env__reward_scaling=10,
        evaluate_every_x_steps=400,
        visualization__tensorboard=True,
    )
    return coach.train(preset, steps=1200, experiment_path=tmp_path_factory.mktemp("run"))


def test_the_run_folder(cartpole):
    summary, episodes = cartpole.summary, rows(cartpole.path / "episodes.csv")
    assert json.loads((cartpole.path / "summary.json").read_text()) == summary
    assert (summary["env_steps"], summary["stop_reason"]) == (1200, "steps")
    assert summary["parameters"] == 9 * 16 + 17 * 3
    assert summary["steps_per_second"] == 1200 / summary["seconds"]
    assert all(float(row["return"]) == int(row["length"]) for row in episodes)  # raw rewards
    assert summary["train_return"] == np.mean([float(row["return"]) for row in episodes[-20:]])
    config = json.loads((cartpole.path / "config.json").read_text())
    assert (config["format_version"], config["preset"]["env"]["level"]) == (1, "CartPole-v1")
    assert (cartpole.path / "learning_curve.png").read_bytes().startswith(b"\x89PNG")


def test_tensorboard_reads_the_events(cartpole):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(str(cartpole.path / "tensorboard")).Reload()
    assert len(events.Scalars("episode/return")) == cartpole.summary["episodes"]
    assert events.Scalars("learning/entropy")


def test_the_best_checkpoint_has_the_highest_evaluation(cartpole):
    returns = [float(row["return"]) for row in rows(cartpole.path / "evaluations.csv")]
    assert len(returns) == 4
    assert Checkpoint.read(cartpole.path, "best").counters["best_return"] == max(returns)


def test_a_loaded_policy_repeats_the_final_evaluation(cartpole):
    policy, env, total = coach.load_policy(cartpole.path), gymnasium.make("CartPole-v1"), 0
    for episode in range(2):
        policy.reset()
        (observation, _), over = (
            env.reset(seed=SeedStream(FINAL_EVALUATION).seed(0, episode, 0)),
            False,
        )
        while not over:
            observation, reward, terminated, truncated, _ = env.step(policy.act(observation))
            total, over = total + reward, terminated or truncated
    assert total / 2 == cartpole.summary["evaluation_return"]


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("checkpoints/best.npz", b"", "damaged"),
        ("checkpoints/best.npz", pickle.dumps([1]), "not a checkpoint"),
        ("config.json", b"{", "damaged"),
        ("config.json", b"[" * 100_000, "damaged"),
        ("config.json", b'{"format_version": 99}', "Upgrade"),
    ],
    ids=["empty", "pickle", "cut", "deep", "newer"],
)
def test_a_damaged_run_is_named(cartpole, in_tmp, file, content, message):
    copy = shutil.copytree(cartpole.path, in_tmp / "copy")
    (copy / file).write_bytes(content)
    with pytest.raises(InputError, match=message):
        coach.load_policy(copy, "best")


def test_a_new_run_starts_from_saved_weights_that_fit(cartpole):
    fields = {"env__observation_stack_size": 2, "env__normalize_observation": True}
    preset = small_preset("CartPole-v1", checkpoint_restore_dir=cartpole.path, seed=5, **fields)
    run = coach.train(preset, steps=0)
    assert run.summary["weights_sha256"] == cartpole.summary["weights_sha256"]
    preset.agent.embedder_layers = [7]
    with pytest.raises(InputError, match=r"shape \(8, 16\) where \(8, 7\) is needed"):
        coach.train(preset, steps=0)


def test_a_seed_fixes_the_weights_wherever_the_environments_run():
    def weights(seed, workers, **fields):
        preset = small_preset("CartPole-v1", env__envs_per_worker=4 // workers, **fields)
        return coach.train(preset, 400, workers=workers, seed=seed).summary["weights_sha256"]

    first = weights(1, workers=4)
    assert weights(1, workers=1, evaluate_every_x_steps=50) == first  # evaluation changes nothing
    assert weights(2, workers=1) != first


def test_a_seed_fixes_the_weights_whatever_layers_the_process_has_made():
    def weights():
        preset = small_preset("CartPole-v1", coach.Rainbow, num_heatup_steps=9, batch_size=8)
        preset.evaluation_episodes, preset.agent.dueling_units = 0, 16
        preset.agent.hidden_layers_activation_function = "tanh"  # with ReLU no difference shows
        return coach.train(preset, 60).summary["weights_sha256"]

    first = weights()
    # Keras's next two names would be such as stream_99 and stream_100, which sort in reverse.
    while set(str(keras.backend.get_uid("stream"))) != {"9"}:
        pass
    assert weights() == first


def test_layers_of_the_factory_join_those_that_keras_names():
    make = LayerFactory(coach.A2C(), "float32", seed=0)
    layers = [keras.layers.Dense(2), *make.hidden([2, 2]), keras.layers.Dense(2), make.output(1)]
    assert keras.Sequential([keras.Input([3]), *layers]).output_shape == (None, 1)


def test_there_is_an_update_for_each_fragment_and_the_last_is_learned_from():
    preset = small_preset(Counter, env__arguments={"length": 10**9}, evaluation_episodes=0)
    preset.env.envs_per_worker = 4
    summary = coach.train(preset, steps=400).summary
    assert (summary["updates"], summary["evaluation_return"]) == (40, None)


def test_workers_without_a_seed_run_at_their_own_pace():
    run = coach.train(small_preset(Counter, seed=None), steps=200, workers=2)
    assert 200 <= run.summary["env_steps"] < 202
    assert run.summary["train_return"] == run.summary["evaluation_return"] == 5


@pytest.mark.parametrize(
    ("fields", "reason", "steps"),
    [
        ({"num_episodes": 3}, "episodes", 15),
        ({"num_training_iterations": 2}, "updates", 10),
        ({"stop_at_return": 5, "evaluate_every_x_episodes": 4}, "return", 20),
        ({"max_seconds": 1e-9}, "seconds", 1),
        ({"train": False, "num_training_iterations": 1}, "steps", 100),
    ],
)
def test_stop_rules(fields, reason, steps):
    summary = coach.train(small_preset(Counter, **fields), steps=100).summary
    assert (summary["stop_reason"], summary["env_steps"]) == (reason, steps)


def test_an_evaluation_does_not_depend_on_how_many_environments_share_it():
    presets = (small_preset(Lottery, evaluation_episodes=5, evaluation_envs=n) for n in (2, 5))
    first, second = (coach.train(each, steps=0).summary["evaluation_return"] for each in presets)
    assert first == second


def test_an_endless_evaluation_is_capped(capsys):
    preset = small_preset(Counter, env__arguments={"length": -1}, max_evaluation_steps=9)
    assert coach.train(preset, steps=0).summary["evaluation_return"] == 9
    assert "capped" in capsys.readouterr().err


def test_a_costly_simulator_lends_its_environments_and_their_episodes_are_cut():
    made = []

    class Costly(Simulator):
        name, costly = "costly", True

        def make(self, index):
            made.append(index)
            return Counter()

    run = coach.train(small_preset("basic", env__type=Costly, evaluate_every_x_steps=8), steps=16)
    assert made == [0]
    episodes = rows(run.path / "episodes.csv")
    assert [(row["env_steps"], row["length"]) for row in episodes] == [("5", "5"), ("13", "5")]


def test_nested_spaces_train_and_load_without_their_environment():
    observations = spaces.Dict(
        camera=spaces.Box(0, 255, (3, 8, 8), np.uint8),
        rest=spaces.Tuple([spaces.Discrete(3), spaces.Box(-1, 1, (2,), np.float64)]),
    )
    actions = spaces.Dict(gear=spaces.Discrete(3, start=-1), wheel=spaces.Box(2, 5, (2, 1)))
    preset = small_preset(lambda: Spaces(observations, actions))
    preset.agent.embedder_layers = [(4, 3, 2), 8]
    policy = coach.load_policy(coach.train(preset, steps=30).path, "best")
    assert actions.contains(policy.act(observations.sample()))


def test_a_field_that_nothing_reads_is_reported(capsys):
    class Mine(ActorCritic):
        discont = 0.5

    fields = {"agent__dnd_size": 5, "agent__gae_lambda": 0.5, "batch_size": 7}
    used = {"env__frame_skip": 2, "agent__beta_entropy": 0.1, "num_heatup_steps": 0}
    coach.train(small_preset(Counter, Mine, **fields, **used), steps=0, workers=2)
    warned = {line.split()[1] for line in capsys.readouterr().err.splitlines()}
    assert warned == {"agent.discont", "agent.dnd_size", "agent.gae_lambda", "batch_size"}


def test_a_script_needs_no_main_guard(python, in_tmp):
    (in_tmp / "script.py").write_text(
        "import coach\n"
        "from tests.toys import Counter, small_preset\n"
        "class Mine(Counter): pass\n"
        "print('started', flush=True)\n"
        "run = coach.train(small_preset(Mine), steps=20, workers=2)\n"
        "print('action', coach.load_policy(run.path).act([0.0]))\n"
    )
    output, errors = python("script.py").communicate()
    assert errors == ""
    assert output.count("started") == 1
    assert output.splitlines()[-1] in ("action 0", "action 1")
