"""What an exploration policy is, and those that need no parameters."""

import itertools
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from coach.compat import keeps_released_names
from coach.env_spec import Array, EnvironmentSpec
from coach.parameters import ExplorationParameters
from coach.state import Stateful


@dataclass(frozen=True)
class Linear:
    """A value that moves from `start` to `final` over `steps`, and then stays."""

    start: float
    final: float
    steps: int

    def __call__(self, step: int) -> float:
        share = min(step / self.steps, 1.0) if self.steps else 1.0
        return self.start + (self.final - self.start) * share


class Exponential(Linear):
    """A value whose distance from `final` falls by a factor of e in every `steps`."""

    def __call__(self, step: int) -> float:
        share = math.exp(-step / self.steps) if self.steps else 0.0
        return self.final + (self.start - self.final) * share


@keeps_released_names
class Exploration(Stateful, ABC):
    """Picks a row of actions for each row of [B, P] outputs.

    Those are a score for each option of each choice (a logit or an action value, and -1e9 where it
    is masked), then the continuous values or their means, and then any stds.
    """

    output: str | None = None
    """The network's output to choose by, if not the agent's usual one."""
    steps = 0
    """Training steps since the heat-up."""

    def __init__(
        self,
        env_spec: EnvironmentSpec,
        parameters: ExplorationParameters,
        envs: int,
        *,
        training: bool,
    ) -> None:
        self.env_spec, self.parameters = env_spec, parameters
        self.envs, self.training = envs, training
        ends = np.cumsum((0, *env_spec.discrete_sizes)).tolist()
        dimensions = len(env_spec.is_bounded)
        self.choices = [slice(*pair) for pair in itertools.pairwise(ends)]
        self.bounded = np.array(env_spec.is_bounded, bool)
        self.logits = slice(0, ends[-1])
        self.means = slice(ends[-1], ends[-1] + dimensions)
        self.stds = slice(ends[-1] + dimensions, None)
        self.prepare()

    def prepare(self) -> None:
        """Read the parameters, and set up what each environment needs. Name that in `ongoing`."""

    @abstractmethod
    def choose(self, outputs: Array, envs: Array, random: np.random.Generator) -> Array:
        """[B, action_size] actions for these environments. All chance must come from `random`."""

    def forget(self, envs: Array) -> None:
        """These environments begin new episodes."""

    def best(self, scores: Array, values: Array) -> Array:
        """Actions with the top score in each choice, and these continuous values."""
        actions = np.empty((len(scores), len(self.choices) + values.shape[1]), np.float32)
        for index, columns in enumerate(self.choices):
            actions[:, index] = scores[:, columns].argmax(axis=1)
        if values.size:
            actions[:, len(self.choices) :] = values
        return actions


class Greedy(Exploration):
    """The likeliest option of each choice, and the mean of each value as the environment gets it.

    That is the mean after clipping. A policy leans towards a bound to make up for the samples that
    the bound cuts off, so its own mean is an action that it never tried out on average.
    """

    def choose(self, outputs: Array, envs: Array, random: np.random.Generator) -> Array:
        means, stds = outputs[:, self.means], outputs[:, self.stds]
        if stds.size and self.bounded.any():
            clipped = means - _mean_excess(means - 1, stds) + _mean_excess(-1 - means, stds)
            means = np.where(self.bounded, clipped, means)
        return self.best(outputs, means)


def _mean_excess(means: Array, stds: Array) -> Array:
    """The mean of max(x, 0) for a Gaussian x."""
    z = means.astype(np.float64) / stds
    below = 0.5 * np.vectorize(math.erfc)(-z / math.sqrt(2))
    return np.asarray(means * below + stds * np.exp(-0.5 * z**2) / math.sqrt(2 * math.pi))


class Sampling(Exploration):
    """A sample of the distribution itself."""

    def choose(self, outputs: Array, envs: Array, random: np.random.Generator) -> Array:
        scores, values = outputs[:, self.logits], outputs[:, self.means]
        if scores.size:  # the largest of the logits plus Gumbel noise is a sample of their softmax
            scores = scores + random.gumbel(size=scores.shape)
        if values.size:
            values = values + outputs[:, self.stds] * random.normal(size=values.shape)
        return self.best(scores, values)


def random_actions(
    env_spec: EnvironmentSpec, count: int, legal: Array | None, random: np.random.Generator
) -> Array:
    """Uniform over the legal options, and between the bounds."""
    scores = random.random((count, sum(env_spec.discrete_sizes)))
    scores = scores if legal is None else np.where(legal, scores, -1)
    indices = [
        each.argmax(1) for each in np.split(scores, np.cumsum(env_spec.discrete_sizes), 1)[:-1]
    ]
    values = random.uniform(-1, 1, (count, len(env_spec.is_bounded)))
    return np.column_stack([*indices, values]).astype(np.float32)
