"""Noise on continuous actions: its own for each dimension and each environment."""

import math

import numpy as np

from coach.env_spec import Array
from coach.exploration.policies import Exploration, LinearDecay
from coach.parameters import ExplorationParameters


def noise_share(fields: ExplorationParameters, training: bool) -> LinearDecay:
    """The size of the noise over time, from the `noise_variance_percentage` fields.

    Evaluation uses the final one.
    """
    final = fields.final_noise_variance_percentage
    start = fields.initial_noise_variance_percentage if training else final
    return LinearDecay(start, final, fields.noise_variance_decay_steps)


class AdditiveNoise(Exploration):
    """Gaussian noise, with a std that is a share of each action's whole range."""

    def prepare(self) -> None:
        self._share = noise_share(self.parameters, self.training)

    def choose(self, outputs: Array, envs: Array, random: np.random.Generator) -> Array:
        means = outputs[:, self.means]
        noise = 2 * self._share(self.steps) * random.normal(size=means.shape)
        return self.best(outputs, means + noise)


class OUProcess(Exploration):
    """Ornstein-Uhlenbeck noise in the action's own units, which starts each episode at 0.

    Its σ may decay. Evaluation uses the final one.
    """

    episode_fields = {"noise": "_noise"}

    def prepare(self) -> None:
        fields = self.parameters
        self._mu, self._pull = fields.mu, fields.theta * fields.dt
        self._root_dt = math.sqrt(fields.dt)
        if fields.final_sigma is None:
            self._sigma = LinearDecay(fields.sigma, fields.sigma, 0)
        else:
            start = fields.sigma if self.training else fields.final_sigma
            self._sigma = LinearDecay(start, fields.final_sigma, fields.sigma_decay_steps)
        self._half_ranges = np.maximum(self.env_spec.half_ranges or 1.0, 1e-12)
        self._noise = np.zeros((self.envs, len(self.bounded)))

    def choose(self, outputs: Array, envs: Array, random: np.random.Generator) -> Array:
        noise = self._noise[envs]
        scale = self._sigma(self.steps) * self._root_dt
        noise += self._pull * (self._mu - noise) + scale * random.normal(size=noise.shape)
        self._noise[envs] = noise
        return self.best(outputs, outputs[:, self.means] + noise / self._half_ranges)

    def start_episodes(self, envs: Array) -> None:
        self._noise[envs] = 0
