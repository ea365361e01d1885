"""Ways to pick actions from the parameters of a distribution."""

import itertools
import math
from abc import ABC, abstractmethod

import numpy as np

from coach.parameters import ExplorationParameters
from coach.problem import Array, Problem


class Exploration(ABC):
    """Picks a row of actions for each row of [B, P] parameters: logits, means, then stds."""

    def __init__(self, problem: Problem, parameters: ExplorationParameters) -> None:
        ends = np.cumsum((0, *problem.choices)).tolist()
        dimensions = len(problem.bounded)
        self.choices = [slice(*pair) for pair in itertools.pairwise(ends)]
        self.bounded = np.array(problem.bounded, bool)
        self.logits = slice(0, ends[-1])
        self.means = slice(ends[-1], ends[-1] + dimensions)
        self.stds = slice(ends[-1] + dimensions, None)

    @abstractmethod
    def choose(self, outputs: Array, random: np.random.Generator) -> Array:
        """[B, action_size] actions. All chance must come from `random`."""

    def best(self, scores: Array, values: Array) -> Array:
        """Actions with the top score in each choice, and these continuous values."""
        indices = [scores[:, columns].argmax(axis=1) for columns in self.choices]
        return np.column_stack([*indices, values]).astype(np.float32)


class Greedy(Exploration):
    """The likeliest option of each choice, and the mean of each value as the environment gets it.

    That is the mean after clipping. A policy leans towards a bound to make up for the samples that
    the bound cuts off, so its own mean is an action that it never tried out on average.
    """

    def choose(self, outputs: Array, random: np.random.Generator) -> Array:
        means, stds = outputs[:, self.means], outputs[:, self.stds]
        if self.bounded.any():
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

    def choose(self, outputs: Array, random: np.random.Generator) -> Array:
        logits, means = outputs[:, self.logits], outputs[:, self.means]
        # The largest of the logits plus Gumbel noise is a sample of their softmax.
        scores = logits + random.gumbel(size=logits.shape)
        return self.best(scores, means + outputs[:, self.stds] * random.normal(size=means.shape))


POLICIES: dict[str, type[Exploration]] = {
    "Greedy": Greedy,
    "Categorical": Sampling,
    "ContinuousEntropy": Sampling,
}
