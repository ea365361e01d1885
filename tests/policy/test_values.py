"""A loaded policy's values are in the environment's own rewards."""

import dataclasses

import numpy as np
import pytest

import coach
from coach.runs.checkpoints import Checkpoint
from tests.toys import Counter, small_preset

pytestmark = pytest.mark.slow
START = np.zeros(1, np.float32)


class Hundreds(Counter):
    """Pays 100 in each of two steps. With a discount of 0.5 its start is worth 150."""

    def __init__(self):
        super().__init__(length=2, terminates=True)

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, 100.0, *rest


def train(folder, agent, steps, **fields):
    scaled = {"env__reward_scaling": 20, "agent__standardize_rewards": True}
    preset = small_preset(Hundreds, agent, agent__discount=0.5, **scaled, **fields)
    return coach.train(preset, steps=steps, experiment_path=folder / "run")


@pytest.fixture(scope="module")
def ppo_run(tmp_path_factory):
    return train(
        tmp_path_factory.mktemp("ppo"),
        coach.ClippedPPO,
        640,
        agent__normalize_values=True,
        agent__num_consecutive_playing_steps=32,
        agent__l2_regularization=0,
        batch_size=16,
    )


@pytest.mark.parametrize("checkpoint", ["latest", "best"])
def test_ppo_undoes_all_three_of_its_scales(ppo_run, checkpoint):
    policy = coach.load_policy(ppo_run, checkpoint)
    assert policy.value(START) == pytest.approx(150, rel=0.05)
    assert policy.value(START + 1) == pytest.approx(100, rel=0.05)


def test_dqn_undoes_its_scales(tmp_path):
    fields = {
        "num_heatup_steps": 50,
        "agent__num_steps_between_copying_online_weights_to_target": 20,
    }
    policy = coach.load_policy(train(tmp_path, coach.DQN, 500, **fields))
    assert policy.value(START) == pytest.approx(150, rel=0.05)


def test_an_older_checkpoint_has_its_scale_only_in_the_latest_state(ppo_run, monkeypatch):
    expected, read = coach.load_policy(ppo_run).value(START), Checkpoint.read

    def read_as_older(run, name, **options):
        checkpoint = read(run, name, **options)
        counters = checkpoint.counters | ({"updates": 1} if name == "best" else {})
        return dataclasses.replace(checkpoint, return_scale=None, counters=counters)

    monkeypatch.setattr(Checkpoint, "read", read_as_older)
    assert coach.load_policy(ppo_run).value(START) == pytest.approx(expected)
    best = coach.load_policy(ppo_run, "best")
    assert best.act(START) in (0, 1)
    with pytest.raises(coach.InputError, match="does not say by what"):
        best.value(START)


def test_the_seed_chooses_the_samples(ppo_run):
    def samples(seed):
        return coach.load_policy(ppo_run, seed=seed).act_batch([START] * 200, deterministic=False)

    assert samples(1) == samples(1) != samples(2)
