"""The estimate in learned models, on a cart whose position moves by a tenth of each action."""

import numpy as np
import pytest
from gymnasium import spaces

import coach
from coach.env_spec import MASK, Demonstration
from coach.judging import Judge
from tests.judging.test_agents import KEY, agent_for, random_episode

POSITIONS, PUSHES = spaces.Box(-2, 2, (1,)), spaces.Box(-1, 1, (1,))
STEPS = 20


@pytest.fixture(scope="module")
def agent():
    return agent_for(coach.ActorCritic, POSITIONS, PUSHES)[0]


class Pusher:
    """Stands in for an agent that always pushes alike."""

    def __init__(self, push):
        self.push = push

    def make_actor(self, envs, seed):
        return self

    def act(self, envs, observations):
        return {"action": np.full((len(envs), 1), self.push)}


def logs(count=100, noise=0.0):
    """Each step earns its new position. Falling off at 0.5 costs 3, and ends the episode."""
    random, episodes = np.random.default_rng(0), []
    for _ in range(count):
        actions = (random.uniform(-0.5, 0.5) + random.uniform(-0.5, 0.5, STEPS)).astype(np.float32)
        moves = 0.1 * actions + noise * random.normal(size=STEPS)
        positions = np.append(0, moves.cumsum()).astype(np.float32)
        fallen = positions[1:] > 0.5
        steps = fallen.argmax() + 1 if fallen.any() else STEPS
        frames, actions = {KEY: positions[: steps + 1, None]}, actions[:steps, None]
        rewards = np.where(fallen, -3, positions[1:])[:steps]
        episodes.append(Demonstration(frames, actions, actions, rewards, fallen[:steps]))
    return episodes


@pytest.fixture(scope="module")
def judge(agent):
    return Judge(logs(), agent.env_spec)


@pytest.mark.parametrize(
    ("push", "discount", "true"),
    [
        (0.2, 1, 0.02 * 210),
        (-0.3, 1, -0.03 * 210),
        (-0.3, 0.5, -0.03 * 4),
    ],
)
def test_it_finds_the_return_of_a_policy_that_was_never_logged(judge, push, discount, true):
    estimate = judge.models.estimate(Pusher(push), STEPS, discount)
    assert estimate.value == pytest.approx(true, rel=0.1)
    assert estimate.low < estimate.value < estimate.high


def test_a_termination_ends_the_return_and_has_its_own_reward(judge):
    """It falls in the ninth step. The learned edge is soft, so it may last two steps more."""
    value = judge.models.estimate(Pusher(0.6), 100, 1).value
    assert 0.06 * 28 - 3 < value < 0.06 * 55 - 3


def test_a_policy_that_drives_out_of_the_logs_stops_there(judge):
    """The logs end near -1. Each step at that edge costs about 1, until the policy has left."""
    short, long = (judge.models.estimate(Pusher(-1), steps, 1).value for steps in (200, 400))
    assert -45 < short < -20
    assert long == pytest.approx(short + 200 * judge.models._mean_reward, abs=0.1)


def test_a_report_has_it_and_repeats(judge, agent):
    judgement = judge.report(agent)
    assert judgement.model_based == judge.models.estimate(agent, STEPS, 1)
    assert judgement.model_based.value == pytest.approx(judgement.fitted_q.value, abs=1)
    assert "Model-based" in str(judgement)


def test_a_report_says_why_it_is_missing(agent):
    judgement = Judge(logs(count=4), agent.env_spec).report(agent)
    assert judgement.model_based is None
    assert "no model-based estimate: it needs 5 episodes" in judgement.notes[-1]


def test_a_report_warns_if_the_two_estimates_disagree(judge, agent, monkeypatch):
    assert not any("disagree" in each for each in judge.report(agent).warnings)
    monkeypatch.setattr(judge.models, "estimate", lambda *_: coach.ReturnEstimate(50, 49, 51))
    assert "disagree" in judge.report(agent).warnings[-1]


def test_an_action_may_end_the_episode_and_a_recurrent_policy_may_play():
    """Holding earns 1 a step. Selling earns 5, and ends the episode."""
    fields = {"agent__middleware_type": "LSTM", "agent__lstm_units": 4}
    agent, _ = agent_for(coach.ActorCritic, POSITIONS, spaces.Discrete(2), **fields)
    episodes = []
    for steps in np.random.default_rng(0).geometric(0.1, 120):
        sold = np.arange(min(steps, STEPS)) == steps - 1
        frames = {KEY: np.arange(len(sold) + 1, dtype=np.float32)[:, None] / STEPS}
        actions = sold[:, None].astype(np.float32)
        episodes.append(Demonstration(frames, actions, actions, 1.0 + 4 * sold, sold))
    models = Judge(episodes, agent.env_spec).models
    assert models.estimate(Pusher(0), STEPS, 1).value == pytest.approx(20, rel=0.05)
    assert models.estimate(Pusher(1), STEPS, 1).value == pytest.approx(5, rel=0.05)
    assert 4.9 < models.estimate(agent, STEPS, 1).value < 24


def test_one_flag_that_is_set_by_chance_is_enough_to_refuse():
    agent, _ = agent_for(coach.ActorCritic, spaces.Box(-2, 2, (2,)), PUSHES)
    random, episodes = np.random.default_rng(0), logs()
    for episode in episodes:
        has_failed = np.maximum.accumulate(random.random(len(episode.rewards) + 1) < 0.1)
        episode.frames[KEY] = np.column_stack([episode.frames[KEY], has_failed])
    assert "chance" in Judge(episodes, agent.env_spec).models.obstacle


def test_a_system_of_chance_is_not_modelled(agent):
    assert "chance" in Judge(logs(noise=0.1), agent.env_spec).models.obstacle


@pytest.mark.parametrize(
    ("observations", "fields", "mask", "reason"),
    [
        (POSITIONS, {}, [True, False], "masks"),
        (POSITIONS, {"env__observation_stack_size": 2}, None, "stacks"),
        (spaces.Box(-1, 1, (127,)), {}, None, "128 columns"),
    ],
)
def test_what_the_models_cannot_predict_is_named(observations, fields, mask, reason):
    agent, _ = agent_for(coach.ActorCritic, observations, spaces.Discrete(2), **fields)
    episodes = [random_episode(agent, 200, seed, mask) for seed in range(5)]
    assert (MASK in episodes[0].frames) == bool(mask)
    assert reason in Judge(episodes, agent.env_spec).models.obstacle
