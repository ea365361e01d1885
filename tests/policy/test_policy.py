"""Values, probabilities, samples, batches and threads, on agents that need no training."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import coach
from coach import InputError, Policy
from coach.parameters.validation import validate
from coach.preprocessing.interface import Interface
from coach.training.builder import build_agent
from tests.toys import small_preset

VECTORS = spaces.Box(-1, 1, (3,))
CHOICES = spaces.Discrete(3, start=1)
VALUES = spaces.Box(-2, 2, (1,))
X = np.float32([0.5, -1, 0.25])
MEMORY = {
    "agent__middleware_type": "LSTM",
    "agent__lstm_units": 4,
    "env__observation_stack_size": 2,
}


def agent_for(kind=coach.ActorCritic, actions=CHOICES, observations=VECTORS, **fields):
    preset = validate(small_preset("", kind, **fields))
    interface = Interface(observations, actions, masked=True, label_images=frozenset())
    _, _, env_spec = interface.translators(preset.env, "bilinear")
    return build_agent(preset, env_spec, envs=1, seed=0), interface


def policy_for(*args, **fields):
    return Policy(*agent_for(*args, **fields))


@pytest.fixture(scope="module")
def remembering():
    return agent_for(actions=VALUES, **MEMORY)


def play(policy, episode):
    policy.reset()
    return [policy.act(observation) for observation in episode]


def episodes(count, steps):
    return np.random.default_rng(0).uniform(-1, 1, (count, steps, 3)).astype(np.float32)


@pytest.mark.parametrize(
    ("kind", "actions", "fields"),
    [
        (coach.ActorCritic, CHOICES, {}),
        (coach.BC, CHOICES, {"agent__load_memory_from_file_path": "unused"}),
        (coach.DQN, CHOICES, {"exploration__final_epsilon": 0.4}),
        (
            coach.DQN,
            CHOICES,
            {"exploration__policy": "Boltzmann", "exploration__final_temperature": 1},
        ),
        (coach.ClippedPPO, spaces.MultiDiscrete([1, 2]), {}),
        (coach.DQN, spaces.MultiDiscrete([1, 2]), {"exploration__final_epsilon": 0.4}),
    ],
)
def test_samples_follow_the_probabilities_and_the_mask(kind, actions, fields):
    policy = policy_for(kind, actions, **fields)
    mask = [1, 0, 1] if actions is CHOICES else [1, 1, 1]
    samples = np.array(policy.act_batch([X] * 1500, [mask] * 1500, deterministic=False))
    probabilities, best = policy.probabilities(X, mask), policy.act(X, mask)
    if actions is CHOICES:
        assert probabilities[1] == 0
        samples, best = samples - 1, best - 1
    else:
        assert probabilities[0] == pytest.approx([1])
        probabilities, samples, best = probabilities[1], samples[:, 1], best[1]
    assert 0.5 < probabilities[best] < 0.99
    assert_allclose(np.bincount(samples) / 1500, probabilities, atol=0.04)


@pytest.mark.parametrize("kind", [coach.ClippedPPO, coach.SAC, coach.TD3, coach.NAF])
def test_continuous_actions_are_sampled_and_valued_but_have_no_probabilities(kind):
    policy = policy_for(kind, VALUES)
    samples = policy.act_batch([X] * 20, deterministic=False)
    assert all(map(VALUES.contains, samples))
    assert np.std(samples) > 0.01
    assert np.ptp(policy.act_batch([X] * 20)) < 1e-6
    scaled = policy_for(kind, VALUES, env__reward_scaling=10)
    assert scaled.value(X) == pytest.approx(10 * policy.value(X))
    assert policy.value(X) != 0
    with pytest.raises(InputError, match="no probabilities"):
        policy.probabilities(X)


def test_deterministic_overrides_an_evaluation_that_explores():
    dropout = "ApproximatedThompsonSamplingUsingDropout"
    fields = {"exploration__evaluation_policy": dropout, "exploration__final_keep_probability": 0.2}
    policy = policy_for(coach.DQN, **fields)
    assert len(set(policy.act_batch([X] * 50))) > 1
    assert set(policy.act_batch([X] * 50, deterministic=True)) == {policy_for(coach.DQN).act(X)}


def test_the_value_of_a_q_agent_is_that_of_its_best_legal_action():
    agent, interface = agent_for(coach.DQN)
    *hidden, kernel, _ = agent.network.get_weights()
    agent.network.set_weights([*hidden, 0 * kernel, np.float32([1, 7, 3])])
    policy = Policy(agent, interface)
    assert (policy.value(X), policy.value(X, [1, 0, 1])) == (7, 3)


@pytest.mark.parametrize(
    ("kind", "actions", "fields", "call", "words"),
    [
        (coach.PolicyGradient, CHOICES, {}, "value", "no critic"),
        (coach.DQN, CHOICES, {"env__reward_clipping_max": 1}, "value", "clipped rewards"),
        (coach.BC, VALUES, {}, "value", "does not learn from rewards"),
        (coach.BC, VALUES, {}, "sample", "nothing to sample"),
        (coach.DQN, CHOICES, {"exploration__policy": "Greedy"}, "sample", "nothing to sample"),
        (coach.DQN, CHOICES, {"agent__noisy_layers": True}, "probabilities", "noise in its"),
    ],
)
def test_what_has_no_sense_is_refused(kind, actions, fields, call, words):
    if kind is coach.BC:
        fields = {"agent__load_memory_from_file_path": "unused"}
    policy = policy_for(kind, actions, **fields)
    policy.sample = lambda observation: policy.act(observation, deterministic=False)
    with pytest.raises(InputError, match=words):
        getattr(policy, call)(X)


@settings(max_examples=10)
@given(st.lists(st.lists(st.booleans(), min_size=3, max_size=3), min_size=2, max_size=6))
def test_each_row_of_a_batch_is_an_episode_of_its_own(remembering, resets):
    batched, alone = Policy(*remembering), [Policy(*remembering) for _ in range(3)]
    for observations, flags in zip(episodes(len(resets), 3), resets, strict=True):
        expected = [policy.act(each) for policy, each in zip(alone, observations, strict=True)]
        assert_allclose(batched.act_batch(observations), expected, atol=1e-5)
        batched.reset(flags)
        for row in np.flatnonzero(flags):
            alone[row].reset()


def test_a_batch_that_remembers_keeps_its_size_until_reset(remembering):
    policy = Policy(*remembering)
    first = policy.act_batch([X, X])
    with pytest.raises(InputError, match="each of 2 rows"):
        policy.act_batch([X])
    with pytest.raises(InputError, match="rows from 0 to 1"):
        policy.reset(2)
    policy.reset(1)
    went_on, began = policy.act_batch([X, X])
    assert went_on != first[0]
    assert began == first[1]
    policy.reset()
    assert len(policy.act_batch([X])) == 1


def test_asking_and_refusals_do_not_move_the_episode_on(remembering):
    policy, (episode,) = Policy(*remembering), episodes(1, 4)
    expected = play(policy, episode)
    policy.reset()
    for observation, action in zip(episode, expected, strict=True):
        assert policy.value(observation) == policy.value(observation)
        policy.act_batch([X, -X])
        with pytest.raises(InputError):
            policy.act([np.nan, 0, 0])
        assert policy.act(observation) == action


def test_threads_play_their_own_episodes(remembering):
    policy, all_episodes = Policy(*remembering), episodes(4, 25)
    expected = [play(policy, episode) for episode in all_episodes]
    in_step = threading.Barrier(4)

    def play_in_step(episode):
        policy.reset()
        return [(in_step.wait(30), policy.act(observation))[1] for observation in episode]

    with ThreadPoolExecutor(4) as pool:
        assert_allclose(list(pool.map(play_in_step, all_episodes)), expected)


def test_threads_share_a_policy_without_memory():
    policy, all_episodes = policy_for(actions=VALUES), episodes(4, 1000)
    expected = [play(policy, episode) for episode in all_episodes]
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda episode: [policy.act(x) for x in episode], all_episodes)
        assert_allclose(list(found), expected)


@pytest.mark.parametrize("per_thread", [True, False])
def test_threads_can_take_turns_in_one_episode(remembering, per_thread):
    policy, (episode,) = Policy(*remembering, per_thread=per_thread), episodes(1, 2)
    expected = play(policy, episode)
    with ThreadPoolExecutor(1) as other:
        if not per_thread:
            other.submit(policy.reset).result()
        policy.reset()
        found = [policy.act(episode[0]), other.submit(policy.act, episode[1]).result()]
    assert_allclose(found, expected)


def test_a_pool_of_threads_can_start_and_play_each_episode_on_any_thread(remembering):
    policy, (first, second) = Policy(*remembering), episodes(2, 2)
    expected = [*play(policy, first), *play(policy, second)]
    with ThreadPoolExecutor(1) as other:
        policy.reset()
        found = [policy.act(first[0]), other.submit(policy.act, first[1]).result()]
        other.submit(policy.reset).result()
        found += [policy.act(second[0]), other.submit(policy.act, second[1]).result()]
    assert_allclose(found, expected)


PARTS = spaces.Dict(
    speed=VECTORS, gear=spaces.Discrete(3), picture=spaces.Box(0, 255, (2, 2, 1), np.uint8)
)
GOOD = {"speed": X, "gear": 1, "picture": np.zeros((2, 2, 1), np.uint8)}


@pytest.fixture(scope="module")
def of_parts():
    return policy_for(observations=PARTS)


@pytest.mark.parametrize(
    ("part", "value", "words"),
    [
        ("speed", [0, np.nan, 0], "has the value nan"),
        ("speed", [0, -np.inf, 0], "has the value -inf"),
        ("speed", [1e300, 0, 0], "has the value inf"),
        ("speed", None, "not an array of numbers"),
        ("speed", ["1", "2", "fast"], "not an array of numbers"),
        ("speed", [1j, 0, 0], "not an array of numbers"),
        ("speed", [[1], [2, 3]], "not an array of numbers"),
        ("speed", np.zeros((2, 3)), "has the shape"),
        ("speed", [], "has the shape"),
        ("gear", 3, "is 3"),
        ("gear", 1.5, "has 1.5"),
        ("gear", np.nan, "nan"),
        ("picture", np.full((2, 2, 1), 0.9), "has 0.9"),
        ("picture", np.full((2, 2, 1), 300), "has 300"),
        ("picture", np.full((2, 2, 1), np.nan), "nan"),
    ],
)
def test_a_bad_observation_is_refused_by_name(of_parts, part, value, words):
    bad = GOOD | {part: value}
    for call in (of_parts.act, of_parts.value, of_parts.probabilities):
        with pytest.raises(InputError, match=f"'{part}' .*{words}"):
            call(bad)
    with pytest.raises(InputError, match=f"In row 1: .*'{part}'"):
        of_parts.act_batch([GOOD, bad])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda policy: policy.act({"speed": X}), "is missing"),
        (lambda policy: policy.act(X), "is missing"),
        (lambda policy: policy.act((GOOD, {})), "is missing"),
        (lambda policy: policy.act(GOOD, [1, np.nan, 0]), "needs True or 1"),
        (lambda policy: policy.act(GOOD, "110"), "needs True or 1"),
        (lambda policy: policy.act(GOOD, [0, 0, 0]), "allows no action"),
        (lambda policy: policy.act(GOOD, deterministic="no"), "True, False or None"),
        (lambda policy: policy.act_batch(GOOD), "equally many rows"),
        (lambda policy: policy.act_batch(7), "needs a list"),
        (lambda policy: policy.act_batch([GOOD], [None, None]), "1 observations, but 2 masks"),
    ],
)
def test_a_bad_call_is_refused(of_parts, call, words):
    with pytest.raises(InputError, match=words):
        call(of_parts)


def test_a_batch_may_be_the_dict_that_a_vector_env_gives(of_parts):
    rows = [GOOD | {"speed": speed} for speed in 50 * episodes(1, 8)[0]]
    columns = {name: np.array([row[name] for row in rows]) for name in GOOD}
    assert of_parts.act_batch(columns) == [of_parts.act(row) for row in rows]
    assert of_parts.act_batch([]) == []
