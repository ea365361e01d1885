"""Agents that learn from the returns of finished episodes too."""

import numpy as np

from coach.agents.dqn import DDQNAgent
from coach.agents.from_replay import FromReplay
from coach.agents.replay_schedule import ReplaySchedule
from coach.agents.value_optimization import ValueOptimizationAgent
from coach.backend import Tensor, Tensors, tf
from coach.env_spec import Array, Arrays
from coach.exploration.values import COPIES
from coach.losses.returns import n_step_returns
from coach.losses.temporal import action_gap
from coach.memories.batches import following
from coach.memories.replay import Replay
from coach.networks.noise import NOISE


class WithReturns(FromReplay, ValueOptimizationAgent):
    """Adds each step's `'return'` over `n_step` steps to its batches.

    At a time limit, the network's best value of the last observation finishes it.
    """

    waits_for_episodes = True

    def make_schedule(self) -> ReplaySchedule:
        agent, schedule = self.preset.agent, super().make_schedule()
        if agent.n_step > 0 and agent.bootstrap_total_return_from_old_policy:
            schedule.recorded.append("best_q")
        elif agent.n_step > 0:
            self.notices.append(
                f"The stored returns end after {agent.n_step} rewards. To finish them with a "
                "value, set agent.bootstrap_total_return_from_old_policy."
            )
        return schedule

    def decide(self, envs: Array, observations: Arrays) -> Arrays:
        decision = super().decide(envs, observations)
        return decision | {"best_q": decision["q"].max(axis=1)}

    def outputs_at(self, replay: Replay, ids: Array) -> Arrays:
        quiet = {NOISE: np.zeros((len(ids), 3), np.float32)} if self.actor.noise else {}
        return self.actor.forward(replay.inputs(ids) | quiet)

    def finish_episode(self, replay: Replay, ids: Array) -> None:
        ring, steps = replay.ring, self.preset.agent.n_step
        rewards, discounts = ring.read("reward", ids[:-1]), ring.read("discount", ids[:-1])
        values = ring.read("best_q", ids) if "best_q" in ring else np.zeros(len(ids))
        if np.isnan(values[0]):  # from a dataset, where nobody recorded values
            steps = -1
        values[-1] = self.outputs_at(replay, ids[-1:])["q"].max() if discounts[-1] else 0
        returns = n_step_returns(rewards, discounts, values, steps if steps > 0 else len(ids))
        ring.write(ids[:-1], {"return": returns})

    def extras(self, replay: Replay, ids: Array) -> Arrays:
        return super().extras(replay, ids) | {"return": replay.ring.read("return", ids)}


class MixedMonteCarloAgent(WithReturns, DDQNAgent):
    """Double DQN with a share of the episode's return in its target (Ostrovski et al., 2017)."""

    horizon = 1

    def q_targets(self, batch: Tensors) -> Tensor:
        share = self.preset.agent.monte_carlo_mixing_rate
        return (1 - share) * self.td_targets(batch) + share * batch["return"][:, tf.newaxis]

    def td_targets(self, batch: Tensors) -> Tensor:
        return super().q_targets(batch)


class PALAgent(MixedMonteCarloAgent):
    """Advantage learning widens the gap to the best action (Bellemare et al., 2016)."""

    def td_targets(self, batch: Tensors) -> Tensor:
        agent, options = self.preset.agent, self.option_of(batch)
        gap = action_gap(self.target(batch)[COPIES], options)
        if agent.persistent_advantage_learning:  # the same action again, if there is a next state
            later = action_gap(self.target(following(batch))[COPIES], options)
            gap = tf.where(batch["discount"][:, tf.newaxis] > 0, tf.minimum(gap, later), gap)
        return super().td_targets(batch) - agent.pal_alpha * gap
