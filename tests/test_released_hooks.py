"""Programs that were written against the first release, in its names, still take effect."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import coach
from coach.agents import ActorCriticAgent, DDPGAgent, DQNAgent, Exploration, Head, PPOAgent
from coach.backend import tf
from tests.agents.by_hand import CONTINUOUS, KEY, floats, linear_agent, messages, q_agent, step
from tests.toys import Lottery, small_preset
from tests.training.resuming import unbroken_and_resumed


class Slowing(ActorCriticAgent):
    kept = ("rounds",)
    rounds = 0

    def anneal(self):
        super().anneal()
        self.rounds += 1
        self.learner.rate_factor = self.rounds**-0.5


class Drifting(Exploration):
    ongoing = ("drift",)

    def prepare(self):
        self.drift = np.zeros((self.envs, self.logits.stop))

    def choose(self, outputs, envs, random):
        self.drift[envs] += random.normal(size=self.drift[envs].shape)
        return self.best(outputs[:, self.logits] + self.drift[envs], outputs[:, self.means])

    def forget(self, envs):
        super().forget(envs)
        self.drift[envs] = 0


@pytest.mark.slow
def test_kept_and_ongoing_are_saved(in_tmp):
    preset = small_preset(Lottery, agent__type=Slowing, exploration__policy=Drifting)
    whole, resumed = unbroken_and_resumed(preset, 60, 33)
    assert resumed == whole
    assert whole[2][-1]["learning_rate"] < 0.007  # the mean of rates that began at 0.01


def test_forget_is_called_at_an_episodes_end():
    agent = linear_agent(envs=2, exploration__policy=Drifting)
    step(agent, [0, 1], [1, 1], [0, 0], [1, 1], ended=[True, False])
    assert agent.actor.exploration.drift.any(axis=1).tolist() == [False, True]


@pytest.mark.slow
def test_targets_and_loss_take_plain_dicts_and_their_keys():
    class Doubling(ActorCriticAgent):
        def targets(self, steps, final):
            return super().targets({**steps, "reward": 2 * steps["reward"]}, dict(final))

        def loss(self, batch, outputs):
            terms = super().loss(batch=dict(batch), outputs=dict(outputs))
            return terms | {"seen": batch["return"] + batch["discount"]}

    agent = linear_agent(agent__type=Doubling)
    step(agent, [0], [1], [3], [1], terminated=True)
    assert agent.learn()["seen"] == 6


@pytest.mark.slow
def test_surrogate_replaces_ppos():
    class Flat(PPOAgent):
        def surrogate(self, batch, policy, acting):
            return 0 * policy.log_prob(batch["action"]) + self.preset.agent.discount

    agent = linear_agent(coach.ClippedPPO, agent__type=Flat, agent__beta_entropy=0)
    step(agent, [0], [1], [3], [1], terminated=True)
    assert agent.learn()["policy_loss"] == 0.5


@pytest.mark.slow
def test_q_targets_replaces_dqns():
    class Myopic(DQNAgent):
        def q_targets(self, batch):
            return 0 * super().q_targets(batch | {"reward": batch["reward"] + 1}) + 3

    fields = {"agent__type": Myopic, "num_heatup_steps": 0, "batch_size": 1}
    agent = q_agent(coach.DQN, [5, 5], [0, 0], **fields)
    step(agent, [0], [1], [9], [1])
    assert agent.learn()["q_loss"] == (5 - 3) ** 2


@pytest.mark.slow
def test_a_loss_of_sac_that_changes_the_reward_changes_the_target():
    class Shaped(coach.agents.SACAgent):
        def loss(self, batch, outputs):
            noise = 0 * batch["draw"][:, 0]
            return super().loss(batch | {"reward": batch["reward"] + 100 + noise}, outputs)

    fields = {"agent__type": Shaped, "num_heatup_steps": 0, "batch_size": 1}
    agent = linear_agent(coach.SAC, env_spec=CONTINUOUS, **fields)
    step(agent, [0], [0], [0], [0], terminated=True)
    assert agent.learn()["td_error"] == pytest.approx(100, abs=2)


@pytest.mark.slow
@pytest.mark.parametrize("cls", [DDPGAgent, type("Own", (DDPGAgent,), {})])
def test_ddpg_obeys_the_fields_of_td3(cls):
    fields = {"agent__type": cls, "agent__policy_delay": 2, "num_heatup_steps": 0, "batch_size": 1}
    agent = linear_agent(coach.DDPG, env_spec=CONTINUOUS, **fields)
    moved = []
    for _ in range(2):
        step(agent, [0], [1], [1], [1])
        moved.append("actor/loss" in agent.learn())
    assert isinstance(agent, cls) and moved == [False, True]


def test_a_head_reads_the_problem_and_the_mirror_can_be_made_stale():
    class Logits(Head):
        output_name = "policy"

        def __init__(self, problem, agent, make):
            super().__init__(problem, agent, make)
            self.layer = make.output(sum(problem.choices) + len(problem.bounded))

        def call(self, features, legal):
            return self.layer(features)

    agent = linear_agent(agent__output_types=[coach.OutputTypes.V, Logits])
    inputs = floats(**{KEY: [[1]]})
    agent.network.mirror(inputs)
    kernel = agent.network.heads[1].layer.kernel
    tf.function(lambda: kernel.value.assign([[4.0, 5.0]]))()
    assert agent.network.mirror(inputs)["policy"].tolist() != [[4, 5]]
    agent.network.mirror.is_stale = True
    assert_allclose(agent.network.mirror(inputs)["policy"], [[4, 5]])
    assert (agent.problem.choices, messages(agent)) == ((2,), [])


def test_finish_changes_the_actions():
    class Halving(DDPGAgent):
        def finish(self, chosen):
            return super().finish(0 * chosen + 3) / 2

    agent = linear_agent(coach.DDPG, env_spec=CONTINUOUS, agent__type=Halving, num_heatup_steps=0)
    assert agent.act(np.arange(1), floats(**{KEY: [[1]]})).tolist() == [[0.5]]


def test_an_override_of_a_method_that_is_gone_is_reported():
    class Old(DDPGAgent):
        kept = (*DDPGAgent.kept, "count")
        count = 0

        def next_value(self, inputs):
            return 0.0

    agent = linear_agent(coach.DDPG, env_spec=CONTINUOUS, agent__type=Old, eager=True)
    agent.compile_training()
    assert ["next_values()" in each for each in messages(agent)] == [True]
    assert agent.state()["count"] == 0
