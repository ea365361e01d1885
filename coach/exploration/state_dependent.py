"""Generalised state-dependent exploration, gSDE (Raffin et al., 2021, arXiv:2005.05719)."""

import math

import numpy as np

from coach.env_spec import NOISE_SCALES, Array
from coach.exploration.policies import Exploration


class StateDependentSampling(Exploration):
    """Samples the policy, with noise that is a function of the state for many steps in a row.

    The noise on value j is Σᵢ φᵢ σᵢⱼ εᵢⱼ, for the policy's last features φ and learned stds σ. The
    network gives the products φᵢ σᵢⱼ. Each environment keeps its standard normal ε for
    `noise_resampling_steps`. Discrete choices are sampled anew in each step.
    """

    output = NOISE_SCALES
    episode_fields = {"draws": "_draws", "ages": "_ages"}

    def prepare(self) -> None:
        self._period = self.parameters.noise_resampling_steps or math.inf
        self._draws: Array = np.zeros(0, np.float32)
        """[envs, F, D] each environment's ε. It is made once F has been seen."""
        self._ages = np.zeros(self.envs, int)
        """The steps for which each has been used. At 0 it is drawn anew."""

    def choose(self, outputs: Array, envs: Array, random: np.random.Generator) -> Array:
        dimensions = self.bounded.size
        scales = outputs[:, self.stds][:, dimensions:].reshape(len(envs), -1, dimensions)
        if not self._draws.size:
            self._draws = np.zeros((self.envs, *scales.shape[1:]), np.float32)

        ages = self._ages[envs]
        renewed = envs[ages == 0]
        self._draws[renewed] = random.standard_normal((len(renewed), *scales.shape[1:]), np.float32)
        self._ages[envs] = np.where(ages + 1 < self._period, ages + 1, 0)

        scores = outputs[:, self.logits]
        noise = (scales * self._draws[envs]).sum(axis=1)
        return self.best(scores + random.gumbel(size=scores.shape), outputs[:, self.means] + noise)

    def start_episodes(self, envs: Array) -> None:
        self._ages[envs] = 0
