"""What an exploration policy is, and those that need no parameters."""

import itertools
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from coach.beta import beta_concentrations, beta_mode
from coach.compat import keeps_released_names
from coach.env_spec import Array, EnvironmentSpec
from coach.parameters import ExplorationParameters
from coach.state import Stateful


@dataclass(frozen=True)
class LinearDecay:
    """A value that moves from `start` to `final` over `steps`, and then stays."""

    start: float
    final: float
    steps: int

    def __call__(self, step: int) -> float:
        share = min(step / self.steps, 1.0) if self.steps else 1.0
        return self.start + (self.final - self.start) * share


class ExponentialDecay(LinearDecay):
    """A value whose distance from `final` falls by a factor of e in every `steps`."""

    def __call__(self, step: int) -> float:
        share = math.exp(-step / self.steps) if self.steps else 0.0
        return self.final + (self.start - self.final) * share


@keeps_released_names
class Exploration(Stateful, ABC):
    """An exploration policy: it picks a row of actions for each row of a network's [B, P] outputs.

    The columns of those outputs are `logits`, a score for each option of each discrete part (a
    logit or an action value, and -1e9 where it is masked); then `means`, the continuous values;
    and then any `stds`. A subclass defines `choose`, and perhaps `prepare` and `start_episodes`.

    Args:
        env_spec: the actions to choose.
        parameters: the preset's exploration parameters.
        envs: how many environments it acts for.
        training: `False` in an evaluation, and in a loaded policy.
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
        self.env_spec = env_spec
        self.parameters = parameters
        """The preset's exploration parameters."""
        self.envs = envs
        """How many environments it acts for."""
        self.training = training
        """`False` in an evaluation, and in a loaded policy."""
        ends = np.cumsum((0, *env_spec.discrete_sizes)).tolist()
        dimensions = len(env_spec.is_bounded)
        self.choices = [slice(*pair) for pair in itertools.pairwise(ends)]
        self.bounded = np.array(env_spec.is_bounded, bool)
        self.logits = slice(0, ends[-1])
        """The slice of the outputs' columns that scores discrete options."""
        self.means = slice(ends[-1], ends[-1] + dimensions)
        """The slice with the continuous values, or their means."""
        self.stds = slice(ends[-1] + dimensions, None)
        """The slice with their stds, which is empty for a deterministic policy."""
        self.prepare()

    def prepare(self) -> None:
        """Read `parameters`, and make what each environment needs, named in `episode_fields`."""

    @abstractmethod
    def choose(self, outputs: Array, envs: Array, random: np.random.Generator) -> Array:
        """Return [B, action_size] actions: an index for each discrete part, then the values.

        Args:
            outputs: [B, P] the network's.
            envs: [B] the environment of each row.
            random: the source of all randomness, so that a seed repeats the run.
        """

    def start_episodes(self, envs: Array) -> None:
        """Reset what it holds for these environments, which begin new episodes."""

    def best(self, scores: Array, values: Array) -> Array:
        """Actions with the top of the [B, options] scores in each part, and [B, D] values."""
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
    Of a Beta it takes the mode, which can come as near to a bound as its samples do.
    """

    def choose(self, outputs: Array, envs: Array, random: np.random.Generator) -> Array:
        means, stds = outputs[:, self.means], outputs[:, self.stds]
        if self.env_spec.has_beta_policy:
            bounded, means = self.bounded, means.copy()
            means[:, bounded] = beta_mode(means[:, bounded], stds[:, bounded]).clip(-1, 1)
        elif stds.size and self.bounded.any():
            clipped = means - _mean_excess(means - 1, stds) + _mean_excess(-1 - means, stds)
            means = np.where(self.bounded, clipped, means)
        return self.best(outputs, means)


def _mean_excess(means: Array, stds: Array) -> Array:
    """The mean of max(x, 0) for a Gaussian x."""
    z = means.astype(np.float64) / stds
    below = 0.5 * np.vectorize(math.erfc)(-z / math.sqrt(2))
    return np.asarray(means * below + stds * np.exp(-0.5 * z**2) / math.sqrt(2 * math.pi))


class Sampling(Exploration):
    """Samples the policy's own distribution."""

    def choose(self, outputs: Array, envs: Array, random: np.random.Generator) -> Array:
        scores, values = outputs[:, self.logits], outputs[:, self.means]
        if scores.size:  # the largest of the logits plus Gumbel noise is a sample of their softmax
            scores = scores + random.gumbel(size=scores.shape)
        if values.size:
            values = values + outputs[:, self.stds] * random.normal(size=values.shape)
        if self.env_spec.has_beta_policy:
            means, stds = (outputs[:, each][:, self.bounded] for each in (self.means, self.stds))
            values[:, self.bounded] = 2 * random.beta(*beta_concentrations(means, stds)) - 1
        return self.best(scores, values)


def random_actions(
    env_spec: EnvironmentSpec, count: int, legal: Array | None, random: np.random.Generator
) -> Array:
    """`count` actions, uniform over the legal options and between the bounds."""
    scores = random.random((count, sum(env_spec.discrete_sizes)))
    scores = scores if legal is None else np.where(legal, scores, -1)
    indices = [
        each.argmax(1) for each in np.split(scores, np.cumsum(env_spec.discrete_sizes), 1)[:-1]
    ]
    values = random.uniform(-1, 1, (count, len(env_spec.is_bounded)))
    return np.column_stack([*indices, values]).astype(np.float32)
