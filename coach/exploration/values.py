"""Ways to explore by action values."""

import numpy as np

from coach.env_spec import FORBIDDEN, Array
from coach.exploration.noise import noise_share
from coach.exploration.policies import Exploration, ExponentialDecay, Greedy, LinearDecay

COPIES = "q_copies"
"""The key of [B, K, A] action values from each of K heads."""


class EGreedy(Greedy):
    """ε-greedy: with the chance ε, a random legal option, and Gaussian noise on any values."""

    def prepare(self) -> None:
        fields = self.parameters
        if self.training:
            ends = fields.initial_epsilon, fields.final_epsilon
            decay = ExponentialDecay if fields.epsilon_decays_exponentially else LinearDecay
            self._epsilon: LinearDecay = decay(*ends, fields.epsilon_decay_steps)
        else:
            self._epsilon = LinearDecay(fields.evaluation_epsilon, fields.evaluation_epsilon, 0)
        if self.bounded.size:
            self._noise = noise_share(fields, self.training)

    def choose(self, outputs: Array, envs: Array, random: np.random.Generator) -> Array:
        actions = super().choose(outputs, envs, random)
        rows = (random.random(len(outputs)) < self._epsilon(self.steps)).nonzero()[0]
        if rows.size:
            legal = outputs[rows, self.logits] > FORBIDDEN / 2
            values = actions[rows, len(self.choices) :]
            if values.size:
                values = values + self._noise(self.steps) * random.normal(size=values.shape)
            actions[rows] = self.best(np.where(legal, random.random(legal.shape), -1), values)
        return actions


class Boltzmann(Exploration):
    """Samples softmax(Q / T). Evaluation uses the final temperature."""

    def prepare(self) -> None:
        fields = self.parameters
        start = fields.initial_temperature if self.training else fields.final_temperature
        self._temperature = LinearDecay(
            start, fields.final_temperature, fields.temperature_decay_steps
        )

    def choose(self, outputs: Array, envs: Array, random: np.random.Generator) -> Array:
        scores = outputs / self._temperature(self.steps) + random.gumbel(size=outputs.shape)
        return self.best(np.where(outputs > FORBIDDEN / 2, scores, -np.inf), outputs[:, :0])


class Bootstrapped(EGreedy):
    """One head, drawn anew for each episode, acts ε-greedily (Osband et al., 2016)."""

    output = COPIES
    episode_fields = {"heads": "_heads"}

    def prepare(self) -> None:
        super().prepare()
        self._heads = np.full(self.envs, -1)

    def choose(self, outputs: Array, envs: Array, random: np.random.Generator) -> Array:
        new = envs[self._heads[envs] < 0]
        self._heads[new] = random.integers(outputs.shape[1], size=len(new))
        return super().choose(outputs[np.arange(len(envs)), self._heads[envs]], envs, random)

    def start_episodes(self, envs: Array) -> None:
        self._heads[envs] = -1


class Vote(Exploration):
    """Takes the action that most heads value highest. Their mean value breaks a tie."""

    output = COPIES

    def choose(self, outputs: Array, envs: Array, random: np.random.Generator) -> Array:
        votes = (outputs.argmax(axis=2)[..., np.newaxis] == np.arange(outputs.shape[2])).sum(axis=1)
        leading = votes == votes.max(axis=1, keepdims=True)
        return self.best(np.where(leading, outputs.mean(axis=1), -np.inf), votes[:, :0])


class Dropout(Greedy):
    """Greedy under a network with units dropped: approximate Thompson sampling (Gal, 2016)."""

    def prepare(self) -> None:
        fields = self.parameters
        start = fields.initial_keep_probability if self.training else fields.final_keep_probability
        self.keep = LinearDecay(
            start, fields.final_keep_probability, fields.keep_probability_decay_steps
        )
