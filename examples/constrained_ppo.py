"""PPO under a limit on a cost from `info`: `coach -p examples/constrained_ppo.py`.

A second critic learns the cost to come. A Lagrange multiplier weighs that against the reward, and
rises for as long as the limit is exceeded (PPO-Lagrangian; Ray, Achiam and Amodei, 2019).
"""

import gymnasium
import numpy as np
import tensorflow as tf

from coach import CategoricalExploration, ClippedPPO, GymVectorObservation, Preset
from coach.agents import PPOAgent
from coach.losses import generalized_advantages, regression_loss, values_after


class Overtaking(gymnasium.Env):
    """Twenty chances to overtake. Each one that is taken earns 1, and costs the risk in view."""

    observation_space = gymnasium.spaces.Box(0, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        self.risk = self.np_random.random(1, np.float32)
        return self.risk, {}

    def step(self, action):
        cost = float(action * self.risk[0])
        self.time += 1
        self.risk = self.np_random.random(1, np.float32)
        return self.risk, float(action), False, self.time == 20, {"cost": cost}


class LagrangianAgent(PPOAgent):
    def __init__(self, preset, env_spec, envs, seed):
        super().__init__(preset, env_spec, envs, seed)
        self.cost_critic = self.networks.value()
        self.log_multiplier = tf.Variable(0.0)
        self.multiplier_optimizer = self.make_optimizer("multiplier", self.log_multiplier)

    def targets(self, steps, final):
        targets = super().targets(steps, final)
        values = self.cost_critic(steps.observations)
        next_values = values_after(values, steps.is_last, self.cost_critic(final))
        experience = steps.info("cost"), steps.discounts, steps.is_last, values, next_values
        cost_advantages = generalized_advantages(*experience, self.params.gae_lambda)
        multiplier = tf.exp(self.log_multiplier)
        advantages = (targets["advantage"] - multiplier * cost_advantages) / (1 + multiplier)
        return targets | {"advantage": advantages, "cost_return": cost_advantages + values}

    def train_step(self, batch):
        metrics = super().train_step(batch)
        return metrics | self.multiplier_optimizer.minimize(self.multiplier_loss, batch)

    def loss(self, batch, outputs):
        values = self.cost_critic(batch.observations, training=True)
        cost_loss = regression_loss(values, batch["cost_return"])
        return super().loss(batch, outputs) | {"cost_critic": cost_loss}

    def multiplier_loss(self, batch):
        costs = batch.info("cost")
        loss = -self.log_multiplier * (costs - self.params.cost_limit)
        return loss, {"cost": costs, "value": tf.exp(self.log_multiplier)}


class LagrangianPPO(ClippedPPO):
    type = LagrangianAgent
    info_keys = ["cost"]
    cost_limit: float = 0.125
    """The mean cost of a step that is allowed."""
    standardize_advantages = False  # rewards and costs must keep their proportion
    step_until_collecting_full_episodes = False
    num_consecutive_playing_steps = 320
    optimization_epochs = 4
    l2_regularization = 0


class Overtaking_LagrangianPPO(Preset):
    """Within the limit, the best policy overtakes below a risk of a half, and earns 10."""

    def __init__(self):
        Preset.__init__(self, LagrangianPPO, GymVectorObservation, CategoricalExploration)
        self.env.level = Overtaking
        self.env.envs_per_worker = 16
        self.env.normalize_observation = True
        self.agent.embedder_layers = [16]
        self.agent.middleware_layers = []
        self.agent.discount = 0.5
        self.batch_size = 160
        self.learning_rate = 0.005
        self.num_env_steps = 20_000
