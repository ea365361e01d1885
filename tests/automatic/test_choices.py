"""What `preset_for` chooses. Nothing here trains."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

import coach
from coach.catalog import part_classes
from coach.parameters.origins import flat_values
from coach.parameters.validation import validate
from coach.training.builder import check_parts

VECTOR = spaces.Box(-5000, 5000, (3,))
CHOICE = spaces.Discrete(3)
FORCE = spaces.Box(-2, 2, (2,))


class Any(gymnasium.Env):
    def __init__(self, observation_space=VECTOR, action_space=CHOICE, reward=1.0, shown=None):
        self.observation_space, self.action_space = observation_space, action_space
        self.reward = reward
        observation_space.seed(0)
        self.observation = observation_space.sample() if shown is None else shown

    def reset(self, *, seed=None, options=None):
        return self.observation, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.observation, self.reward, False, False, {}


def chosen(agent=None, **arguments):
    return validate(coach.preset_for(Any, agent, arguments=arguments))


@pytest.mark.parametrize(
    ("space", "is_normalized", "embedder_layers"),
    [
        (VECTOR, True, []),
        (spaces.Box(-np.inf, np.inf, (40, 40)), True, []),  # a table is no picture
        (spaces.Discrete(16), False, []),
        (spaces.Box(0, 1, (10, 10, 4), bool), False, None),
        (spaces.Box(0, 255, (7, 7, 3), np.uint8), False, None),
        (spaces.Box(0, 2048, (6, 6), np.int64), True, None),
        (spaces.Box(0, 1, (40, 40, 3)), False, None),
        (spaces.Dict(speed=VECTOR, camera=spaces.Box(0, 255, (40, 40, 3), np.uint8)), True, None),
    ],
)
def test_the_observation_decides_normalisation_and_embedders(space, is_normalized, embedder_layers):
    preset = chosen(observation_space=space)
    assert preset.env.normalize_observation == is_normalized
    assert preset.agent.embedder_layers == embedder_layers


def test_a_large_picture_is_shrunk_in_proportion():
    env = chosen(observation_space=spaces.Box(0, 255, (240, 320, 3), np.uint8)).env
    assert (env.desired_observation_height, env.desired_observation_width) == (72, 96)


@pytest.mark.parametrize(("largest", "divisor"), [(6, 6), (200, 255)])
def test_small_counts_in_bytes_are_not_divided_by_255(largest, divisor):
    space = spaces.Box(0, 255, (2,), np.uint8)
    preset = chosen(observation_space=space, shown=np.uint8([1, largest]))
    assert preset.agent.input_rescaler == divisor


@settings(max_examples=15)
@given(st.floats(-12, 12), st.sampled_from([-1, 1]))
def test_any_reward_reaches_the_agent_at_a_usual_scale(exponent, sign):
    preset = chosen(reward=sign * 10**exponent)
    assert 0.0099 < 10**exponent / preset.env.reward_scaling < 1001


def test_an_environment_without_rewards_keeps_their_scale():
    assert chosen(reward=0.0).env.reward_scaling == 1


def test_the_random_play_obeys_a_mask():
    class Masked(Any):
        def reset(self, *, seed=None, options=None):
            return self.observation, {"action_mask": np.array([0, 0, 1])}

        def step(self, action):
            assert action == 2
            return self.observation, 1.0, False, False, self.reset()[1]

    assert coach.preset_for(Masked).env.level is Masked


NEED_A_DATASET = ["BC", "CQL", "IQL", "TD3BC"]


@pytest.mark.parametrize("name", NEED_A_DATASET)
def test_an_agent_that_needs_a_dataset_gets_its_preset_once_one_is_named(name, cli):
    flags = ["-lvl", "Pendulum-v1", "-at", name, "--print_preset"]
    assert "set agent.load_memory_from_file_path" in cli(*flags).stderr
    result = cli(*flags, "-cp", "agent.load_memory_from_file_path='logs'")
    assert result.returncode == 0, result.stderr
    assert f"self, {name}," in result.stdout


@pytest.mark.parametrize(
    "name", sorted(part_classes("agent").keys() - {"AgentParameters", "Human", *NEED_A_DATASET})
)
def test_every_agent_gets_a_preset_that_passes_the_checks(name):
    is_continuous = issubclass(getattr(coach, name), coach.DDPG | coach.NAF)
    preset = chosen(name.lower(), action_space=FORCE if is_continuous else CHOICE)
    assert type(preset.agent).__name__ == name
    assert check_parts(preset).name == "gymnasium"


def test_what_the_users_own_class_declares_is_kept():
    class Mine(coach.ClippedPPO):
        middleware_layers = [7]
        batch_size = 16

    preset = chosen(Mine)
    assert (preset.agent.middleware_layers, preset.batch_size) == ([7], 16)
    assert preset.agent.standardize_rewards


def test_the_classes_own_defaults_stay():
    def plain():
        parts = coach.ClippedPPO, coach.GymVectorObservation, coach.CategoricalExploration
        return flat_values(coach.Preset(*parts))

    before = plain()
    chosen()
    assert plain() == before


def test_an_atari_game_gets_the_standard_preprocessing():
    assert type(coach.preset_for("pong").env) is coach.Atari


@pytest.mark.parametrize(
    ("agent", "message"), [("SACC", "Did you mean 'SAC'"), (int, "subclass of AgentParameters")]
)
def test_a_bad_agent_is_refused(agent, message):
    with pytest.raises(coach.InputError, match=message):
        chosen(agent)
