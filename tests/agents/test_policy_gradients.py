import pytest
from numpy.testing import assert_allclose

from coach import PolicyGradient
from tests.agents.by_hand import linear_agent, step


def play(agent, rewards):
    for left, reward in zip(reversed(range(len(rewards))), rewards, strict=True):
        step(agent, [0], [0], [reward], [0], terminated=not left, ended=not left)


@pytest.mark.slow
def test_the_baseline_is_what_earlier_episodes_earned_from_the_same_step():
    agent = linear_agent(PolicyGradient, agent__apply_gradients_every_x_episodes=2)
    play(agent, [1, 2])  # returns 2 and 2
    assert agent.learn() is None
    play(agent, [4])
    assert agent.learn() is not None
    assert agent.learner.updates == 1

    twin = linear_agent(PolicyGradient, agent__apply_gradients_every_x_episodes=1)
    twin.restore(agent.state())
    play(twin, [0, 0, 20])  # returns 5, 10 and 20
    assert_allclose(twin.prepare(twin.memory.pop_rollout())[0]["advantage"], [5 - 3, 10 - 2, 20])


def test_an_episode_is_never_cut():
    fields = {"agent__num_steps_between_gradient_updates": 2}
    agent = linear_agent(PolicyGradient, agent__apply_gradients_every_x_episodes=1, **fields)
    play(agent, [0, 0, 0, 8])
    assert_allclose(agent.prepare(agent.memory.pop_rollout())[0]["return"], [1, 2, 4, 8])
