"""`env.wrappers` and `env.evaluation_arguments`."""

import functools
import json
from contextlib import ExitStack

import gymnasium
import pytest
from gymnasium.wrappers import ClipReward, TimeLimit

import coach
from coach.errors import InputError
from coach.parameters import stored
from coach.parameters.source import as_source
from coach.parameters.validation import validate
from coach.workers.batched_envs import make_native_batch
from coach.workers.env_groups import find_simulator
from tests.toys import Counter, small_preset

FORMS = [
    (TimeLimit, {"max_episode_steps": 3}),
    ("gymnasium.wrappers:TimeLimit", {"max_episode_steps": 3}),
    functools.partial(TimeLimit, max_episode_steps=3),
]


def wrapped(preset):
    return find_simulator(validate(preset).env).make_wrapped(0)


@pytest.mark.parametrize("wrapper", FORMS)
def test_a_wrapper_keeps_its_arguments_in_a_run_and_in_source(wrapper, play):
    preset = validate(small_preset(Counter, env__wrappers=[wrapper]))
    restored = stored.restore(json.loads(json.dumps(stored.store(preset))))
    namespace = {}
    exec(as_source(preset, "Written", ""), namespace)
    for each in (preset, restored, namespace["Written"]()):
        assert len(play(wrapped(each), seed=0, steps=9)) == 1 + 3


def test_the_first_wrapper_is_the_innermost():
    double = functools.partial(gymnasium.wrappers.TransformReward, func=lambda reward: 2 * reward)
    env = wrapped(small_preset(Counter, env__wrappers=[double, (ClipReward, {"max_reward": 1.5})]))
    env.reset()
    assert env.step(0)[1] == 1.5  # the other way round, it would be 2


def test_every_simulator_is_wrapped():
    preset = coach.Preset(coach.ActorCritic, coach.Carla, coach.EntropyExploration)
    preset.env.wrappers = FORMS[:1]
    assert isinstance(wrapped(preset), TimeLimit)


def test_a_native_batch_would_skip_the_wrappers_and_is_not_used():
    simulator = find_simulator(small_preset("CartPole-v1", env__wrappers=FORMS[:1]).env)
    with ExitStack() as closing:
        assert make_native_batch(simulator, 2, 0, closing) is None


@pytest.mark.parametrize(
    ("wrapper", "message"),
    [
        (TimeLimit, r"env.wrappers\[0\], TimeLimit, failed: .* in a pair"),
        (lambda env: None, "returned NoneType"),
        ("TimeLimit", "an import path has a colon"),
        ("gymnasium.wrappers:TimeLimt", "Did you mean 'TimeLimit'"),
        (3, "each item is a callable or a string or a tuple"),
    ],
)
def test_a_bad_wrapper_is_explained(wrapper, message):
    with pytest.raises(InputError, match=message):
        wrapped(small_preset(Counter, env__wrappers=[wrapper]))
