"""A new algorithm: `coach -p examples/new_algorithm.py`.

Advantage-weighted regression imitates the agent's own actions, the better ones more. Workers,
masks, recurrence, evaluation, checkpoints and the compiled update all come from beneath it.
"""

import tensorflow as tf

from coach import CategoricalExploration, ClippedPPO, GymVectorObservation, Preset
from coach.agents import PPOAgent


class AWRAgent(PPOAgent):
    def surrogate(self, batch, policy, acting):
        weights = tf.exp(batch["advantage"] / self.preset.agent.temperature)
        return -tf.minimum(weights, 20.0) * policy.log_prob(batch["action"])


class AWR(ClippedPPO):
    type = AWRAgent
    temperature: float = 1.0
    step_until_collecting_full_episodes = False
    num_consecutive_playing_steps = 512
    l2_regularization = 0
    beta_entropy = 0


class CartPole_AWR(Preset):
    def __init__(self):
        Preset.__init__(self, AWR, GymVectorObservation, CategoricalExploration)
        self.env.level = "CartPole-v1"
        self.env.envs_per_worker = 16
        self.agent.embedder_layers = [64]
        self.agent.middleware_layers = []
        self.batch_size = 256
        self.learning_rate = 0.005
        self.num_env_steps = 8000
