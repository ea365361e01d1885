import re

import ale_py
import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers import AtariPreprocessing

from coach.errors import InputError
from coach.parameters import Atari, GymVectorObservation

gymnasium.register_envs(ale_py)
NOOP, FIRE = 0, 1

pytestmark = pytest.mark.slow  # each game loads a ROM


def frames_in_steps(env, steps=20):
    numbers = [env.reset(seed=0)[1]["episode_frame_number"]]
    numbers += [env.step(NOOP)[4]["episode_frame_number"] for _ in range(steps)]
    return set(np.diff(numbers))


def test_it_passes_the_environment_checker(make):
    check_env(make(Atari, "ALE/Breakout-v5"), skip_render_check=True)


@pytest.mark.parametrize(
    ("kind", "level", "fields", "frames"),
    [
        (Atari, "Space Invaders", {}, {4}),
        (Atari, "ALE/Pong-v5", {}, {4}),
        (Atari, "PongNoFrameskip-v4", {}, {4}),
        (Atari, "PongDeterministic-v4", {}, {4}),
        (Atari, "SpaceInvadersDeterministic-v4", {}, {3}),
        (Atari, "Pong-v4", {}, {2, 3, 4}),
        (Atari, "ale_py:ALE/Pong-v5", {"frame_skip": 1}, {1}),
        (Atari, "PongDeterministic-v4", {"frame_skip": 6}, {6}),
        (Atari, "ALE/Pong-v5", {"arguments": {"frameskip": 1}}, {4}),
        (GymVectorObservation, "ALE/Pong-v5", {}, {4}),
        (GymVectorObservation, "ALE/Pong-v5", {"frame_skip": 2}, {2}),
        (GymVectorObservation, "PongNoFrameskip-v4", {}, {1}),
    ],
)
def test_frames_are_skipped_once(simulator, kind, level, fields, frames):
    built = simulator(kind, level, **fields)
    assert (built.name, "frame_skip" in built.applies) == ("Atari", True)
    assert frames_in_steps(built.make(0)) == frames


@pytest.mark.filterwarnings("ignore:.*out of date")
@pytest.mark.parametrize("level", ["ALE/Qbert-v5", "Breakout-v0", "Seaquest-v4"])
def test_without_atari_parameters_an_id_plays_as_in_gymnasium(make, play, level):
    ours, theirs = make(GymVectorObservation, level), gymnasium.make(level)
    for seed in (3, 2**40):
        assert play(ours, seed, steps=150) == play(theirs, seed, steps=150)


@pytest.mark.parametrize(
    ("fields", "reference"),
    [
        ({"level": "BreakoutDeterministic-v4"}, {}),
        ({"level": "breakout", "max_pool_frames": False}, {}),
        (
            {"level": "BreakoutDeterministic-v4", "sticky_action_probability": 0.6},
            {"repeat_action_probability": 0.6},
        ),
    ],
)
def test_the_retired_protocol_has_a_fixed_skip_and_no_pooling(make, play, fields, reference):
    ours = make(Atari, random_initialization_steps=0, grayscale=False, **fields)
    theirs = gymnasium.make("Breakout-v4", frameskip=4, **reference)
    assert play(ours, seed=1, steps=100) == play(theirs, seed=1, steps=100)


@pytest.mark.parametrize("grayscale", [True, False])
def test_frames_are_pooled_as_gymnasium_pools_them(make, play, grayscale):
    ours = make(Atari, "ALE/SpaceInvaders-v5", grayscale=grayscale)
    theirs = AtariPreprocessing(
        gymnasium.make("ALE/SpaceInvaders-v5", frameskip=1),
        screen_size=(160, 210),
        grayscale_obs=grayscale,
    )
    assert play(ours, seed=5, steps=150) == play(theirs, seed=5, steps=150)


@pytest.mark.parametrize("level", ["ALE/Qbert-v5", "ALE/Pong-v5", "montezuma_revenge"])
def test_an_episode_depends_on_its_seed_and_not_on_earlier_ones(make, play, level):
    env = make(Atari, level)
    first = play(env, seed=0, steps=80)
    for other in (1, 2):
        assert play(env, seed=other, steps=57 * other) != first
        assert play(env, seed=0, steps=80) == first


@pytest.mark.parametrize("reported", [True, False])
def test_a_lost_life_is_reported_and_the_game_goes_on(make, reported):
    env = make(Atari, "breakout", life_loss_ends_episode=reported)
    env.reset(seed=0)
    lives_at_losses, terminated = [], False
    while not terminated:
        _, _, terminated, _, info = env.step(FIRE)
        lives_at_losses += [info["lives"]] * info["life_lost"]
    assert lives_at_losses == ([4, 3, 2, 1] if reported else [])


@pytest.mark.parametrize("fire", [True, False])
def test_fire_serves_each_of_breakouts_balls(make, fire):
    env = make(Atari, "breakout", fire_after_reset=fire)
    env.reset(seed=0)
    assert any(env.step(NOOP)[2] for _ in range(250)) == fire


def test_rewards_are_raw(make, play):
    rewards = {step[1] for step in play(make(Atari, "qbert"), seed=0, steps=150)[1:]}
    assert 25 in rewards


def test_a_reset_takes_up_to_the_given_number_of_noops(make):
    env = make(Atari, "pong", random_initialization_steps=3)
    assert {env.reset(seed=seed)[1]["episode_frame_number"] for seed in range(20)} == {1, 2, 3}


@pytest.mark.parametrize("limit", [{"max_num_frames_per_episode": 40}, {"max_episode_steps": 10}])
def test_a_time_limit_truncates(make, play, limit):
    env = make(Atari, "pong", random_initialization_steps=0, arguments=limit)
    trace = play(env, seed=0, steps=99)
    assert (len(trace), *trace[-1][2:]) == (1 + 10, False, True)


def test_ale_options_take_effect(make, play):
    options = {"obs_type": "ram", "full_action_space": True, "mode": 8, "difficulty": 1}
    ours = make(GymVectorObservation, "ALE/Breakout-v5", arguments=options)
    theirs = gymnasium.make("ALE/Breakout-v5", **options)
    assert (ours.observation_space.shape, ours.action_space.n) == ((128,), 18)
    for seed in (0, 1):
        assert play(ours, seed, steps=60) == play(theirs, seed, steps=60)


def test_full_size_frames_come_with_a_notice(simulator):
    assert "-et Atari" in simulator(GymVectorObservation, "pong").notice
    assert not simulator(Atari, "pong").notice


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"dificulty": 1}, "Did you mean 'difficulty'"),
        ({"mode": 99}, "no mode 99. It has [0, 1]"),
        ({"obs_type": "colour"}, "Invalid observation type"),
        ({"frameskip": 0}, "must be a number of frames"),
        ({"repeat_action_probability": 25}, "from 0 to 1"),
    ],
)
def test_a_bad_argument_is_explained(make, arguments, message):
    with pytest.raises(InputError, match=re.escape(message)):
        make(Atari, "pong", arguments=arguments)


def test_an_action_out_of_range_is_refused(make):
    env = make(Atari, "pong")
    env.reset()
    for action in (-1, 6):
        with pytest.raises(ValueError, match="Discrete"):
            env.step(action)
