"""The judge sees the policy that a user would run: with its stacks, masks, memory and chance."""

import numpy as np
import pytest
from gymnasium import spaces

import coach
from coach.env_spec import MASK, Demonstration, input_key
from coach.judging import Judge
from coach.judging.choices import policy_choices
from coach.parameters.validation import validate
from coach.preprocessing.interface import Interface
from coach.training.builder import build_agent
from tests.toys import small_preset

VECTORS = spaces.Box(-1, 1, (3,))
KEY = input_key("observation")


def agent_for(kind, observations, actions, **fields):
    preset = validate(small_preset("", kind, **fields))
    interface = Interface(observations, actions, masked=True, label_images=frozenset())
    _, _, env_spec = interface.translators(preset.env, "bilinear")
    return build_agent(preset, env_spec, envs=1, seed=0), interface


def random_episode(agent, steps, seed, mask=None):
    random, env_spec = np.random.default_rng(seed), agent.env_spec
    frames = {}
    for name, part in env_spec.inputs.items():
        shape = steps + 1, *part.shape[:-1], part.shape[-1] // part.stack
        low, high = (0, 255) if part.dtype == "uint8" else (-1, 1)
        frames[input_key(name)] = random.uniform(low, high, shape).astype(part.dtype)
    if mask is not None:
        frames[MASK] = np.tile(np.array(mask, bool), (steps + 1, 1))
    actions = np.zeros((steps, env_spec.action_size), np.float32)
    rewards, probabilities = random.random(steps), np.full(steps, 0.5)
    return Demonstration(frames, actions, actions, rewards, np.zeros(steps, bool), probabilities)


def test_stacks_and_memory_follow_each_episode_and_the_agent_is_left_alone():
    fields = {"agent__middleware_type": "LSTM", "agent__lstm_units": 4}
    agent, interface = agent_for(
        coach.ActorCritic, VECTORS, spaces.Box(-1, 1, (2,)), env__observation_stack_size=2, **fields
    )
    episodes = {steps: random_episode(agent, steps, steps) for steps in (3, 6, 4)}
    judge = Judge(list(episodes.values()), agent.env_spec)
    policy, played = coach.Policy(agent, interface), []
    for steps in judge._logs.lengths:
        policy.reset()
        played += [policy.act(observation) for observation in episodes[steps].frames[KEY]]
    np.testing.assert_allclose(policy_choices(agent, judge._logs).actions[:, 0], played, atol=1e-5)

    before = agent.random.bit_generator.state, agent.actor.random.bit_generator.state
    assert judge.estimate(agent) == judge.estimate(agent) == judge.report(agent).fitted_q.value
    assert before == (agent.random.bit_generator.state, agent.actor.random.bit_generator.state)


@pytest.mark.parametrize(
    ("kind", "name"),
    [(coach.ActorCritic, "Categorical"), (coach.DQN, "EGreedy"), (coach.DQN, "Boltzmann")],
)
def test_the_probabilities_are_those_of_the_evaluation_policy(kind, name):
    agent, _ = agent_for(
        kind,
        VECTORS,
        spaces.MultiDiscrete([2, 3]),
        exploration__evaluation_policy=name,
        exploration__evaluation_epsilon=0.4,
        exploration__final_temperature=0.5,
    )
    mask = [1, 1, 1, 0, 1]
    episode = random_episode(agent, 1, 0, mask)
    choices = policy_choices(agent, Judge([episode], agent.env_spec)._logs)
    inputs = {key: np.repeat(frames[:1], 4000, axis=0) for key, frames in episode.frames.items()}
    drawn = agent.make_actor(4000, seed=1).act(np.arange(4000), inputs)["action"]
    shares = (drawn[:, None] == choices.actions[0]).all(axis=2).mean(axis=0)
    np.testing.assert_allclose(choices.probabilities[0], shares, atol=0.03)
    assert choices.is_exact and not choices.probabilities[0, [1, 4]].any()


def test_pictures_beside_vectors_and_mixed_actions():
    observations = spaces.Dict(camera=spaces.Box(0, 255, (36, 36, 1), np.uint8), speed=VECTORS)
    actions = spaces.Tuple([spaces.Discrete(2), spaces.Box(-1, 1, (1,))])
    agent, _ = agent_for(coach.ActorCritic, observations, actions)
    result = Judge([random_episode(agent, 5, n) for n in range(3)], agent.env_spec).report(agent)
    assert 0 < result.fitted_q.value < 5 and result.importance_sampling is None
