"""The environment that an imported experiment gets: its arguments, wrappers and frame skip."""

import json
from pathlib import Path

import numpy as np
import pytest

from coach.workers.env_groups import find_simulator
from tests.importers.helpers import check, di_engine, imported, rllib, unsupported, write, zoo

CORRIDOR = """
import gymnasium

class Corridor(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, {parameters}):
        self.length = {length}

    def reset(self, *, seed=None, options=None):
        return 0, {{}}

    def step(self, action):
        return 0, self.length, False, False, {{}}
"""


def made(result):
    assert not unsupported(result)
    return find_simulator(result.preset.env).make_wrapped(0)


def corridor(parameters, length):
    return write("mine.py", CORRIDOR.format(parameters=parameters, length=length)) + ":Corridor"


@pytest.mark.parametrize(
    ("parameters", "length", "entries", "expected"),
    [
        ("config", "config['length']", {"length": 5}, 5),
        ("config=None, **kwargs", "(config or {}).get('length')", {"length": 5}, 5),
        ("c=None, **kwargs", "c['length']", {"length": 5}, 5),
        ("env_config={}, render_mode=None", "env_config['a']['b']", {"a": {"b": 5}}, 5),
        ("settings", "settings.get('length', 3)", {}, 3),
        ("config=None", "config.get('length', 3)", {}, 3),
        ("size=None", "3 if size is None else -1", {}, 3),
        ("seed=None, length=3", "length", {"length": 5}, 5),
        ("render_mode=None, **kwargs", "kwargs['length']", {"length": 5}, 5),
    ],
)
def test_env_config_and_the_horizon_reach_a_users_class(parameters, length, entries, expected):
    file = rllib("PPO", "corridor", env_config=entries, horizon=2)
    env = made(imported(file, corridor(parameters, length)))
    env.reset()
    assert [env.step(0)[1:4] for _ in range(2)] == [
        (expected, False, False),
        (expected, False, True),
    ]


@pytest.mark.slow
def test_an_rllib_environment_trains_with_its_config(cli):
    config = {
        "env_config": {"length": 5},
        "horizon": 4,
        "train_batch_size": 32,
        "sgd_minibatch_size": 32,
    }
    file = rllib("PPO", "corridor", num_workers=0, model={"fcnet_hiddens": [4]}, **config)
    level = corridor("config", "config['length']")
    assert cli("-p", file, "-lvl", level, "--steps", 32, "-ep", "run").returncode == 0
    assert json.loads(Path("run/summary.json").read_text())["train_return"] == 20


def wrapped(*wrappers, level="Pendulum-v1"):
    return zoo("ppo", level, env_wrapper=list(wrappers))


def test_standard_wrappers_apply_in_their_order():
    file = wrapped(
        "stable_baselines3.common.monitor.Monitor",
        {"gym.wrappers.RescaleAction": {"min_action": 0, "max_action": 10}},
        "sb3_contrib.common.wrappers.TimeFeatureWrapper",
        {"gymnasium.wrappers.MaxAndSkipObservation": {"skip": 2}},
        {"gymnasium.wrappers.TimeLimit": {"max_episode_steps": 3}},
    )
    env = made(imported(file))
    env.reset(seed=0)
    steps = [env.step(np.float32([10])) for _ in range(3)]
    assert env.unwrapped.last_u == 2
    assert [step[0][3] for step in steps] == pytest.approx([2 / 200, 4 / 200, 6 / 200])
    assert [step[3] for step in steps] == [False, False, True]


@pytest.mark.parametrize(
    ("wrapper", "arguments"),
    [
        ("gymnasium.wrappers.ClipAction", None),
        ("gymnasium.wrappers.DelayObservation", {"delay": 1}),
        ("gymnasium.wrappers.FlattenObservation", None),
        ("gymnasium.wrappers.RescaleObservation", {"min_obs": 0, "max_obs": 1}),
        ("gymnasium.wrappers.StickyAction", {"repeat_action_probability": 0.5}),
        ("gymnasium.wrappers.TimeAwareObservation", None),
    ],
)
def test_gymnasium_takes_the_arguments(wrapper, arguments):
    env = made(imported(wrapped({wrapper: arguments})))
    env.reset(seed=0)
    assert f"<{wrapper.rpartition('.')[2]}<" in str(env)
    assert env.step(np.float32([0]))[0] in env.observation_space


@pytest.mark.parametrize(
    ("wrappers", "expected", "lacking"),
    [
        (
            ["minigrid.wrappers.FlatObsWrapper"],
            {"env.wrappers": ["minigrid.wrappers:FlatObsWrapper"]},
            [],
        ),
        (["gymnasium.wrappers.NormalizeObservation"], {"env.normalize_observation": True}, []),
        (["gymnasium.wrappers.NormalizeReward"], {"agent.standardize_rewards": True}, []),
        (
            [{"gymnasium.wrappers.ClipReward": {"max_reward": 2}}],
            {"env.reward_clipping_max": 2},
            [],
        ),
        ([{"gym.wrappers.FrameStack": {"num_stack": 3}}], {"env.observation_stack_size": 3}, []),
        (
            ["rl_zoo3.wrappers.FrameSkip", {"gym.wrappers.TimeLimit": {"max_episode_steps": 10}}],
            {"env.frame_skip": 4, "env.arguments": {"max_episode_steps": 40}},
            [],
        ),
        (
            ["rl_zoo3.wrappers.FrameSkip", "gym.wrappers.TimeAwareObservation"],
            {"env.wrappers": []},
            ["env_wrapper"],
        ),
        (
            [{"gymnasium.wrappers.RecordVideo": {"video_folder": "x"}}],
            {"env.wrappers": []},
            ["env_wrapper"],
        ),
        ([{"gymnasium.wrappers.ClipAction": {"other": 1}}], {}, ["ClipAction.other"]),
    ],
)
def test_other_wrappers(wrappers, expected, lacking):
    check(wrapped(*wrappers), expected, lacking)


@pytest.mark.parametrize(
    ("level", "skip", "frames", "original"),
    [
        ("ALE/Breakout-v5", 4, 4, "is 16 frames"),
        ("ALE/Breakout-v5", 1, 4, None),
        ("BreakoutDeterministic-v4", 2, 2, "is 8 frames"),
        ("BreakoutNoFrameskip-v4", 4, 4, None),
    ],
)
def test_a_game_that_the_original_skips_twice(level, skip, frames, original):
    result = imported(wrapped({"a.AtariWrapper": {"frame_skip": skip}}, level=level))
    said = [each for each in result.report.departures if "skips" in each]
    assert [original in each for each in said] == ([True] if original else [])
    env = made(result)
    before = env.reset(seed=0)[1]["episode_frame_number"]
    assert env.step(0)[4]["episode_frame_number"] - before == frames


def test_di_engine_skips_twice_too():
    result = imported(di_engine("dqn", "atari", {"env_id": "ALE/Pong-v5"}))
    assert "is 16 frames" in " ".join(result.report.departures)


def test_rllib_does_not_clip_standardised_observations():
    assert "±5" in " ".join(
        imported(rllib("PPO", observation_filter="MeanStdFilter")).report.departures
    )
    assert "±5" not in " ".join(imported(rllib("PPO")).report.departures)
