"""The evaluation policies as tensor operations: from a network's scores to chosen actions.

Each class here is the graph form of a class in `coach.exploration`, which stays free of TensorFlow.
A file draws no random numbers. It takes standard normal noise as an input, with the columns in the
order in which the NumPy policy draws.
"""

from abc import ABC, abstractmethod

import numpy as np

from coach.backend import Tensor, tf
from coach.beta import beta_mode
from coach.env_spec import FORBIDDEN
from coach.errors import InputError
from coach.exploration.noise import AdditiveNoise
from coach.exploration.policies import Exploration, Greedy, Sampling
from coach.exploration.values import Boltzmann, Dropout, EGreedy, Vote
from coach.export import normal

_LOWEST_SCORE = -3e38
"""A finite stand-in for -inf."""


class ExplorationGraph(ABC):
    """An exploration policy in evaluation, on tensors."""

    def __init__(self, policy: Exploration) -> None:
        self.policy = policy
        self.options: int = policy.logits.stop
        """The number of options in all discrete choices together."""
        self.dimensions = policy.bounded.size
        """The number of continuous values."""

    def noise_size(self) -> int:
        """Return how many normal numbers each step needs."""
        return 0

    @abstractmethod
    def choose(self, scores: Tensor, noise: Tensor) -> Tensor:
        """Return the [B, action_size] choices that `Exploration.choose` would.

        Args:
            scores: [B, ...] the network's output.
            noise: [B, noise_size] standard normal numbers, or None if it needs none.
        """

    def best(self, scores: Tensor, values: Tensor | None = None) -> Tensor:
        """Return the top option of each discrete choice, followed by any continuous values."""
        parts = [
            tf.cast(tf.argmax(scores[:, columns], axis=1), tf.float32)[:, tf.newaxis]
            for columns in self.policy.choices
        ]
        if self.dimensions:
            parts.append(values)
        return tf.concat(parts, axis=1)


class GreedyGraph(ExplorationGraph):
    """Takes the best options, and the mean of each continuous value after clipping."""

    def choose(self, scores: Tensor, noise: Tensor) -> Tensor:
        return self.best(scores, self.greedy_values(scores))

    def greedy_values(self, scores: Tensor) -> Tensor:
        """Return the continuous values that `Greedy` chooses."""
        means = scores[:, self.policy.means]
        stds = scores[:, self.policy.stds]
        if self.policy.env_spec.has_beta_policy:
            modes = tf.clip_by_value(beta_mode(means, stds), -1, 1)
            return tf.where(self.policy.bounded, modes, means)
        if stds.shape[1] and self.policy.bounded.any():
            return tf.where(self.policy.bounded, normal.clipped_mean(means, stds), means)
        return means


class EGreedyGraph(GreedyGraph):
    """With probability ε, takes a random legal option and adds noise to the continuous values."""

    def noise_size(self) -> int:
        return 1 + self.dimensions + self.options

    def choose(self, scores: Tensor, noise: Tensor) -> Tensor:
        parameters = self.policy.parameters
        epsilon_noise = noise[:, :1]
        value_noise = noise[:, 1 : 1 + self.dimensions]
        option_noise = noise[:, 1 + self.dimensions :]

        values = self.greedy_values(scores)
        noisy_values = values + parameters.final_noise_variance_percentage * value_noise
        legal = scores[:, self.policy.logits] > FORBIDDEN / 2
        random_scores = tf.where(legal, option_noise, _LOWEST_SCORE)
        explores = normal.cdf(epsilon_noise) < parameters.evaluation_epsilon
        return tf.where(explores, self.best(random_scores, noisy_values), self.best(scores, values))


class VoteGraph(ExplorationGraph):
    """Takes the action that most heads value highest, from [B, heads, actions] scores."""

    def choose(self, scores: Tensor, noise: Tensor) -> Tensor:
        favourites = tf.argmax(scores, axis=2)[..., tf.newaxis] == np.arange(scores.shape[2])
        votes = tf.reduce_sum(tf.cast(favourites, tf.float32), axis=1)
        leading = votes >= tf.reduce_max(votes, axis=1, keepdims=True)
        return self.best(tf.where(leading, tf.reduce_mean(scores, axis=1), _LOWEST_SCORE))


class SamplingGraph(ExplorationGraph):
    """Samples the policy's own distribution."""

    def __init__(self, policy: Exploration) -> None:
        super().__init__(policy)
        if policy.env_spec.has_beta_policy:
            raise InputError(
                "This run evaluates by sampling a Beta, which a file cannot make from a fixed "
                "amount of normal noise. Give --greedy to export its mode."
            )

    def noise_size(self) -> int:
        return self.options + self.dimensions

    def choose(self, scores: Tensor, noise: Tensor) -> Tensor:
        policy = self.policy
        logits = scores[:, policy.logits] + normal.to_gumbel(noise[:, : self.options])
        values = scores[:, policy.means] + scores[:, policy.stds] * noise[:, self.options :]
        return self.best(logits, values)


class BoltzmannGraph(ExplorationGraph):
    """Samples softmax(Q / T) at the final temperature."""

    def noise_size(self) -> int:
        return self.options

    def choose(self, scores: Tensor, noise: Tensor) -> Tensor:
        logits = scores / self.policy.parameters.final_temperature + normal.to_gumbel(noise)
        return self.best(tf.where(scores > FORBIDDEN / 2, logits, _LOWEST_SCORE))


class AdditiveNoiseGraph(ExplorationGraph):
    """Adds Gaussian noise of the final size to the continuous values."""

    def noise_size(self) -> int:
        return self.dimensions

    def choose(self, scores: Tensor, noise: Tensor) -> Tensor:
        std = 2 * self.policy.parameters.final_noise_variance_percentage  # the range is 2 wide
        return self.best(scores, scores[:, self.policy.means] + std * noise)


GRAPH_FORMS: dict[type[Exploration], type[ExplorationGraph]] = {
    Greedy: GreedyGraph,
    EGreedy: EGreedyGraph,
    Vote: VoteGraph,
    Sampling: SamplingGraph,
    Boltzmann: BoltzmannGraph,
    AdditiveNoise: AdditiveNoiseGraph,
}
"""The graph form of each class of exploration policy."""


def graph_form(policy: Exploration) -> ExplorationGraph:
    """Return the graph form of a policy. A subclass inherits one unless it overrides `choose`.

    Raises:
        InputError: if it has none.
    """
    # Dropout inherits Greedy's choice, but it also makes the network drop units at random.
    if not isinstance(policy, Dropout):
        defines_choose = next(cls for cls in type(policy).__mro__ if "choose" in vars(cls))
        if defines_choose in GRAPH_FORMS:
            return GRAPH_FORMS[defines_choose](policy)
    raise InputError(
        f"The evaluation policy {type(policy).__name__} chooses in Python, which no file can "
        "hold. Give --greedy to export the network's best action."
    )
